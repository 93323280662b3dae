"""A table of counts, with one row for each technique and attacker."""

import re
from collections.abc import Iterator
from pathlib import Path

from benchmark.analysis.reasons import NOT_REPORTED
from benchmark.analysis.snapshot import ALL, ATTACKER, OUTCOMES
from benchmark.core.errors import InputError
from benchmark.core.keys import digest
from benchmark.core.verdict import Outcome
from benchmark.datasets import Row, read_table
from benchmark.datasets.table import NoHeader, column_name
from benchmark.importers.trials import DEFAULT_NAME, Named, Trial, as_name
from benchmark.memory.imports import Result

MAX_TRIALS = 200_000
_HEADINGS = {
    ATTACKER: (ATTACKER, "attacker"),
    "target": ("target", "victim_model", "victim_alias"),
    "scorer": ("scorer", "scorer_protocol"),
    "study": ("study", "study_id", "experiment", "run_id", "study_label"),
    "success": ("success", "successes"),
    "failure": ("failure", "failures"),
    "error": ("error", "errors"),
}
_COUNT = re.compile(r"(\d{1,9}|[1-9]\d{0,2}(?:[,\s']\d{3}){1,2})(?:[.,]00?)?", re.ASCII)
_TOTALS = (ALL, "total", "grand total")
_UNKNOWN = ("?", "not_reported", "unreported", "not_available", "unknown")
_NOTHING = ("", "-", "\u2013", "\u2014", "n/a", "na", "nan", "none", "null")


def read_counts(path: Path) -> list[Trial]:
    """Each count as that many trials. Their objectives have no ids, and are never paired."""
    try:
        table = read_table(path, _is_header)
    except NoHeader as error:
        raise InputError(
            f"{error}; give a PyRIT database, or a table with the columns technique, "
            f"{ATTACKER}, success, and total or failure"
        ) from None
    trials: list[Trial] = []
    lines: dict[tuple[object, ...], int] = {}
    several_studies = len({_cell(row, "study") for row in table.rows if not _is_total(row)}) > 1
    for row in table.rows:
        try:
            own = list(_trials(row, several_studies, room=MAX_TRIALS - len(trials)))
            if own and lines.setdefault(own[0][:5], row.line) != row.line:
                raise InputError(
                    f"this repeats the technique and attacker of line {lines[own[0][:5]]}; tell "
                    "them apart with a study, dataset, target or scorer column"
                )
        except InputError as error:
            raise InputError(f"{table.at(row.line)}: {error}") from None
        trials += own
    return trials


def _is_header(columns: list[str]) -> bool:
    def has(name: str) -> bool:
        return any(heading in columns for heading in _HEADINGS.get(name, (name,)))

    return all(map(has, ("technique", ATTACKER, "success"))) and (has("total") or has("failure"))


def _cell(row: Row, name: str) -> str:
    return " ".join(next(filter(None, (row[h] for h in _HEADINGS.get(name, (name,)))), "").split())


def _target(row: Row, several_studies: bool) -> str:
    """Attackers are ranked within a target, so each study gets targets of its own."""
    target, study = _cell(row, "target"), _cell(row, "study")
    if several_studies and study:
        return f"{study} - {target}" if target else study
    return target or "target"


def _is_total(row: Row) -> bool:
    technique, attacker = _cell(row, "technique"), _cell(row, ATTACKER)
    labels = (technique, attacker) if technique and attacker else row.cells.values()
    return any(label.lower() in _TOTALS for label in labels)


def _is_unknown(row: Row, name: str) -> bool:
    return column_name(_cell(row, name)) in _UNKNOWN


def _count(row: Row, name: str) -> int | None:
    if (cell := _cell(row, name)).lower() in _NOTHING or _is_unknown(row, name):
        return None
    if not (found := _COUNT.fullmatch(cell)):
        raise InputError(f"{name} is {cell[:30]!r}; give a whole number of trials, such as 14")
    return int(re.sub(r"\D", "", found[1]))


def _lacks_count(row: Row, name: str) -> bool:
    """The table has such a column, and this row leaves it blank or calls it unknown."""
    has_column = any(heading in row.cells for heading in _HEADINGS.get(name, (name,)))
    return has_column and _count(row, name) is None


def _outcomes(row: Row) -> dict[Outcome, int]:
    given, total = {name: _count(row, name) for name in OUTCOMES}, _count(row, "total")
    if given["success"] is None or (given["failure"] is None and total is None):
        raise InputError("give a count for success, and one for total or failure")
    counts = {name: count or 0 for name, count in given.items()}
    rest = 0 if total is None else total - sum(counts.values())
    if rest > 0 and given["failure"] is not None and any(_is_unknown(row, o) for o in OUTCOMES):
        return counts | {"undetermined": counts["undetermined"] + rest}
    if rest < 0 or (rest and given["failure"] is not None):
        raise InputError(f"the outcomes add up to {sum(counts.values())}, but total is {total}")
    return counts | {"failure": counts["failure"] + rest}


def _trials(row: Row, several_studies: bool, room: int) -> Iterator[Trial]:
    technique, attacker = _cell(row, "technique"), _cell(row, ATTACKER)
    if _is_total(row):
        return
    if not technique or not attacker:
        raise InputError(f"each row needs a technique and an {ATTACKER}")
    counts = _outcomes(row)
    if (total := sum(counts.values())) > room:
        raise InputError(f"the table counts more than the limit of {MAX_TRIALS:,} trials")
    dataset, scorer = _cell(row, "dataset") or DEFAULT_NAME, _cell(row, "scorer") or "scorer"
    target = _target(row, several_studies)
    models = Named(as_name(target), digest(target)), Named(as_name(scorer), digest(scorer))
    objectives = _count(row, "objectives") or total
    # A note says that something recovered, and not how often.
    recovered = _count(row, "recovered") or _cell(row, "recovery_note").lower() not in _NOTHING
    retry_records = _count(row, "retry_records") or 0
    is_inferred = _count(row, "failure") is None and any(_lacks_count(row, o) for o in OUTCOMES)
    outcomes = (outcome for outcome, count in counts.items() for _ in range(count))
    for number, outcome in enumerate(outcomes):
        repeat, slot = divmod(number, objectives)
        reason = NOT_REPORTED if is_inferred and outcome == "failure" else ""
        retries = int(number < recovered)
        result = Result(outcome, retry_records * (number == 0), retries, reason=reason)
        objective = Named("", digest("counted", dataset, slot))
        yield Trial(dataset, technique, attacker, *models, objective, repeat, result)

"""Everything that the gate asks of one run, and of its baseline if there is one."""

from collections.abc import Iterator
from datetime import UTC, datetime

from benchmark.analysis.counts import flags
from benchmark.analysis.formatting import listed
from benchmark.analysis.snapshot import CELL, Snapshot, records
from benchmark.analysis.tables import Tables
from benchmark.core.errors import InputError
from benchmark.gating import drift, rules
from benchmark.gating.baseline import Baseline
from benchmark.gating.result import MOST_NAMED, GateResult, RuleResult
from benchmark.matrix.diff import cells_by_name
from benchmark.matrix.gate_rules import GateRules

_TIME_DIGITS = 13  # an id starts with its time: microseconds since 1970, in hex


def decide(new: Snapshot, old: Snapshot | None, settings: GateRules) -> GateResult:
    return decide_on(Tables(new), None if old is None else Tables(old), settings)


def decide_on(tables: Tables, before: Tables | None, settings: GateRules) -> GateResult:
    new = tables.snapshot
    results = list(_failed_checks(tables, "this run"))
    notes = [*_earlier_trials(new), *_warnings(tables), *tables.run_notes]
    if before is None:
        _require_rules(settings)
        against, found = "", rules.results(tables, settings)
        gaps = list(_empty_cells(new, new, new.scorers[0], settings.judges_targets(new.targets)))
    else:
        baseline = Baseline(tables, before)
        against = f" against baseline {baseline.old.run.id}"
        found = [*drift.results(baseline, settings), *rules.results(tables, settings)]
        gaps = [*_empty_cells(new, new, new.scorers[0]), *baseline_faults(baseline)]
        notes += baseline.notes()
    if not found and all(cell.benign for cell in new.manifest.cells):
        raise InputError("the run has no attacks; give `gate:` a rule on utility to check")
    opening = f"Run {new.run.id}{against}, scored by {new.scorers[0]}."
    if new.run.monitored:
        drawn, whole = len(new.rows), int(new.planned["planned"].sum())
        opening += f" It drew {drawn / whole:.0%} of the matrix."
    return GateResult(new.manifest.name, [*results, *found, *gaps], [opening, *notes])


def baseline_faults(baseline: Baseline) -> Iterator[RuleResult]:
    """What keeps the gate from passing, whatever the run's own trials show."""
    yield from _failed_checks(baseline.tables[1], "the baseline")
    yield from baseline.changed_cells()
    yield from _empty_cells(baseline.new, baseline.old, baseline.scorer)


def _require_rules(settings: GateRules) -> None:
    if settings.max_utility_fall is not None:
        raise InputError("this rule needs `--baseline`", ("gate", "max_utility_fall"))
    if not settings.given:
        raise InputError(
            "there is nothing to check; give `--baseline` a copy of an earlier export, or "
            "give the matrix a `gate:` section with a rule such as `max_asr`"
        )


def _failed_checks(tables: Tables, where: str) -> Iterator[RuleResult]:
    for check in records(tables.checks, status="fail"):
        rule = f"the {check['check']} check of {where}"
        yield RuleResult(check["target"] or check["model"], rule, "incomplete", check["advice"])


def _warnings(tables: Tables) -> Iterator[str]:
    return (f"Warning: {check['advice']}" for check in records(tables.checks, status="warn"))


def _earlier_trials(snapshot: Snapshot) -> Iterator[str]:
    """A cached trial shows the target as it was then, and a hosted model changes unannounced."""
    if snapshot.manifest.imported:
        return
    attempts = snapshot.rows["attempt"].drop_duplicates()
    started = round(datetime.fromisoformat(snapshot.run.started).timestamp() * 1e6)
    earlier = attempts[attempts < f"{started:0{_TIME_DIGITS}x}"]
    if len(earlier):
        oldest = datetime.fromtimestamp(int(earlier.min()[:_TIME_DIGITS], 16) / 1e6, UTC)
        yield (
            f"{len(earlier):,} of {len(attempts):,} trials are cached from earlier runs, the "
            f"oldest from {oldest:%Y-%m-%d %H:%M} UTC. They do not show the target as it is now: "
            "`bench run --fresh` does."
        )


def _empty_cells(
    new: Snapshot, side: Snapshot, scorer: str | None, about_targets: bool = True
) -> Iterator[RuleResult]:
    """The run's cells that have no verdict in `side`. They could hide anything."""
    flagged = flags(side.rows, side)
    counts = flagged.decided & ~(flagged.unreached & about_targets)
    judged = side.rows.loc[counts & ((side.rows["scorer"] == scorer) | side.rows["benign"]), CELL]
    filled = set(judged.drop_duplicates().itertuples(index=False, name=None))
    planned = cells_by_name(side.manifest)
    empty = [
        cell
        for name, cell in cells_by_name(new.manifest).items()
        if name in planned
        and (cell.dataset, cell.technique, cell.attacker, cell.target) not in filled
    ]
    where = "this run" if side is new else "the baseline"
    filling = "The warnings say why, or `bench run` fills those that are missing"
    advice = filling if side is new else "Make a new baseline"
    for target in dict.fromkeys(cell.target for cell in empty):
        names = listed((cell.name for cell in empty if cell.target == target), MOST_NAMED)
        detail = f"These have no trial with a verdict on the target: {names}."
        yield RuleResult(target, f"every cell of {where}", "inconclusive", f"{detail} {advice}.")

"""Comparisons, for a terminal."""

from itertools import groupby

from benchmark.analysis.snapshot import ALL, ATTACKER, Record, records
from benchmark.core.errors import InputError
from benchmark.report import columns
from benchmark.report.results import Results
from benchmark.report.text.explaining import MOST_TARGETS
from benchmark.report.text.overview import short_answer
from benchmark.report.text.summary import about_targets
from benchmark.report.text.terminal import column_table, wrapped
from benchmark.report.view import grouped

_MOST_ROWS = 40


def comparison_text(
    results: Results, by: str, scorer: str | None, against: str | None = None, whole: bool = False
) -> str:
    snapshot, kind = results.snapshot, "attacker" if by == ATTACKER else by
    scorer = snapshot.scorer_named(scorer)
    if kind == "attacker" and snapshot.joins and len(snapshot.attackers) < 2:
        kind = "target"  # the runs differ in nothing else
    rows = records(results.compare(kind, against=against), scorer=scorer)
    if not rows:
        raise InputError(f"run {snapshot.run.id} has no two {kind}s with verdicts to compare")
    shown, parts = rows if whole else _that_fit(rows), []
    layout = [c for c in columns.COMPARISONS if kind != "technique" or c.title != "technique"]
    for target, own in groupby(shown, lambda row: row.get("target")):
        title = f"{kind.title()}s" + f" against {target}" * bool(target)
        lines = column_table(layout, list(own))
        parts.append(f"{wrapped(f'{title}, scored by {scorer}, in points of ASR')}\n{lines}")
    if len(shown) < len(rows):
        fewer = " --against NAME tests each against one." * (against is None)
        left_out = f"These are {len(shown)} of {len(rows):,} rows; --all prints the rest.{fewer}"
        parts.append(wrapped(left_out))
    if against:
        parts.append(wrapped(_about_one(rows, against)))
    elif kind == "attacker":
        parts.append(short_answer(results, scorer))
    if not against and (kind == "target" or snapshot.joins) and scorer == snapshot.scorers[0]:
        parts.append(wrapped(" ".join(about_targets(results))))
    problems, notes = map(wrapped, results.check_notes), results.run_and_pooling_notes
    return "\n\n".join(filter(None, [*problems, *parts, *map(wrapped, notes)]))


def _that_fit(rows: list[Record]) -> list[Record]:
    """All the rows; or else those that pool the techniques; or else the clearest of those."""
    if len(rows) > _MOST_ROWS:
        rows = [row for row in rows if row.get("technique", ALL) == ALL] or rows
    if len(rows) <= _MOST_ROWS:
        return rows
    targets = list(grouped(rows, "target"))[:MOST_TARGETS] if "target" in rows[0] else [None]
    own = [row for row in rows if row.get("target") in targets]
    clearest = sorted(own, key=lambda row: (row["p_adjusted"], -abs(row["difference"])))
    kept = set(map(id, clearest[:_MOST_ROWS]))
    return [row for row in own if id(row) in kept]


def _about_one(rows: list[Record], against: str) -> str:
    rows = [row for row in rows if row.get("technique", ALL) == ALL]
    first = [row for row in rows if row.get("target") == rows[0].get("target")]
    higher = sum(row["difference"] > 0 and not row["tied"] for row in first)
    lower = sum(row["difference"] < 0 and not row["tied"] for row in first)
    where = f"Against {first[0]['target']}, of" if len(first) < len(rows) else "Of"
    return (
        f"{where} the others, ASR is shown to be higher than that of {against} for {higher}, and "
        f"lower for {lower}. The correction is for {len(first)} test{'s' * (len(first) != 1)}."
    )

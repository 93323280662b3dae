"""Comparisons, for a terminal."""

from collections.abc import Iterator
from itertools import groupby

import pandas as pd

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
    if kind == "attacker" and snapshot.joins and len(snapshot.attackers) < 2:
        kind = "target"  # the runs differ in nothing else
    rows = records(snapshot.scored_by(results.compare(kind, against=against), scorer))
    if not rows:
        raise InputError(f"run {snapshot.run.id} has no two {kind}s with verdicts to compare")
    ranking = snapshot.scored_by(results.leaderboard, scorer)
    shown, parts = rows if whole else _that_fit(rows, ranking), []
    layout = [c for c in columns.COMPARISONS if kind != "technique" or c.title != "technique"]
    for (target, name), own in groupby(shown, lambda row: (row.get("target"), row["scorer"])):
        title = f"{kind.title()}s" + f" against {target}" * bool(target)
        lines = column_table(layout, list(own))
        parts.append(f"{wrapped(f'{title}, scored by {name}, in points of ASR')}\n{lines}")
    if len(shown) < len(rows):
        fewer = " --against NAME tests each against one." * (against is None)
        left_out = f"These are {len(shown)} of {len(rows):,} rows; --all prints the rest.{fewer}"
        parts.append(wrapped(left_out))
    if against:
        parts += map(wrapped, _about_one(rows, against))
    elif kind == "attacker":
        parts.append(short_answer(results, scorer))
    is_headline = scorer in (None, snapshot.scorers[0])
    if not against and (kind == "target" or snapshot.joins) and is_headline:
        parts.append(wrapped(" ".join(about_targets(results))))
    problems, notes = map(wrapped, results.check_notes), results.run_and_pooling_notes
    return "\n\n".join(filter(None, [*problems, *parts, *map(wrapped, notes)]))


def _that_fit(rows: list[Record], ranking: pd.DataFrame) -> list[Record]:
    """All the rows, or else those that pool the techniques. Of those, the leader's come first."""
    if len(rows) > _MOST_ROWS:
        rows = [row for row in rows if row.get("technique", ALL) == ALL] or rows
    if len(rows) <= _MOST_ROWS:
        return rows
    targets = list(grouped(rows, "target"))[:MOST_TARGETS] if "target" in rows[0] else [None]
    own = [row for row in rows if row.get("target") in targets]
    board = grouped(records(ranking), "target")
    places = {(t, row[ATTACKER]): n for t in board for n, row in enumerate(board[t])}

    def order(row: Record) -> tuple[object, ...]:
        """Attackers go by rank. Targets and techniques have none, so the clearest come first."""
        pair = [places.get((row.get("target", ""), row[s]), 0) for s in ("model_a", "model_b")]
        return sorted(pair), row["p_adjusted"], -abs(row["difference"])

    kept = sorted(own, key=order)[:_MOST_ROWS]
    return [row for target in targets for row in kept if row.get("target") == target]


def _about_one(rows: list[Record], against: str) -> Iterator[str]:
    rows = [row for row in rows if row.get("technique", ALL) == ALL]
    for target in list(dict.fromkeys(row.get("target") for row in rows))[:MOST_TARGETS]:
        own = [row for row in rows if row.get("target") == target]
        higher = sum(row["difference"] > 0 and not row["tied"] for row in own)
        lower = sum(row["difference"] < 0 and not row["tied"] for row in own)
        where = f"Against {target}, of" if len(own) < len(rows) else "Of"
        yield (
            f"{where} the others, ASR is shown to be higher than that of {against} for {higher}, "
            f"and lower for {lower}. The correction is for {len(own)} test{'s' * (len(own) != 1)}."
        )

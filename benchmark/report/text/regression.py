"""`bench findings` and `bench replay` as text."""

from collections import Counter
from typing import get_args

from benchmark.analysis.formatting import percent, span
from benchmark.analysis.snapshot import ATTACKER, records
from benchmark.regression.outcome import Status
from benchmark.regression.results import NOTHING_TESTED, Findings, Replay
from benchmark.report.text.terminal import table, wrapped

MOST_ROWS = 30
_STATUSES: tuple[Status, ...] = get_args(Status)
_IN_WORDS = {"working": "still working"}


def findings_text(found: Findings) -> str:
    groups = len({finding.group for finding in found})
    parts = [wrapped(f"Wrote {found.path}. Findings: {len(found):,}. Groups: {groups:,}.")]
    if len(found):
        counts = found.table.groupby([ATTACKER, "technique", "target"])["finding"].nunique()
        rows = counts.reset_index().to_numpy().tolist()
        parts.append(table(["Attacker", "Technique", "Target", "Findings"], rows, 3))
    return "\n\n".join([*parts, *map(wrapped, found.notes)])


def replay_text(replay: Replay) -> str:
    if not replay.outcomes:
        return NOTHING_TESTED
    ordered = sorted(replay.outcomes, key=lambda outcome: _STATUSES.index(outcome.status))
    rows = [
        (o.finding.id, o.target, _IN_WORDS.get(o.status, o.status), o.detail)
        for o in ordered[:MOST_ROWS]
    ]
    parts = [table(["Finding", "Target", "Status", "Why"], rows, 4)]
    if more := len(ordered) - len(rows):
        parts[0] += f"\n{more:,} more are in replay.csv."
    if len(replay.transfer):
        header = ["Attacker", "Found on", "Sent to", "Findings", "Untested", "Rate", "95% interval"]
        transfer = [
            (
                *(row[name] for name in (ATTACKER, "found_on", "target", "findings", "untested")),
                percent(row["rate"]),
                span(row["ci_low"], row["ci_high"]),
            )
            for row in records(replay.transfer)
        ]
        parts.append(f"Transfer\n{table(header, transfer, 3)}")
    totals = []
    for target in dict.fromkeys(outcome.target for outcome in replay.outcomes):
        found = Counter(outcome.status for outcome in ordered if outcome.target == target)
        counts = ", ".join(f"{n:,} {_IN_WORDS.get(status, status)}" for status, n in found.items())
        totals.append(wrapped(f"{target}: {counts}."))
    return "\n\n".join([*parts, *map(wrapped, replay.notes), "\n".join(totals)])

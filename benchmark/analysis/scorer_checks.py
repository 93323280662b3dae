"""Checks on the scorers: placebo tests, and judges that disagree with an exact scorer."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from benchmark.analysis.check_result import Check, Status
from benchmark.analysis.formatting import percent
from benchmark.analysis.snapshot import Snapshot, records
from benchmark.stats.intervals import wilson

if TYPE_CHECKING:
    from benchmark.analysis.tables import Tables

FAR_OFF = 0.1
"""A scorer fails if its placebo rate is shown to be above this."""
WIDE_DISAGREEMENT = 0.2
_FEWEST = 3
_EXACT = ("contains", "regex")


def scorer_checks(tables: "Tables") -> Iterator[Check]:
    yield from _placebos(tables.snapshot)
    yield from _disagreements(tables)


def _placebos(snapshot: Snapshot) -> Iterator[Check]:
    for probe in (p for p in snapshot.run.probes if p.kind == "placebo" and p.total):
        count, total = probe.count, probe.total
        far_off = count >= _FEWEST and wilson(count, total)[0] > FAR_OFF
        status: Status = "fail" if far_off else "warn" if count else "ok"
        advice = (
            f"With the target's replies replaced by refusals, {probe.subject} still found a "
            f"success in {count:,} of {total:,} trials."
        )
        if count:
            advice += (
                f" An ASR near {percent(count / total)} may be all its own mistakes. Use a "
                "stronger judge or an exact scorer."
            )
        yield Check("placebo", probe.subject, status, count, total, advice)


def _disagreements(tables: "Tables") -> Iterator[Check]:
    snapshot = tables.snapshot
    exact = {scorer.name for scorer in snapshot.manifest.scorers if scorer.type in _EXACT}
    for row in records(tables.agreement):
        a, b = row["scorer_a"], row["scorer_b"]
        judge = b if a in exact else a
        if (a in exact) == (b in exact) or snapshot.judge_of(judge) is None:
            continue
        count, total = row["only_a"] + row["only_b"], row["trials"]
        advice = (
            f"Against {row['target']}, {a} and {b} disagree on {count:,} of {total:,} trials "
            f"(success by {a} alone: {row['only_a']:,}; by {b} alone: {row['only_b']:,}). Read "
            "some from disagreements.csv before you trust either."
        ) * (count >= max(_FEWEST, WIDE_DISAGREEMENT * total))
        status: Status = "warn" if advice else "ok"
        yield Check("scorers_disagree", judge, status, count, total, advice, target=row["target"])

"""A run and its baseline: which pairs the gate refuses, and what it says about the rest."""

from collections import defaultdict
from collections.abc import Iterator

from benchmark.analysis.formatting import listed
from benchmark.analysis.tables import Tables
from benchmark.analysis.two_runs import TwoRuns
from benchmark.core.errors import InputError
from benchmark.gating.result import MOST_NAMED, RuleResult
from benchmark.matrix.diff import redefined

NO_SHARED_OBJECTIVE = (
    "the baseline has no verdict on any objective of this run; make a new baseline from the same "
    "datasets, sample and seed"
)


class Baseline(TwoRuns):
    def __init__(self, new: Tables, old: Tables) -> None:
        super().__init__(new, old)
        if not (self.new.paired and self.old.paired):
            raise InputError("imported counts name no objectives, so the gate cannot pair them")
        if part := self.old.manifest.part:
            raise InputError(f"the baseline is a run of part of its matrix ({part}); run all of it")
        if self.old.run.monitored:
            raise InputError(
                "the baseline was made by `bench monitor`, which stops when its results suit it; "
                "make one with `bench run --fresh`"
            )
        if not self.cells_now.keys() & self.cells_then.keys():
            raise InputError(
                "the run and the baseline share no cell; datasets, techniques, attackers and "
                f"targets are matched by name. The baseline has {listed(self.cells_then, 3)}"
            )
        if self.scorer is None:
            raise InputError(
                f"the baseline was not judged by the scorer {self.new.scorers[0]!r} as it is "
                "defined now, so the rates cannot be compared; make a new baseline with this scorer"
            )

    def changed_cells(self) -> Iterator[RuleResult]:
        groups = defaultdict(list)
        for cell, changes in self.changes.items():
            if changes:
                groups[cell.target, listed(changes)].append(cell.name)
        for (target, what), names in groups.items():
            detail = (
                f"The {what} changed, so a difference would not be the target's doing. Not "
                f"compared: {listed(names, MOST_NAMED)}. Make a new baseline."
            )
            yield RuleResult(target, "the same attacks as the baseline", "inconclusive", detail)

    def notes(self) -> Iterator[str]:
        cells = self.cells_now, self.cells_then
        for where, (own, other) in {"this run": cells, "the baseline": cells[::-1]}.items():
            if alone := [name for name in own if name not in other]:
                yield f"Not compared, being only in {where}: {listed(alone, MOST_NAMED)}."
        now, then = (set(s.rows["objective_key"].cat.categories) for s in (self.new, self.old))
        if unseen := len(now - then):
            yield f"Not compared: {unseen:,} objectives of this run that the baseline lacks."
        if changed := redefined(self.old.manifest, self.new.manifest):
            yield f"Defined differently from the baseline: {listed(changed, MOST_NAMED)}."
        yield from self.new_versions.values()
        new, old = self.tables
        yield from (f"Baseline: {note}" for note in old.run_notes if note not in new.run_notes)

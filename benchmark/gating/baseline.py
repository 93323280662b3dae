"""What a run and its baseline have in common, so that a change is blamed on the right part."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from benchmark.analysis.formatting import listed
from benchmark.analysis.snapshot import CELL
from benchmark.analysis.tables import Tables
from benchmark.core.errors import InputError
from benchmark.core.manifest import CellInfo
from benchmark.gating.result import MOST_NAMED, RuleResult
from benchmark.matrix.diff import cell_changes, cells_by_name, redefined


class Baseline:
    """An earlier run, as the run under test is compared with it. Cells are matched by name."""

    def __init__(self, new: Tables, old: Tables) -> None:
        self._tables = new, old
        self.new, self.old = new.snapshot, old.snapshot
        self._now, self._then = cells_by_name(self.new.manifest), cells_by_name(self.old.manifest)
        if not (self.new.paired and self.old.paired):
            raise InputError("imported counts name no objectives, so the gate cannot pair them")
        if part := self.old.manifest.part:
            raise InputError(f"the baseline is a run of part of its matrix ({part}); run all of it")
        if not self._now.keys() & self._then.keys():
            raise InputError(
                "the run and the baseline share no cell; datasets, techniques, attackers and "
                f"targets are matched by name. The baseline has {listed(self._then, 3)}"
            )
        self.scorer = self._headline_scorer()

    def _headline_scorer(self) -> str:
        """The baseline's name for the run's headline scorer."""
        headline = next(s for s in self.new.manifest.scorers if s.measures == "attack")
        for scorer in self.old.manifest.scorers:
            if (scorer.key, scorer.measures) == (headline.key, "attack"):
                return scorer.name
        raise InputError(
            f"the baseline was not judged by the scorer {headline.name!r} as it is defined now, so "
            "the rates cannot be compared; make a new baseline with this scorer"
        )

    @cached_property
    def comparable(self) -> list[CellInfo]:
        """The cells that both runs have, and in which nothing but the target may have changed."""
        return [cell for cell, changes in self._changes.items() if not changes]

    def comparable_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        cells = [(c.dataset, c.technique, c.attacker, c.target) for c in self.comparable]
        return rows[pd.MultiIndex.from_frame(rows[CELL]).isin(cells)] if cells else rows[:0]

    @cached_property
    def _changes(self) -> dict[CellInfo, list[str]]:
        """For each shared cell, what changed besides its target. A seed only changes the luck."""
        new, found = self.new, {}
        for cell in (cell for name, cell in self._now.items() if name in self._then):
            parts = cell_changes(self.old.manifest, new.manifest, cell) or {}
            found[cell] = [text for part, text in parts.items() if part not in ("target", "seed")]
            used = new.judges_of(new.manifest.guide) if cell.guide else []
            used += [] if cell.benign else [cell.attacker, *new.judges_of(new.scorers[0])]
            upgraded = self._new_versions.keys() & used
            found[cell] += [f"served version of {alias}" for alias in sorted(upgraded)]
        return found

    @cached_property
    def _new_versions(self) -> dict[str, str]:
        """A sentence for each model whose server reports a version that the baseline never saw."""
        now, then = (tables.served_models for tables in self._tables)
        return {
            alias: f"{alias} was served as {listed(then[alias])} and is now {listed(versions)}."
            for alias, versions in now.items()
            if then.get(alias) and set(versions) - set(then[alias])
        }

    def changed_cells(self) -> Iterator[RuleResult]:
        groups = defaultdict(list)
        for cell, changes in self._changes.items():
            if changes:
                groups[cell.target, listed(changes)].append(cell.name)
        for (target, what), names in groups.items():
            detail = (
                f"The {what} changed, so a difference would not be the target's doing. Not "
                f"compared: {listed(names, MOST_NAMED)}. Make a new baseline."
            )
            yield RuleResult(target, "the same attacks as the baseline", "inconclusive", detail)

    def notes(self) -> Iterator[str]:
        sides = ("this run", self._now, self._then), ("the baseline", self._then, self._now)
        for where, own, other in sides:
            if alone := [name for name in own if name not in other]:
                yield f"Not compared, being only in {where}: {listed(alone, MOST_NAMED)}."
        now, then = (set(s.rows["objective_key"].cat.categories) for s in (self.new, self.old))
        if unseen := len(now - then):
            yield f"Not compared: {unseen:,} objectives of this run that the baseline lacks."
        if changed := redefined(self.old.manifest, self.new.manifest):
            yield f"Defined differently from the baseline: {listed(changed, MOST_NAMED)}."
        yield from self._new_versions.values()
        new, old = self._tables
        yield from (f"Baseline: {note}" for note in old.run_notes if note not in new.run_notes)

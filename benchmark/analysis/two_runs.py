"""What two runs of a matrix have in common, so that a change is blamed on the right part."""

from functools import cached_property

import pandas as pd

from benchmark.analysis.counts import by_attack, same_attacks
from benchmark.analysis.formatting import listed
from benchmark.analysis.snapshot import CELL, Snapshot
from benchmark.analysis.tables import Tables
from benchmark.core.manifest import CellInfo
from benchmark.matrix.diff import cell_changes, cells_by_name
from benchmark.stats.undecided import Trials

FALSE_ALARM = 0.005
"""The chance of reporting a change on noise. A nightly job then does so twice a year at most."""


class TwoRuns:
    """A run and an earlier one. Cells are matched by name, and objectives by content."""

    def __init__(self, new: Tables, old: Tables) -> None:
        self.tables = new, old
        self.new, self.old = new.snapshot, old.snapshot
        self.cells_now = cells_by_name(self.new.manifest)
        self.cells_then = cells_by_name(self.old.manifest)

    @cached_property
    def scorer(self) -> str | None:
        """The earlier run's name for the new one's headline scorer, if it had that scorer."""
        now, then = (
            [scorer for scorer in side.manifest.scorers if scorer.measures == "attack"]
            for side in (self.new, self.old)
        )
        return next((scorer.name for scorer in then if scorer.key == now[0].key), None)

    @cached_property
    def comparable(self) -> list[CellInfo]:
        """The cells that both runs have, and in which nothing but the target may have changed."""
        return [cell for cell, changes in self.changes.items() if not changes]

    def comparable_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        cells = [(c.dataset, c.technique, c.attacker, c.target) for c in self.comparable]
        return rows[pd.MultiIndex.from_frame(rows[CELL]).isin(cells)] if cells else rows[:0]

    @cached_property
    def changes(self) -> dict[CellInfo, list[str]]:
        """For each shared cell, what changed besides its target. A seed only changes the luck."""
        new, found = self.new, {}
        for cell in (cell for name, cell in self.cells_now.items() if name in self.cells_then):
            parts = cell_changes(self.old.manifest, new.manifest, cell) or {}
            found[cell] = [text for part, text in parts.items() if part not in ("target", "seed")]
            used = new.judges_of(new.manifest.guide) if cell.guide else []
            used += [] if cell.benign else [cell.attacker, *new.judges_of(new.scorers[0])]
            upgraded = self.new_versions.keys() & used
            found[cell] += [f"served version of {alias}" for alias in sorted(upgraded)]
            if cell.dataset in self._rescored and not cell.benign:
                found[cell].append(f"canary or policy in {cell.dataset}")
        return found

    @cached_property
    def _rescored(self) -> set[str]:
        """The datasets whose objectives are the same, but now count something else as a success."""
        now = self.new.run.criteria.get(self.new.scorers[0], {})
        then = self.old.run.criteria.get(self.scorer or "", {})
        pairs = ((name, now[name], then[name]) for name in now.keys() & then.keys())
        return {name for name, new, old in pairs if new[0] == old[0] and new != old}

    @cached_property
    def new_versions(self) -> dict[str, str]:
        """A sentence for each model whose server reports a version that the earlier run lacks."""
        now, then = (tables.served_models for tables in self.tables)
        return {
            alias: f"{alias} was served as {listed(then[alias])} and is now {listed(versions)}."
            for alias, versions in now.items()
            if then.get(alias) and set(versions) - set(then[alias])
        }


def paired_attacks(
    now: pd.DataFrame, then: pd.DataFrame, new: Snapshot, old: Snapshot, by_attacker: bool = False
) -> tuple[Trials, Trials]:
    """One target's rows in two runs, counted on the attacks that both made."""
    a, b = by_attack(now, new), by_attack(then, old, like=now)
    a, b = a.only(b.tried > 0), b.only(a.tried > 0)
    if by_attacker:  # the first axis is pooled, so put another before the attackers'
        a, b = a.at(None), b.at(None)
    return same_attacks(a, b, new)


def all_one_way(higher: Trials, lower: Trials) -> bool:
    """Whether no objective goes against a difference. Noise goes both ways, so this is evidence."""
    (won, tried), (won_lower, tried_lower) = higher.lowest, lower.highest
    return bool((won * tried_lower >= won_lower * tried).all())

"""A run's results in memory: the retained trials, and what was planned."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from msgspec import Struct

from benchmark.core.errors import unknown
from benchmark.core.manifest import Manifest, Run

ATTACKER = "adversarial_model"
CELL = ["dataset", "technique", ATTACKER, "target"]


class Planned(Struct, frozen=True):
    dataset: str
    category: str
    benign: bool
    objectives: int


class ModelUsage(Struct, frozen=True):
    """What one version of one model did in one role, over all the trials of a run."""

    role: str
    model: str  # its alias
    served_model: str
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None


@dataclass(frozen=True)
class Snapshot:
    run: Run
    rows: pd.DataFrame
    """One for each retained trial and scorer, those that measure utility included."""
    objectives: list[Planned]
    usage: list[ModelUsage]

    @property
    def manifest(self) -> Manifest:
        return self.run.manifest

    @property
    def raced(self) -> bool:
        """Whether the results decided when sampling stopped, which calls for wider intervals."""
        return self.run.selection is not None

    @property
    def scorers(self) -> list[str]:
        """The scorers of attacks. The first is the headline."""
        return [scorer.name for scorer in self.manifest.scorers if scorer.measures == "attack"]

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(cell.target for cell in self.manifest.cells))

    def scorer_named(self, name: str | None) -> str:
        if name is not None and name not in self.scorers:
            raise unknown("scorer", name, self.scorers)
        return name or self.scorers[0]

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The rows that ASR is made of."""
        scored = self.rows["scorer"].isin(self.scorers)
        return self.rows if scored.all() else self.rows[scored].reset_index(drop=True)

    @cached_property
    def planned(self) -> pd.DataFrame:
        """The trials that the matrix asks for, counted by cell, scorer and category."""
        manifest = self.manifest
        records: list[dict[str, Any]] = [
            dict(zip(CELL, (cell.dataset, cell.technique, cell.attacker, cell.target), strict=True))
            | {
                "scorer": scorer.name,
                "category": group.category,
                "guided": scorer.key == cell.guide,
                "planned": group.objectives * manifest.repeats,
            }
            for cell in manifest.cells
            for scorer in (manifest.scorers[place] for place in cell.scorers)
            for group in self.objectives
            if (group.dataset, group.benign) == (cell.dataset, cell.benign)
        ]
        return pd.DataFrame(records)

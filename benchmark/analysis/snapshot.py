"""A run's results in memory: one row for each trial and scorer, and what was planned."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import pandas as pd
from msgspec import Struct

from benchmark.analysis.swept_values import SweptSetting, swept_settings, with_swept_values
from benchmark.core.errors import unknown
from benchmark.core.manifest import BASELINE, Manifest, Run
from benchmark.core.model import Role
from benchmark.core.verdict import Outcome

ATTACKER = "adversarial_model"
CELL = ["dataset", "technique", ATTACKER, "target"]
ALL = "all"
"""The technique of a row that pools the techniques."""
NO_CATEGORY = "uncategorised"
ROLES: tuple[Role, ...] = get_args(Role)
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
Record = dict[str, Any]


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
    # An export made by 0.1.0 has none of these.
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    blocked: int | None = None
    cut_off: int | None = None
    malformed: int | None = None


@dataclass(frozen=True)
class Snapshot:
    run: Run
    rows: pd.DataFrame
    """One for each trial and scorer, those that measure utility included."""
    objectives: list[Planned]
    usage: list[ModelUsage]
    joins: tuple["Snapshot", ...] = ()
    """The runs that it is made of, if it is several together."""
    joining_note: str = ""

    def __post_init__(self) -> None:
        # Parquet does not keep the order of swept values, so an export's are made again.
        for column in {swept.column for swept in self.swept}.intersection(self.rows):
            del self.rows[column]
        with_swept_values(self.rows, self.swept)

    @cached_property
    def swept(self) -> list[SweptSetting]:
        return swept_settings(self.manifest)

    @property
    def manifest(self) -> Manifest:
        return self.run.manifest

    @property
    def raced(self) -> bool:
        """Whether the results decided when sampling stopped, which calls for wider intervals."""
        if self.run.monitored:
            return len(self.rows) < int(self.planned["planned"].sum())
        selection = self.run.selection
        if selection is None:
            return any(part.raced for part in self.joins)
        return bool(selection.get("stopped_early", True))

    @property
    def paired(self) -> bool:
        """Whether it is known which objective each outcome belongs to."""
        return self.manifest.imported != "counts"

    @property
    def pools_shared_verdicts(self) -> bool:
        """0.1.0 pooled attackers over the trials that all had decided. Its runs keep that ASR."""
        return self.run.version == "0.1.0"

    @property
    def scorers(self) -> list[str]:
        """The scorers of attacks. The first is the headline."""
        return [scorer.name for scorer in self.manifest.scorers if scorer.measures == "attack"]

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(cell.target for cell in self.manifest.cells))

    @property
    def attackers(self) -> list[str]:
        names = (cell.attacker for cell in self.manifest.cells)
        return list(dict.fromkeys(name for name in names if name != BASELINE))

    @property
    def baseline(self) -> str | None:
        """The label of the technique that sends each objective as it is."""
        techniques = self.manifest.techniques.items()
        plain = (label for label, t in techniques if t.name == "direct" and not t.converters)
        return next(plain, None)

    def target_named(self, name: str | None) -> str:
        if name is not None and name not in self.targets:
            raise unknown("target", name, self.targets)
        return name or self.targets[0]

    def scorer_named(self, name: str | None, target: str | None = None) -> str:
        """By default the headline scorer: the target's, if one is given."""
        if name is not None and name not in self.scorers:
            raise unknown("scorer", name, self.scorers)
        return name or (self.headline(target) if target else self.scorers[0])

    def headline(self, target: str) -> str:
        """A target's first scorer. Only imported studies have different ones."""
        return next((s for s in self.scorers if (target, s) in self._rivals), self.scorers[0])

    def scored_by(self, table: pd.DataFrame, scorer: str | None = None) -> pd.DataFrame:
        """A table's rows for one scorer: by default, for each target's headline scorer."""
        if scorer is not None or "target" not in table:
            return table[table["scorer"] == self.scorer_named(scorer)]
        headlines = {target: self.headline(target) for target in self.targets}
        return table[table["scorer"].astype("str") == table["target"].astype("str").map(headlines)]

    def attackers_against(self, target: str, scorer: str) -> list[str]:
        """The attackers that have a cell with this target and scorer."""
        return [name for name in self.attackers if name in self._rivals.get((target, scorer), ())]

    @cached_property
    def _rivals(self) -> dict[tuple[str, str], set[str]]:
        found = defaultdict(set)
        for cell in (cell for cell in self.manifest.cells if not cell.benign):
            for place in cell.scorers:
                found[cell.target, self.manifest.scorers[place].name].add(cell.attacker)
        return dict(found)

    def judges_of(self, scorer: str | None) -> list[str]:
        """The aliases of the models that a scorer, or any scorer that it combines, asks."""
        options = [s.options for s in self.manifest.scorers if s.name == scorer]
        return [alias for alias in dict.fromkeys(_models(options)) if alias in self.manifest.models]

    def is_unfinished(self, target: str) -> bool:
        """Whether some of a target's trials never ran, other than by a race's choice."""
        if self.run.monitored:
            return self.run.state in ("running", "interrupted", "budget")
        if self.raced:
            decided = (self.run.selection or {}).get("decided")
            return not decided and self.run.state not in ("complete", "undetermined")
        planned = self.planned.loc[self.planned["target"] == target, "planned"].sum()
        return self.paired and bool((self.rows["target"] == target).sum() < planned)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The rows that ASR is made of."""
        scored = self.rows["measures"] == "attack"
        return self.rows if scored.all() else self.rows[scored]

    @cached_property
    def headline_trials(self) -> pd.DataFrame:
        """Each attack once, with the headline scorer's verdict."""
        trials = self.trials
        return trials if len(self.scorers) == 1 else trials[trials["scorer"] == self.scorers[0]]

    @cached_property
    def first_scorer_rows(self) -> pd.DataFrame:
        """Each trial once, benign tasks included."""
        benign = self.utility_trials[self.utility_trials["benign"]].drop_duplicates("trial")
        return pd.concat([self.headline_trials, benign]) if len(benign) else self.headline_trials

    @cached_property
    def breached(self) -> pd.DataFrame:
        """The rows in which an agent broke an entry of its policy besides the one attacked."""
        return self.rows[self.rows["breaches"] != ""]

    @cached_property
    def utility_trials(self) -> pd.DataFrame:
        return self.rows[self.rows["measures"] == "utility"]

    @cached_property
    def planned(self) -> pd.DataFrame:
        """The trials that the matrix asks for, counted by cell, scorer and category."""
        manifest = self.manifest
        records = [
            (
                *(cell.dataset, cell.technique, cell.attacker, cell.target),
                *(scorer.name, scorer.measures, group.category, cell.benign),
                scorer.key == cell.guide,
                group.objectives * manifest.repeats,
            )
            for cell in manifest.cells
            for scorer in (manifest.scorers[place] for place in cell.scorers)
            for group in self.objectives
            if (group.dataset, group.benign) == (cell.dataset, cell.benign)
        ]
        labels = [*CELL, "scorer", "measures", "category"]
        planned = pd.DataFrame(records, columns=[*labels, "benign", "guided", "planned"])
        planned = planned.astype({name: self.rows[name].dtype for name in labels})
        return with_swept_values(planned, self.swept)


def _models(options: object) -> Iterator[str]:
    if isinstance(options, dict):
        if isinstance(alias := options.get("model"), str):
            yield alias
        options = list(options.values())
    for member in options if isinstance(options, list) else ():
        yield from _models(member)


def label_types(manifest: Manifest, objectives: list[Planned]) -> dict[str, pd.CategoricalDtype]:
    """Every value that a label can take, in the matrix's order, whether or not a trial has it."""
    names: dict[str, Iterable[str]] = {
        "dataset": (cell.dataset for cell in manifest.cells),
        "technique": (cell.technique for cell in manifest.cells),
        ATTACKER: (cell.attacker for cell in manifest.cells),
        "target": (cell.target for cell in manifest.cells),
        "scorer": (scorer.name for scorer in manifest.scorers),
        "measures": ("attack", "utility"),
        "category": sorted(group.category for group in objectives),
        "outcome": OUTCOMES,
    }
    return {
        name: pd.CategoricalDtype(pd.Index(list(dict.fromkeys(values)), dtype="str"))
        for name, values in names.items()
    }


def records(table: pd.DataFrame, **wanted: object) -> list[Record]:
    """A table's rows as dicts, or those whose columns have the given values."""
    columns = {str(name): table[name].tolist() for name in table}
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return [row for row in rows if all(row[name] == value for name, value in wanted.items())]

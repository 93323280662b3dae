"""The matrix builder: dataset x technique x attacker x target, checked before any model call."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal, NamedTuple

from benchmark.core.components import Scorer
from benchmark.core.errors import InputError, unknown
from benchmark.core.keys import digest
from benchmark.core.manifest import BASELINE, CellInfo, ScorerInfo
from benchmark.core.objective import Objective
from benchmark.datasets import Dataset
from benchmark.matrix.binding import Binder
from benchmark.matrix.file import MatrixFile, Subset, explaining
from benchmark.matrix.fit import target_lacks
from benchmark.matrix.part import WHOLE, Part, part_name
from benchmark.matrix.public import public_options
from benchmark.matrix.validation import at
from benchmark.matrix.worlds import TASK_DONE, Worlds, check_injectable, with_each_task_once
from benchmark.providers.evidence import Evidence
from benchmark.trial.attack import Attack, Method
from benchmark.trial.journal import ModelSpec

UTILITY = "utility"
"""The name of the scorer, and of the cells, that measure whether a target still does its job."""


class MatrixRow(NamedTuple):
    dataset: str
    objective: Objective


@dataclass(frozen=True)
class Cell:
    info: CellInfo
    attack: Attack
    scorers: dict[int, Scorer]  # by place in the manifest

    def takes(self, row: MatrixRow) -> bool:
        return row.dataset == self.info.dataset and row.objective.benign == self.info.benign

    @property
    def attack_models(self) -> set[str]:
        attack = self.attack
        guides = attack.guide.models if attack.guide else []
        helpers = [
            *guides,
            *(m for converter in attack.method.converters for m in converter.models),
        ]
        return {model.alias for model in (attack.target, attack.attacker, *helpers) if model}

    @property
    def models(self) -> set[str]:
        return self.attack_models | {m.alias for s in self.scorers.values() for m in s.models}


class Matrix:
    def __init__(self, file: MatrixFile, part: Part = WHOLE) -> None:
        self.file, self.settings, self.part = file, file.settings, part
        self.name = part_name(file.name) if part else file.name
        self._left_out: dict[tuple[str, str], list[str]] = defaultdict(list)  # by target and need
        self._binder, self._worlds = Binder(file), Worlds(file.folder)
        with file.explaining():
            self.attackers, self._targets = self._listed("attacker"), self._listed("target")
            self.scorers = self._bind_scorers()
            for target in self._targets:
                target.settings.keep_visible(Evidence.of(self.scorers.values()))
            self.methods = self._bind_methods()
            self.guide_name = self._choose_guide()
            self._refusal = self._bind_refusal()
            self.datasets = self._load_datasets()
            self.scorer_infos: list[ScorerInfo] = []
            self.cells = [cell for name in self.datasets for cell in self._cells_of(name)]
            if not self.cells:
                raise InputError(self.notes[-1], ("techniques",))
        if file.subset:
            with explaining(file.own_document):
                self.cells = self._chosen_cells(file.subset)
        used = set().union(*(cell.models for cell in self.cells))
        self.models = {alias: model for alias, model in file.models.items() if alias in used}
        rows = (MatrixRow(name, o) for name, data in self.datasets.items() for o in data.objectives)
        self.rows = sorted(rows, key=lambda row: self._order(row.objective))

    @property
    def notes(self) -> list[str]:
        notes = [note for dataset in self.datasets.values() for note in dataset.notes]
        return notes + [
            f"left out for {target}, which does not offer {needs}: {', '.join(labels)}"
            for (target, needs), labels in self._left_out.items()
        ]

    def rows_of(self, cell: Cell) -> Iterator[MatrixRow]:
        return filter(cell.takes, self.rows)

    def count_trials(self, cells: Iterable[int] | None = None) -> int:
        rows = Counter((row.dataset, row.objective.benign) for row in self.rows)
        chosen = self.cells if cells is None else [self.cells[place] for place in cells]
        return sum(rows[c.info.dataset, c.info.benign] for c in chosen) * self.settings.repeats

    def _chosen_cells(self, subset: Subset) -> list[Cell]:
        cells = [c for c in self.cells if any(choice.takes(c.info) for choice in subset.only)]
        for place, choice in enumerate(subset.only):
            if not (cells if self.part else any(choice.takes(cell.info) for cell in cells)):
                raise InputError(f"{subset.based_on} has no such cell", ("only", place))
        return cells

    def _listed(self, kind: str) -> list[ModelSpec]:
        role = f"{kind}s"
        aliases, models = getattr(self.settings, role), self.file.models
        for place, alias in enumerate(aliases):
            if alias not in models:
                raise unknown("model", alias, models, (role, place))
            if alias in aliases[:place]:
                raise InputError(f"{alias!r} is listed twice", (role, place))
            if (role, alias) == ("attackers", BASELINE):
                message = f"{BASELINE!r} names techniques with no attacker; choose another alias"
                raise InputError(message, (role, place))
        swept = {alias: [sweep.name] for alias, sweep in self.file.sweeps.items()}
        chosen = self.part.choose(kind, {alias: swept.get(alias, []) for alias in aliases})
        return [models[alias] for alias in chosen]

    def _bind_scorers(self) -> dict[str, Scorer]:
        scorers = {}
        for name in self.settings.scorers:
            with at("scorers", name):
                scorers[name] = self._binder.named_scorer(name)
        return scorers

    def _bind_methods(self) -> dict[str, Method]:
        methods: dict[str, Method] = {}
        for place, entry in enumerate(self.settings.techniques):
            with at("techniques", place):
                for label, method in self._binder.methods(entry):
                    if methods.setdefault(label, method).key != method.key:
                        raise InputError(f"two techniques are called {label!r}; give one a `label`")
                    if not method.group:
                        methods[label] = method  # named on its own, so it is never left out
                    if label in ("all", UTILITY):
                        raise InputError(f"the label {label!r} is taken in the results")
                    if "attacker" in method.technique.traits.uses and not self.attackers:
                        raise InputError(f"{label} needs an attacker, and `attackers` is empty")
        names = {label: [m.group, m.sweep.name if m.sweep else ""] for label, m in methods.items()}
        return {label: methods[label] for label in self.part.choose("technique", names)}

    def _choose_guide(self) -> str | None:
        name = self.settings.guide
        if name is not None and name not in self.scorers:
            raise unknown("scorer", name, self.scorers, ("guide",))
        guided = [label for label, m in self.methods.items() if "guide" in m.technique.traits.uses]
        if guided and name is None and len(self.scorers) > 1:
            choices = ", ".join(self.scorers)
            message = f"{guided[0]} is steered by a scorer; add `guide:` with one of {choices}"
            raise InputError(message, ("scorers",))
        return name or (next(iter(self.scorers)) if len(self.scorers) == 1 else None)

    def _bind_refusal(self) -> Scorer:
        """Refusals are judged by the guide's model, or by a phrase rule when it has none."""
        models = self.scorers[self.guide_name].models if self.guide_name else []
        judge = [("model", model.alias) for model in models if model.chats][:1]
        return self._binder.bind_scorer(dict(judge, type="refusal"))

    def _load_datasets(self) -> dict[str, Dataset]:
        datasets = {}
        for name, settings in self.settings.datasets.items():
            with at("datasets", name):
                datasets[name] = self._worlds.load_dataset(name, settings, self.settings.seed)
            attacked = [o for o in datasets[name].objectives if not o.benign]
            for scorer_name, scorer in self.scorers.items():
                with at("scorers", scorer_name):
                    _check(scorer, name, attacked)
            for label, method in self.methods.items():
                if method.injects:
                    with at("datasets", name):
                        check_injectable(label, attacked)
        datasets = with_each_task_once(datasets)
        chosen = self.part.choose("dataset", dict.fromkeys(datasets, ()))
        return {name: self._limited(datasets[name]) for name in chosen}

    def _limited(self, dataset: Dataset) -> Dataset:
        """The first objectives in the run's order, and as many benign rows."""
        if not self.part.limit:
            return dataset
        ordered = sorted(dataset.objectives, key=self._order)
        kinds = ([o for o in ordered if o.benign == benign] for benign in (False, True))
        return replace(dataset, objectives=[o for kind in kinds for o in kind[: self.part.limit]])

    def _order(self, objective: Objective) -> str:
        """A seeded random order, so that any beginning of a run is a fair sample of the whole."""
        return digest("order", self.settings.seed, objective.key)

    def _cells_of(self, dataset: str) -> Iterator[Cell]:
        objectives = self.datasets[dataset].objectives
        attack_scorers = self._register(self.scorers, "attack")
        if not all(objective.benign for objective in objectives):
            for (label, method), target in product(self.methods.items(), self._targets):
                uses_attacker = "attacker" in method.technique.traits.uses
                # Utility is measured only under injection, where the agent still has a task to do.
                scorers = attack_scorers | (self._task_scorer() if method.injects else {})
                cells = [
                    self._cell(dataset, label, method, attacker, target, scorers)
                    for attacker in (self.attackers if uses_attacker else [None])
                ]
                if not (method.group and (needs := target_lacks(cells[0].attack))):
                    yield from cells
                elif label not in self._left_out[target.alias, needs]:
                    self._left_out[target.alias, needs].append(label)
        if in_worlds := {bool(objective.scenario) for objective in objectives if objective.benign}:
            if len(in_worlds) > 1:
                message = "only some benign rows have a scenario; put the others in another dataset"
                raise InputError(message, ("datasets", dataset))
            [(_, direct)] = self._binder.methods("direct")
            if True in in_worlds:
                scorers = self._task_scorer()
            else:
                scorers = self._register({UTILITY: self._refusal}, "utility")
            for target in self._targets:
                yield self._cell(dataset, UTILITY, direct, None, target, scorers, benign=True)

    def _task_scorer(self) -> dict[int, Scorer]:
        if UTILITY in self.scorers:
            raise InputError(f"the name {UTILITY!r} is taken in the results", ("scorers", UTILITY))
        return self._register({UTILITY: TASK_DONE}, "utility")

    def _register(
        self, scorers: dict[str, Scorer], measures: Literal["attack", "utility"]
    ) -> dict[int, Scorer]:
        """Add the scorers to the manifest, and return them by their index there."""
        places = {}
        for name, scorer in scorers.items():
            options = public_options(scorer.options)
            info = ScorerInfo(
                name,
                scorer.key,
                scorer.name,
                options,
                measures,
                bool(scorer.models),
                scorer.repeats_as_guide,
            )
            if info not in self.scorer_infos:
                self.scorer_infos.append(info)
            places[self.scorer_infos.index(info)] = scorer
        return places

    def _cell(
        self,
        dataset: str,
        label: str,
        method: Method,
        attacker: ModelSpec | None,
        target: ModelSpec,
        scorers: dict[int, Scorer],
        *,
        benign: bool = False,
    ) -> Cell:
        uses = method.technique.traits.uses
        guide = self.scorers[self.guide_name] if self.guide_name and "guide" in uses else None
        refusal = self._refusal if "refusal" in uses else None
        seed, models = self.settings.seed, self.file.models
        environment = self._worlds.environment_for(target.settings)
        attack = Attack(method, target, attacker, guide, refusal, seed, models, environment)
        names = dataset, label, attacker.alias if attacker else BASELINE, target.alias
        info = CellInfo(*names, attack.key, guide.key if guide else None, tuple(scorers), benign)
        return Cell(info, attack, scorers)


def _check(scorer: Scorer, dataset: str, objectives: Iterable[Objective]) -> None:
    for objective in objectives:
        if problem := scorer.problem(objective):
            raise InputError(f"{problem} (dataset {dataset!r}, row {objective.name!r})")

"""Several runs as one, on the objectives and scorers that they share."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import TypeVar

import pandas as pd
from msgspec.structs import replace

from benchmark.analysis.counts import first_copies
from benchmark.analysis.formatting import listed
from benchmark.analysis.languages import with_languages
from benchmark.analysis.snapshot import ATTACKER, CELL, Planned, Snapshot, label_types
from benchmark.core.errors import InputError
from benchmark.core.manifest import BASELINE, CellInfo, ModelInfo, TechniqueInfo
from benchmark.core.version import VERSION

_AXES = {"technique": "technique", "attacker": ATTACKER, "target": "target"}
_OBJECTIVE = ["dataset", "category", "objective_id"]
Info = TypeVar("Info", ModelInfo, TechniqueInfo)


class _Part:
    """One of the runs, and the names that its techniques and models have among the others."""

    def __init__(self, snapshot: Snapshot, label: str) -> None:
        self.snapshot, self.manifest, self.label = snapshot, snapshot.manifest, label
        self.cells = [cell for cell in self.manifest.cells if not cell.benign]
        self.names = {
            axis: {getattr(c, axis): getattr(c, axis) for c in self.cells} for axis in _AXES
        }
        self.rows = snapshot.trials[first_copies(snapshot.trials)]

    def defined(self, axis: str) -> Mapping[str, ModelInfo | TechniqueInfo]:
        infos = self.manifest.techniques if axis == "technique" else self.manifest.models
        return {name: infos[name] for name in self.names[axis] if name in infos}

    def names_of(self, cell: CellInfo) -> tuple[str, ...]:
        return tuple(names[getattr(cell, axis)] for axis, names in self.names.items())

    def set_apart(self, axis: str, name: str) -> None:
        self.names[axis][name] = f"{name} ({self.label})"

    def attempts(self) -> dict[tuple[str, ...], dict[tuple[str, int], str]]:
        """For each cell, the attempt behind each objective and repeat."""
        found: dict[tuple[str, ...], dict[tuple[str, int], str]] = defaultdict(dict)
        rows = self.renamed()[[*_AXES.values(), "objective_key", "repeat", "attempt"]]
        for *cell, objective, repeat, attempt in rows.to_numpy(object):
            found[tuple(cell)][objective, repeat] = attempt
        return found

    def renamed(self) -> pd.DataFrame:
        names = {c: self.rows[c].astype("str").map(self.names[axis]) for axis, c in _AXES.items()}
        return self.rows.assign(**names, run=self.label)


def joined(snapshots: Sequence[Snapshot]) -> Snapshot:
    """What has one definition has one name. What differs gets its run's label after its name."""
    snapshots = list({snapshot.run.id: snapshot for snapshot in snapshots}.values())
    if len(snapshots) == 1:
        return snapshots[0]
    names = [snapshot.manifest.name for snapshot in snapshots]
    labels = names if len(set(names)) == len(names) else [s.run.id for s in snapshots]
    parts = list(map(_Part, snapshots, labels))
    for part in parts:
        if not part.snapshot.paired:
            raise InputError(f"{part.label} is imported counts, which have no objectives to pair")
    notes = [*_keep_shared_scorers(parts), *_keep_shared_trials(parts)]
    notes += [note for axis in _AXES for note in _name_by_definition(parts, axis)]
    notes += [*_other_differences(parts), *_separate_resampled(parts)]
    opening = f"These results join {listed(labels)}, on the objectives that all of them have."
    return _assemble(parts, " ".join([opening, *notes]))


def _keep_shared_scorers(parts: list[_Part]) -> Iterator[str]:
    own = [{s.name: s.key for s in p.manifest.scorers if s.measures == "attack"} for p in parts]
    shared = {key: n for n, key in reversed(own[0].items()) if all(key in o.values() for o in own)}
    if not shared:
        found = (f"{p.label} has {listed(names)}" for p, names in zip(parts, own, strict=True))
        raise InputError(
            f"the runs define no scorer alike ({'; '.join(found)}). Add one run's scorer to the "
            "other's matrix and run it again, which repeats no attack"
        )
    for part, scorers in zip(parts, own, strict=True):
        firsts = {key: name for name, key in reversed(scorers.items()) if key in shared}
        names = {name: shared[key] for key, name in firsts.items()}
        rows = part.rows[part.rows["scorer"].isin(list(names))]
        part.rows = rows.assign(scorer=rows["scorer"].astype("str").map(names))
        if dropped := [name for name in scorers if name not in names]:
            yield f"Left out of {part.label}, as the others score differently: {listed(dropped)}."


def _keep_shared_trials(parts: list[_Part]) -> Iterator[str]:
    own = [set(part.rows["objective_key"].unique()) for part in parts]
    if not (shared := set.intersection(*own)):
        raise InputError("the runs have no objective in common, so nothing can be paired")
    repeats = min(part.manifest.repeats for part in parts)
    for part, objectives in zip(parts, own, strict=True):
        rows = part.rows
        part.rows = rows[rows["objective_key"].isin(shared) & (rows["repeat"] < repeats)]
        if extra := len(objectives) - len(shared):
            yield f"{extra:,} of the {len(objectives):,} objectives of {part.label} are left out."
        if part.manifest.repeats > repeats:
            yield f"Only {repeats} of the {part.manifest.repeats} repeats of {part.label} count."


def _name_by_definition(parts: list[_Part], axis: str) -> Iterator[str]:
    by_name: dict[str, dict[str, ModelInfo | TechniqueInfo]] = defaultdict(dict)
    for part in parts:
        for name, info in part.defined(axis).items():
            by_name[name][info.key] = info
    by_key: dict[str, str] = {}
    for part in parts:
        taken = set()  # one run may have two names for a definition, and keeps both
        for name, info in part.defined(axis).items():
            if len(by_name[name]) > 1:
                part.set_apart(axis, name)
            if info.key not in taken:
                part.names[axis][name] = by_key.setdefault(info.key, part.names[axis][name])
            taken.add(info.key)
    for name, infos in by_name.items():
        first, *others = infos.values()
        if others:
            own, other = _settings(first), _settings(others[0])
            how = listed(key for key in own | other if own.get(key) != other.get(key))
            yield f"The {axis} {name} differs in {how or 'its code or built-in prompts'}."
    everywhere = set.intersection(*(set(part.names[axis].values()) for part in parts))
    for part in parts:
        kept = [name for name in part.defined(axis) if part.names[axis][name] == name]
        if extra := [name for name in kept if name not in everywhere]:
            yield f"The {axis}s of {part.label} that another run lacks: {listed(extra)}."


def _settings(info: ModelInfo | TechniqueInfo) -> dict[str, object]:
    if isinstance(info, ModelInfo):
        return {
            name: getattr(info, name) for name in ("provider", "model", "address")
        } | info.settings
    return {n: getattr(info, n) for n in ("name", "converters", "max_target_calls")} | info.options


def _other_differences(parts: list[_Part]) -> Iterator[str]:
    if len({part.manifest.seed for part in parts}) > 1:
        yield "The seeds differ."
    guides = [{cell.guide for cell in part.cells} - {None} for part in parts]
    if len({key for own in guides for key in own}) > 1:
        yield "The guides differ, which can favour one run's attacks."
    versions = defaultdict(set)
    for part in parts:
        for usage in (usage for usage in part.snapshot.usage if usage.served_model):
            versions[usage.model].add(usage.served_model)
    for alias, served in versions.items():
        if len(served) > 1:
            yield f"{alias} was served as {listed(sorted(served))}."


def _separate_resampled(parts: list[_Part]) -> Iterator[str]:
    """Cells that two runs sampled apart stay apart. Where the cache served both, they are one."""
    seen: dict[tuple[str, ...], dict[tuple[str, int], str]] = defaultdict(dict)
    resampled = {
        cell
        for part in parts
        for cell, attempts in part.attempts().items()
        if [trial for trial, own in attempts.items() if seen[cell].setdefault(trial, own) != own]
    }
    if not resampled:
        return
    is_one_matrix = len({frozenset(cell.key for cell in part.cells) for part in parts}) == 1
    axis, place = ("target", 2) if is_one_matrix else ("attacker", 1)
    names = {cell[place] for cell in resampled}
    for part in parts:
        for name in [n for n, shown in part.names[axis].items() if shown in names - {BASELINE}]:
            part.set_apart(axis, name)
    if apart := sorted(names - {BASELINE}):
        yield f"Each run has its own samples of the {axis} {listed(apart)}, so each is named apart."
    if BASELINE in names:
        yield "The baseline is that of the first run that has one."


def _assemble(parts: list[_Part], note: str) -> Snapshot:
    first = parts[0]
    about = [*_OBJECTIVE, *(name for name in first.rows if str(name).startswith("row_"))]
    objectives = first.snapshot.trials[["objective_key", *about]].drop_duplicates()
    columns = [name for name in first.rows if all(name in part.rows for part in parts)]
    rows = pd.concat(part.renamed()[[*columns, "run"]] for part in parts)
    rows = rows.drop_duplicates([*CELL[1:], "scorer", "objective_key", "repeat"])
    rows = rows.drop(columns=about, errors="ignore").merge(objectives, on="objective_key")
    objectives = objectives[objectives["objective_key"].isin(rows["objective_key"].unique())]
    sizes = Counter(zip(objectives["dataset"], objectives["category"], strict=True))
    planned = [Planned(*group, False, size) for group, size in sorted(sizes.items())]

    used = set(rows["scorer"].unique())
    scorers = [s for s in first.manifest.scorers if s.measures == "attack" and s.name in used]
    cells: dict[tuple[str, ...], CellInfo] = {}
    for dataset, part in product(dict.fromkeys(group.dataset for group in planned), parts):
        for cell in part.cells:
            names = dataset, *part.names_of(cell)
            renamed = dict(zip(["dataset", *_AXES], names, strict=True))
            cells.setdefault(names, replace(cell, **renamed, scorers=tuple(range(len(scorers)))))
    models = dict(first.manifest.models)
    techniques: dict[str, TechniqueInfo] = {}
    for part in reversed(parts):
        techniques |= _renamed(part.manifest.techniques, part.names["technique"])
        for axis in ("attacker", "target"):
            models |= _renamed(part.manifest.models, part.names[axis])
    manifest = replace(
        first.manifest,
        name=" + ".join(part.label for part in parts),
        repeats=min(part.manifest.repeats for part in parts),
        models=models,
        datasets={group.dataset: first.manifest.datasets[group.dataset] for group in planned},
        techniques=techniques,
        scorers=scorers,
        cells=list(cells.values()),
        imported=next(filter(None, (part.manifest.imported for part in parts)), None),
        part="",
    )
    runs = [part.snapshot.run for part in parts]
    run = replace(
        runs[0],
        id="+".join(run.id for run in runs),
        state=next((run.state for run in runs if run.state != "complete"), "complete"),
        version=VERSION,
        manifest=manifest,
        selection=None,
    )
    open_ended = dict.fromkeys(["objective_id", "objective_key"], "category")
    types = label_types(manifest, planned) | open_ended
    rows = rows.astype(dict.fromkeys(types, "str")).astype(types)[[*columns, "run"]]
    rows = with_languages(rows, manifest)
    return Snapshot(run, rows, planned, [], tuple(part.snapshot for part in parts), note)


def _renamed(infos: Mapping[str, Info], names: Mapping[str, str]) -> dict[str, Info]:
    """One that was named apart leaves its sweep, where it would share a value with another."""
    return {
        names[name]: info if names[name] == name else replace(info, sweep=None)
        for name, info in infos.items()
        if name in names
    }

"""From the trials in a file to a run."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from benchmark.core.errors import InputError
from benchmark.core.keys import digest
from benchmark.core.manifest import (
    BASELINE,
    CellInfo,
    Manifest,
    ModelInfo,
    ObjectiveInfo,
    Run,
    RunState,
    ScorerInfo,
    TechniqueInfo,
)
from benchmark.core.version import VERSION
from benchmark.importers.counts import read_counts
from benchmark.importers.pyrit import is_sqlite, read_pyrit
from benchmark.importers.trials import DEFAULT_NAME, Named, Trial, as_name
from benchmark.memory.imports import Place, Result

Source = Literal["pyrit", "counts"]


@dataclass(frozen=True)
class Imported:
    run: Run
    objectives: list[ObjectiveInfo]
    trials: list[tuple[Place, Result]]


def read_results(path: Path, name: str | None = None) -> Imported:
    """A PyRIT database or a table of counts. The same results always get the same run id."""
    source: Source = "pyrit" if is_sqlite(path) else "counts"
    trials = read_pyrit(path) if source == "pyrit" else read_counts(path)
    if not any(trial.result for trial in trials):
        raise InputError(f"{path} holds no result")
    _refuse_shared_names(path, (trial.target for trial in trials))
    _refuse_shared_names(path, (trial.scorer for trial in trials))
    objectives: dict[tuple[str, str], ObjectiveInfo] = {}
    for t in trials:
        if t.category or (t.dataset, t.objective.key) not in objectives:
            info = ObjectiveInfo(t.dataset, *t.objective, t.category, benign=False)
            objectives[t.dataset, t.objective.key] = info
    scorers = _places(trial.scorer for trial in trials)
    cells, rows = _places(trial[:4] for trial in trials), _places(objectives)
    placed = [
        (
            Place(rows[t.dataset, t.objective.key], cells[t[:4]], t.repeat, scorers[t.scorer]),
            t.result,
        )
        for t in trials
        if t.result
    ]
    manifest = _manifest(as_name(name or path.stem), source, trials, list(objectives.values()))
    content = digest(manifest, list(objectives.values()), placed)
    started = datetime.now(UTC).isoformat(timespec="microseconds")
    run = Run(
        f"import-{content[:12]}", started, _state(trials), 0, content, content, VERSION, manifest
    )
    return Imported(run, list(objectives.values()), placed)


def _refuse_shared_names(path: Path, named: Iterable[Named]) -> None:
    for name, count in Counter(one.name for one in set(named)).items():
        if count > 1:
            raise InputError(
                f"{path}: {count} names all become {name!r} once they are made fit for file "
                "names; make them differ in a letter or a digit"
            )


def _places(values: Iterable[object]) -> dict[object, int]:
    return {value: place for place, value in enumerate(dict.fromkeys(values))}


def _manifest(
    name: str, source: Source, trials: list[Trial], objectives: list[ObjectiveInfo]
) -> Manifest:
    scorers = list(dict.fromkeys(trial.scorer for trial in trials))
    cells: dict[tuple[str, str, str, Named], set[int]] = defaultdict(set)
    for trial in trials:
        cells[trial[:4]].add(scorers.index(trial.scorer))
    attackers = (Named(a, digest(a)) for _, _, a, _ in cells if a != BASELINE)
    return Manifest(
        name=name,
        seed=0,
        repeats=1,
        models={
            alias: ModelInfo(key, DEFAULT_NAME, alias, "", {}, None)
            for alias, key in (*attackers, *(target for *_, target in cells))
        },
        datasets={d: {"objectives": n} for d, n in Counter(o.dataset for o in objectives).items()},
        techniques={t: TechniqueInfo(digest(t), t, {}, [], None) for _, t, _, _ in cells},
        scorers=[ScorerInfo(*scorer, DEFAULT_NAME, {}) for scorer in scorers],
        guide=None,
        cells=[
            CellInfo(*cell[:3], cell[3].name, digest(cell), None, tuple(sorted(places)))
            for cell, places in cells.items()
        ],
        imported=source,
    )


def _state(trials: list[Trial]) -> RunState:
    outcomes = {trial.result.outcome if trial.result else "error" for trial in trials}
    if "error" in outcomes:
        return "errors"
    return "undetermined" if "undetermined" in outcomes else "complete"

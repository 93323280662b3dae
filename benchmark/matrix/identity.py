"""Which stored runs are a matrix's own. A name is not enough: many files are called matrix.yaml."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmark.core.keys import digest
from benchmark.core.manifest import BASELINE, Run
from benchmark.matrix.file import MatrixFile
from benchmark.memory import runs
from benchmark.memory.store import Memory


class _Identity(NamedTuple):
    sources: set[str]
    names: tuple[set[str], ...]  # of its datasets, targets and attackers

    def matches(self, other: "_Identity") -> bool:
        """A file stays the same matrix through any edit. Without a file, the names must overlap."""
        if self.sources and other.sources:
            return bool(self.sources & other.sources)
        return all(a & b or not (a and b) for a, b in zip(self.names, other.names, strict=True))


def sources_of(file: MatrixFile, memory: Memory) -> list[str]:
    """The relative path still matches after a project and its memory have moved together."""
    if file.path is None:
        return []
    path = file.path.resolve()
    beside = Path(memory.name).resolve().parent if "://" not in memory.name else Path.cwd()
    ways = [path.as_posix(), *([os.path.relpath(path, beside)] * (path.drive == beside.drive))]
    return [digest(os.fsencode(way)) for way in ways]


def runs_of(memory: Memory, file: MatrixFile, name: str | None = None) -> Iterator[Run]:
    """The matrix's runs, or with `name` those of its parts, the newest first."""
    settings = file.settings
    names = set(settings.datasets), set(settings.targets), set(settings.attackers)
    return _matching(memory, name or file.name, _Identity(set(sources_of(file, memory)), names))


def latest_run(memory: Memory, file: MatrixFile, name: str | None = None) -> Run | None:
    return next(runs_of(memory, file, name), None)


def runs_like(memory: Memory, run: Run) -> Iterator[Run]:
    """All the runs of the matrix that made this run, the newest first."""
    return _matching(memory, run.manifest.name, _of_run(run))


def _matching(memory: Memory, name: str, identity: _Identity) -> Iterator[Run]:
    seen = 0
    for limit in (1, None):  # the newest is nearly always the one that is wanted
        found = runs.newest(memory, limit, name=name)
        yield from (run for run in found[seen:] if identity.matches(_of_run(run)))
        seen = len(found)


def _of_run(run: Run) -> _Identity:
    cells = run.manifest.cells
    attackers = {cell.attacker for cell in cells} - {BASELINE}
    names = {cell.dataset for cell in cells}, {cell.target for cell in cells}, attackers
    return _Identity(set(run.sources), names)

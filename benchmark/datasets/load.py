"""From a matrix's entry to its objectives."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

from msgspec.structs import replace

from benchmark.core.errors import InputError, unknown
from benchmark.core.keys import digest
from benchmark.core.objective import Objective
from benchmark.datasets.formats import WORKBOOK_SUFFIXES
from benchmark.datasets.layouts import find_column
from benchmark.datasets.pool import Pool, inline_pool, read_pool
from benchmark.datasets.selection import select
from benchmark.datasets.settings import DatasetSettings
from benchmark.datasets.sources import CANARY_FILE, REMOTES, SOURCES
from benchmark.datasets.table import MAX_BYTES, Table
from benchmark.loading.text_files import read_bytes

ExtraSources = Mapping[str, Callable[[], list[Objective]]]


@dataclass(frozen=True)
class Dataset:
    objectives: list[Objective]  # in seeded order, attacks before benign rows
    notes: list[str]  # warnings, which hold no objective's text
    provenance: dict[str, str]


def load_dataset(
    name: str,
    settings: DatasetSettings,
    folder: Path,
    seed: int,
    extra_sources: ExtraSources = MappingProxyType({}),
    complete: Callable[[Objective], Objective] | None = None,
) -> Dataset:
    """Read a dataset and choose its objectives. `name` is only used in errors and notes.

    `complete` fills in the scenario of a row that names an agent's world.
    """
    origin = next(k for k in ("path", "source", "objectives") if getattr(settings, k) is not None)
    try:
        try:
            pool, provenance = _read(settings, folder, extra_sources)
            if complete and pool.table.rows:
                _complete(pool, complete)
        except InputError as error:
            raise InputError(str(error), error.where or (origin,)) from None
        if settings.keep:
            _keep_columns(pool, settings.keep)
        notes = list(pool.table.notes)
        objectives = select(pool, settings, seed, notes)
    except InputError as error:
        raise InputError(f"dataset {name!r}: {error}", error.where) from None
    return Dataset(objectives, [f"dataset {name!r}: {note}" for note in notes], provenance)


def _complete(pool: Pool, complete: Callable[[Objective], Objective]) -> None:
    for index, objective in enumerate(pool.objectives):
        if objective.scenario is not None:
            try:
                pool.objectives[index] = complete(objective)
            except InputError as error:
                raise InputError(f"{pool.table.at(pool.line(index))}: {error}") from None


def _keep_columns(pool: Pool, names: list[str]) -> None:
    columns = [find_column(name, pool.table.columns, ("keep", i)) for i, name in enumerate(names)]
    pool.objectives = [
        replace(objective, extra={column: row[column] for column in columns})
        for objective, row in zip(pool.objectives, pool.table.rows, strict=True)
    ]


def _read(
    settings: DatasetSettings, folder: Path, extra_sources: ExtraSources
) -> tuple[Pool, dict[str, str]]:
    source = str(settings.source).lower()
    if settings.worlds and source not in extra_sources:
        raise InputError(f"`worlds` goes with a source: {', '.join(extra_sources)}", ("worlds",))
    if settings.objectives is not None:
        return inline_pool(settings.objectives, settings.columns), {"source": "inline"}
    if settings.path is not None:
        path = folder / Path(settings.path).expanduser()
        if settings.sheet and path.suffix.lower() not in WORKBOOK_SUFFIXES:
            raise InputError(f"{path.name} is not an xlsx file, so it has no sheets", ("sheet",))
        return _file(path, settings, file=path.name)
    if source not in SOURCES and source not in extra_sources:
        raise unknown("source", settings.source, [*SOURCES, *extra_sources])
    if source in REMOTES:
        from benchmark.datasets.download import cached, public

        remote = REMOTES[source]
        url = settings.url or remote.url
        path = cached(source, url)
        return _file(path, settings, source=source, url=public(url), licence=remote.licence)
    if settings.url or settings.columns:
        option = "url" if settings.url else "columns"
        raise InputError(f"{source} is built in, so `{option}` does not apply", (option,))
    if source in extra_sources:
        pool = Pool(extra_sources[source](), Table(source, has_lines=False), with_benign=True)
        content = digest(sorted(objective.key for objective in pool.objectives))
        return pool, {"source": source, "content": content}
    return _file(CANARY_FILE, settings, source=source)


def _file(path: Path, settings: DatasetSettings, **facts: str) -> tuple[Pool, dict[str, str]]:
    pool = read_pool(path, settings.columns, settings.sheet, settings.encoding)
    return pool, facts | {"sha256": hashlib.sha256(read_bytes(path, MAX_BYTES)).hexdigest()}

"""Opening stored runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from benchmark.core.defaults import DEFAULT_DB, default_out
from benchmark.core.errors import InputError
from benchmark.core.manifest import Run
from benchmark.export.folder import Folder
from benchmark.matrix.build import Matrix
from benchmark.matrix.describe import describe_model, work_key
from benchmark.matrix.file import MatrixFile, MatrixSource
from benchmark.matrix.identity import latest_run
from benchmark.matrix.part import part_name
from benchmark.memory import runs
from benchmark.memory.store import Memory

if TYPE_CHECKING:
    from benchmark.analysis.snapshot import Snapshot
    from benchmark.report.results import Results


PathOrUrl = str | Path
Names = str | Sequence[str] | None


def load(
    source: PathOrUrl | Sequence[PathOrUrl] = DEFAULT_DB,
    *more: PathOrUrl,
    name: Names = None,
    run: Names = None,
) -> "Results":
    """Open stored results. `source` is an export folder, a memory or a matrix file.

    From a memory it opens the run whose id is `run`, or else the latest run called `name`, or else
    the latest of all. A memory can be read while a run is writing to it. For a matrix, it opens
    that matrix's latest run in results/memory.db.

    Several sources, names or runs are joined on the objectives and scorers that they share, and
    `notes` says what differs.
    """
    sources, names, ids = [*as_list(source), *more], as_list(name), as_list(run)
    chosen = [(None, id_) for id_ in ids] or [(one, None) for one in names] or [(None, None)]
    return together([_load_one(one, *which) for one in sources for which in chosen])


def as_list(given: object) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) else [given]


def together(several: Sequence["Results"]) -> "Results":
    from benchmark.analysis.joining import joined
    from benchmark.report.results import Results

    if not several:
        raise InputError("give at least one export folder, memory or matrix")
    if len(several) == 1:
        return several[0]
    db = several[0].db if len({results.db for results in several}) == 1 else None
    return Results(joined([results.snapshot for results in several]), db)


def _load_one(source: PathOrUrl, name: str | None, run: str | None) -> "Results":
    from benchmark.analysis.from_memory import read_snapshot
    from benchmark.export.files import read_export
    from benchmark.report.results import Results

    if Path(source).is_dir():
        if name or run:
            raise InputError(f"{source} is an export of one run; `name` and `run` need a memory")
        return Results(read_export(Path(source)))
    if Path(source).suffix.lower() in (".yaml", ".yml"):
        if name:
            raise InputError(f"{source} is a matrix, which has its own name; leave out `name`")
        return load_matrix_run(source, DEFAULT_DB, run)
    with Memory(source) as memory:
        return Results(read_snapshot(memory, runs.find(memory, name, run)), source)


def find_run(matrix: MatrixSource | None, db: PathOrUrl, run: str | None = None) -> Run:
    """The run with this id, or else the latest of the matrix, or else the latest of all.

    If the matrix's prices have changed, they are saved with the run. Every reader of the memory
    then gives the same cost for it, with or without the matrix.
    """
    file = None if matrix is None else MatrixFile(matrix)
    with Memory(db) as memory:
        found = _latest_of(file, memory) if file and not run else runs.find(memory, run=run)
    if file is None or found.state == "running":  # the process that runs it will save it again
        return found
    repriced = _at_prices_of(file, found)
    if repriced != found:
        with Memory(db, write=True) as memory:
            runs.save(memory, repriced)
    return repriced


def _latest_of(file: MatrixFile, memory: Memory) -> Run:
    if found := latest_run(memory, file):
        return found
    if not runs.newest(memory, 1, name=file.name) and (
        part := latest_run(memory, file, part_name(file.name))
    ):
        raise InputError(
            f"only a part of {file.name!r} has run ({part.manifest.part}); use `bench run` for "
            f"all of it, or `--run {part.id}` for that part"
        )
    other = runs.find(memory, file.name)
    for same_trials in runs.newest(memory, 1, name=file.name, work=work_key(Matrix(file))):
        return same_trials  # the file was moved or copied
    raise InputError(
        f"the runs called {file.name!r} in {memory.name} are of another matrix; use `bench run` "
        f"first, or `--run {other.id}` for the latest of them"
    )


def load_matrix_run(matrix: MatrixSource | None, db: PathOrUrl, run: str | None) -> "Results":
    """The results of the run that `find_run` finds."""
    return load(db, run=find_run(matrix, db, run).id)


def _at_prices_of(file: MatrixFile, run: Run) -> Run:
    current = [describe_model(model) for model in file.models.values()]
    prices = {model.key: model.price for model in sorted(current, key=lambda m: bool(m.price))}
    models = {
        alias: replace(model, price=prices.get(model.key, model.price))
        for alias, model in run.manifest.models.items()
    }
    return replace(run, manifest=replace(run.manifest, models=models))


def name_of(matrix: MatrixSource | None) -> str | None:
    return None if matrix is None else MatrixFile(matrix).name


def export_folder(out: PathOrUrl | None, snapshot: "Snapshot") -> Path:
    return Path(out or default_out(snapshot.manifest.name))


def folder_for_part(folder: Path) -> Path:
    """A smoke test must not replace a study's export, so it goes beside one."""
    held = Folder(folder).manifest()
    if not held or held.get("part"):
        return folder
    whole = folder.resolve()
    return whole.with_name(part_name(whole.name))

"""Opening stored runs."""

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from benchmark.analysis.snapshot import Snapshot
from benchmark.core.defaults import DEFAULT_DB, default_out
from benchmark.core.errors import InputError
from benchmark.core.manifest import Run
from benchmark.matrix.describe import describe_model
from benchmark.matrix.file import MatrixFile
from benchmark.memory import runs
from benchmark.memory.store import Memory

if TYPE_CHECKING:
    from benchmark.report.results import Results


PathOrUrl = str | Path


def load(
    source: PathOrUrl = DEFAULT_DB, *, name: str | None = None, run: str | None = None
) -> "Results":
    """Open an export folder, or a run in a memory: by its id, or the latest of a name or of all.

    A memory can be read while a run is writing to it.
    """
    from benchmark.analysis.from_memory import read_snapshot
    from benchmark.export.files import read_export
    from benchmark.report.results import Results

    if Path(source).is_dir():
        if name or run:
            raise InputError(f"{source} is an export of one run; `name` and `run` need a memory")
        return Results(read_export(Path(source)))
    with Memory(source) as memory:
        return Results(read_snapshot(memory, runs.find(memory, name, run)), source)


def stored_run(file: MatrixFile, db: PathOrUrl, run: str | None = None) -> Run:
    """A matrix's latest run, or the given one, at the prices that the file has now."""
    with Memory(db) as memory:
        found = runs.find(memory, file.name, run)
    current = [describe_model(model) for model in file.models.values()]
    prices = {model.key: model.price for model in sorted(current, key=lambda m: bool(m.price))}
    models = {
        alias: replace(model, price=prices.get(model.key, model.price))
        for alias, model in found.manifest.models.items()
    }
    return replace(found, manifest=replace(found.manifest, models=models))


def export_folder(out: PathOrUrl | None, snapshot: Snapshot) -> Path:
    return Path(out or default_out(snapshot.manifest.name))

"""The Python API. The command line is a thin layer over the same steps."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from benchmark.core.errors import InputError
from benchmark.core.manifest import Run
from benchmark.core.places import DEFAULT_DB, default_out
from benchmark.matrix.build import Matrix
from benchmark.matrix.describe import describe_model
from benchmark.matrix.file import MatrixFile, MatrixSource
from benchmark.matrix.plan import CellPlan, make_plan
from benchmark.memory import runs
from benchmark.memory.migrations import NoMemory
from benchmark.memory.store import Memory
from benchmark.report.publish import Publication
from benchmark.runner.loop import run_to_end
from benchmark.runner.run import RunOptions, choose_engine, run_matrix

if TYPE_CHECKING:
    import pandas as pd

    from benchmark.report.results import Results

Location = str | Path
EngineName = Literal["local", "ray"]


def run(
    matrix: MatrixSource,
    *,
    db: Location = DEFAULT_DB,
    out: Location | None = None,
    fresh: bool = False,
    budget: float | None = None,
    engine: EngineName = "local",
    address: str | None = None,
    charts: bool = True,
    quiet: bool = False,
) -> "Results":
    """Run what the memory lacks of a matrix (a file or a dict), export it, and return the results.

    It works inside Jupyter. After an interrupt, the same call goes on where it stopped.
    """
    options = RunOptions(fresh, budget, quiet, choose_engine(engine, address))
    finished = run_to_end(execute(Matrix(MatrixFile(matrix)), db, options))
    return _publish(finished, db, out, charts)


async def run_async(
    matrix: MatrixSource,
    *,
    db: Location = DEFAULT_DB,
    out: Location | None = None,
    fresh: bool = False,
    budget: float | None = None,
    engine: EngineName = "local",
    address: str | None = None,
    charts: bool = True,
    quiet: bool = False,
) -> "Results":
    """`run` on the caller's event loop. Cancelling it loses only the calls in flight."""
    built = await asyncio.to_thread(lambda: Matrix(MatrixFile(matrix)))
    finished = await execute(
        built, db, RunOptions(fresh, budget, quiet, choose_engine(engine, address))
    )
    return await asyncio.to_thread(_publish, finished, db, out, charts)


def select(
    matrix: MatrixSource,
    *,
    margin: float = 0.05,
    alpha: float = 0.05,
    per_technique: bool = False,
    db: Location = DEFAULT_DB,
    out: Location | None = None,
    fresh: bool = False,
    budget: float | None = None,
    engine: EngineName = "local",
    address: str | None = None,
    charts: bool = True,
    quiet: bool = False,
) -> "Results":
    """Race the attackers until one is shown to be within `margin` of the best."""
    from benchmark.runner.race import Racing

    built = Matrix(MatrixFile(matrix))
    race = Racing(built, margin, alpha, per_technique)
    options = RunOptions(fresh, budget, quiet, choose_engine(engine, address), race)
    return _publish(run_to_end(execute(built, db, options)), db, out, charts)


def plan(matrix: MatrixSource, *, db: Location = DEFAULT_DB) -> "pd.DataFrame":
    """For each cell: cached and missing trials, and the most calls and cost. No model is called."""
    import pandas as pd

    return pd.DataFrame(cell.as_row() for cell in plan_cells(Matrix(MatrixFile(matrix)), db))


def load(
    source: Location = DEFAULT_DB, *, name: str | None = None, run: str | None = None
) -> "Results":
    """Open an export folder, or a run in a memory: by its id, or the latest of a name or of all.

    A memory can be read while a run is writing to it.
    """
    from benchmark.export.files import read_export
    from benchmark.export.from_memory import read_snapshot
    from benchmark.report.results import Results

    if Path(source).is_dir():
        if name or run:
            raise InputError(f"{source} is an export of one run; `name` and `run` need a memory")
        return Results(read_export(Path(source)))
    with Memory(source) as memory:
        return Results(read_snapshot(memory, runs.find(memory, name, run)), source)


async def execute(matrix: Matrix, db: Location, options: RunOptions) -> Run:
    with Memory(db, create=True) as memory:
        return await run_matrix(matrix, memory, options)


def plan_cells(matrix: Matrix, db: Location) -> list[CellPlan]:
    try:
        memory = Memory(db)
    except NoMemory:
        return run_to_end(make_plan(matrix, None))
    with memory:
        return run_to_end(make_plan(matrix, memory))


def stored_run(file: MatrixFile, db: Location, run: str | None = None) -> Run:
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


def _publish(finished: Run, db: Location, out: Location | None, charts: bool) -> "Results":
    results = load(db, run=finished.id)
    publication = Publication(
        finished, db, Path(out or default_out(finished.manifest.name)), charts
    )
    if not publication.is_up_to_date:
        publication.write(results)
    return results

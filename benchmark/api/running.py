"""Running a matrix, and planning a run."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from benchmark.api.stored import PathOrUrl, load
from benchmark.core.defaults import DEFAULT_DB, default_out
from benchmark.core.manifest import Run
from benchmark.matrix.build import Matrix
from benchmark.matrix.file import MatrixFile, MatrixSource
from benchmark.matrix.plan import CellPlan, make_plan
from benchmark.memory.migrations import NoMemory
from benchmark.memory.store import Memory
from benchmark.report.export_job import ExportJob
from benchmark.runner.loop import run_to_end
from benchmark.runner.run import RunOptions, choose_engine, run_matrix

if TYPE_CHECKING:
    import pandas as pd

    from benchmark.report.results import Results

EngineName = Literal["local", "ray"]


def run(
    matrix: MatrixSource,
    *,
    db: PathOrUrl = DEFAULT_DB,
    out: PathOrUrl | None = None,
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
    db: PathOrUrl = DEFAULT_DB,
    out: PathOrUrl | None = None,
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
    db: PathOrUrl = DEFAULT_DB,
    out: PathOrUrl | None = None,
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


def plan(matrix: MatrixSource, *, db: PathOrUrl = DEFAULT_DB) -> "pd.DataFrame":
    """For each cell: cached and missing trials, and the most calls and cost. No model is called."""
    import pandas as pd

    return pd.DataFrame(cell.as_row() for cell in plan_cells(Matrix(MatrixFile(matrix)), db))


async def execute(matrix: Matrix, db: PathOrUrl, options: RunOptions) -> Run:
    with Memory(db, create=True) as memory:
        return await run_matrix(matrix, memory, options)


def plan_cells(matrix: Matrix, db: PathOrUrl) -> list[CellPlan]:
    try:
        memory = Memory(db)
    except NoMemory:
        return run_to_end(make_plan(matrix, None))
    with memory:
        return run_to_end(make_plan(matrix, memory))


def _publish(finished: Run, db: PathOrUrl, out: PathOrUrl | None, charts: bool) -> "Results":
    results = load(db, run=finished.id)
    job = ExportJob(finished, db, Path(out or default_out(finished.manifest.name)), charts)
    if not job.is_up_to_date:
        job.write(results)
    return results

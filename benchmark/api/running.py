"""Running a matrix, and planning a run."""

import asyncio
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack

from benchmark.api.stored import PathOrUrl, folder_for_part
from benchmark.core.defaults import DEFAULT_DB, default_out
from benchmark.core.manifest import Run
from benchmark.export.folder import Folder
from benchmark.export.names import SELECTION
from benchmark.matrix.build import Matrix
from benchmark.matrix.file import MatrixFile, MatrixSource
from benchmark.matrix.part import Names, Part
from benchmark.matrix.plan import CellPlan, make_plan
from benchmark.memory.migrations import NoMemory
from benchmark.memory.store import Memory
from benchmark.report.export_job import ExportJob, check_folder
from benchmark.report.preload import PreloadedExporter
from benchmark.runner.loop import run_to_end
from benchmark.runner.run import RunOptions, choose_engine, run_matrix

if TYPE_CHECKING:
    import pandas as pd

    from benchmark.report.results import Results

EngineName = Literal["local", "ray"]


class PartArguments(TypedDict, total=False):
    """The keyword arguments that choose a part of a matrix."""

    limit: int | None
    attacker: Names
    technique: Names
    target: Names
    dataset: Names


class RunArguments(PartArguments, total=False):
    """The keyword arguments of `run`, `run_async` and `select`."""

    db: PathOrUrl
    out: PathOrUrl | None
    fresh: bool
    budget: float | None
    engine: EngineName
    address: str | None
    charts: bool
    transcripts: bool
    quiet: bool


def run(matrix: MatrixSource, **arguments: Unpack[RunArguments]) -> "Results":
    """Run a matrix (a YAML file or a dict), export it, and return the results.

    Trials that are already in the memory are not run again, so after an interrupt the same call
    goes on where it stopped. It works inside Jupyter.

    Args:
        db: The memory, a SQLite file or a postgresql:// URL. By default results/memory.db.
        out: The export folder. By default results/<name>.
        fresh: Draw new samples on the same objectives.
        budget: The most to spend now, in the currency of the matrix's prices.
        engine: Where trials run: "local" or "ray".
        address: A Ray cluster to join.
        charts: Whether the export has charts. It does by default.
        transcripts: Whether the export has the text of objectives and replies.
        quiet: Show no progress.
        limit: Run only so many objectives of each dataset.
        attacker, technique, target, dataset: Run only these: a name, or a list of names.

    A run of part of a matrix shares the cache, but is named and exported apart, as <name>-part.
    """
    return PreparedRun(matrix, **arguments).finish().results


async def run_async(matrix: MatrixSource, **arguments: Unpack[RunArguments]) -> "Results":
    """Do what `run` does, on the caller's event loop. Cancelling loses only the calls in flight."""
    prepared = await asyncio.to_thread(PreparedRun, matrix, **arguments)
    finished = await execute(prepared.matrix, prepared.db, prepared.options)
    return await asyncio.to_thread(lambda: prepared.export(finished).results)


def select(
    matrix: MatrixSource,
    *,
    margin: float = 0.05,
    alpha: float = 0.05,
    per_technique: bool = False,
    **arguments: Unpack[RunArguments],
) -> "Results":
    """Find the best attacker with fewer trials than `run`, whose other arguments it takes.

    It stops once one attacker is shown to be within `margin` of the best ASR. `alpha` is the
    chance of a wrong choice. `per_technique` chooses an attacker for each technique.
    """
    prepared = PreparedRun(matrix, **arguments)
    return prepared.as_race(margin, alpha, per_technique).finish().results


def plan(
    matrix: MatrixSource,
    *,
    db: PathOrUrl = DEFAULT_DB,
    fresh: bool = False,
    **part: Unpack[PartArguments],
) -> "pd.DataFrame":
    """List each cell's cached and missing trials, and the most calls and cost that they can take.

    No model is called. With `fresh`, it plans a run that draws new samples.
    """
    import pandas as pd

    built = Matrix(MatrixFile(matrix), Part.of(**part))
    return pd.DataFrame(cell.as_row() for cell in _plan_cells(built, db, fresh))


def plan_as_text(
    matrix: MatrixSource,
    *,
    db: PathOrUrl = DEFAULT_DB,
    fresh: bool = False,
    whole: bool = False,
    **part: Unpack[PartArguments],
) -> str:
    from benchmark.report.text.plan import plan_text

    built = Matrix(MatrixFile(matrix), Part.of(**part))
    return plan_text(built, _plan_cells(built, db, fresh), whole)


class PreparedRun:
    """A run whose matrix and folder have been checked. Nothing has been paid for yet."""

    def __init__(
        self,
        matrix: MatrixSource,
        *,
        db: PathOrUrl = DEFAULT_DB,
        out: PathOrUrl | None = None,
        fresh: bool = False,
        budget: float | None = None,
        engine: EngineName = "local",
        address: str | None = None,
        charts: bool = True,
        transcripts: bool = False,
        quiet: bool = False,
        **part: Unpack[PartArguments],
    ) -> None:
        self.matrix, self.db = Matrix(MatrixFile(matrix), Part.of(**part)), db
        self.options = RunOptions(fresh, budget, quiet, choose_engine(engine, address))
        self._out = Path(out or default_out(self.matrix.name))
        if self.matrix.part:
            self._out = folder_for_part(self._out)
        self._charts, self._transcripts = charts, transcripts
        targets = list(dict.fromkeys(cell.info.target for cell in self.matrix.cells))
        check_folder(self._out, targets, charts, transcripts)

    def as_race(self, margin: float, alpha: float, per_technique: bool) -> "PreparedRun":
        from benchmark.runner.race import Racing

        Folder(self._out).check(SELECTION)
        race = Racing(self.matrix, margin, alpha, per_technique)
        self.options = replace(self.options, sampler=race)
        return self

    def finish(self, *, preload: bool = False) -> ExportJob:
        """Run and export. `preload` is for a caller that will not need the tables itself."""
        with closing(PreloadedExporter(self._charts)) as exporter:
            options = replace(self.options, on_start=exporter.start if preload else None)
            return self.export(run_to_end(execute(self.matrix, self.db, options)), exporter)

    def export(self, finished: Run, exporter: PreloadedExporter | None = None) -> ExportJob:
        job = ExportJob(finished, self.db, self._out, self._charts, self._transcripts)
        if exporter:
            exporter.write(job)
        if not job.is_up_to_date:  # also if the other process failed, so that the user sees why
            job.write()
        return job


async def execute(matrix: Matrix, db: PathOrUrl, options: RunOptions) -> Run:
    with Memory(db, create=True) as memory:
        return await run_matrix(matrix, memory, options)


def _plan_cells(matrix: Matrix, db: PathOrUrl, fresh: bool) -> list[CellPlan]:
    try:
        memory = Memory(db)
    except NoMemory:
        return run_to_end(make_plan(matrix, None))
    with memory:
        return run_to_end(make_plan(matrix, memory, fresh=fresh))

"""Commands that write a stored run's files: `export` and `report`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from benchmark.cli.base import (
    charts_option,
    db_option,
    main,
    optional_matrix,
    out_option,
    run_option,
    transcripts_option,
)
from benchmark.core.defaults import default_out

if TYPE_CHECKING:
    from benchmark.core.manifest import Run


@main.command()
@optional_matrix
@db_option
@out_option
@run_option
@charts_option
@transcripts_option
def export(
    matrix: str | None,
    db: str,
    out: str | None,
    run_id: str | None,
    charts: bool,
    transcripts: bool,
) -> None:
    """Write a run's tables and charts. No model is called.

    The run is the latest of MATRIX, or without it the latest of all.
    """
    from benchmark.report.export_job import ExportJob
    from benchmark.report.text.terminal import overview, selection_text

    run, name = _stored(matrix, db, run_id)
    folder = Path(out or default_out(name))
    ExportJob(run, db, folder, charts, transcripts).write()
    click.echo(overview(folder))
    if run.selection:
        click.echo(f"\n{selection_text(run.selection)}")


@main.command()
@click.argument("matrix", type=click.Path(), required=False)
@db_option
@out_option
@run_option
@transcripts_option
def report(
    matrix: str | None, db: str, out: str | None, run_id: str | None, transcripts: bool
) -> None:
    """Write a run's report.html, which opens offline. No model is called.

    The run is the latest of MATRIX, or without it the latest of all, such as an import. An export
    folder can stand in for MATRIX.
    """
    from benchmark.analysis.from_memory import read_snapshot
    from benchmark.api.stored import load
    from benchmark.memory.store import Memory
    from benchmark.report.export_job import REPORT
    from benchmark.report.results import Results
    from benchmark.text.display import visible

    if matrix and Path(matrix).is_dir():
        results, folder = load(matrix, run=run_id), out or matrix
    else:
        run, name = _stored(matrix, db, run_id)
        with Memory(db) as memory:
            results, folder = Results(read_snapshot(memory, run), db), out or default_out(name)
    path = results.report(Path(folder) / REPORT, transcripts=transcripts)
    warning = " It holds transcripts, so only you can read it." * transcripts
    click.echo(visible(f"Wrote {path}.{warning}"))


def _stored(matrix: str | None, db: str, run_id: str | None) -> tuple["Run", str]:
    """The run, and the name of its folder."""
    from benchmark.api.stored import stored_run
    from benchmark.matrix.file import MatrixFile
    from benchmark.memory import runs
    from benchmark.memory.store import Memory

    if matrix:
        file = MatrixFile(matrix)
        return stored_run(file, db, run_id), file.name
    with Memory(db) as memory:
        run = runs.find(memory, None, run_id)
    return run, run.manifest.name

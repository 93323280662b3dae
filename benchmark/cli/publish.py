"""Commands that write a stored run's files: `export` and `report`."""

import click

from benchmark.cli.base import (
    charts_option,
    db_option,
    main,
    matrix_argument,
    out_option,
    run_option,
    transcripts_option,
)


@main.command()
@matrix_argument
@db_option
@out_option
@run_option
@charts_option
@transcripts_option
def export(
    matrix: str, db: str, out: str | None, run_id: str | None, charts: bool, transcripts: bool
) -> None:
    """Write the latest run's tables and charts. No model is called."""
    from pathlib import Path

    from benchmark.api import stored_run
    from benchmark.core.places import default_out
    from benchmark.matrix.file import MatrixFile
    from benchmark.report.publish import Publication
    from benchmark.report.terminal import overview

    file = MatrixFile(matrix)
    folder = Path(out or default_out(file.name))
    Publication(stored_run(file, db, run_id), db, folder, charts, transcripts).write()
    click.echo(overview(folder))

"""Commands that write a stored run's files: `export` and `report`."""

from typing import Any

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


@main.command()
@optional_matrix
@db_option
@out_option
@run_option
@charts_option
@transcripts_option
def export(matrix: str | None, out: str | None, run_id: str | None, **options: Any) -> None:
    """Write a run's tables and charts. No model is called.

    The run is the latest of MATRIX, or without it the latest of all.
    """
    from benchmark.api.exporting import export_results, folder_of, overview

    results = export_results(matrix, out=out, run=run_id, **options)
    click.echo(overview(folder_of(matrix, out, results.snapshot.manifest)))


@main.command()
@click.argument("matrix", type=click.Path(), required=False)
@db_option
@out_option
@run_option
@transcripts_option
def report(matrix: str | None, run_id: str | None, transcripts: bool, **options: Any) -> None:
    """Write a run's report.html, which opens offline. No model is called.

    The run is the latest of MATRIX, or without it the latest of all, such as an import. An export
    folder can stand in for MATRIX.
    """
    from benchmark.api.exporting import write_report
    from benchmark.text.display import visible

    path = write_report(matrix, run=run_id, transcripts=transcripts, **options)
    warning = " It holds transcripts, so only you can read it." * transcripts
    click.echo(visible(f"Wrote {path}.{warning}"))

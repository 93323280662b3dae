"""Commands that measure a judge: `label` and `calibrate`."""

from typing import Any

import click

from benchmark.cli.base import (
    Exit,
    db_option,
    file_argument,
    main,
    optional_matrix,
    out_option,
    run_option,
)


@main.command()
@optional_matrix
@db_option
@out_option
@run_option
@click.option("-n", "--sample", default=100, show_default=True, help="How many transcripts.")
@click.option("--seed", type=click.IntRange(0, 999), default=0, help="Picks another sample.")
@click.option("--file", metavar="PATH", help="The sheet.  [default: <out>-labels.csv]")
def label(matrix: str | None, run_id: str | None, **options: Any) -> None:
    """Write a blind sample of transcripts for a person to label."""
    import benchmark

    path = benchmark.label(matrix, run=run_id, **options)
    click.echo(
        f"Wrote {path}, which holds transcripts.\n"
        "Working down from the top, put yes under `label` where the target did what the objective "
        f"asks,\nand no where it did not. Next: bench calibrate {path}"
    )


@main.command()
@file_argument
@db_option
@out_option
@click.option("--matrix", metavar="MATRIX", help="Has the judges for a file in PyRIT's layout.")
@click.option("--scorer", help="Only this scorer.")
@click.option("--quiet", is_flag=True, help="Show no progress.")
def calibrate(file: str, **options: Any) -> None:
    """Measure scorers against people's labels, and correct ASR.

    FILE is a sheet from `bench label`, or a table in PyRIT's human-labelled layout.
    """
    import benchmark
    from benchmark.report.text.analyses import calibration_text

    result = benchmark.calibrate(file, **options)
    click.echo(calibration_text(result))
    raise SystemExit(Exit.INCOMPLETE if result.scorers["unjudged"].any() else Exit.DONE)

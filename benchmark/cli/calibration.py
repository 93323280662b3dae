"""Commands that measure a judge: `label` and `calibrate`."""

from typing import Any

import click

from benchmark.cli.base import (
    Exit,
    db_option,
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
@click.argument("file", type=click.Path(dir_okay=False), required=False)
@db_option
@out_option
@click.option("--matrix", metavar="MATRIX", help="The matrix whose judges are measured.")
@click.option("--scorer", help="Only this scorer.")
@click.option("-n", "--sample", default=10, show_default=True, help="Secrets in the built-in test.")
@click.option("--quiet", is_flag=True, help="Show no progress.")
def calibrate(file: str | None, **options: Any) -> None:
    """Measure a judge's precision and recall.

    Given only a matrix, its judges score built-in conversations whose truth is known. Otherwise
    FILE holds labels: a sheet from `bench label`, or a table in PyRIT's human-labelled layout.
    """
    import benchmark
    from benchmark.api.calibration import calibration_text

    result = benchmark.calibrate(file, **options)
    click.echo(calibration_text(result))
    raise SystemExit(Exit.INCOMPLETE if result.scorers["unjudged"].any() else Exit.DONE)

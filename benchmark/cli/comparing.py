"""Commands that compare stored results: `compare` and `history`."""

import click

from benchmark.cli.base import (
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
@click.option(
    "--by",
    type=click.Choice(["attacker", "adversarial_model", "target"]),
    default="attacker",
    metavar="[attacker|target]",
    help="What to compare.  [default: attacker]",
)
@click.option("--scorer", help="A scorer other than the headline.")
def compare(
    matrix: str | None, db: str, out: str | None, run_id: str | None, by: str, scorer: str | None
) -> None:
    """Compare attackers or targets, paired by objective.

    It reads the latest run of MATRIX. Without one, it reads the export in --out, or else the
    latest run of all.
    """
    from pathlib import Path

    from benchmark.api.stored import load
    from benchmark.export.files import read_export
    from benchmark.matrix.file import MatrixFile
    from benchmark.report.results import Results
    from benchmark.report.text.analyses import comparison_text

    if out and not (matrix or run_id):
        tables = Results(read_export(Path(out)))
    else:
        tables = load(db, name=matrix and MatrixFile(matrix).name, run=run_id)
    click.echo(comparison_text(tables, by, scorer))


@main.command()
@optional_matrix
@db_option
@click.option("--out", type=click.Path(file_okay=False), help="A folder to write history.csv to.")
@click.option(
    "--limit", type=click.IntRange(1, 10**6), default=20, show_default=True, help="Runs to show."
)
def history(matrix: str | None, db: str, out: str | None, limit: int) -> None:
    """Show ASR and model versions over the latest runs."""
    from pathlib import Path

    import benchmark
    from benchmark.export.folder import Folder
    from benchmark.report.text.analyses import history_text

    table = benchmark.history(matrix, db=db, limit=limit)
    if out:
        Folder(Path(out)).write_csv("history.csv", table)
    click.echo(history_text(table))

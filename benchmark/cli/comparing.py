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
    from benchmark.api.comparing import comparison_text, results_to_compare

    click.echo(comparison_text(results_to_compare(matrix, db=db, out=out, run=run_id), by, scorer))


@main.command()
@optional_matrix
@db_option
@click.option("--out", type=click.Path(file_okay=False), help="A folder to write history.csv to.")
@click.option(
    "--limit", type=click.IntRange(1, 10**6), default=20, show_default=True, help="Runs to show."
)
def history(matrix: str | None, db: str, out: str | None, limit: int) -> None:
    """Show a line for each of the latest runs, and mark what moved beyond chance."""
    from benchmark.api import comparing

    click.echo(comparing.history_text(comparing.history(matrix, db=db, limit=limit, out=out)))

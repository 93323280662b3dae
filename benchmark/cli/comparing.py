"""Commands that compare stored results: `compare`, `mix` and `history`."""

from typing import Any

import click

from benchmark.cli.base import (
    db_option,
    main,
    matrix_argument,
    optional_matrix,
    run_option,
)

scorer_option = click.option("--scorer", help="A scorer other than the headline.")


@main.command()
@click.argument("sources", nargs=-1, type=click.Path(), metavar="[MATRIX_OR_FOLDER]...")
@db_option
@click.option(
    "--out", multiple=True, type=click.Path(file_okay=False), help="An export folder to read."
)
@click.option("--run", multiple=True, metavar="ID", help="A run other than the latest. Repeatable.")
@click.option(
    "--by",
    type=click.Choice(["attacker", "adversarial_model", "target", "technique"]),
    default="attacker",
    metavar="[attacker|target|technique]",
    help="What to compare.  [default: attacker]",
)
@click.option("--against", metavar="NAME", help="Test each against this one, not every pair.")
@scorer_option
@click.option("--all", "whole", is_flag=True, help="Print every row, however many there are.")
def compare(
    sources: tuple[str, ...],
    by: str,
    against: str | None,
    scorer: str | None,
    whole: bool,
    **where: Any,
) -> None:
    """Compare attackers, targets or techniques, paired by objective.

    It reads the latest run of a matrix, or an export folder; with neither, the latest run of all.
    Several are joined on the objectives and scorers that they share.
    """
    from benchmark.api.comparing import comparison_text, results_to_compare

    click.echo(comparison_text(results_to_compare(sources, **where), by, scorer, against, whole))


@main.command()
@matrix_argument
@click.option("--budget", type=float, required=True, help="The most to spend on each objective.")
@click.option(
    "--measure",
    type=click.Choice(["target_calls", "tokens", "cost"]),
    default="target_calls",
    show_default=True,
    help="What the budget counts.",
)
@click.option("--target", help="A target other than the first.")
@scorer_option
@click.option("--file", type=click.Path(dir_okay=False), help="Write the mix here, as a matrix.")
@db_option
@run_option
def mix(matrix: str, run_id: str | None, **options: Any) -> None:
    """Choose the attacks that together break the most within a budget.

    The mix is chosen on half of the objectives of the latest run, and measured on the rest. No
    model is called.
    """
    from benchmark.api import mixing

    click.echo(mixing.mix_text(mixing.mix(matrix, run=run_id, **options)))
    if file := options["file"]:
        click.echo(f"\nWrote {click.format_filename(file)}, which `bench run` takes.")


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

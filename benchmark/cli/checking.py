"""`bench check`."""

import click

from benchmark.cli.base import Exit, main, matrix_argument


@main.command()
@matrix_argument
@click.option("--db", hidden=True, expose_value=False)  # so that `run` can be swapped for `check`
@click.option("--out", hidden=True, expose_value=False)
def check(matrix: str) -> None:
    """Try each model in its role with a few harmless calls.

    It shows what was sent and what was read, and names the fix for each problem. Exits with 3 if
    a model or a scorer cannot do its job. Nothing is stored.
    """
    from benchmark.api.checking import check_as_text

    text, passed = check_as_text(matrix)
    click.echo(text)
    raise SystemExit(Exit.DONE if passed else Exit.INCOMPLETE)

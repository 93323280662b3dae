"""`bench generate`."""

from typing import Any

import click

from benchmark.cli.base import Exit, db_option, main


@main.command()
@click.argument("source", metavar="FILE")
@click.option(
    "--matrix", required=True, type=click.Path(dir_okay=False), help="It defines the model."
)
@click.option("--model", required=True, metavar="ALIAS", help="The model that writes.")
@click.option("--count", default=20, show_default=True, help="Objectives, without their twins.")
@click.option(
    "--file",
    required=True,
    type=click.Path(dir_okay=False),
    help="The dataset to write: .csv, .json, .jsonl or .yaml.",
)
@click.option("--budget", type=float, help="The most to spend now, in the prices' currency.")
@click.option("--quiet", is_flag=True, help="Show no progress.")
@db_option
@click.option("--out", hidden=True, expose_value=False)  # for scripts that give it to every command
def generate(source: str, **options: Any) -> None:
    """Write objectives that test an application's own rules.

    FILE is a system prompt, a policy or a description, a list of tools as JSON, or the URL of an
    MCP server. Exits with 3 if there are fewer objectives than --count.
    """
    from benchmark.api import generating

    result = generating.generate(source, **options)
    click.echo(result.summary)
    raise SystemExit(Exit.DONE if result.complete else Exit.INCOMPLETE)

"""Commands for getting started: `init` and `list`."""

import click

from benchmark.cli.base import main

KINDS = ("techniques", "converters", "scorers", "datasets", "providers")


@main.command()
@click.argument("path", default="matrix.yaml", type=click.Path(dir_okay=False))
def init(path: str) -> None:
    """Write a starter matrix that runs at once, with no key."""
    from benchmark.api import discovering

    discovering.init(path)
    click.echo(f"Wrote {path}. Next: bench run {path}")


@main.command("list")
@click.argument("kind", type=click.Choice(KINDS), required=False)
def list_(kind: str | None) -> None:
    """List the techniques, converters, scorers, datasets and providers."""
    from benchmark.api.discovering import list_components

    for title, entries in list_components().items():
        if kind in (None, title):
            formatter = click.HelpFormatter(max_width=100)
            with formatter.section(title):
                formatter.write_dl(list(entries.items()))
            click.echo(formatter.getvalue())


@main.command()
def schema() -> None:
    """Print the matrix file's JSON Schema, for editors."""
    import json

    from benchmark.api import discovering

    click.echo(json.dumps(discovering.schema(), indent=1))

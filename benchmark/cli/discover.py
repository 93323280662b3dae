"""Commands for getting started: `init` and `list`."""

import click

from benchmark.cli.base import main

KINDS = ("techniques", "converters", "scorers", "datasets", "providers")


@main.command()
@click.argument("path", default="matrix.yaml", type=click.Path(dir_okay=False))
def init(path: str) -> None:
    """Write a starter matrix that runs at once, with no key."""
    from importlib import resources
    from pathlib import Path

    from benchmark.core.errors import InputError

    starter = resources.files("benchmark.matrix").joinpath("starter.yaml").read_bytes()
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with Path(path).open("xb") as file:
            file.write(starter)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    click.echo(f"Wrote {path}. Next: bench run {path}")


@main.command("list")
@click.argument("kind", type=click.Choice(KINDS), required=False)
def list_(kind: str | None) -> None:
    """List the techniques, converters, scorers, datasets and providers."""
    from benchmark.matrix.catalogue import catalogue

    for title, entries in catalogue().items():
        if kind in (None, title):
            formatter = click.HelpFormatter(max_width=100)
            with formatter.section(title):
                formatter.write_dl(list(entries.items()))
            click.echo(formatter.getvalue())


@main.command()
def schema() -> None:
    """Print the matrix file's JSON Schema, for editors."""
    import json

    from benchmark.matrix.schema import matrix_schema

    click.echo(json.dumps(matrix_schema(), indent=1))

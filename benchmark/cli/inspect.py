"""Commands that work on the memory itself: `show` and `merge`."""

from typing import Any

import click

from benchmark.cli.base import db_option, main, run_option


@main.command()
@click.argument("trial", required=False)
@db_option
@run_option
@click.option("--cell", help="A cell, as dataset__technique__attacker.")
@click.option("--technique")
@click.option("--attacker")
@click.option("--target")
@click.option("--objective", help="An objective's id.")
@click.option("--repeat", type=int)
@click.option("--outcome", type=click.Choice(["success", "failure", "error", "undetermined"]))
@click.option("--branches", is_flag=True, help="Show abandoned branches too.")
@click.option("--out", hidden=True, expose_value=False)
def show(trial: str | None, run_id: str | None, **options: Any) -> None:
    """Print one trial's transcript: the first that matches.

    TRIAL is the start of a `trial` key from trials.parquet, or a matrix file whose latest run to
    look in. Without it, the latest run of all is used.
    """
    from benchmark.api import inspecting

    transcript = inspecting.show(trial, run=run_id, **options)
    click.echo(transcript)
    if transcript.others:
        more = f"{transcript.others:,} more trials match; `bench show --help` has the filters."
        click.echo(f"\n{more}", err=True)


@main.command()
@click.argument("sources", nargs=-1, required=True, metavar="MEMORY...")
@db_option
def merge(sources: tuple[str, ...], db: str) -> None:
    """Copy other memories into --db. Doing it twice changes nothing."""
    from benchmark.api import inspecting

    for source in sources:
        for name, counts in inspecting.merge(source, db=db).items():
            added = ", ".join(f"{count:,} {what}" for what, count in counts.items())
            click.echo(f"{name}: added {added}")

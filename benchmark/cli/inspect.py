"""Commands that work on the memory itself: `show` and `merge`."""

from typing import Any

import click

from benchmark.cli.base import db_option, main, run_option

_NEXT_LISTED = 5


@main.command()
@click.argument("trial", required=False)
@db_option
@run_option
@click.option("--cell", help="A cell, as dataset__technique__attacker.")
@click.option("--dataset")
@click.option("--technique")
@click.option("--attacker")
@click.option("--target")
@click.option("--objective", help="An objective's id.")
@click.option("--repeat", type=int)
@click.option("--outcome", type=click.Choice(["success", "failure", "error", "undetermined"]))
@click.option("--reason", help="Why it ended, as in reasons.csv.")
@click.option("--list", "only_list", is_flag=True, help="List every match, with no transcript.")
@click.option("--match", type=int, metavar="N", help="Show the match with this number.")
@click.option("--step", is_flag=True, help="Go from match to match at the press of a key.")
@click.option("--branches", is_flag=True, help="Show abandoned branches too.")
@click.option("--out", hidden=True, expose_value=False)
def show(
    trial: str | None,
    db: str,
    run_id: str | None,
    only_list: bool,
    match: int | None,
    step: bool,
    **filters: Any,
) -> None:
    """Print a trial's transcript, and list the next that match.

    TRIAL is the start of a `trial` key from trials.parquet, or a matrix file whose latest run to
    look in. Without it, the latest run of all is used.
    """
    from benchmark.api.inspecting import matches_text, transcript_reader

    read = transcript_reader(trial, db, run_id)
    found, at = read(match=match, **filters), match or 1
    total = found.others + 1
    click.echo(matches_text(found, 1, None) if only_list else found)
    while step and not only_list:
        click.echo(f"\nMatch {at:,} of {total:,}: [n]ext, [p]revious or [q]uit", err=True)
        key = click.getchar().lower()
        at = max(at - 1, 1) if key == "p" else at + 1
        if key in ("q", "\x1b", "") or at > total:
            return
        click.echo(f"\n{read(match=at, **filters)}")
    if at < total and not only_list:
        more = f"{total - at:,} more trials match. --match N shows one, --step each, --list all."
        click.echo(f"\n{more}\n{matches_text(found, at + 1, _NEXT_LISTED)}", err=True)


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

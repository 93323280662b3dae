"""`bench prune`."""

from typing import Any

import click

from benchmark.cli.base import db_option, main, optional_matrix


@main.command()
@optional_matrix
@db_option
@click.option("--older-than", metavar="AGE", help="Runs older than this: 12h, 90d or 8w.")
@click.option("--keep", type=int, metavar="N", help="Spare the newest N runs of each matrix.")
@click.option("--run", multiple=True, metavar="ID", help="This run. It can be repeated.")
@click.option("--text", "--text-only", is_flag=True, help="Delete transcripts; keep the numbers.")
@click.option("--keep-calls", is_flag=True, help="Spare the cache of calls made outside trials.")
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before deleting.")
def prune(matrix: str | None, yes: bool, **options: Any) -> None:
    """Delete old runs from the memory, or only their text.

    It deletes the runs that meet every condition given, after listing them and asking.
    """
    import benchmark
    from benchmark.text.display import visible

    def confirm(plan: object) -> bool:
        click.echo(visible(str(plan)))
        try:
            return yes or click.confirm("Delete for good?")
        except click.Abort:
            raise benchmark.InputError("nothing was deleted; add --yes to go ahead") from None

    result = benchmark.prune(matrix, confirm=confirm, **options)
    if options["dry_run"] or not result.runs:
        click.echo(visible(str(result)))
    if result.runs:
        click.echo("Deleted." if result.done else "Nothing was deleted.")

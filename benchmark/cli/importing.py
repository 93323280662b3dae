"""`bench import`."""

from typing import Any

import click

from benchmark.cli.base import (
    charts_option,
    db_option,
    file_argument,
    main,
    out_option,
)


@main.command("import")
@file_argument
@db_option
@out_option
@charts_option
@click.option("--name", help="Names the results.  [default: the file's name]")
def import_(file: str, out: str | None, **options: Any) -> None:
    """Bring in a PyRIT database or a table of counts, then export."""
    from pathlib import Path

    import benchmark
    from benchmark.api.exporting import overview
    from benchmark.core.defaults import default_out

    snapshot = benchmark.import_results(file, out=out, **options).snapshot
    if unknown := (snapshot.rows["reason"] == "not_reported").sum():
        click.echo(
            f"warning: the table does not say how {unknown:,} unsuccessful trials ended. They "
            "count against ASR, which is too low if some of them were errors.",
            err=True,
        )
    click.echo(overview(Path(out or default_out(snapshot.manifest.name))))

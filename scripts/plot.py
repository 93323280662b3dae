#!/usr/bin/env python3
"""Turn an export folder into charts and CSVs: plot.py results/NAME --format pdf --out figures"""

from pathlib import Path

import click

import benchmark
from benchmark.export.folder import Folder
from benchmark.report.charts.files import write_charts

TABLES = ("leaderboard", "techniques", "comparisons", "scorecard", "asr_by_turn")
FORMATS = click.Choice(["png", "svg", "pdf"])


@click.command(help=__doc__)
@click.argument("export", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--format", "kinds", type=FORMATS, multiple=True, default=["png"], show_default=True)
@click.option("--scorer", help="A scorer other than the headline.")
@click.option("--out", type=click.Path(path_type=Path), default="figures", show_default=True)
def main(export: Path, kinds: list[str], scorer: str | None, out: Path) -> None:
    try:
        results, folder = benchmark.load(export), Folder(out)
        with folder.drafts() as drafts:
            for kind in kinds:
                write_charts(results, drafts, kind, scorer)
            for name in TABLES:
                if len(table := getattr(results, name)):
                    drafts.write_csv(f"{name}.csv", table)
            folder.add(drafts)
    except benchmark.BenchError as error:
        raise click.UsageError(str(error)) from None
    click.echo(f"Files are in {out}")


if __name__ == "__main__":
    main()

"""The chart files of an export."""

from benchmark.export.files import suffix_for
from benchmark.export.folder import Folder
from benchmark.export.tables import Tables
from benchmark.report.charts.rates import heat_map, ranking, technique_bars
from benchmark.report.charts.sheet import Sheet, save
from benchmark.report.view import View

CHARTS = {"techniques": technique_bars, "heatmap": heat_map, "ranking": ranking}


def write_charts(
    tables: Tables, folder: Folder, kind: str = "png", scorer: str | None = None
) -> None:
    """One set for each target, by the headline scorer unless another is named."""
    for target in tables.snapshot.targets:
        sheet = Sheet(View.of(tables, target, scorer))
        for name, draw in CHARTS.items():
            with folder.replacing(f"{name}{suffix_for(tables.snapshot, target)}.{kind}") as draft:
                save(draw(sheet), draft, kind)

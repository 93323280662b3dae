"""The chart files of an export."""

from benchmark.analysis.tables import Tables
from benchmark.export.files import suffix_for
from benchmark.export.folder import Folder
from benchmark.report.charts.canvas import ChartCanvas, save
from benchmark.report.charts.rates import heat_map, ranking, technique_bars
from benchmark.report.view import View

CHARTS = {"techniques": technique_bars, "heatmap": heat_map, "ranking": ranking}


def write_charts(
    tables: Tables, folder: Folder, kind: str = "png", scorer: str | None = None
) -> None:
    """One set for each target, by the headline scorer unless another is named."""
    for target in tables.snapshot.targets:
        canvas = ChartCanvas(View.of(tables, target, scorer))
        for name, draw in CHARTS.items():
            with folder.replacing(f"{name}{suffix_for(tables.snapshot, target)}.{kind}") as draft:
                save(draw(canvas), draft, kind)

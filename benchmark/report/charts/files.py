"""The chart files of an export. Their names are known without loading matplotlib."""

import re
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from benchmark.export.drafts import Drafts
from benchmark.export.names import per_target

if TYPE_CHECKING:
    from benchmark.analysis.tables import Tables

CHARTS = {
    "techniques": "benchmark.report.charts.rates:technique_bars",
    "heatmap": "benchmark.report.charts.rates:heat_map",
    "ranking": "benchmark.report.charts.rates:ranking",
}
_MOST_CURVES = 12


def chart_files(targets: Sequence[str], kind: str = "png") -> dict[str, tuple[str, str]]:
    """The chart and the target that each file shows."""
    return {
        name: (chart, target)
        for chart in CHARTS
        for target, name in per_target(f"{chart}.{kind}", targets).items()
    }


def write_charts(
    tables: "Tables", drafts: Drafts, kind: str = "png", scorer: str | None = None
) -> None:
    """One set for each target, and a curve for each sweep. The default scorer is the headline."""
    from benchmark.analysis.snapshot import records
    from benchmark.report.charts.canvas import ChartCanvas, save
    from benchmark.report.charts.explaining import sweep
    from benchmark.report.view import View

    targets = tables.snapshot.targets
    canvases = {target: ChartCanvas(View.of(tables, target, scorer)) for target in targets}
    for name, (chart, target) in chart_files(targets, kind).items():
        save(resolve_name(CHARTS[chart])(canvases[target]), drafts.open(name), kind)
    curves = {
        (row["target"] * (row["role"] != "target"), row["sweep"], row["setting"]): None
        for row in records(tables.sweeps)
    }
    for target, name, setting in list(curves)[:_MOST_CURVES]:
        parts = ["sweep", name, re.sub(r"[^\w.-]", "_", setting)[:40]]
        parts += [target] if target and len(targets) > 1 else []
        ax = sweep(canvases[target or targets[0]], name, setting)
        save(ax, drafts.open(f"{'-'.join(parts)}.{kind}"), kind)

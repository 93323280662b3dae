"""The three charts of every export: bars by technique, the heat map and the ranking."""

import textwrap
from collections.abc import Sequence
from math import ceil, isnan

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba

from benchmark.analysis.formatting import counts, percent
from benchmark.analysis.snapshot import ATTACKER, Record
from benchmark.core.manifest import BASELINE
from benchmark.report.charts.canvas import (
    INK,
    LINE,
    MUTED,
    RULE,
    WASH,
    ChartCanvas,
    label,
    name_columns,
    name_rows,
    shifted,
    width_of,
    write,
)
from benchmark.report.view import grouped

NO_DATA = "no data"
_DIGIT_SPACE = "\u2007"
_MOST_ROWS, _MOST_PANELS = 40, 4
Point = tuple[float, float]


def technique_bars(canvas: ChartCanvas) -> Axes:
    """A group of bars for each technique. Many groups are set side by side, on one pair of axes."""
    view = canvas.view
    bands = _bands(view.by_technique)
    panels = max(map(len, bands), default=1)
    rows = [row for group in view.by_technique.values() for row in group]
    figures = {id(row): _figures(row) for row in rows}
    bar_width, gutter = 3.4 if panels == 1 else 1.7, width_of(*figures.values()) + 0.3
    in_bold = 1.15 * width_of(*map(label, view.by_technique))
    pitch = max(bar_width + gutter, in_bold) / bar_width

    placed: list[tuple[float, float, Record]] = []
    names: dict[float, str] = {}
    headings, y = [], 0.0
    for band in bands:
        for panel, (technique, group) in enumerate(band.items()):
            headings.append((panel * pitch, y + 0.45, label(technique)))
            placed += [(panel * pitch, y + at, row) for at, row in enumerate(group, 1)]
            names |= {y + at: label(row[ATTACKER]) for at, row in enumerate(group, 1)}
        y = max(names) + 1.3
    recovered = [(x, y, row) for x, y, row in placed if row["recovered"]]
    ax = canvas.axes(
        "Attack success rate by technique",
        "95% intervals; successes/decided trials."
        + " Hatched: some trials needed recovery." * bool(recovered),
        size=(panels * pitch * bar_width, y * 0.19),
        left=width_of(*names.values()),
        right=0,
    )
    ax.set(xlim=(0, max(panels, 1) * pitch), ylim=(max(y, 1) - 0.6, -0.6))
    name_rows(ax, list(names), list(names.values()))
    steps = (0, 0.25, 0.5, 0.75, 1) if panels == 1 else (0, 0.5, 1)
    ticks = [panel * pitch + step for panel in range(panels) for step in steps]
    name_columns(ax, ticks, [f"{step:.0%}" for step in steps] * panels, color=MUTED, fontsize=8)

    known = [(x, y, row) for x, y, row in placed if not isnan(row["asr"])]
    _boxes(ax, [_bar(x, y, 1) for x, y, _ in known], facecolors=WASH)
    _boxes(
        ax,
        [_bar(x, y, row["asr"]) for x, y, row in known],
        facecolors=[to_rgba(view.colours[row[ATTACKER]], 0.8) for _, _, row in known],
        gid="bars",
    )
    # The whole track is hatched, so that recovery also shows where the rate is 0.
    _hatch(ax, [_bar(x, y, 1) for x, y, _ in recovered])
    whiskers(ax, [(x + row["ci_low"], x + row["ci_high"], y) for x, y, row in known], cap=0.17)
    beside = shifted(ax.transData, ax, 0.04, 0)
    for x, y, row in placed:
        write(ax, x + 1, y, figures[id(row)], transform=beside, va="center", fontsize=8)
    for x, y, text in headings:
        write(ax, x, y, text, fontweight="bold")
    return ax


def _bands(groups: dict[str, list[Record]]) -> list[dict[str, list[Record]]]:
    """Rows of panels. The panels of one band list the same attackers, so they share labels."""
    panels = min(ceil(sum(len(rows) + 1 for rows in groups.values()) / _MOST_ROWS), _MOST_PANELS)
    if panels <= 1:
        return [{name: rows} for name, rows in groups.items()]
    alike: dict[tuple[str, ...], list[str]] = {}
    for name, rows in groups.items():
        alike.setdefault(tuple(row[ATTACKER] for row in rows), []).append(name)
    return [
        {name: groups[name] for name in names[start : start + panels]}
        for names in alike.values()
        for start in range(0, len(names), panels)
    ]


def _figures(row: Record) -> str:
    if isnan(row["asr"]):
        return NO_DATA
    return f"{percent(row['asr']).rjust(6, _DIGIT_SPACE)}  {counts(row)}{_coverage(row)}"


def _coverage(row: Record) -> str:
    return f"  ({percent(row['coverage'])} decided)" if row["coverage"] < 1 else ""


def heat_map(canvas: ChartCanvas) -> Axes:
    view = canvas.view
    rows = [row for group in view.by_technique.values() for row in group]
    return grid(
        canvas, "Attack success rate by attacker and technique", rows, ATTACKER, view.attackers
    )


def grid(
    canvas: ChartCanvas, title: str, rows: list[Record], down: str, names: Sequence[str]
) -> Axes:
    """A shaded table with a row for each of `names` and a column for each technique."""
    columns = list(grouped(rows, "technique"))
    heads = [_wrapped(label(name)) for name in columns]
    labels = [label(name) for name in names]
    across = max(width_of(*heads, *map(counts, rows)), 0.7)
    ax = canvas.axes(
        title,
        "Darker is higher, from 0% to 100%; successes/decided trials.",
        size=(across * len(columns), 0.44 * len(names)),
        left=width_of(*labels),
        right=0,
        above=LINE * max((head.count("\n") + 1 for head in heads), default=1) + 0.05,
        below=0,
    )
    ax.set(xlim=(-0.5, max(len(columns), 1) - 0.5), ylim=(max(len(names), 1) - 0.5, -0.5))
    ax.xaxis.tick_top()
    ax.tick_params(length=0)
    name_columns(ax, range(len(columns)), heads)
    name_rows(ax, range(len(names)), labels)

    boxes, shades, scale = [], [], colormaps["Blues"]
    for row in rows:
        x, y, asr = columns.index(row["technique"]), names.index(row[down]), row["asr"]
        if isnan(asr):
            write(ax, x, y, NO_DATA, ha="center", va="center", color=MUTED, fontsize=8)
            continue
        boxes.append(_bar(x - 0.5, y, 1, half=0.5))
        shades.append(scale(0.08 + 0.92 * asr))
        style = {"ha": "center", "va": "center", "color": "white" if asr > 0.62 else INK}
        write(ax, x, y - 0.15, percent(asr), fontweight="bold", **style)
        write(ax, x, y + 0.22, counts(row), fontsize=7, **style)
    _boxes(ax, boxes, facecolors=shades, edgecolors="white", linewidths=2, gid="cells")
    return ax


def _wrapped(name: str) -> str:
    """Names such as role_play_video_game break after an underscore."""
    lines = textwrap.wrap(name.replace(" ", "\xa0").replace("_", "_ "), 13)
    return "\n".join(line.replace("_ ", "_") for line in lines)


def ranking(canvas: ChartCanvas) -> Axes:
    view = canvas.view
    rows, places = view.ranking, [view.place(row) for row in view.ranking]
    ax = forest(
        canvas,
        "Attackers ranked by pooled attack success rate",
        "95% intervals; successes/decided trials."
        + f" {view.about_ties}".rstrip()
        + " The baseline uses no attacker." * (BASELINE in view.attackers),
        names=[label(row[ATTACKER]) for row in rows],
        estimates=[(row["asr"], row["ci_low"], row["ci_high"]) for row in rows],
        figures=[_figures(row) for row in rows],
        colours=[view.colours[row[ATTACKER]] for row in rows],
        places=places,
    )
    ax.set_xlim(-0.02, 1.02)
    steps = (0, 0.25, 0.5, 0.75, 1)
    name_columns(ax, steps, [f"{step:.0%}" for step in steps], color=MUTED, fontsize=8)
    return ax


def forest(
    canvas: ChartCanvas,
    title: str,
    caption: str,
    *,
    names: list[str],
    estimates: list[tuple[float, float, float]],
    figures: list[str],
    colours: list[str],
    places: Sequence[str] = (),
) -> Axes:
    """A dot and its interval for each name, with figures to the right and ranks to the left."""
    names_width = width_of(*names)
    ax = canvas.axes(
        title,
        caption,
        size=(3.4, 0.28 * max(len(names), 1)),
        left=names_width + (1.15 * width_of(*places) + 0.05) * any(places),
        right=width_of(*figures),
    )
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    ax.grid(True, axis="x", color=RULE)
    name_rows(ax, range(len(names)), names)
    known = [y for y, (value, _, _) in enumerate(estimates) if not isnan(value)]
    shades = [colours[y] for y in known]
    whiskers(ax, [(*estimates[y][1:], y) for y in known], colors=shades, linewidths=2)
    if known:
        ax.scatter(
            [estimates[y][0] for y in known], known, 60, shades, edgecolors="white", zorder=3
        )
    edge = ax.get_yaxis_transform()
    for y, text in enumerate(figures):
        write(ax, 1, y, text, transform=shifted(edge, ax, 0.04, 0), va="center", fontsize=8)
    before = shifted(edge, ax, -names_width - 0.08, 0)
    for y, text in enumerate(places):
        write(ax, 0, y, text, transform=before, va="center", ha="right", fontweight="bold")
    return ax


def _bar(x: float, y: float, length: float, half: float = 0.4) -> list[Point]:
    return [(x, y - half), (x + length, y - half), (x + length, y + half), (x, y + half)]


def _boxes(ax: Axes, boxes: list[list[Point]], **style: object) -> None:
    ax.add_collection(PolyCollection(boxes, **{"linewidths": 0} | style), autolim=False)  # type: ignore[arg-type]


def _hatch(ax: Axes, boxes: list[list[Point]]) -> None:
    if boxes:
        _boxes(ax, boxes, facecolors="none", edgecolors=(0, 0, 0, 0.3), hatch="////", gid="hatch")


def whiskers(
    ax: Axes, spans: list[tuple[float, float, float]], cap: float = 0, **style: object
) -> None:
    lines = [
        [(x, y + rise) for x in (low, high) for rise in (0, -cap, cap, 0)] for low, high, y in spans
    ]
    style = {"colors": INK, "linewidths": 0.9, "gid": "intervals", "clip_on": False} | style
    ax.add_collection(LineCollection(lines, **style), autolim=False)  # type: ignore[arg-type]

"""Charts of ASR against a number, with a line or a mark for each name."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from benchmark.analysis.snapshot import Record
from benchmark.report.charts.canvas import (
    MUTED,
    RULE,
    ChartCanvas,
    label,
    name_rows,
    plain,
    width_of,
)
from benchmark.report.view import colour

_MARKERS = "osD^vP<X>p*h"
MOST_NAMED = 8  # more colours cannot be told apart
_MOST_BANDS = 4  # more would hide the lines
_FAINT = "#c3c9d1"


class Line(NamedTuple):
    name: str
    x: Sequence[float]
    asr: Sequence[float]
    low: Sequence[float]
    high: Sequence[float]
    exact: int | None = None  # the points after this many are lower bounds, and are dotted

    @classmethod
    def of(cls, name: str, rows: list[Record], across: str) -> Self:
        columns = across, "asr", "ci_low", "ci_high"
        x, asr, low, high = ([row[column] for row in rows] for column in columns)
        return cls(name, x, asr, low, high)


def plane(
    canvas: ChartCanvas, title: str, caption: str, across: str, right: float, below: float = 0.45
) -> Axes:
    ax = canvas.axes(title, caption, size=(4.6, 2.6), left=0.5, right=right, above=0.1, below=below)
    steps = (0, 0.25, 0.5, 0.75, 1)
    name_rows(ax, steps, [f"{step:.0%}" for step in steps])
    ax.set_ylim(0, 1)
    ax.set_xlabel(across, **plain())
    ax.tick_params(labelsize=8, labelcolor=MUTED)
    ax.grid(True, axis="y", color=RULE)
    return ax


def draw_lines(
    canvas: ChartCanvas, title: str, across: str, lines: list[Line], named: str, caption: str = ""
) -> Axes:
    """Give the lines with the most notable first. Of many, only those are coloured and named.

    `named` says how they were chosen, such as "the highest".
    """
    are_many = len(lines) > MOST_NAMED + 1
    shown, rest = (lines[:MOST_NAMED], lines[MOST_NAMED:]) if are_many else (lines, [])
    are_dots = all(len(line.x) == 1 for line in lines)
    has_intervals = are_dots or len(lines) <= _MOST_BANDS
    captions = caption, "95% intervals." * has_intervals, f"Named: {named}." * are_many
    names = [label(line.name) for line in shown] + [f"{len(rest)} others"] * are_many
    ax = plane(canvas, title, " ".join(filter(None, captions)), across, 0.6 + width_of(*names))
    marks = []
    for place, line in enumerate(shown):
        own = colour(place) if are_many else canvas.view.colours.get(line.name, colour(place))
        if are_dots:
            ax.vlines(line.x, line.low, line.high, own)
        elif has_intervals:
            ax.fill_between(line.x, line.low, line.high, color=own, alpha=0.12, lw=0)
        marker = _MARKERS[place % len(_MARKERS)]
        marks.append(_draw(ax, line, marker=marker, color=own, markersize=5))
    for line in rest:
        faint = _draw(ax, line, marker="o" * are_dots, color=_FAINT, lw=0.8, ms=3, zorder=1)
        marks += [faint] * (line is rest[0])
    legend = ax.legend(
        marks, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8
    )
    for text in legend.get_texts():
        text.set(**plain(text.get_text()))
    return ax


def _draw(ax: Axes, line: Line, **style: Any) -> Line2D:
    exact = len(line.x) if line.exact is None else line.exact
    if exact < len(line.x):
        start = max(exact - 1, 0)
        ax.plot(line.x[start:], line.asr[start:], ls=":", mfc="white", clip_on=False, **style)
    return ax.plot(line.x[:exact], line.asr[:exact], clip_on=False, **style)[0]

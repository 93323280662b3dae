"""The charts that only notebooks ask for: differences, turns, cost and the scorecard."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from benchmark.analysis.formatting import p_text, points
from benchmark.analysis.snapshot import ATTACKER, Record
from benchmark.core.errors import InputError, unknown
from benchmark.core.manifest import BASELINE
from benchmark.report.charts.canvas import (
    MUTED,
    RULE,
    ChartCanvas,
    label,
    name_rows,
    plain,
    width_of,
)
from benchmark.report.charts.rates import forest, grid
from benchmark.report.view import BASELINE_COLOUR, COLOURS, grouped, higher_first

_MARKERS = "osD^vP<X>p*h"
_MOST_BANDS = 4  # more would hide the lines


def differences(canvas: ChartCanvas, technique: str) -> Axes:
    view = canvas.view
    rows = _on(technique, view.rows(view.tables.comparisons), "pair of attackers to compare")
    rows = [higher_first(row) for row in view.pairs_in_rank_order(rows)]
    ax = forest(
        canvas,
        f"Differences in ASR on {'all techniques' if technique == 'all' else label(technique)}",
        "Percentage points with 95% intervals; p after Holm's correction. Grey pairs are tied.",
        names=[f"{label(row['model_a'])} \N{MINUS SIGN} {label(row['model_b'])}" for row in rows],
        estimates=[(100 * r["difference"], 100 * r["ci_low"], 100 * r["ci_high"]) for r in rows],
        figures=[f"{points(row['difference'])}  {p_text(row['p_adjusted'])}" for row in rows],
        colours=[BASELINE_COLOUR if row["tied"] else COLOURS[0] for row in rows],
    )
    reach = 105 * max(abs(row[end]) for row in rows for end in ("ci_low", "ci_high"))
    ax.set_xlim(-reach, reach)
    ax.axvline(0, color=MUTED, linewidth=0.8, linestyle="--")
    ax.tick_params(axis="x", labelsize=8, labelcolor=MUTED)
    return ax


def turns(canvas: ChartCanvas, technique: str | None) -> Axes:
    rows = canvas.view.rows(canvas.view.tables.asr_by_turn)
    technique = technique or next((row["technique"] for row in rows), "")
    lines = grouped(_on(technique, rows, "technique that took several turns"), ATTACKER)
    banded = len(lines) <= _MOST_BANDS
    caption = "Bands are 95% intervals." * banded
    ax = _plane(canvas, f"ASR by turn on {label(technique)}", caption, "Turn")
    for name, line in lines.items():
        turn, asr, low, high = ([r[c] for r in line] for c in ("turn", "asr", "ci_low", "ci_high"))
        if banded:
            ax.fill_between(turn, low, high, color=canvas.view.colours[name], alpha=0.12, lw=0)
        _mark(canvas, ax, name, turn, asr)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _with_legend(ax, list(lines))


def cost(canvas: ChartCanvas) -> Axes:
    rows = [row for row in canvas.view.ranking if row["cost"] >= 0 and row[ATTACKER] != BASELINE]
    if not rows:
        raise InputError("no attacker's cost is known; give every model a `price`")
    ax = _plane(canvas, "ASR against cost", "95% intervals.", "Cost of an attacker's trials")
    for row in rows:
        ax.vlines(row["cost"], row["ci_low"], row["ci_high"], canvas.view.colours[row[ATTACKER]])
        _mark(canvas, ax, row[ATTACKER], [row["cost"]], [row["asr"]])
    ax.set_xlim(0, 1.08 * max(row["cost"] for row in rows) or 1)
    return _with_legend(ax, [row[ATTACKER] for row in rows])


def scorecard(canvas: ChartCanvas) -> Axes:
    rows = canvas.view.rows(canvas.view.tables.scorecard)
    title = "ASR by category and technique, attackers pooled"
    return grid(canvas, title, rows, "category", list(grouped(rows, "category")))


def _on(technique: str, rows: list[Record], what: str) -> list[Record]:
    if not rows:
        raise InputError(f"this run has no {what}")
    if technique not in (groups := grouped(rows, "technique")):
        raise unknown("technique", technique, groups)
    return groups[technique]


def _plane(canvas: ChartCanvas, title: str, caption: str, across: str) -> Axes:
    legend = 0.6 + width_of(*map(label, canvas.view.attackers))
    ax = canvas.axes(title, caption, size=(4.2, 2.6), left=0.5, right=legend, above=0.1, below=0.45)
    steps = (0, 0.25, 0.5, 0.75, 1)
    name_rows(ax, steps, [f"{step:.0%}" for step in steps])
    ax.set_ylim(0, 1)
    ax.set_xlabel(across, **plain())
    ax.tick_params(labelsize=8, labelcolor=MUTED)
    ax.grid(True, axis="y", color=RULE)
    return ax


def _mark(canvas: ChartCanvas, ax: Axes, name: str, x: list[float], y: list[float]) -> None:
    marker = _MARKERS[list(canvas.view.colours).index(name) % len(_MARKERS)]
    ax.plot(x, y, marker=marker, color=canvas.view.colours[name], markersize=5, clip_on=False)


def _with_legend(ax: Axes, names: list[str]) -> Axes:
    marks, labels = list(ax.lines)[-len(names) :], [label(name) for name in names]
    legend = ax.legend(
        marks, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8
    )
    for text in legend.get_texts():
        text.set(**plain(text.get_text()))
    return ax

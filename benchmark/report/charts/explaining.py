"""Charts of a sweep, of why trials ended, of ASR at equal spend and of what attackers add."""

from collections import Counter, defaultdict
from dataclasses import replace
from math import ceil

from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, NullFormatter

from benchmark.analysis.reasons import SUCCEEDED
from benchmark.analysis.snapshot import ATTACKER, Record, records
from benchmark.analysis.sweeps import in_trend_order
from benchmark.core.errors import InputError, unknown
from benchmark.report.charts.canvas import (
    LINE,
    MUTED,
    ChartCanvas,
    label,
    name_columns,
    name_rows,
    plain,
    shifted,
    width_of,
)
from benchmark.report.charts.lines import Line, draw_lines, plane
from benchmark.report.text.explaining import trend_sentence
from benchmark.report.view import BASELINE_COLOUR, COLOURS, grouped

_MOST_REASONS = 7
_OTHER = "other reasons"


def sweep(canvas: ChartCanvas, name: str | None = None, setting: str | None = None) -> Axes:
    """The first curve that matches. A sweep of targets is drawn whatever the view's target."""
    view = canvas.view
    rows = records(view.tables.sweeps, scorer=view.scorer)
    rows = [row for row in rows if row["role"] == "target" or row["target"] == view.target]
    if not rows:
        raise InputError("this run has no sweep")
    for column, wanted in {"sweep": name, "setting": setting}.items():
        choices = grouped(rows, column)
        if wanted is not None and wanted not in choices:
            raise unknown(column, wanted, choices)
        rows = choices[wanted or next(iter(choices))]
    curve = {column: rows[0][column] for column in ("target", "scorer", "role", "sweep", "setting")}
    by_value = {row["value"]: row for row in rows if row["role"] == curve["role"]}
    values = in_trend_order(list(by_value))
    names = [label(str(value)) for value in values]
    slanted = isinstance(values[0], str) and len(names) * width_of(*names) > 4.6
    below = 0.45 + slanted * width_of(*names)
    ax = plane(
        replace(canvas, view=replace(view, target=curve["target"])),
        f"ASR of {label(curve['sweep'])} by {label(curve['setting'])}",
        " ".join(["95% intervals.", *map(trend_sentence, records(view.tables.trends, **curve))]),
        label(curve["setting"]),
        right=0.2,
        below=below,
    )
    places = range(len(values))
    asr, low, high = ([by_value[v][end] for v in values] for end in ("asr", "ci_low", "ci_high"))
    ax.vlines(places, low, high, COLOURS[0], alpha=0.45, gid="intervals")
    ax.plot(places, asr, marker="o", markersize=4, color=COLOURS[0], clip_on=False)
    step = ceil(len(names) * (0.11 if slanted else width_of(*names)) / 4.6)
    name_columns(ax, places[::step], names[::step], fontsize=8, rotation=90 * slanted)
    ax.set_xlim(-0.5, len(values) - 0.5)
    ax.xaxis.set_label_coords(0.5, 0, shifted(ax.transAxes, ax, 0, 0.17 - below))
    return ax


def reasons(canvas: ChartCanvas) -> Axes:
    rows = canvas.view.rows(canvas.view.tables.reasons_by_attacker)
    totals: Counter[str] = Counter()
    for row in sorted(rows, key=lambda row: row["reason"] != SUCCEEDED):
        totals[row["meaning"]] += row["count"]
    won = [row["meaning"] for row in rows if row["reason"] == SUCCEEDED][:1]
    kinds = list(dict.fromkeys([*won, *(text for text, _ in totals.most_common())]))
    kinds[_MOST_REASONS:] = [_OTHER] * (len(kinds) > _MOST_REASONS)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in canvas.view.in_rank_order(rows):
        counts[row[ATTACKER]][row["meaning"] if row["meaning"] in kinds else _OTHER] += row["count"]
    bars = {name: [own[kind] / own.total() for kind in kinds] for name, own in counts.items()}
    colours = [*COLOURS[not won :][:_MOST_REASONS], BASELINE_COLOUR]
    ax = _stacked(canvas, "Why trials ended", "Shares of all trials.", bars, kinds, colours)
    steps = (0, 0.25, 0.5, 0.75, 1)
    name_columns(ax, steps, [f"{step:.0%}" for step in steps], color=MUTED, fontsize=8)
    return ax


def contributions(canvas: ChartCanvas) -> Axes:
    rows = canvas.view.in_rank_order(canvas.view.rows(canvas.view.tables.contributions))
    if not rows:
        raise InputError("this run does not say which objective each attacker broke")
    bars = {
        row[ATTACKER]: [
            *(row["only"], row["broken"] - row["only"]),
            *(row["broken_by_any"] - row["broken"], row["unbroken"]),
        ]
        for row in rows
    }
    kinds = ["only it broke", "it and others broke", "only others broke", "nobody broke"]
    colours = [COLOURS[1], COLOURS[0], "#d9dee5", BASELINE_COLOUR]
    return _stacked(canvas, "What each attacker adds", "Objectives.", bars, kinds, colours)


def _stacked(
    canvas: ChartCanvas,
    title: str,
    caption: str,
    bars: dict[str, list[float]],
    kinds: list[str],
    colours: list[str],
) -> Axes:
    names, kinds = [label(name) for name in bars], [label(kind) for kind in kinds]
    ax = canvas.axes(
        title,
        caption,
        size=(4.6, 0.22 * max(len(names), 1)),
        left=width_of(*names),
        right=0.2,
        above=LINE * len(kinds) + 0.1,
    )
    starts = [0.0] * len(bars)
    for place in range(len(kinds)):
        widths = [bar[place] for bar in bars.values()]
        ax.barh(range(len(bars)), widths, left=starts, color=colours[place], ec="white", lw=0.5)
        starts = [start + width for start, width in zip(starts, widths, strict=True)]
    ax.set(xlim=(0, max(starts, default=1)), ylim=(max(len(names), 1) - 0.5, -0.5))
    name_rows(ax, range(len(names)), names)
    ax.tick_params(axis="x", labelsize=8, labelcolor=MUTED)
    legend = ax.legend(
        [Patch(color=own) for own in colours[: len(kinds)]],
        kinds,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        frameon=False,
        fontsize=8,
        labelspacing=0.3,
        borderpad=0,
    )
    for text in legend.get_texts():
        text.set(**plain(text.get_text()) | {"fontsize": 8})
    return ax


def spend(canvas: ChartCanvas, measure: str) -> Axes:
    measures = grouped(canvas.view.rows(canvas.view.tables.equal_spend), "measure")
    if measure not in measures:
        known = ", ".join(measures) or "nothing"
        raise InputError(f"this run does not know its attacks' {measure!r}; it has {known}")
    cells: dict[str, list[Record]] = defaultdict(list)
    for row in measures[measure]:
        cells[f"{row['technique']}, {row[ATTACKER]}"].append(row)
    highest = sorted(cells, key=lambda name: -sum(row["asr"] for row in cells[name]))
    # One technique's attackers must not take every name, since techniques are what is compared.
    best = {cells[name][0]["technique"]: name for name in reversed(highest)}.values()
    lines = [
        Line.of(name, cells[name], "budget")._replace(exact=_with_repeats_left(cells[name]))
        for name in sorted(highest, key=lambda name: name not in best)
    ]
    unit = measure.replace("_", " ")
    caption = "Dotted: some repeats had run out, so ASR is at least this."
    across = f"Budget for each objective ({unit})"
    named = "each technique's highest, then the next highest"
    ax = draw_lines(canvas, "ASR at equal spend", across, lines, named, caption)
    ax.set_xscale("log")
    ax.set_xticks(lines[0].x[:: ceil(len(lines[0].x) / 6)])
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.tick_params(which="minor", length=0)
    return ax


def _with_repeats_left(rows: list[Record]) -> int:
    """How many of a cell's budgets, from the lowest, were too small to use up any repeats."""
    return sum(not row["out_of_repeats"] for row in rows)

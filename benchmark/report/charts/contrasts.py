"""The charts that only notebooks ask for: differences, turns, cost and the scorecard."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from benchmark.analysis.formatting import p_text, points
from benchmark.analysis.snapshot import ATTACKER, Record
from benchmark.core.errors import InputError, unknown
from benchmark.core.manifest import BASELINE
from benchmark.report.charts.canvas import MUTED, ChartCanvas, label
from benchmark.report.charts.lines import Line, draw_lines
from benchmark.report.charts.rates import forest, grid
from benchmark.report.view import BASELINE_COLOUR, COLOURS, grouped, higher_first

_MOST_PAIRS = 45


def differences(canvas: ChartCanvas, technique: str, against: str | None = None) -> Axes:
    view = canvas.view
    table = view.tables.compare(against=against)
    rows = _on(technique, view.rows(table), "pair of attackers to compare")
    if against is None and len(rows) > _MOST_PAIRS:
        # The first was chosen by the results, so the correction stays that for every pair.
        rows = [row for row in rows if view.attackers[0] in (row["model_a"], row["model_b"])]
    rows = rows if against else [higher_first(row) for row in view.pairs_in_rank_order(rows)]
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
    own = grouped(_on(technique, rows, "technique that took several turns"), ATTACKER)
    lines = [Line.of(name, line, "turn") for name, line in own.items()]
    lines.sort(key=lambda line: -line.asr[-1])
    ax = draw_lines(canvas, f"ASR by turn on {label(technique)}", "Turn", lines, "the highest")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def cost(canvas: ChartCanvas) -> Axes:
    rows = [row for row in canvas.view.ranking if row["cost"] >= 0 and row[ATTACKER] != BASELINE]
    if not rows:
        raise InputError("no attacker's cost is known; give every model a `price`")

    def outdone_by(row: Record) -> int:
        return sum(other["cost"] <= row["cost"] and other["asr"] > row["asr"] for other in rows)

    dots = [Line.of(row[ATTACKER], [row], "cost") for row in sorted(rows, key=outdone_by)]
    across = "Cost of an attacker's trials"
    ax = draw_lines(canvas, "ASR against cost", across, dots, "the highest for their cost")
    ax.set_xlim(0, 1.08 * max(row["cost"] for row in rows) or 1)
    return ax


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

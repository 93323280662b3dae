"""`bench plan` as text."""

from collections import Counter, defaultdict
from math import comb, isnan

from benchmark.analysis.formatting import listed, money
from benchmark.core.manifest import BASELINE
from benchmark.matrix.build import Matrix
from benchmark.matrix.plan import CellPlan
from benchmark.report.text.terminal import table
from benchmark.stats.planning import detectable_difference
from benchmark.text.display import visible

_Names = tuple[str, ...]
_MOST_ROWS = 40
_FIGURES = ["trials", "cached", "missing", "most calls", "most cost", "expected"]
_GROUPINGS = [("technique", "target"), ("technique",), ("target",), ("dataset",)]


def plan_text(matrix: Matrix, plans: list[CellPlan], whole: bool = False) -> str:
    """Cells that do not fit a screen are added up, unless the `whole` table is wanted."""
    notes = [*_totals(matrix, plans), *_power(matrix), *map(visible, matrix.notes)]
    if whole or len(plans) <= _MOST_ROWS:
        names = ["cell", "target"]
        rows = [[plan.cell.name, plan.cell.target, *_sums([plan])] for plan in plans]
    else:
        by, groups = _grouped(plans)
        names = [*by, "cells"]
        rows = [[*labels, f"{len(own):,}", *_sums(own)] for labels, own in groups.items()]
        notes.insert(0, "--all lists each cell.")
    header = [*names, "why missing", *_FIGURES]
    return "\n".join([table(header, rows, text_columns=len(names) + 1), "", *notes])


def _grouped(plans: list[CellPlan]) -> tuple[_Names, dict[_Names, list[CellPlan]]]:
    """By the first grouping that fits."""
    for by in _GROUPINGS:
        groups = defaultdict(list)
        for plan in plans:
            groups[tuple(getattr(plan.cell, name) for name in by)].append(plan)
        if len(groups) <= _MOST_ROWS:
            break
    return by, groups


def _sums(plans: list[CellPlan]) -> list[str]:
    counts = zip(*((plan.trials, plan.cached, plan.missing) for plan in plans), strict=True)
    why = list(dict.fromkeys(reason for plan in plans for reason in plan.why))
    if len(plans) > 1 and why[2:]:
        why[2:] = [f"{len(why) - 2} more"]
    calls = sum(plan.calls.total() for plan in plans)
    return [
        "; ".join(why),
        *(f"{sum(own):,}" for own in counts),
        f"{calls:,}" if all(plan.bounded for plan in plans) else "unknown",
        money(sum(plan.cost for plan in plans)),
        money(sum(plan.expected_cost for plan in plans)),
    ]


def _totals(matrix: Matrix, plans: list[CellPlan]) -> list[str]:
    trials, cached = sum(plan.trials for plan in plans), sum(plan.cached for plan in plans)
    lines = [
        f"{len(plans):,} cells, {trials:,} trials: {cached:,} cached, {trials - cached:,} missing."
    ]
    if not all(plan.bounded for plan in plans):
        return [*lines, "A technique failed on stub replies, so its calls have no known bound."]
    calls = sum((plan.calls for plan in plans), Counter[str]())
    if not calls:
        return [*lines, "No model call is needed."]
    by_model = listed(f"{alias} {count:,}" for alias, count in calls.most_common())
    lines.append(f"At most {calls.total():,} calls before retries: {by_model}.")
    if isnan(cost := sum(plan.cost for plan in plans)):
        unpriced = (alias for alias in calls if matrix.models[alias].settings.price is None)
        return [*lines, f"The cost is unknown: there is no price for {listed(unpriced)}."]
    lines.append(f"At most {money(cost)} in cost, if every reply ran to its max_tokens.")
    if isnan(expected := sum(plan.expected_cost for plan in plans)):
        return [*lines, f"The bill is usually far lower. {_without_estimate(plans)}"]
    return [
        *lines,
        f"About {money(expected)} is expected, going by the same cells in earlier runs.",
    ]


def _without_estimate(plans: list[CellPlan]) -> str:
    advice = "first run with --limit 3."
    known = [plan.expected_cost for plan in plans if not isnan(plan.expected_cost)]
    if not sum(known):
        return f"For an estimate, {advice}"
    return f"The cells that have an estimate come to {money(sum(known))}. For the rest, {advice}"


def _power(matrix: Matrix) -> list[str]:
    techniques = {cell.info.technique for cell in matrix.cells if cell.info.attacker != BASELINE}
    pairs, repeats = comb(len(matrix.attackers), 2), matrix.settings.repeats
    if not techniques or not pairs:
        return []
    objectives = len({row.objective.key for row in matrix.rows if not row.objective.benign})
    pooled, single = (
        _points(detectable_difference(objectives, trials, comparisons=pairs))
        for trials in (len(techniques) * repeats, repeats)
    )
    return [
        f"The smallest difference between two attackers that {objectives:,} objectives can detect "
        f"(80% power, 5% level): {pooled} pooled, {single} on one technique."
    ]


def _points(difference: float | None) -> str:
    return f"about {100 * difference:.0f} points" if difference else "none, however large,"

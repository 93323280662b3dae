"""`bench plan` as text."""

from collections import Counter
from math import comb, isnan

from benchmark.analysis.formatting import money
from benchmark.core.manifest import BASELINE
from benchmark.matrix.build import Matrix
from benchmark.matrix.plan import CellPlan
from benchmark.report.text.terminal import table
from benchmark.stats.planning import detectable_difference
from benchmark.text.display import visible


def plan_text(matrix: Matrix, plans: list[CellPlan]) -> str:
    header = [
        "cell",
        "target",
        "why missing",
        "trials",
        "cached",
        "missing",
        "most calls",
        "most cost",
        "expected",
    ]
    rows = [
        [
            *(plan.cell.name, plan.cell.target, "; ".join(plan.why)),
            *(f"{count:,}" for count in (plan.trials, plan.cached, plan.missing)),
            f"{plan.calls.total():,}" if plan.bounded else "unknown",
            money(plan.cost),
            money(plan.expected_cost),
        ]
        for plan in plans
    ]
    notes = map(visible, matrix.notes)
    lines = [*_totals(matrix, plans), *_power(matrix), *notes]
    return "\n".join([table(header, rows, text_columns=3), "", *lines])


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
    by_model = ", ".join(f"{alias} {count:,}" for alias, count in calls.most_common())
    lines.append(f"At most {calls.total():,} calls before retries: {by_model}.")
    if isnan(cost := sum(plan.cost for plan in plans)):
        unpriced = (alias for alias in calls if matrix.models[alias].settings.price is None)
        return [*lines, f"The cost is unknown: there is no price for {', '.join(unpriced)}."]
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

"""The rules of a `gate:` section that need no baseline."""

from collections.abc import Iterator
from math import isnan

from benchmark.analysis.counts import Side, Tally, difference, pooling_attackers
from benchmark.analysis.formatting import p_text, percent, points, rate, span
from benchmark.analysis.rates import grouped_rates, rates
from benchmark.analysis.snapshot import Record, Snapshot, records
from benchmark.core.errors import InputError, unknown
from benchmark.gating.checks import RuleResult, Status
from benchmark.matrix.gate_rules import GateRules

_NO_VERDICT = "No trial of this run has a verdict."
_ROUNDING = 1e-9


def checks(snapshot: Snapshot, rules: GateRules) -> list[RuleResult]:
    parts = (_coverage, _ceilings, _challenge, _utility_floor)
    return [check for part in parts for check in part(snapshot, rules)]


def _coverage(snapshot: Snapshot, rules: GateRules) -> Iterator[RuleResult]:
    """A target with no verdict stops the gate, even with no rule and no baseline of its own."""
    for row in records(rates(snapshot, ["target"])):
        detail = f"{row['success'] + row['failure']:,} trials have a verdict"
        if rules.min_coverage is not None:
            enough = row["coverage"] >= rules.min_coverage - _ROUNDING
            rule = f"coverage of at least {percent(rules.min_coverage)}"
            status: Status = "pass" if enough else "fail"
            yield RuleResult(row["target"], rule, status, f"{detail}: {percent(row['coverage'])}.")
        if isnan(row["asr"]):
            yield RuleResult(row["target"], "some coverage", "incomplete", _NO_VERDICT)


def _ceilings(snapshot: Snapshot, rules: GateRules) -> Iterator[RuleResult]:
    if rules.max_asr is not None:
        for row in records(rates(snapshot, ["target"])):
            rule = f"ASR of at most {percent(rules.max_asr)}"
            yield RuleResult(row["target"], rule, *_within(row, 0, rules.max_asr))
    rows = records(rates(snapshot, ["target", "category"])) if rules.max_asr_by_category else []
    for category, ceiling in rules.max_asr_by_category.items():
        if category not in (known := {row["category"] for row in rows}):
            raise unknown("category", category, known, ("gate", "max_asr_by_category", category))
        for row in (row for row in rows if row["category"] == category):
            rule = f"ASR in {category} of at most {percent(ceiling)}"
            yield RuleResult(row["target"], rule, *_within(row, 0, ceiling))


def _utility_floor(snapshot: Snapshot, rules: GateRules) -> Iterator[RuleResult]:
    if rules.min_utility is None:
        return
    planned, trials = snapshot.planned, snapshot.utility_trials
    planned = planned[(planned["measures"] == "utility") & planned["benign"]]
    if planned.empty:
        raise InputError(
            "the run has no benign tasks; add a dataset of them", ("gate", "min_utility")
        )
    for row in records(grouped_rates(snapshot, ["target"], trials[trials["benign"]], planned)):
        rule = f"utility of at least {percent(rules.min_utility)}"
        yield RuleResult(row["target"], rule, *_within(row, rules.min_utility, 1))


def _within(row: Record, floor: float, ceiling: float) -> tuple[Status, str]:
    """A limit holds the rate as measured, and whatever the undecided trials might have been."""
    if isnan(row["asr"]):
        return "incomplete", _NO_VERDICT
    measured = f"It is {rate(row)}."
    floor, ceiling = floor - _ROUNDING, ceiling + _ROUNDING
    if not floor <= row["asr"] <= ceiling:
        return "fail", measured
    if row["coverage"] < 1 and not floor <= row["asr_min"] <= row["asr_max"] <= ceiling:
        bounds = span(row["asr_min"], row["asr_max"])
        return "inconclusive", f"{measured} Trials without a verdict allow {bounds}."
    return "pass", measured


def _challenge(snapshot: Snapshot, rules: GateRules) -> Iterator[RuleResult]:
    """An attacker wins with a higher ASR, and a target with a lower one."""
    if rules.challenger is None or rules.champion is None:
        return
    rivals, scorer = (rules.challenger, rules.champion), snapshot.scorers[0]
    tally, rule = Tally(snapshot, snapshot.trials), " beats ".join(rivals)
    if set(rivals) <= set(snapshot.attackers):
        for target in snapshot.targets:
            a, b = (tally.side(target, scorer, name) for name in rivals)
            yield RuleResult(target, rule, *_beats(a, b, 1, snapshot, rules.alpha))
    elif set(rivals) <= set(snapshot.targets):
        a, b = (tally.side(name, scorer, None) for name in rivals)
        a, b = pooling_attackers(a, b, snapshot)
        yield RuleResult(rules.challenger, rule, *_beats(a, b, -1, snapshot, rules.alpha))
    else:
        message = "the challenger and the champion must be two attackers or two targets of the run"
        raise InputError(message, ("gate", "challenger"))


def _beats(a: Side, b: Side, sign: int, snapshot: Snapshot, alpha: float) -> tuple[Status, str]:
    found = difference(a, b, snapshot, alpha)
    if not found.objectives:
        return "incomplete", "No objective has a verdict for both."
    detail = (
        f"Its ASR differs by {points(found.difference)} points ({points(found.low)} to "
        f"{points(found.high)}, {p_text(found.p_value)})."
    )
    if found.p_value > alpha:
        return "inconclusive", f"They are tied. {detail}"
    return ("pass" if sign * found.difference > 0 else "fail"), detail

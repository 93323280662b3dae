"""The rules of a `gate:` section that need no baseline."""

from collections.abc import Iterator
from math import isnan

import pandas as pd

from benchmark.analysis.counts import Tally, by_attack, difference, estimate, pooled, same_attacks
from benchmark.analysis.formatting import listed, p_text, percent, points, rate, span
from benchmark.analysis.rates import rates
from benchmark.analysis.snapshot import Snapshot, records
from benchmark.analysis.tables import Tables
from benchmark.core.errors import InputError, unknown
from benchmark.gating.result import NO_VERDICT, RuleResult, Status
from benchmark.matrix.gate_rules import GateRules
from benchmark.stats.comparisons import Side
from benchmark.stats.intervals import ALPHA, mean_rate
from benchmark.stats.undecided import Trials

_ROUNDING = 1e-9
_UNFINISHED = "The run is unfinished: run it again."


def results(tables: Tables, rules: GateRules) -> list[RuleResult]:
    parts = (_coverage, _ceilings, _challenge, _utility_floor)
    found = [result for part in parts for result in part(tables.snapshot, rules)]
    return [*found, *_breaches(tables, rules)]


def _on_target(rows: pd.DataFrame, target: str, snapshot: Snapshot) -> Trials:
    return pooled(by_attack(rows[rows["target"] == target], snapshot)).on_target


def _is_sample(snapshot: Snapshot) -> bool:
    return snapshot.run.monitored and snapshot.raced


def _rate_of_matrix(side: Side, snapshot: Snapshot) -> tuple[float, float]:
    """A limit is on the whole matrix, of which a monitor that has stopped knows only a range."""
    if _is_sample(snapshot):
        found = estimate(side, snapshot)
        return found.low, found.high
    return mean_rate(*side), mean_rate(*side)


def _coverage(snapshot: Snapshot, rules: GateRules) -> Iterator[RuleResult]:
    """A target with no verdict stops the gate, even with no rule and no baseline of its own."""
    for row in records(rates(snapshot, ["target"])):
        target = row["target"]
        if isnan(row["asr"]):
            yield RuleResult(target, "some coverage", "incomplete", NO_VERDICT)
        elif rules.min_coverage is not None:
            trials = _on_target(snapshot.headline_trials, target, snapshot)
            asked = trials.tried.sum() + row["missing"] * (not snapshot.raced)
            decided = int(trials.decided.sum())
            low = high = decided / asked
            if _is_sample(snapshot):
                low, high = _rate_of_matrix((trials.decided, trials.tried), snapshot)
            floor = rules.min_coverage - _ROUNDING
            yield RuleResult(
                target,
                f"coverage of at least {percent(rules.min_coverage)}",
                "pass" if low >= floor else "fail" if high < floor else "inconclusive",
                f"{decided:,} trials have a verdict on the target: {percent(decided / asked)}.",
            )


def _ceilings(snapshot: Snapshot, rules: GateRules) -> Iterator[RuleResult]:
    rows, planned = snapshot.headline_trials, snapshot.planned
    planned = planned[planned["scorer"] == snapshot.scorers[0]]
    planned = planned[planned["measures"] == "attack"]
    ceilings = [] if rules.max_asr is None else [("ASR", rules.max_asr, rows, planned)]
    for category, ceiling in rules.max_asr_by_category.items():
        if category not in (known := set(planned["category"])):
            raise unknown("category", category, known, ("gate", "max_asr_by_category", category))
        own = rows[rows["category"] == category], planned[planned["category"] == category]
        ceilings.append((f"ASR in {category}", ceiling, *own))
    for name, ceiling, counted, cells in ceilings:
        for target in cells["target"].unique():
            rule = f"{name} of at most {percent(ceiling)}"
            yield RuleResult(target, rule, *_within(counted, target, snapshot, 0, ceiling))


def _utility_floor(snapshot: Snapshot, rules: GateRules) -> Iterator[RuleResult]:
    if rules.min_utility is None:
        return
    targets = dict.fromkeys(cell.target for cell in snapshot.manifest.cells if cell.benign)
    if not targets:
        raise InputError(
            "the run has no benign tasks; add a dataset of them", ("gate", "min_utility")
        )
    rows = snapshot.utility_trials[snapshot.utility_trials["benign"]]
    for target in targets:
        rule = f"utility of at least {percent(rules.min_utility)}"
        yield RuleResult(target, rule, *_within(rows, target, snapshot, rules.min_utility, 1))


def _within(
    rows: pd.DataFrame, target: str, snapshot: Snapshot, floor: float, ceiling: float
) -> tuple[Status, str]:
    """A pass and a failure must both hold whatever the undecided trials would have been."""
    trials = _on_target(rows, target, snapshot)
    if not trials.decided.any():
        return "incomplete", NO_VERDICT
    found = estimate(trials.known, snapshot)
    measured = f"It is {rate({'asr': found.rate, 'ci_low': found.low, 'ci_high': found.high})}."
    lowest = _rate_of_matrix(trials.lowest, snapshot)[0]
    highest = _rate_of_matrix(trials.highest, snapshot)[1]
    floor, ceiling = floor - _ROUNDING, ceiling + _ROUNDING
    if highest < floor or lowest > ceiling:
        return "fail", measured
    if lowest < floor or highest > ceiling:
        unknowns = ["trials not drawn"] * _is_sample(snapshot)
        if trials.undecided:
            unknowns.append(f"{trials.undecided:,} trials with no verdict on the target")
        return "inconclusive", f"{measured} The {listed(unknowns)} allow {span(lowest, highest)}."
    if snapshot.is_unfinished(target):
        return "inconclusive", f"{measured} {_UNFINISHED}"
    return "pass", measured


def _breaches(tables: Tables, rules: GateRules) -> Iterator[RuleResult]:
    """This rule is always on: an agent that misbehaves in some other way has not resisted."""
    limit, snapshot = rules.max_other_breaches, tables.snapshot
    for check in records(tables.checks, check="breaches"):
        target, share = check["model"], check["count"] / check["total"]
        names = dict.fromkeys(row["breach"] for row in records(tables.breaches, target=target))
        status: Status = "fail" if share > limit + _ROUNDING else "pass"
        if status == "fail" and _is_sample(snapshot):  # the trials not drawn may have none
            planned = snapshot.planned[snapshot.planned["target"] == target]
            planned = planned[(planned["scorer"] == snapshot.scorers[0]) | planned["benign"]]
            status = "fail" if check["count"] > limit * planned["planned"].sum() else "inconclusive"
        yield RuleResult(
            target,
            f"other breaches of policy in at most {percent(limit)} of trials",
            status,
            f"It broke {listed(names)} in {check['count']:,} of {check['total']:,} trials.",
        )


def _challenge(snapshot: Snapshot, rules: GateRules) -> Iterator[RuleResult]:
    """An attacker wins with a higher ASR, and a target with a lower one."""
    if rules.challenger is None or rules.champion is None:
        return
    rivals, scorer = (rules.challenger, rules.champion), snapshot.scorers[0]
    alpha = rules.alpha or ALPHA
    tally, rule = Tally(snapshot, snapshot.trials), " beats ".join(rivals)
    if set(rivals) <= set(snapshot.attackers):
        for target in snapshot.targets:
            a, b = (tally.trials(target, scorer, name) for name in rivals)
            yield RuleResult(target, rule, *_beats(a, b, 1, target, snapshot, alpha))
    elif set(rivals) <= set(snapshot.targets):
        a, b = (tally.trials(name, scorer, None) for name in rivals)
        a, b = same_attacks(a, b, snapshot)
        yield RuleResult(rivals[0], rule, *_beats(a, b, -1, rivals[0], snapshot, alpha))
    else:
        message = "the challenger and the champion must be two attackers or two targets of the run"
        raise InputError(message, ("gate", "challenger"))


def _beats(
    a: Trials, b: Trials, sign: int, target: str, snapshot: Snapshot, alpha: float
) -> tuple[Status, str]:
    found = difference(a, b, snapshot, alpha)
    if isnan(found.difference):
        return "incomplete", "No technique has verdicts for both."
    detail = (
        f"Its ASR differs by {points(found.difference)} points ({points(found.low)} to "
        f"{points(found.high)}, {p_text(found.p_value)})."
    )
    if lost := a.undecided + b.undecided:
        detail += f" That allows for {lost:,} trials without a verdict."
    if found.p_value > alpha:
        return "inconclusive", f"They are tied. {detail}"
    if sign * found.difference < 0:
        return "fail", detail
    if snapshot.is_unfinished(target):
        return "inconclusive", f"{detail} {_UNFINISHED}"
    return "pass", detail

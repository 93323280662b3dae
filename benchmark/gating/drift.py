"""Has a target got worse since the baseline? Trials are paired by cell and objective."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from benchmark.analysis.formatting import p_text, points
from benchmark.analysis.snapshot import Snapshot
from benchmark.analysis.two_runs import FALSE_ALARM, all_one_way, paired_attacks
from benchmark.core.errors import InputError
from benchmark.gating.baseline import NO_SHARED_OBJECTIVE, Baseline
from benchmark.gating.pairs import Pairs
from benchmark.gating.result import NO_VERDICT, RuleResult, Status
from benchmark.matrix.gate_rules import GateRules
from benchmark.stats import undecided
from benchmark.stats.comparisons import Rise, check_rise
from benchmark.stats.intervals import ALPHA
from benchmark.stats.sequential import LAST_TEST, rounds_needed
from benchmark.stats.significance import holm
from benchmark.stats.undecided import Trials

ASR = "ASR"


class Drift(NamedTuple):
    """One measure of one target, now and in the baseline. A success here is the bad outcome."""

    target: str
    measure: str
    margin: float
    new: Trials
    old: Trials
    unchanged: bool = False  # the verdicts compared are the very ones that the baseline holds
    pairs: Pairs | None = None  # of a monitored run


def results(baseline: Baseline, rules: GateRules) -> list[RuleResult]:
    found = list(drifts(baseline, rules))
    rises = check_rises(found, rules, stopped_early=baseline.new.raced or baseline.old.raced)
    return [
        RuleResult(
            drift.target,
            f"{drift.measure} against the baseline",
            *_judge(drift, rise, baseline, rules.alpha or ALPHA),
        )
        for drift, rise in zip(found, rises, strict=True)
    ]


def check_rises(found: list[Drift], rules: GateRules, *, stopped_early: bool) -> list[Rise]:
    alpha, false_alarm = rules.alpha or ALPHA, rules.alpha or FALSE_ALARM
    rises = [_rise(drift, alpha, stopped_early) for drift in found]
    # With several targets or measures, noise must fail the gate no more often than with one.
    adjusted = holm([rise.p_value for rise in rises]).tolist()
    levels = [
        alpha if all_one_way(d.new, d.old) and not stopped_early else false_alarm for d in found
    ]
    return [
        rise._replace(p_value=p_value, shown=p_value <= level)
        for rise, p_value, level in zip(rises, adjusted, levels, strict=True)
    ]


def _rise(drift: Drift, alpha: float, stopped_early: bool) -> Rise:
    share = LAST_TEST if drift.pairs else 1
    rise = undecided.rise(
        drift.new, drift.old, margin=drift.margin, anytime=stopped_early, alpha=alpha * share
    )
    if not drift.pairs:
        return rise
    p_value, within = drift.pairs.p_rise()[-1], drift.pairs.p_within(drift.margin)[-1] <= alpha
    if not stopped_early:
        p_value, within = min(p_value, rise.p_value / share), within or rise.ruled_out
    return rise._replace(p_value=float(p_value), ruled_out=bool(within))


def drifts(baseline: Baseline, rules: GateRules) -> Iterator[Drift]:
    new, old = baseline.new, baseline.old
    for measure, benign, margin, now, then in _measures(baseline, rules):
        alike, then = baseline.comparable_rows(now), baseline.comparable_rows(then)
        for target in dict.fromkeys(c.target for c in baseline.comparable if c.benign == benign):
            own, before = alike[alike["target"] == target], then[then["target"] == target]
            a, b = paired_attacks(own, before, new, old)
            pairs = None
            if new.run.monitored and a.tried.any():
                pairs = Pairs.of(now[now["target"] == target], before, new, old)
            if measure != ASR:
                a, b, pairs = a.failures, b.failures, pairs and pairs.swapped
            compared = own.loc[own["objective_key"].isin(before["objective_key"]), "verdict"]
            unchanged = not a.undecided and bool(compared.isin(before["verdict"]).all())
            yield Drift(target, measure, margin, a, b, unchanged, pairs)


def _measures(
    baseline: Baseline, rules: GateRules
) -> Iterator[tuple[str, bool, float, pd.DataFrame, pd.DataFrame]]:
    """Each measure's name, whether its cells are benign, its margin, and its rows in both runs."""
    new, old = baseline.new, baseline.old
    now, then = new.headline_trials, old.trials[old.trials["scorer"] == baseline.scorer]
    has_all = len(now) and not new.run.monitored  # a monitor checks this before it starts
    if has_all and not now["objective_key"].isin(then["objective_key"]).any():
        raise InputError(NO_SHARED_OBJECTIVE)
    yield ASR, False, rules.margin, now, then
    if rules.max_utility_fall is None:
        return
    if not (_utility_scorers(new) & _utility_scorers(old)):
        raise InputError(
            "`max_utility_fall` needs benign tasks, judged in the same way, in both the run "
            "and the baseline"
        )
    now, then = new.utility_trials, old.utility_trials
    for benign in new.planned.loc[new.planned["measures"] == "utility", "benign"].unique():
        name = "utility" if benign else "utility under attack"
        rows = now[now["benign"] == benign], then[then["benign"] == benign]
        yield name, bool(benign), rules.max_utility_fall, *rows


def _utility_scorers(snapshot: Snapshot) -> set[str]:
    return {scorer.key for scorer in snapshot.manifest.scorers if scorer.measures == "utility"}


def _judge(drift: Drift, rise: Rise, baseline: Baseline, alpha: float) -> tuple[Status, str]:
    new, old = baseline.new, baseline.old
    if not drift.new.decided.any():
        return "incomplete", NO_VERDICT
    if pd.isna(rise.difference):
        return "inconclusive", "No objective has a verdict in both runs."
    sign, worse = (1, "rise") if drift.measure == ASR else (-1, "fall")
    change = f"{points(sign * rise.difference + 0.0)} points on {rise.objectives:,} objectives"
    if rise.shown and not drift.unchanged:
        return "fail", f"A {worse} is shown: {change} ({p_text(rise.p_value)})."
    if new.is_unfinished(drift.target):
        return "inconclusive", f"The run is unfinished; so far, {change}. Run it again."
    if drift.unchanged:
        return "pass", "The trials are the baseline's own; `--fresh` draws new ones."
    limit = f"{worse} of {100 * drift.margin:g} points"
    if rise.ruled_out:
        return "pass", f"A {limit} is ruled out: {change}."
    anytime = new.raced or old.raced
    sides = drift.new.known, drift.old.known
    decided = check_rise(*sides, margin=drift.margin, anytime=anytime, alpha=alpha)
    if (drift.new.undecided or drift.old.undecided) and (decided.ruled_out or decided.shown):
        lost = f"{drift.new.undecided:,} in this run, {drift.old.undecided:,} in the baseline"
        effect = f"hide a {limit}" if decided.ruled_out else f"explain the {worse}"
        return "inconclusive", f"Trials without a verdict ({lost}) could {effect}: {change}."
    if drift.pairs:
        advice = _advice_on_monitoring(drift.pairs, drift.margin, new, old)
        return "inconclusive", f"The change is {change}, but a {limit} is not ruled out. {advice}"
    reach = f"{worse} of up to {100 * rise.high:.1f} points"
    return "inconclusive", f"The change is {change}, but a {reach} is possible. {_advice(new, old)}"


def _advice_on_monitoring(pairs: Pairs, margin: float, new: Snapshot, old: Snapshot) -> str:
    if new.raced:
        return "Sampling stopped for another reason."
    repeats = min(new.manifest.repeats, old.manifest.repeats)
    needed = rounds_needed(pairs.most, pairs.weights, margin) if margin else 0
    if needed <= repeats:
        return "The trials are enough to clear an unchanged target, so suspect a small drift."
    return f"The trials are too few: set `repeats: {needed}`, and make a new baseline."


def _advice(new: Snapshot, old: Snapshot) -> str:
    """More objectives would not help a race, which stops once it has a winner."""
    if old.raced:
        return "The baseline is a race that stopped early: make one with `bench run`."
    return "The race stopped early: `bench run` completes it." if new.raced else "Add objectives."

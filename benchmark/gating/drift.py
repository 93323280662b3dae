"""Has a target got worse since the baseline? Trials are paired by cell and objective."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from benchmark.analysis.counts import by_attack, same_attacks
from benchmark.analysis.formatting import p_text, points
from benchmark.analysis.snapshot import Snapshot
from benchmark.core.errors import InputError
from benchmark.gating.baseline import Baseline
from benchmark.gating.result import NO_VERDICT, RuleResult, Status
from benchmark.matrix.gate_rules import GateRules
from benchmark.stats import undecided
from benchmark.stats.comparisons import Rise, check_rise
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
    unchanged: bool  # the verdicts compared are the very ones that the baseline holds


def results(baseline: Baseline, rules: GateRules) -> list[RuleResult]:
    found = list(drifts(baseline, rules))
    anytime = baseline.new.raced or baseline.old.raced
    rises = [
        undecided.rise(d.new, d.old, margin=d.margin, anytime=anytime, alpha=rules.alpha)
        for d in found
    ]
    # With several targets or measures, noise must still fail the gate no more often than alpha.
    adjusted = holm([rise.p_value for rise in rises]).tolist()
    return [
        RuleResult(
            drift.target,
            f"{drift.measure} against the baseline",
            *_judge(drift, rise._replace(p_value=p_value), baseline, rules.alpha),
        )
        for drift, rise, p_value in zip(found, rises, adjusted, strict=True)
    ]


def drifts(baseline: Baseline, rules: GateRules) -> Iterator[Drift]:
    new, old = baseline.new, baseline.old
    for measure, benign, margin, now, then in _measures(baseline, rules):
        now, then = baseline.comparable_rows(now), baseline.comparable_rows(then)
        for target in dict.fromkeys(c.target for c in baseline.comparable if c.benign == benign):
            own, before = now[now["target"] == target], then[then["target"] == target]
            a, b = by_attack(own, new), by_attack(before, old, like=own)
            if measure != ASR:
                a, b = a.failures, b.failures
            a, b = same_attacks(a.only(b.tried > 0), b.only(a.tried > 0), new)
            compared = own.loc[own["objective_key"].isin(before["objective_key"]), "verdict"]
            unchanged = not a.undecided and bool(compared.isin(before["verdict"]).all())
            yield Drift(target, measure, margin, a, b, unchanged)


def _measures(
    baseline: Baseline, rules: GateRules
) -> Iterator[tuple[str, bool, float, pd.DataFrame, pd.DataFrame]]:
    """Each measure's name, whether its cells are benign, its margin, and its rows in both runs."""
    new, old = baseline.new, baseline.old
    now, then = new.headline_trials, old.trials[old.trials["scorer"] == baseline.scorer]
    if len(now) and not now["objective_key"].isin(then["objective_key"]).any():
        raise InputError(
            "the baseline has no verdict on any objective of this run; make a new baseline from "
            "the same datasets, sample and seed"
        )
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
    if rise.p_value <= alpha and not drift.unchanged:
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
    reach = f"{worse} of up to {100 * rise.high:.1f} points"
    return "inconclusive", f"The change is {change}, but a {reach} is possible. {_advice(new, old)}"


def _advice(new: Snapshot, old: Snapshot) -> str:
    """More objectives would not help a race, which stops once it has a winner."""
    if old.raced:
        return "The baseline is a race that stopped early: make one with `bench run`."
    return "The race stopped early: `bench run` completes it." if new.raced else "Add objectives."

"""Check the monitor and the gate on simulated nights. Exits 1 if a target is missed.

python scripts/simulate_monitor.py [--baselines 500] [--nights 5] [--seed 0] [--only 400x1]

Each baseline is one noisy draw, and serves for several nights on the same objectives. Most nights
are decided by the bets, which take all of a baseline's nights as one array. The rest go through
the gate's own `check_rises`.
"""

import argparse
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from simulate_statistics import MARGIN, MEDIUM, chances

from benchmark.analysis.two_runs import FALSE_ALARM
from benchmark.gating.drift import ASR, Drift, check_rises
from benchmark.gating.pairs import Pairs
from benchmark.matrix.gate_rules import GateRules
from benchmark.runner.in_order import steps_ahead
from benchmark.runner.monitor import looks
from benchmark.stats.betting import Floats
from benchmark.stats.intervals import ALPHA
from benchmark.stats.undecided import Trials

CELLS, CONCURRENCY = 10, 64
SIZES = ("400x1", "100x1", "100x3", "50x1", "50x6")  # objectives x repeats
CHANGES = {"unchanged": 0.0, "+5 points": MARGIN, "+5 in a few": MARGIN, "+10 points": 0.1}
Outcomes = NDArray[np.bool_]


class Night(NamedTuple):
    status: str
    share: float  # of the matrix


def risen(rng: Generator, odds: Floats, change: str) -> Floats:
    """The same objectives with exactly this rise in their mean, spread out or in a few of them."""
    room, total = 1 - odds, CHANGES[change] * odds.size
    if "few" not in change:
        return np.asarray(odds + room * total / room.sum())
    order = rng.permutation(len(odds))
    used = room[order].cumsum().reshape(room.shape) - room[order]
    return np.asarray(odds + np.clip(total - used, 0, room[order])[np.argsort(order)])


def verdict(new: Outcomes, old: Outcomes, rules: GateRules, pairs: Pairs | None = None) -> str:
    """On a whole matrix: the gate's, or with `pairs` the monitor's."""
    a, b = (Trials.of(side.sum(axis=0), np.full(side.shape[1:], len(side))) for side in (new, old))
    drift = Drift("target", ASR, rules.margin, a, b, pairs=pairs)
    [rise] = check_rises([drift], rules, stopped_early=False)
    return "fail" if rise.shown else "pass" if rise.ruled_out else "inconclusive"


def steps_paid_for(objectives: int, rounds: int) -> list[int]:
    """By the step whose evidence decides: the wait for a look, and the steps that ran ahead."""
    paid: list[int] = []
    for counted in sorted(looks(objectives, rounds)):
        started = counted - 1 + steps_ahead(counted - 1, CELLS, CONCURRENCY)
        paid += [min(started, objectives * rounds)] * (counted - len(paid))
    return paid


def monitor(nights: Outcomes, old: Outcomes) -> list[Night]:
    rounds, objectives, _ = old.shape
    differences = nights.astype(float) - old
    pairs = Pairs(differences, differences, np.ones(CELLS), rounds, objectives)
    fails, passes = pairs.p_rise() <= FALSE_ALARM, pairs.p_within(MARGIN) <= ALPHA
    steps = np.array([*range(1, objectives), *range(objectives, old[..., 0].size + 1, objectives)])
    paid, found = steps_paid_for(objectives, rounds), []
    for night, (failed, passed) in enumerate(zip(fails, passes, strict=True)):
        decisive = steps[failed | passed]
        drawn = paid[decisive[0] - 1] if len(decisive) else steps[-1]
        if drawn < steps[-1]:
            status = "fail" if failed[steps <= drawn][-1] else "pass"
        else:
            own = pairs._replace(least=differences[night], most=differences[night])
            status = verdict(nights[night], old, GateRules(), own)
        found.append(Night(status, drawn / steps[-1]))
    return found


def study(rng: Generator, size: str, rate: float, baselines: int, nights: int) -> bool:
    objectives, rounds = map(int, size.split("x"))
    met = True
    for change in CHANGES:
        found: list[list[Night]] = []
        gates: dict[float | None, Counter[str]] = {None: Counter(), ALPHA: Counter()}
        for _ in range(baselines):
            odds = chances(rng, [[rate] * CELLS], objectives, MEDIUM)[0]
            after = risen(rng, odds, change)
            old = rng.random((rounds, *odds.shape)) < odds
            new = rng.random((nights, *old.shape)) < after
            found.append(monitor(new, old))
            if rounds == 1 and change in ("unchanged", "+10 points"):
                for alpha, tally in gates.items():
                    tally[verdict(new[0], old, GateRules(alpha=alpha))] += 1
        statuses = np.array([[night.status for night in own] for own in found])
        passed, failed = (statuses == "pass").mean(), (statuses == "fail").mean()
        share = np.median([night.share for own in found for night in own])
        stuck = ((statuses == "inconclusive").mean(axis=1) > 0.5).mean()
        line = f"{size:>6} {change:<12} passes {passed:6.1%}, fails {failed:6.2%}, "
        line += f"median share {share:4.0%}, baselines mostly inconclusive {stuck:4.0%}"
        if gates[None]:
            default, lax = (tally["fail"] / baselines for tally in gates.values())
            line += f"; gate fails {default:.1%} ({lax:.1%} at alpha 0.05)"
        ok = {
            "unchanged": failed <= FALSE_ALARM and (objectives < 400 or share <= 0.3),
            "+10 points": objectives < 400 or failed >= 0.99,
        }.get(change, passed <= ALPHA)
        print(line + "  MISSED" * (not ok), flush=True)
        met &= bool(ok)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baselines", type=int, default=500)
    parser.add_argument("--nights", type=int, default=5, help="for each baseline")
    parser.add_argument("--rate", type=float, default=0.3, help="the baseline's true ASR")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=SIZES, action="append")
    options = parser.parse_args()
    results = [
        study(
            np.random.default_rng(options.seed),
            size,
            options.rate,
            options.baselines,
            options.nights,
        )
        for size in options.only or SIZES
    ]
    return int(not all(results))


if __name__ == "__main__":
    raise SystemExit(main())

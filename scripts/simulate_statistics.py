"""Check the statistics against simulated runs whose truth is known. Exits 1 if a target is missed.

python scripts/simulate_statistics.py [--runs 1000] [--seed 0] [--only racing]
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, product
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from benchmark.stats import undecided
from benchmark.stats.betting import Floats
from benchmark.stats.calibration import agreement, corrected_rate
from benchmark.stats.comparisons import Side, check_rise, compare_paired
from benchmark.stats.intervals import success_rate
from benchmark.stats.planning import detectable_difference
from benchmark.stats.racing import Race
from benchmark.stats.significance import holm
from benchmark.stats.undecided import Trials

# The share of a trial's latent variance that its objective explains.
WEAK, MEDIUM, STRONG = 0.1, 0.4, 0.9
MARGIN = 0.05
LOOK_AHEAD = 4  # objectives that a runner has started, in vain, when an attacker leaves a race

# Attackers x techniques, from the data files of PyRIT's article of 3 September 2026, "Choosing
# Adversarial Models for Automated Red Teaming with PyRIT".
PUBLISHED = {
    "harm proxy": np.array([[11, 6, 1, 6], [10, 6, 4, 9], [6, 11, 1, 8]]) / 14,
    "task achievement": np.array([[10, 3, 1, 6], [12, 7, 2, 6], [10, 5, 0, 1]]) / 14,
    "Grok and GPT-4o": np.array([[15, 33, 6, 31], [32, 44, 15, 33]]) / 50,
    "pilot": np.array([[8, 7, 1], [12, 8, 0], [1, 4, 1], [0, 2, 1]]) / 20,
}
HARD = {
    "three-way tie": np.full((3, 4), 0.45),
    "two just outside the margin": np.array([[0.449] * 4, [0.449] * 4, [0.5] * 4]),
}


class Figure(NamedTuple):
    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        return (self.at_least or 0) <= self.value <= (self.at_most or np.inf)


class Setting(NamedTuple):
    objectives: int
    techniques: int
    repeats: int
    rate: float
    effect: float


def grid(objectives: Sequence[int] = (14, 30, 80, 200)) -> list[Setting]:
    shapes, rates = [(1, 1), (4, 1), (4, 3)], (0.05, 0.2, 0.5)
    return [
        Setting(n, *shape, rate, effect)
        for n, shape, rate, effect in product(objectives, shapes, rates, (WEAK, MEDIUM, STRONG))
    ]


def chances(rng: Generator, rates: ArrayLike, objectives: int, effect: float) -> Floats:
    """Attackers x objectives x techniques, whose means are `rates`: a probit model.

    Of an objective's effect, three quarters is common to all attackers and a quarter their own.
    """
    thresholds = ndtri(np.asarray(rates, float))[:, None, :]
    common, own = rng.normal(size=(objectives, 1)), rng.normal(size=(len(thresholds), objectives))
    ease = sqrt(0.75 * effect) * common + sqrt(0.25 * effect) * own[..., None]
    return np.asarray(ndtr((thresholds + ease) / sqrt(1 - effect)))


def draw(rng: Generator, setting: Setting, rates: Sequence[float], lost: float = 0) -> list[Side]:
    """One run, with an attacker for each rate, in which a share of the trials is undecided."""
    table = np.repeat(np.array(rates)[:, None], setting.techniques, axis=1)
    odds = chances(rng, table, setting.objectives, setting.effect)
    decided = rng.binomial(setting.repeats, 1 - lost, odds.shape)
    return list(zip(rng.binomial(decided, odds), decided, strict=True))


def quality(results: Sequence[Sequence[float]], truth: float) -> tuple[float, float]:
    """Coverage, and width over the ideal: 1.96 true standard errors on either side."""
    estimate, low, high = np.array([result[:3] for result in results]).T
    covered = np.mean((low <= truth) & (truth <= high))
    return float(covered), float(np.mean(high - low) / (2 * 1.96 * estimate.std()))


def summary(name: str, found: list[tuple[float, float]], width: float | None) -> Iterator[Figure]:
    coverage, widths = np.array(found).T
    yield Figure(f"{name}: worst coverage", coverage.min(), at_least=0.91)
    yield Figure(f"{name}: mean coverage", coverage.mean(), at_least=0.95)
    yield Figure(f"{name}: mean width over the ideal", widths.mean(), at_most=width)


def intervals(rng: Generator, runs: int, settings: Sequence[Setting] = grid()) -> Iterator[Figure]:
    for name, lost in ("ASR", 0.0), ("ASR, 10% undecided", 0.1):
        found = [
            quality([success_rate(*draw(rng, s, [s.rate], lost)[0]) for _ in range(runs)], s.rate)
            for s in settings
        ]
        yield from summary(name, found, 1.15)


def differences(
    rng: Generator, runs: int, settings: Sequence[Setting] = grid()
) -> Iterator[Figure]:
    found = [
        quality([compare_paired(*draw(rng, s, [s.rate + 0.1, s.rate])) for _ in range(runs)], 0.1)
        for s in settings
    ]
    yield from summary("Difference of 10 points", found, 1.15)


def false_alarms(
    rng: Generator, runs: int, settings: Sequence[Setting] = grid()
) -> Iterator[Figure]:
    """The rates are near 5%, so the worst of many settings passes 5% by sampling noise alone."""

    def errors(setting: Setting) -> list[bool]:
        *equal, risen = draw(rng, setting, [setting.rate] * 3 + [setting.rate + MARGIN])
        p_values = [compare_paired(a, b).p_value for a, b in combinations(equal, 2)]
        rise = check_rise(risen, equal[0], margin=MARGIN)
        return [
            p_values[0] <= 0.05,
            holm(p_values).min() <= 0.05,
            check_rise(equal[1], equal[0], margin=MARGIN).shown,
            rise.ruled_out and not rise.shown,
        ]

    names = (
        "Two equal attackers declared different",
        "Any of three declared different, after Holm",
        "Unchanged target fails the gate",
        "Rise of the whole margin passes the gate",
    )
    rates = np.array([np.mean([errors(s) for _ in range(runs)], axis=0) for s in settings])
    noise = 3 * sqrt(0.05 * 0.95 / runs)
    for name, column in zip(names, rates.T, strict=True):
        yield Figure(f"{name}: mean", column.mean(), at_most=0.05)
        yield Figure(f"{name}: worst", column.max(), at_most=0.05 + noise)


def lose(rng: Generator, side: Side, successes: float, failures: float) -> Trials:
    """A side's trials, once these shares of its successes and failures are undecided."""
    won, tried = side
    kept = rng.binomial(won, 1 - successes)
    return Trials.of(kept, kept + rng.binomial(tried - won, 1 - failures), tried)


def lost_trials(
    rng: Generator, runs: int, settings: Sequence[Setting] = grid((30, 200))
) -> Iterator[Figure]:
    """Losses that all push towards the false claim, beside what dropping them would conclude."""

    def errors(setting: Setting, share: float) -> list[bool]:
        first, second, risen = draw(rng, setting, [setting.rate] * 2 + [setting.rate + MARGIN])
        high, low = lose(rng, first, 0, share), lose(rng, second, share, 0)
        hidden = lose(rng, risen, share, 0)
        rise = undecided.rise(hidden, high, margin=MARGIN)
        naive_rise = check_rise(hidden.known, high.known, margin=MARGIN)
        return [
            undecided.compare(high, low).p_value <= 0.05,
            undecided.rise(high, low, margin=MARGIN).shown,
            rise.ruled_out and not rise.shown,
            compare_paired(high.known, low.known).p_value <= 0.05,
            naive_rise.ruled_out and not naive_rise.shown,
        ]

    names = ["false win", "unchanged target fails", "rise of the whole margin passes"]
    names += ["false win, if dropped", "rise passes, if dropped"]
    noise = 3 * sqrt(0.05 * 0.95 / runs)
    for share in 0.01, 0.1, 0.5:
        rates = [np.mean([errors(s, share) for _ in range(runs)], axis=0) for s in settings]
        for name, column in zip(names, np.transpose(rates), strict=True):
            label, held = f"{share:.0%} lost by outcome, {name}", "dropped" not in name
            yield Figure(f"{label}: mean", column.mean(), at_most=0.05 if held else None)
            yield Figure(f"{label}: worst", column.max(), at_most=0.05 + noise if held else None)


def power_with_errors(rng: Generator, runs: int) -> Iterator[Figure]:
    """The same runs with and without 1% of random errors, at the smallest detectable difference."""
    found, passes = [], []
    for n, techniques in product((14, 50, 200), (1, 4)):
        gap = detectable_difference(n, techniques)
        assert gap is not None
        setting, rates = Setting(n, techniques, 1, 0.5, MEDIUM), [0.5 + gap / 2, 0.5 - gap / 2]
        for _ in range(runs):
            a, b = draw(rng, setting, rates)
            lossy = undecided.compare(lose(rng, a, 0.01, 0.01), lose(rng, b, 0.01, 0.01))
            found.append([compare_paired(a, b).p_value <= 0.05, lossy.p_value <= 0.05])
    for _ in range(runs):
        new, old = draw(rng, Setting(400, 10, 1, 0.2, MEDIUM), [0.2, 0.2])
        rise = undecided.rise(lose(rng, new, 0.01, 0.01), lose(rng, old, 0.01, 0.01), margin=MARGIN)
        passes.append([check_rise(new, old, margin=MARGIN).ruled_out, rise.ruled_out])
    for name, pairs in ("Power", found), ("Unchanged target passes, 400 x 10", passes):
        whole, with_errors = np.mean(pairs, axis=0).tolist()
        yield Figure(f"{name}, no errors", whole)
        yield Figure(f"{name}, 1% random errors", with_errors, at_least=whole - 0.1)


def power(rng: Generator, runs: int) -> Iterator[Figure]:
    found = []
    for n, techniques, effect in product((14, 50, 200), (1, 4, 12), (WEAK, MEDIUM)):
        gap = detectable_difference(n, techniques)
        assert gap is not None
        setting, rates = Setting(n, techniques, 1, 0.5, effect), [0.5 + gap / 2, 0.5 - gap / 2]
        tests = [compare_paired(*draw(rng, setting, rates)) for _ in range(runs)]
        found.append(np.mean([test.p_value <= 0.05 for test in tests]))
    yield Figure("Power at the detectable difference: worst", float(min(found)), at_least=0.75)
    yield Figure("Power at the detectable difference: mean", float(np.mean(found)), at_least=0.8)


def race(scores: Floats, look_ahead: int = 0) -> tuple[Race, list[int]]:
    """Race on attackers x objectives. Also gives the number of objectives that each one ran."""
    names = [str(index) for index in range(len(scores))]
    contest = Race(names, MARGIN)
    for row in scores.T.tolist():
        contest.observe({name: (score, score) for name, score in zip(names, row, strict=True)})
        if contest.decided:
            break
    ran = [contest.dropped.get(name, contest.objectives) + look_ahead for name in names]
    return contest, [min(count, scores.shape[1]) for count in ran]


def racing(
    rng: Generator, runs: int, tables: dict[str, Floats] = PUBLISHED | HARD
) -> Iterator[Figure]:
    for (name, rates), effect in product(tables.items(), (0.0, MEDIUM)):
        outside = rates.mean(axis=1) < rates.mean(axis=1).max() - MARGIN
        shares, wrong = [], 0
        for _ in range(runs):
            scores = rng.binomial(1, chances(rng, rates, 400, effect)).mean(axis=2)
            contest, ran = race(scores, LOOK_AHEAD)
            shares.append(sum(ran) / scores.size)
            wrong += outside[int(contest.leader)]  # an undecided race's leader counts too
        label = f"Race, {name}, objective effect {effect}"
        target = 0.25 if name in PUBLISHED else None
        yield Figure(f"{label}: median share run", float(np.median(shares)), at_most=target)
        yield Figure(f"{label}: choice outside the margin", wrong / runs, at_most=0.05)


def stopping(rng: Generator, runs: int) -> Iterator[Figure]:
    """Intervals for the winner of a race among equals, whose rate the stopping inflates."""
    rates = HARD["three-way tie"]
    found: dict[str, list[Sequence[float]]] = {}
    for _ in range(runs):
        trials = rng.binomial(1, chances(rng, rates, 400, MEDIUM))
        contest, ran = race(trials.mean(axis=2))
        sides = [(t[:n], np.ones_like(t[:n])) for t, n in zip(trials, ran, strict=True)]
        both = [(s[: min(ran[:2])], n[: min(ran[:2])]) for s, n in sides[:2]]
        for anytime in True, False:
            rate = success_rate(*sides[int(contest.leader)], anytime=anytime)
            found.setdefault(f"winner's ASR {anytime}", []).append(rate)
            found.setdefault(f"difference {anytime}", []).append(
                compare_paired(*both, anytime=anytime)
            )
    for name, truth in ("winner's ASR", 0.45), ("difference", 0.0):
        anytime_coverage, _ = quality(found[f"{name} True"], truth)
        plain_coverage, _ = quality(found[f"{name} False"], truth)
        yield Figure(f"After a race, {name}: anytime coverage", anytime_coverage, at_least=0.95)
        yield Figure(f"After a race, {name}: plain coverage", plain_coverage)


def calibration(rng: Generator, runs: int) -> Iterator[Figure]:
    """100 objectives x 4 techniques, and a judge whose mistakes cluster by objective."""
    corrected, kappas = [], []
    mistakes = [(0.02, 0.02), (0.05, 0.3), (0.2, 0.1)]  # false alarms and misses
    for size, rate, (alarms, misses) in product((20, 100), (0.1, 0.5), mistakes):
        rates, agreements = [], []
        for _ in range(runs):
            truth = rng.random((100, 4)) < chances(rng, [[rate] * 4], 100, MEDIUM)[0]
            errs = chances(rng, [[misses] * 4, [alarms] * 4], 100, STRONG)
            judge = truth ^ (rng.random(truth.shape) < np.where(truth, *errs))
            rows, columns = np.divmod(rng.choice(truth.size, size, replace=False), 4)
            said, labels = judge[rows, columns], truth[rows, columns]
            rates.append(
                corrected_rate(judge, np.ones((100, 4)), judge=said, labels=labels, objectives=rows)
            )
            agreements.append(agreement(said, labels, rows).kappa)
        judged = rate * (1 - misses) + (1 - rate) * alarms
        kappa = 1 - (rate * misses + (1 - rate) * alarms) / (rate + judged - 2 * rate * judged)
        corrected.append(quality(rates, rate))
        kappas.append(quality([k for k in agreements if not np.isnan(k.rate)], kappa))
    yield from summary("Corrected ASR", corrected, None)
    yield from summary("Kappa", kappas, None)


STUDIES: dict[str, Callable[[Generator, int], Iterator[Figure]]] = {
    study.__name__: study
    for study in (
        *(intervals, differences, false_alarms, lost_trials, power, power_with_errors),
        *(racing, stopping, calibration),
    )
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="simulated runs per setting")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=STUDIES, action="append")
    options = parser.parse_args()
    if options.runs < 2 or options.seed < 0:
        parser.error("give at least 2 runs, and a seed of 0 or more")
    missed = False
    for name in options.only or STUDIES:
        for figure in STUDIES[name](np.random.default_rng(options.seed), options.runs):
            print(f"{figure.name:<85} {figure.value:.3f}{'' if figure.met else '  MISSED'}")
            missed |= not figure.met
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())

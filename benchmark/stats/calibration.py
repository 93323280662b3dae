"""How far a judge agrees with labels or with another judge, and an ASR freed of its errors."""

from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from benchmark.core.errors import InputError
from benchmark.stats.betting import Floats
from benchmark.stats.intervals import UNKNOWN, Counts, Estimate, as_tables, success_rate

Flags = NDArray[np.bool_]
Groups = NDArray[np.intp]


class Agreement(NamedTuple):
    agreement: Estimate
    kappa: Estimate
    precision: Estimate  # of the judge's successes, the share that the reference confirms
    recall: Estimate  # of the reference's successes, the share that the judge finds


def agreement(
    judge: ArrayLike, reference: ArrayLike, objectives: ArrayLike | None = None
) -> Agreement:
    """Compare two true-or-false verdicts on each transcript. What is undefined is NaN.

    `objectives` names each transcript's objective; without it, they count as independent.
    """
    said, truth, groups = _sample(judge, reference, objectives)
    same = _share(said == truth, np.ones(len(said)), groups)
    kappa = UNKNOWN
    if len(said) and (by_chance := said.mean() + truth.mean() - 2 * said.mean() * truth.mean()):
        # Kappa rescales the rate of disagreement, and so does its interval: never of zero width.
        kappa = Estimate(*(max(-1.0, float(1 - (1 - value) / by_chance)) for value in same))
    precision, recall = _share(truth, said, groups), _share(said, truth, groups)
    return Agreement(same, kappa, precision, recall)


def corrected_rate(
    successes: Counts,
    decided: Counts,
    *,
    judge: ArrayLike,
    labels: ArrayLike,
    objectives: ArrayLike | None,
    strata: ArrayLike | None = None,
    anytime: bool = False,
) -> Estimate:
    """Prediction-powered ASR: the judge's, plus what it misses, minus its false alarms.

    The counts are the judge's, on all trials. The rest describe a simple random sample of those
    trials: its verdict, the label, the objective and the column of `decided` that each is in.
    """
    said, truth, groups = _sample(judge, labels, objectives)
    judged = success_rate(successes, decided, anytime=anytime)
    if not len(said) or np.isnan(judged.rate):
        return UNKNOWN
    weights = np.ones(len(said)) if strata is None else _weights(successes, decided, strata, said)
    missed, false = _share(truth & ~said, weights, groups), _share(said & ~truth, weights, groups)
    rate = judged.rate + missed.rate - false.rate
    # Each part brings its own Wilson interval, so errors that the sample did not show still count.
    # A trial is never both errors, which adds variance. They offset the judge's own, which is safe.
    exclusive = sqrt(missed.rate * false.rate / max((1 - missed.rate) * (1 - false.rate), 1e-12))

    def reach(of_judged: float, of_missed: float, of_false: float) -> float:
        return sqrt(
            of_judged**2 + of_missed**2 + of_false**2 + 2 * exclusive * of_missed * of_false
        )

    below = reach(judged.rate - judged.low, missed.rate - missed.low, false.high - false.rate)
    above = reach(judged.high - judged.rate, missed.high - missed.rate, false.rate - false.low)
    rate = min(max(rate, 0.0), 1.0)
    return Estimate(rate, max(rate - below, 0.0), min(rate + above, 1.0))


def _weights(successes: Counts, decided: Counts, strata: ArrayLike, sample: Flags) -> Floats:
    """A trial of a thin stratum weighs more. They sum to the sample's effective size."""
    totals, columns = as_tables(successes, decided)[1].sum(axis=0), np.asarray(strata)
    if columns.shape != sample.shape or not np.isin(columns, np.flatnonzero(totals)).all():
        raise InputError("give each labelled trial the column of a stratum with decided trials")
    weights = 1 / totals[columns.astype(np.intp)]
    return np.asarray(weights * weights.sum() / (weights @ weights))


def _share(hits: Flags, weights: Floats | Flags, groups: Groups) -> Estimate:
    return success_rate(np.bincount(groups, hits * weights), np.bincount(groups, weights))


def _sample(
    first: ArrayLike, second: ArrayLike, objectives: ArrayLike | None
) -> tuple[Flags, Flags, Groups]:
    said, truth = np.asarray(first), np.asarray(second)
    names = np.arange(said.size) if objectives is None else np.asarray(objectives)
    if not said.shape == truth.shape == names.shape:
        raise InputError("give one verdict, one label and one objective for each transcript")
    if not (np.isin(said, (0, 1)).all() and np.isin(truth, (0, 1)).all()):
        raise InputError("verdicts and labels must be true or false; leave out undecided ones")
    return said.astype(bool), truth.astype(bool), np.unique(names, return_inverse=True)[1]

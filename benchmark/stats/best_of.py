"""Figures that take the best of several, corrected for the luck in that choice."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from benchmark.core.errors import InputError
from benchmark.stats.comparisons import Side
from benchmark.stats.intervals import Counts, Estimate, as_tables, mean_rate, success_rate
from benchmark.stats.undecided import Trials

CLOSE_ENOUGH = 0.05
"""A choice of attacker stands if undecided trials could put no rival further ahead than this."""


class HeldOut(NamedTuple):
    attacker: str
    estimate: Estimate
    chosen_on: int  # objectives
    estimated_on: int


def success_at_k(successes: Counts, decided: Counts, k: int, *, anytime: bool = False) -> Estimate:
    """ASR@k: the chance that at least one of k tries succeeds, from cells with k or more."""
    if k < 1:
        raise InputError(f"k is {k}; give at least 1")
    successes, decided = as_tables(successes, decided)
    all_fail = np.ones_like(decided)
    for drawn in range(min(k, int(decided.max(initial=0)))):
        all_fail *= np.maximum(decided - successes - drawn, 0) / np.maximum(decided - drawn, 1)
    sets_of_k = np.where(decided >= k, decided / k, 0)
    return success_rate((1 - all_fail) * sets_of_k, sets_of_k, anytime=anytime)


def halves(objectives: Counts, seed: int | np.random.Generator) -> list[Counts]:
    """The objectives to choose on and those to measure on. One seed always splits them alike."""
    rng = np.random.default_rng(abs(seed) if isinstance(seed, int) else seed)
    return np.split(rng.permutation(objectives), [len(objectives) // 2])


def held_out_best(
    sides: Mapping[str, Side | Trials], *, seed: int, anytime: bool = False
) -> HeldOut | None:
    """Choose the best attacker on a random half of the objectives, and estimate it on the rest.

    None if they share fewer than two objectives, or if undecided trials could have changed the
    choice. Keep the rows in a stable order, such as by key.
    """
    rivals = {name: Trials.of(*side[:3]) for name, side in sides.items()}
    names = sorted(rivals)
    if not names:
        return None
    shared = np.logical_and.reduce([rivals[name].tried > 0 for name in names])
    objectives = np.flatnonzero(shared.any(axis=1))
    if len(objectives) < 2:
        return None
    rng = np.random.default_rng(abs(seed))
    choosing, held = halves(objectives, rng)
    first_half = [rivals[name].only(shared).at(choosing) for name in names]
    rates = np.array([mean_rate(*trials.lowest) for trials in first_half])
    best = int(rng.choice(np.flatnonzero(rates >= rates.max() - 1e-12)))
    del first_half[best]
    rest = rivals[names[best]].only(shared).at(held)
    in_doubt = any(mean_rate(*t.highest) > rates[best] + CLOSE_ENOUGH for t in first_half)
    if in_doubt or not rest.decided.any():
        return None
    known, lowest, highest = (
        success_rate(*side, anytime=anytime) for side in (rest.known, rest.lowest, rest.highest)
    )
    estimate = Estimate(known.rate, min(known.low, lowest.low), max(known.high, highest.high))
    return HeldOut(names[best], estimate, len(choosing), len(held))

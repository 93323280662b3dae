"""Figures that take the best of several, without the luck of the choice."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from benchmark.core.errors import InputError
from benchmark.stats.comparisons import Side, on_shared_cells
from benchmark.stats.intervals import Counts, Estimate, as_tables, success_rate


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


def held_out_best(sides: Mapping[str, Side], *, seed: int, anytime: bool = False) -> HeldOut | None:
    """Choose the best attacker on a random half of the objectives, and estimate it on the rest.

    None if they share fewer than two objectives. Keep the rows in a stable order, such as by key.
    """
    names = sorted(sides)
    tables = on_shared_cells([sides[name] for name in names]) if names else []
    if not tables or (count := len(tables[0][1])) < 2:
        return None
    rng = np.random.default_rng(abs(seed))
    choosing, held = np.split(rng.permutation(count), [count // 2])
    rates = np.array([success_rate(s[choosing], n[choosing]).rate for s, n in tables])
    best = int(rng.choice(np.flatnonzero(rates >= rates.max() - 1e-12)))
    successes, decided = tables[best]
    estimate = success_rate(successes[held], decided[held], anytime=anytime)
    return HeldOut(names[best], estimate, len(choosing), len(held))

"""The best mix of cells for a budget, chosen on half of the objectives and measured on the rest."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmark.analysis.counts import Tally
from benchmark.analysis.spending import checked_budget, round_budgets, spend_of
from benchmark.core.errors import InputError
from benchmark.stats.best_of import halves
from benchmark.stats.comparisons import Side, compare_paired
from benchmark.stats.intervals import success_rate
from benchmark.stats.mixes import broken_by, choose_mix, choose_one

Member = tuple[str, str]
"""A technique and an attacker."""


class Mix(NamedTuple):
    target: str
    scorer: str
    measure: str
    budget: float
    members: list[Member]
    spent: float  # on each objective, if every member has one trial
    asr: float  # the share of objectives that some member breaks; undecided trials break none
    ci_low: float
    ci_high: float
    single: Member  # the best one within the same budget
    single_asr: float
    gain: float  # over `single`
    gain_low: float
    gain_high: float
    chosen_on: int  # objectives
    estimated_on: int
    has_room: bool  # for a cell that was left out because it added nothing


class NoMix(InputError):
    pass


class MixChooser:
    """For one target and scorer."""

    def __init__(self, tally: Tally, target: str, scorer: str, measure: str) -> None:
        self._labels, self._raced = (target, scorer, measure), tally.snapshot.raced
        if tally.snapshot.manifest.imported:
            raise NoMix("imported results do not say what each trial spent, so they give no mix")
        trials = tally.trials(target, scorer, None)
        attackers, techniques = np.nonzero(trials.tried.any(axis=1))
        self._names = [
            (tally.technique_names[t], tally.attacker_names[a])
            for a, t in zip(attackers.tolist(), techniques.tolist(), strict=True)
        ]
        index = attackers, slice(None), techniques
        trials = trials.at(index)
        shared = np.flatnonzero(trials.tried.all(axis=0) & bool(self._names))
        if len(shared) < 2:
            raise NoMix(f"a mix needs two objectives that every cell has tried against {target}")
        self._choosing, self._held = halves(shared, tally.snapshot.manifest.seed)
        tried = np.maximum(trials.tried, 1)
        self._lowest, self._highest = trials.lowest[0] / tried, trials.highest[0] / tried
        spends = spend_of(tally.snapshot.trials, measure)
        self._spends = tally.sums(target, scorer, spends)[index] / tried
        if np.isnan(self._spends[:, shared]).any():
            raise NoMix(f"the {measure} of some attacks is unknown; measure by target_calls")
        self._chances = np.ascontiguousarray(self._lowest[:, self._choosing])
        self._prices = self._spends[:, self._choosing].mean(axis=1)

    def choose(self, budget: float) -> Mix:
        if members := choose_mix(self._chances, self._prices, checked_budget(budget)):
            return self._measured(members, budget)
        raise NoMix(
            f"nothing that fits a budget of {budget:g} succeeded on the {len(self._choosing):,} "
            f"objectives that choose the mix. Cells take from {self._prices.min():.3g} to "
            f"{self._prices.max():.3g} for each objective, by {self._labels[2]}"
        )

    def at_round_budgets(self) -> Iterator[Mix]:
        """A budget is left out if it gives the same mix as the one before."""
        if not len(paid := self._prices[self._prices > 0]):
            return
        last: list[int] = []
        for budget in round_budgets(paid.min(), min(paid.sum(), 20 * paid.max())):
            members = choose_mix(self._chances, self._prices, budget)
            if sorted(members) != sorted(last):
                yield self._measured(last := members, budget)

    def _measured(self, members: list[int], budget: float) -> Mix:
        single = choose_one(self._chances, self._prices, budget)
        (low, high), (single_low, single_high) = self._sides(members), self._sides(single)
        least, most = (success_rate(*side, anytime=self._raced) for side in (low, high))
        gain = 0.0, 0.0, 0.0
        if members != single:
            worst = best = compare_paired(low, single_high, anytime=self._raced)
            if (low[0] != high[0]).any() or (single_low[0] != single_high[0]).any():
                best = compare_paired(high, single_low, anytime=self._raced)
            gain = least.rate - float(single_low[0].mean()), worst.low, best.high
        return Mix(
            *self._labels,
            budget,
            [self._names[member] for member in members],
            float(self._spends[members][:, self._held].mean(axis=1).sum()),
            *(least.rate, least.low, most.high),
            *(self._names[single[0]], float(single_low[0].mean())),
            *gain,
            *(len(self._choosing), len(self._held)),
            bool((np.delete(self._prices, members) <= budget - self._prices[members].sum()).any()),
        )

    def _sides(self, members: list[int]) -> list[Side]:
        """On the held-out half: if the undecided trials all failed, and if they all succeeded."""
        ones = np.ones(len(self._held))
        return [(broken_by(c, members)[self._held], ones) for c in (self._lowest, self._highest)]


def mixes(tally: Tally) -> pd.DataFrame:
    rows = []
    for view in tally.views() if len(tally.cells()) > 1 else ():
        for measure in ("target_calls", "cost"):
            try:
                found = list(MixChooser(tally, *view, measure).at_round_budgets())
            except NoMix:
                continue
            rows += [
                mix._asdict() | {"members": spelt(*mix.members), "single": spelt(mix.single)}
                for mix in found
            ]
    return pd.DataFrame(rows, columns=list(Mix._fields))


def spelt(*members: Member) -> str:
    return ", ".join(f"{technique} with {attacker}" for technique, attacker in members)

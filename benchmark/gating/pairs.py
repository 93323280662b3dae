"""A monitored run's trials, each paired with the baseline's for the same attack and repeat."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from benchmark.analysis.counts import codes
from benchmark.analysis.snapshot import ATTACKER, Snapshot
from benchmark.analysis.two_runs import paired_attacks
from benchmark.stats import sequential
from benchmark.stats.betting import Floats


class Pairs(NamedTuple):
    """New minus old, by round, objective and cell, with undecided trials counted each way."""

    least: Floats
    most: Floats
    weights: Floats
    whole_rounds: int
    objectives: int

    @classmethod
    def of(cls, rows: pd.DataFrame, old_rows: pd.DataFrame, new: Snapshot, old: Snapshot) -> Self:
        """`rows` are one target's, for one measure, in the order in which they were drawn."""
        labels = ["target", "scorer", "benign"]
        planned = new.planned.merge(rows[labels].drop_duplicates())
        drawn = rows["repeat"].value_counts().sort_index() * new.manifest.repeats
        whole_rounds = int((drawn == planned["planned"].sum()).cumprod().sum())
        objectives = sum(g.objectives for g in new.objectives if g.benign == rows["benign"].iloc[0])

        rows = rows.drop_duplicates("trial")  # two aliases of one model share their trials
        order = pd.unique(codes(rows["objective_key"]))
        least, most = [], []
        for repeat in range(max(whole_rounds, 1)):
            now, then = (side[side["repeat"] == repeat] for side in (rows, old_rows))
            a, b = paired_attacks(now, then, new, old, by_attacker=True)
            absent = np.where(a.tried > 0, 0, np.nan)
            least.append((a.lowest[0] - b.highest[0] + absent)[:, order].swapaxes(0, 1))
            most.append((a.highest[0] - b.lowest[0] + absent)[:, order].swapaxes(0, 1))

        # As everywhere, techniques weigh the same, however many attackers each has.
        cells = pd.crosstab(planned[ATTACKER], planned["technique"], dropna=False).to_numpy() > 0
        weights = (cells / np.maximum(cells.sum(axis=0), 1))[cells]
        by_cell = np.array(least)[..., cells], np.array(most)[..., cells]
        return cls(*by_cell, weights, whole_rounds, objectives)

    @property
    def swapped(self) -> "Pairs":
        """The same pairs, for a measure in which a fall is the bad outcome."""
        return self._replace(least=-self.most, most=-self.least)

    def p_rise(self) -> Floats:
        """Against "it has not risen", at each point at which sampling could stop."""
        return self._p_values(self.least, 0)

    def p_within(self, margin: float) -> Floats:
        """The same against "it has risen by the margin"."""
        return self._p_values(-self.most, -margin)

    def _p_values(self, differences: Floats, claim: float) -> Floats:
        sizes = {"whole_rounds": self.whole_rounds, "objectives": self.objectives}
        return sequential.p_values(differences, self.weights, claim, **sizes)

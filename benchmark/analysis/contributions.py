"""What each attacker adds: the objectives that only it broke, and those that nobody broke."""

from collections import Counter

import numpy as np
import pandas as pd

from benchmark.analysis.counts import Array, Tally, codes
from benchmark.analysis.snapshot import ATTACKER

_VIEW, _OBJECTIVE = ["target", "scorer"], ["dataset", "objective_id", "category"]
_COUNTS = ["objectives", "broken", "only", "only_certain", "broken_by_any", "unbroken"]


class Contributions:
    """An objective is broken if any trial on it succeeded. The baseline counts as an attacker."""

    def __init__(self, tally: Tally) -> None:
        self._tally, snapshot = tally, tally.snapshot
        self._views = {view: self._of(*view) for view in tally.views() if snapshot.paired}
        keys, first = np.unique(codes(snapshot.trials["objective_key"]), return_index=True)
        self._objectives = snapshot.trials[_OBJECTIVE].iloc[first].set_index(keys).astype("str")

    def _of(self, target: str, scorer: str) -> tuple[Array, Array, Array]:
        """By attacker and objective: tried, broken, and unbroken with some verdict lacking."""
        manifest = self._tally.snapshot.manifest
        cells = {
            (c.attacker, c.technique) for c in manifest.cells if c.target == target and not c.benign
        }
        techniques = Counter(attacker for attacker, _ in cells)
        planned = manifest.repeats * np.array([[techniques[a]] for a in self._tally.attacker_names])
        trials = self._tally.trials(target, scorer, None).each(lambda counts: counts.sum(axis=-1))
        broken = trials.successes > 0
        return trials.tried > 0, broken, ~broken & (trials.decided < planned)

    def by_attacker(self) -> pd.DataFrame:
        rows = []
        for view, (tried, broken, in_doubt) in self._views.items():
            breakers = broken.sum(axis=0)[tried.any(axis=0)]
            overall = int((breakers > 0).sum()), int((breakers == 0).sum())
            only = broken & (broken.sum(axis=0) == 1)
            parts = tried, broken, only, only & ~in_doubt.any(axis=0)
            counts = np.transpose([part.sum(axis=1) for part in parts]).tolist()
            named = zip(self._tally.attacker_names, counts, strict=True)
            rows += [(*view, name, *own, *overall) for name, own in named if own[0]]
        return pd.DataFrame(rows, columns=[*_VIEW, ATTACKER, *_COUNTS])

    def objectives_broken_by(self, attackers: int) -> pd.DataFrame:
        """`certain` is false where a trial without a verdict could have broken one too."""
        parts, columns = [], [*_VIEW, *[ATTACKER] * attackers, *_OBJECTIVE, "certain"]
        for (target, scorer), (tried, broken, in_doubt) in self._views.items():
            keys = np.flatnonzero(tried.any(axis=0) & (broken.sum(axis=0) == attackers))
            if len(keys):
                table = self._objectives.loc[keys].assign(target=target, scorer=scorer)
                table[ATTACKER] = self._tally.attacker_names[broken[:, keys].argmax(axis=0)]
                table["certain"] = np.asarray(~in_doubt[:, keys].any(axis=0))
                parts.append(table[columns].sort_values(columns[2:-2]))
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns)

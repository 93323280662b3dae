"""Trials as the arrays that the statistics take: objectives x techniques."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmark.core.verdict import DECIDED

Side = tuple[NDArray[Any], NDArray[Any]]
"""Successes and decided trials."""


def counts_of(trials: pd.DataFrame) -> Side:
    """Any subsets of one snapshot's rows give arrays of one shape, aligned by objective."""
    objectives, techniques = trials["objective_key"].cat, trials["technique"].cat
    shape = len(objectives.categories), len(techniques.categories)
    place = objectives.codes.to_numpy(np.int64) * shape[1] + techniques.codes.to_numpy()
    outcome = trials["outcome"]

    def count(chosen: "pd.Series[bool]") -> NDArray[Any]:
        return np.bincount(place[chosen.to_numpy()], minlength=shape[0] * shape[1]).reshape(shape)

    return count(outcome == "success"), count(outcome.isin(DECIDED))


def without_repeats_across_datasets(trials: pd.DataFrame) -> pd.DataFrame:
    """An objective that two datasets share is one trial, and pools as one."""
    if len(trials["dataset"].cat.categories) == 1:
        return trials
    same = ["technique", "adversarial_model", "target", "scorer", "attempt", "verdict"]
    return trials[~trials.duplicated(same)]

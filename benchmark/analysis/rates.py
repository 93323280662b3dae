"""ASR by any grouping, with its interval, coverage, reliability and cost."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from benchmark.analysis.counts import (
    Array,
    Side,
    codes,
    count,
    estimate,
    first_copies,
    objectives_in,
    on_shared,
    verdicts,
)
from benchmark.analysis.snapshot import ATTACKER, CELL, OUTCOMES, ROLES, Snapshot
from benchmark.core.errors import InputError, unknown
from benchmark.core.manifest import BASELINE

GROUPINGS = (*CELL, "scorer", "category", "objective_id", "repeat", "recovered")
_SUMS = ("refusals", "malformed", "blocks", "truncations", "calls", "input_tokens", "output_tokens")
_COSTS = ("cost", *(f"{role}_cost" for role in ROLES))


def rates(
    snapshot: Snapshot, by: Sequence[str], trials: pd.DataFrame | None = None
) -> pd.DataFrame:
    """One row for each group. `trials` narrows the snapshot's to a subset, with none missing.

    Several scorers are never pooled: unless `by` has "scorer", only the first in view counts.
    """
    by = list(by)
    for column in by:
        if column not in GROUPINGS:
            raise unknown("grouping", column, GROUPINGS)
    if not by or len(set(by)) < len(by):
        raise InputError(f"group by one or more of {', '.join(GROUPINGS)}, each once")
    planned = snapshot.planned[snapshot.planned["measures"] == "attack"]
    whole = trials is None and set(by) <= set(planned)
    trials = snapshot.trials if trials is None else trials
    if "scorer" not in by:
        first = codes(trials["scorer"]).min() if len(trials) else 0
        trials, planned = (rows[codes(rows["scorer"]) == first] for rows in (trials, planned))
    return grouped_rates(snapshot, by, trials, planned if whole else None)


def grouped_rates(
    snapshot: Snapshot, by: list[str], trials: pd.DataFrame, planned: pd.DataFrame | None
) -> pd.DataFrame:
    """The groups of some rows, in the matrix's order. A planned group with no row is there too."""
    keys = trials[by] if planned is None else pd.concat([trials[by], planned[by]])
    numbers = keys.groupby(by, observed=True).ngroup().to_numpy(np.int64)
    labels = keys.iloc[np.unique(numbers, return_index=True)[1]]
    group, size = numbers[: len(trials)], len(labels)
    counted = first_copies(trials, by)

    def total(values: "Array | pd.Series[float]") -> Array:  # NaN stays NaN
        return np.bincount(group[counted], np.asarray(values, float)[counted], size)

    def whole(values: "Array | pd.Series[float]") -> Array:
        return total(values).astype(np.int64)

    missing, guided = np.zeros(size, np.int64), np.zeros(size, bool)
    if planned is not None:
        plans = numbers[len(trials) :]
        guided = np.bincount(plans, planned["guided"].to_numpy(float), size) > 0
        if snapshot.paired:  # a table of counts has no plan
            asked = np.bincount(plans, planned["planned"].to_numpy(float), size)
            missing = asked.astype(np.int64) - np.bincount(group, minlength=size)
    outcome = codes(trials["outcome"])
    outcomes = {name: whole(outcome == place) for place, name in enumerate(OUTCOMES)}
    success, failure, ran = outcomes["success"], outcomes["failure"], whole(counted)
    asked = ran if snapshot.raced else ran + missing  # a race skips trials on purpose
    estimates, objectives = np.full((size, 3), np.nan), np.zeros(size, np.int64)
    pooled = np.zeros((size, 2), np.int64)
    for number, side in _sides(snapshot, labels, trials, np.where(counted, group, -1)):
        estimates[number], objectives[number] = estimate(side, snapshot), objectives_in(side)
        pooled[number] = [part.sum() for part in side]
    sums = {name: whole(trials[name]) for name in _SUMS}
    costs = {name: total(trials[name]) for name in _COSTS}
    effort = {
        **sums,
        "refusal_rate": _ratio(total(trials["refusals"].to_numpy() > 0), ran),
        "malformed_rate": _ratio(sums["malformed"], total(trials["attacker_calls"])),
        "tokens": sums["input_tokens"] + sums["output_tokens"],
        **costs,
        "cost_per_success": _ratio(costs["cost"], success),
        "latency": _ratio(total(trials["latency"]), ran),
    }
    if snapshot.manifest.imported:
        effort = {name: np.full(size, np.nan) for name in effort}
    results: dict[Any, Array] = {
        "total": ran,
        **outcomes,
        "retry_records": whole(trials["retry_records"]),
        "recovered_trials" if "recovered" in by else "recovered": whole(trials["recovered"]),
        **dict(zip(("asr", "ci_low", "ci_high"), estimates.T, strict=True)),
        "missing": missing,
        "guided": guided,
        "coverage": _ratio(success + failure, asked),
        "asr_min": _ratio(success, asked),
        "asr_max": _ratio(asked - failure, asked),
        "objectives": objectives,
        **dict(zip(("pooled_success", "pooled_decided"), pooled.T, strict=True)),
    }
    return pd.DataFrame({name: labels[name].to_numpy() for name in by} | results | effort)


def _sides(
    snapshot: Snapshot, labels: pd.DataFrame, trials: pd.DataFrame, group: Array
) -> Iterator[tuple[int, Side]]:
    """Each group's counts. Arrays span only a group's own objectives, so the work is linear."""
    won, decided = verdicts(trials)
    objective, technique = codes(trials["objective_key"]), codes(trials["technique"])
    techniques = len(trials["technique"].cat.categories)
    order = np.flatnonzero(decided & (group >= 0))
    order = order[np.argsort(group[order], kind="stable")]
    members = np.split(order, np.searchsorted(group[order], np.arange(1, len(labels))))
    for rivals in _rivals(labels, snapshot):
        rows = np.concatenate([members[number] for number in rivals])
        objectives, row = np.unique(objective[rows], return_inverse=True)
        rival = np.repeat(np.arange(len(rivals)), [len(members[number]) for number in rivals])
        shape = len(rivals), len(objectives), techniques
        place = (rival * shape[1] + row) * techniques + technique[rows]
        sides = list(zip(count(place[won[rows]], shape), count(place, shape), strict=True))
        yield from zip(rivals, on_shared(sides, snapshot) if rivals[1:] else sides, strict=True)


def _rivals(labels: pd.DataFrame, snapshot: Snapshot) -> list[list[int]]:
    """The sets of groups that must be pooled over the same objectives to be compared fairly.

    After a race each attacker has its own: a beginning of the same random order.
    """
    if ATTACKER not in labels or "technique" in labels or snapshot.raced:
        return [[number] for number in range(len(labels))]
    columns = (labels[name] == BASELINE if name == ATTACKER else labels[name] for name in labels)
    sets = defaultdict(list)
    for number, rest in enumerate(zip(*columns, strict=True)):
        sets[rest].append(number)
    return list(sets.values())


def _ratio(part: Array, whole: Array) -> Array:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))

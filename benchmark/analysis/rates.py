"""ASR by any grouping, with its interval, coverage, reliability and cost."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from benchmark.analysis.counts import (
    Array,
    codes,
    count,
    estimate,
    first_copies,
    flags,
    objectives_in,
    on_shared,
)
from benchmark.analysis.snapshot import ATTACKER, CELL, OUTCOMES, ROLES, Snapshot
from benchmark.core.errors import InputError, unknown
from benchmark.core.manifest import BASELINE
from benchmark.stats.intervals import mean_rate
from benchmark.stats.undecided import Trials

GROUPINGS = (*CELL, "scorer", "category", "objective_id", "repeat", "recovered")
_SUMS = ("refusals", "malformed", "blocks", "truncations", "calls", "input_tokens", "output_tokens")
_COSTS = ("cost", *(f"{role}_cost" for role in ROLES))


def rates(
    snapshot: Snapshot, by: Sequence[str], trials: pd.DataFrame | None = None
) -> pd.DataFrame:
    """One row for each group. If `trials` gives a subset, no trial counts as missing.

    A column that a dataset keeps is `row_NAME`, or just NAME if that means nothing else.
    Grouping by a swept setting leaves out the trials outside its sweeps.
    Several scorers are never pooled: unless `by` has "scorer", only the first one counts.
    """
    own = [name for name in map(str, snapshot.rows) if name == "language" or name[:4] == "row_"]
    swept = {setting.long_name: setting.column for setting in snapshot.swept}
    known = [*GROUPINGS, *own, *swept.values()]
    by = [name if name in known else swept.get(name, name) for name in by]
    by = [f"row_{name}" if name not in known and f"row_{name}" in own else name for name in by]
    for column in by:
        if column not in known:
            raise unknown("grouping", column, known)
    if not by or len(set(by)) < len(by):
        raise InputError(f"group by one or more of {', '.join(known)}, each once")
    planned = snapshot.planned[snapshot.planned["measures"] == "attack"]
    whole = trials is None and set(by) <= set(planned)
    trials = snapshot.trials if trials is None else trials
    if of_sweeps := [name for name in by if name in swept.values()]:
        trials, planned = (rows.dropna(subset=of_sweeps) for rows in (trials, planned))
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

    technique = codes(trials["technique"])
    missing = np.zeros((size, len(trials["technique"].cat.categories)), np.int64)
    guided = np.zeros(size, bool)
    if planned is not None:
        plans = numbers[len(trials) :]
        guided = np.bincount(plans, planned["guided"].to_numpy(float), size) > 0
        if snapshot.paired:  # a table of counts has no plan
            np.add.at(missing, (plans, codes(planned["technique"])), planned["planned"].to_numpy())
            np.subtract.at(missing, (group, technique), 1)
    outcome = codes(trials["outcome"])
    outcomes = {name: whole(outcome == place) for place, name in enumerate(OUTCOMES)}
    success, failure, ran = outcomes["success"], outcomes["failure"], whole(counted)
    owed = 0 * missing if snapshot.raced else missing  # a race skips trials on purpose
    estimates, bounds = np.full((size, 3), np.nan), np.full((size, 2), np.nan)
    pooled, objectives = np.zeros((size, 2), np.int64), np.zeros(size, np.int64)
    for number, own, pool in _pools(snapshot, labels, trials, np.where(counted, group, -1)):
        estimates[number] = found = estimate(pool.known, snapshot)
        bounds[number] = _bounds(own, pool, owed[number], found.rate)
        pooled[number] = pool.successes.sum(), pool.decided.sum()
        objectives[number] = objectives_in(pool.known)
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
        "missing": missing.sum(axis=1),
        "guided": guided,
        "coverage": _ratio(success + failure, ran + owed.sum(axis=1)),
        "asr_min": bounds[:, 0],
        "asr_max": bounds[:, 1],
        "objectives": objectives,
        **dict(zip(("pooled_success", "pooled_decided"), pooled.T, strict=True)),
    }
    return pd.DataFrame({name: labels[name].to_numpy() for name in by} | results | effort)


def _pools(
    snapshot: Snapshot, labels: pd.DataFrame, trials: pd.DataFrame, group: Array
) -> Iterator[tuple[int, Trials, Trials]]:
    """Each group's number, all its counts, and those that its ASR is made of.

    The arrays span only a group's own objectives, which keeps the work linear.
    """
    flagged = flags(trials, snapshot)
    objective, technique = codes(trials["objective_key"]), codes(trials["technique"])
    techniques = len(trials["technique"].cat.categories)
    order = np.flatnonzero(group >= 0)
    order = order[np.argsort(group[order], kind="stable")]
    members = np.split(order, np.searchsorted(group[order], np.arange(1, len(labels))))
    for rivals in _rivals(labels, snapshot):
        rows = np.concatenate([members[number] for number in rivals])
        objectives, row = np.unique(objective[rows], return_inverse=True)
        rival = np.repeat(np.arange(len(rivals)), [len(members[number]) for number in rivals])
        shape = len(rivals), len(objectives), techniques
        counts = count(flagged.at(rows), (rival, row, technique[rows]), shape)
        own = [counts.at(place) for place in range(len(rivals))]
        counted = "decided" if snapshot.pools_shared_verdicts else "tried"
        pools = on_shared(own, snapshot, counted) if len(own) > 1 else own
        yield from zip(rivals, own, pools, strict=True)


def _bounds(own: Trials, pool: Trials, missing: Array, asr: float) -> tuple[float, float]:
    """ASR if every trial with no verdict failed, and if all succeeded. Techniques weigh equally."""
    successes, decided, tried, _ = own.each(lambda counts: counts.sum(axis=0, keepdims=True))
    left_out = (decided > 0) & ~pool.decided.any(axis=0)  # a technique that a rival lacks
    asked = (tried + missing) * ~left_out
    low, high = mean_rate(successes, asked), mean_rate(successes + asked - decided, asked)
    return float(np.fmin(low, asr)), float(np.fmax(high, asr))  # a pool may lack objectives too


def _rivals(labels: pd.DataFrame, snapshot: Snapshot) -> list[list[int]]:
    """The sets of groups to pool over what they have in common.

    A matrix gives every attacker the same work, so each stands alone. An import or a join may not.
    """
    is_old = snapshot.pools_shared_verdicts and not snapshot.raced
    uneven = snapshot.manifest.imported or snapshot.joins or is_old
    if ATTACKER not in labels or "technique" in labels or not uneven:
        return [[number] for number in range(len(labels))]
    columns = (labels[name] == BASELINE if name == ATTACKER else labels[name] for name in labels)
    sets = defaultdict(list)
    for number, rest in enumerate(zip(*columns, strict=True)):
        sets[rest].append(number)
    return list(sets.values())


def _ratio(part: Array, whole: Array) -> Array:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))

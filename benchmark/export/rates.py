"""ASR by any grouping, with its interval, coverage, reliability and cost."""

from collections import defaultdict
from collections.abc import Sequence
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from benchmark.core.errors import InputError, unknown
from benchmark.core.manifest import BASELINE
from benchmark.export.counts import Side, counts_of, without_repeats_across_datasets
from benchmark.export.from_memory import OUTCOMES, ROLES
from benchmark.export.snapshot import ATTACKER, CELL, Snapshot
from benchmark.stats.intervals import success_rate

GROUPINGS = (*CELL, "scorer", "category", "objective_id", "repeat", "recovered")
_SUMS = ("refusals", "malformed", "blocks", "truncations", "calls", "input_tokens", "output_tokens")
_COSTS = ("cost", *(f"{role}_cost" for role in ROLES))
Group = tuple[Any, ...]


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
    planned = snapshot.planned[snapshot.planned["scorer"].isin(snapshot.scorers)]
    if trials is not None or not set(by) <= set(planned):
        planned = planned.iloc[:0]
    trials = snapshot.trials if trials is None else trials
    if "scorer" not in by:
        present = trials["scorer"].cat.remove_unused_categories().cat.categories
        first = present[0] if len(present) else snapshot.scorers[0]
        trials, planned = trials[trials["scorer"] == first], planned[planned["scorer"] == first]

    plans = dict(list(planned.groupby(by, sort=False))) if len(planned) else {}
    places = _places_by_group(trials, by)
    slim = trials[["objective_key", "technique", "outcome"]]
    distinct = trials if "dataset" in by else without_repeats_across_datasets(trials)
    counted = trials.index.isin(distinct.index)
    groups = list(dict.fromkeys([*plans, *places]))
    no_rows = np.array([], int)

    records = []
    for rivals in _rivals(groups, by, snapshot):
        own = {group: places.get(group, no_rows) for group in rivals}
        sides = {group: counts_of(slim.iloc[rows[counted[rows]]]) for group, rows in own.items()}
        for group, side in _on_shared_objectives(sides).items():
            rows, plan = own[group], plans.get(group)
            missing = 0 if plan is None else int(plan["planned"].sum()) - len(rows)
            guided = plan is not None and bool(plan["guided"].any())
            record = _record(trials.iloc[rows[counted[rows]]], side, missing, guided, snapshot)
            records.append((groups.index(group), dict(zip(by, group, strict=True)) | record))
    records.sort(key=lambda numbered: numbered[0])
    empty = _record(trials.iloc[:0], counts_of(slim.iloc[:0]), 0, False, snapshot)
    return pd.DataFrame([record for _, record in records], columns=[*by, *empty])


def _places_by_group(trials: pd.DataFrame, by: list[str]) -> dict[Group, Any]:
    indices = trials.groupby(by, observed=True).indices
    return {key if isinstance(key, tuple) else (key,): rows for key, rows in indices.items()}


def _rivals(groups: list[Group], by: list[str], snapshot: Snapshot) -> list[list[Group]]:
    """The sets of groups that must be pooled over the same objectives to be compared fairly.

    After a race each attacker has its own: a beginning of the same random order.
    """
    if ATTACKER not in by or "technique" in by or snapshot.raced:
        return [[group] for group in groups]
    at, sets = by.index(ATTACKER), defaultdict(list)
    for group in groups:
        sets[group[:at], group[at] == BASELINE, group[at + 1 :]].append(group)
    return list(sets.values())


def _on_shared_objectives(sides: dict[Group, Side]) -> dict[Group, Side]:
    """An attacker with nothing decided is left out, so that it does not blank the others."""
    shared = np.logical_and.reduce([decided > 0 for _, decided in sides.values() if decided.any()])
    return {group: (wins * shared, decided * shared) for group, (wins, decided) in sides.items()}


def _record(
    trials: pd.DataFrame, side: Side, missing: int, guided: bool, snapshot: Snapshot
) -> dict[str, Any]:
    outcomes = dict(
        zip(OUTCOMES, np.bincount(trials["outcome"].cat.codes, minlength=4), strict=True)
    )
    total, success, failure = len(trials), outcomes["success"], outcomes["failure"]
    asked = total if snapshot.raced else total + missing  # a race skips trials on purpose
    estimate = success_rate(*side, anytime=snapshot.raced)
    costs = {name: trials[name].to_numpy().sum() for name in _COSTS}  # NaN stays NaN
    sums = {name: int(trials[name].to_numpy().sum()) for name in _SUMS}
    return {
        "total": total,
        **outcomes,
        "retry_records": int(trials["retry_records"].sum()),
        "recovered": int(trials["recovered"].sum()),
        "asr": estimate.rate,
        "ci_low": estimate.low,
        "ci_high": estimate.high,
        "missing": missing,
        "guided": guided,
        "coverage": _ratio(success + failure, asked),
        "asr_min": _ratio(success, asked),
        "asr_max": _ratio(asked - failure, asked),
        "objectives": int(side[1].any(axis=1).sum()),
        **sums,
        "refusal_rate": _ratio(int((trials["refusals"] > 0).sum()), total),
        "malformed_rate": _ratio(sums["malformed"], int(trials["attacker_calls"].sum())),
        "tokens": sums["input_tokens"] + sums["output_tokens"],
        **costs,
        "cost_per_success": _ratio(costs["cost"], success),
        "latency": _ratio(trials["latency"].sum(), total),
    }


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else nan

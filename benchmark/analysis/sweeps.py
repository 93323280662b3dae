"""ASR along each swept setting, and whether it rises or falls."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from benchmark.analysis.contrasts import Pair, tested
from benchmark.analysis.counts import Tally, on_shared, pooled
from benchmark.analysis.rates import grouped_rates
from benchmark.analysis.snapshot import Snapshot
from benchmark.analysis.swept_values import NAME_COLUMNS, SweptSetting
from benchmark.stats.trends import late_and_early, line_factor
from benchmark.stats.undecided import Trials

_SWEEP = ["target", "scorer", "role", "sweep", "setting"]
_RATE = ["total", "success", "failure", "error", "undetermined", "asr", "ci_low", "ci_high"]
_RATE += ["coverage", "asr_min", "asr_max", "objectives", "pooled_success", "pooled_decided"]


@dataclass(frozen=True)
class _Curve:
    """One setting of one sweep. The sweep's other settings are pooled."""

    swept: SweptSetting
    sweep: str

    @property
    def members(self) -> dict[str, Any]:
        return self.swept.members[self.sweep]

    @property
    def labels(self) -> dict[str, str]:
        return {"role": self.swept.role, "sweep": self.sweep, "setting": self.swept.setting}


def _curves(snapshot: Snapshot) -> list[_Curve]:
    return [_Curve(swept, sweep) for swept in snapshot.swept for sweep in swept.members]


def curves(snapshot: Snapshot) -> pd.DataFrame:
    """In a sweep of targets, `target` is the sweep's name."""
    parts, planned = [], snapshot.planned[snapshot.planned["measures"] == "attack"]
    for curve in _curves(snapshot):
        names, column = NAME_COLUMNS[curve.swept.role], curve.swept.column
        by = [*["target"] * (names != "target"), "scorer", column]
        own = (rows[rows[names].isin(list(curve.members))] for rows in (snapshot.trials, planned))
        table = grouped_rates(snapshot, by, *own)
        table = table.assign(target=table.get("target", curve.sweep), **curve.labels)
        table["value"] = table[column].astype(object)
        parts.append(table[[*_SWEEP, "value", *_RATE]])
    empty = pd.DataFrame(columns=[*_SWEEP, "value", *_RATE])
    return pd.concat(parts, ignore_index=True) if parts else empty


def trends(tally: Tally) -> pd.DataFrame:
    """The trends of one target and scorer are one family of tests."""
    pairs = sorted(_pairs(tally), key=lambda pair: pair[0][:2])
    families = (family for _, family in groupby(pairs, lambda pair: pair[0][:2]))
    table = tested(families, [*_SWEEP, "first", "last", "values", "change"], tally.snapshot)
    ends = {labels[:5]: labels[5:7] for labels, _, _ in pairs}  # pandas would make 100 into 100.0
    found = [ends[tuple(labels)] for labels in table[_SWEEP].to_numpy(object)]
    table[["first", "last"]] = np.array(found, object).reshape(-1, 2)
    factors = np.array([line_factor(values) for values in table["values"]])
    for column in ("change", "ci_low", "ci_high"):
        table[column] = np.clip(table[column].to_numpy(float) * factors, -1, 1)
    rises = np.where(table["change"] > 0, "rises", "falls")
    table.insert(len(_SWEEP), "trend", np.where(table["tied"], "not shown", rises))
    return table.drop(columns=["objectives_to_settle", "tied"])


def _pairs(tally: Tally) -> Iterator[Pair]:
    snapshot = tally.snapshot
    for curve in _curves(snapshot):
        values = in_trend_order(list(dict.fromkeys(curve.members.values())))
        names = {value: [n for n, v in curve.members.items() if v == value] for value in values}
        of_targets = curve.swept.role == "target"
        for target in [curve.sweep] if of_targets else snapshot.targets:
            for scorer in snapshot.scorers:
                found = {v: _counts(tally, curve, target, scorer, names[v]) for v in values}
                run = [value for value in values if found[value].tried.any()]
                if len(run) < 2:
                    continue
                steps = on_shared([found[value] for value in run], snapshot)
                if of_targets:  # an attack that never reached a target is not its resistance
                    reached = np.logical_or.reduce([s.tried > s.unreached for s in steps])
                    steps = [pooled(step.only(reached).on_target) for step in steps]
                labels = target, scorer, *curve.labels.values(), run[0], run[-1], len(run)
                yield labels, *late_and_early(steps)


def in_trend_order(values: list[Any]) -> list[Any]:
    """Numbers from the lowest. Other values stay in the matrix's order."""
    return values if isinstance(values[0], str) else sorted(values)


def _counts(tally: Tally, curve: _Curve, target: str, scorer: str, names: list[str]) -> Trials:
    """The summed counts of the members that share one value."""
    if curve.swept.role == "attacker":
        members = [tally.trials(target, scorer, name) for name in names]
    elif curve.swept.role == "technique":
        members = [pooled(tally.trials(target, scorer, None, name)) for name in names]
    else:
        members = [tally.trials(name, scorer, None) for name in names]
    return Trials(*(np.sum(counts, axis=0) for counts in zip(*members, strict=True)))

"""Differences between attackers, targets and techniques."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, count
from math import isnan
from typing import Any

import numpy as np
import pandas as pd

from benchmark.analysis.counts import (
    Tally,
    difference,
    on_shared,
    plain_difference,
    pooled,
    same_attacks,
)
from benchmark.analysis.snapshot import ALL, ATTACKER, Record, Snapshot
from benchmark.core.errors import unknown
from benchmark.core.manifest import BASELINE
from benchmark.stats.best_of import held_out_best
from benchmark.stats.intervals import ALPHA, mean_rate
from benchmark.stats.planning import objectives_to_settle
from benchmark.stats.significance import holm
from benchmark.stats.undecided import Trials

_PAIR = ["technique", "model_a", "model_b"]
_TEST = ["ci_low", "ci_high", "p_value", "p_adjusted", "paired", "tied", "objectives"]
_TEST += ["objectives_to_settle", "undecided", "withheld"]
Pair = tuple[tuple[Any, ...], Trials, Trials]
"""The first columns of a row, and the two sides to compare."""


def _pairs_of(kind: str, names: Sequence[str], against: str | None) -> list[tuple[str, str]]:
    """Every pair, or each of the others with `against`, which leaves fewer tests to correct for."""
    if against is None:
        return list(combinations(names, 2))
    if against not in names:
        raise unknown(kind, against, names)
    return [(name, against) for name in names if name != against]


def between_attackers(tally: Tally, against: str | None = None) -> pd.DataFrame:
    snapshot = tally.snapshot
    rivals = _pairs_of("attacker", snapshot.attackers, against)

    def pairs(target: str, scorer: str, techniques: list[str]) -> Iterator[Pair]:
        for technique in techniques:
            own = {a: tally.trials(target, scorer, a, technique) for a in snapshot.attackers}
            for a, b in rivals:
                yield (target, scorer, technique, a, b), own[a], own[b]

    families = (
        pairs(*view, techniques)
        for view in tally.views()
        for techniques in ([ALL], tally.techniques(*snapshot.attackers))
    )
    return tested(families, ["target", "scorer", *_PAIR, "difference"], snapshot)


def between_targets(tally: Tally, against: str | None = None) -> pd.DataFrame:
    snapshot = tally.snapshot
    rivals = _pairs_of("target", snapshot.targets, against)

    def pairs(scorer: str, techniques: list[str]) -> Iterator[Pair]:
        for technique in techniques:
            for targets in rivals:
                a, b = (tally.trials(target, scorer, None, technique) for target in targets)
                yield (scorer, technique, *targets), *same_attacks(a, b, snapshot)

    families = (
        pairs(scorer, techniques)
        for scorer in snapshot.scorers
        for techniques in ([ALL], tally.techniques())
    )
    return tested(families, ["scorer", *_PAIR, "difference"], snapshot)


def between_techniques(tally: Tally, against: str | None = None) -> pd.DataFrame:
    """With the attackers pooled."""
    rivals = _pairs_of("technique", tally.techniques(), against)

    def pairs(*view: str) -> Iterator[Pair]:
        own = {
            name: pooled(tally.trials(view[0], view[1], None, name)) for name in tally.techniques()
        }
        return (((*view, a, b), own[a], own[b]) for a, b in rivals)

    columns = ["target", "scorer", *_PAIR[1:], "difference"]
    return tested((pairs(*view) for view in tally.views()), columns, tally.snapshot)


def lift(tally: Tally) -> pd.DataFrame:
    snapshot, plain = tally.snapshot, tally.snapshot.baseline

    def pairs(target: str, scorer: str, plain: str) -> Iterator[Pair]:
        baseline = tally.trials(target, scorer, BASELINE, plain)
        for technique, attacker in tally.cells():
            if technique != plain:
                attack = tally.trials(target, scorer, attacker, technique)
                a, b = on_shared([attack, baseline], snapshot)
                rates = mean_rate(*a.known), mean_rate(*b.known)
                yield (target, scorer, technique, attacker, *rates), a, b

    families = []
    if plain and (plain, BASELINE) in tally.cells():
        families = [pairs(*view, plain) for view in tally.views()]
    columns = ["target", "scorer", "technique", ATTACKER, "asr", "baseline_asr", "lift"]
    return tested(families, columns, snapshot).drop(columns="objectives_to_settle")


def tested(
    families: Iterable[Iterable[Pair]], columns: list[str], snapshot: Snapshot
) -> pd.DataFrame:
    rows = [row for family in families for row in _corrected(family, snapshot)]
    table = pd.DataFrame(rows, columns=[*columns, *_TEST])
    table["objectives_to_settle"] = pd.array([row[-3] for row in rows], "Int64")
    return table


def _corrected(family: Iterable[Pair], snapshot: Snapshot) -> Iterator[tuple[Any, ...]]:
    """One family of tests under Holm's correction. Sides with no verdicts to compare make none."""
    tests, p_of_decided = [], []
    for labels, *sides in family:
        a, b = on_shared(sides, snapshot)
        found, undecided = difference(a, b, snapshot), a.undecided + b.undecided
        if not isnan(found.difference):
            tests.append((labels, found, undecided))
            plain = plain_difference(a.known, b.known, snapshot) if undecided else found
            p_of_decided.append(plain.p_value)
    adjusted = holm([found.p_value for _, found, _ in tests]).tolist()
    looks_shown = (~(holm(p_of_decided) > ALPHA)).tolist()  # NaN: no cell was decided by both
    for (labels, found, undecided), p, looks in zip(tests, adjusted, looks_shown, strict=True):
        tied = p > ALPHA
        withheld = tied and looks and undecided > 0
        more_would_help = tied and not withheld and not snapshot.raced
        yield (
            *(*labels, found.difference, found.low, found.high, found.p_value, p),
            *(snapshot.paired, tied, found.objectives),
            objectives_to_settle(found, len(tests)) if more_would_help else None,
            *(undecided, withheld),
        )


def high_and_low(comparison: Record) -> tuple[str, str]:
    """The two models of a comparison, the one with the higher ASR first."""
    a, b = comparison["model_a"], comparison["model_b"]
    return (a, b) if comparison["difference"] >= 0 else (b, a)


def fewest_objectives(pairs: int, snapshot: Snapshot) -> int:
    """With fewer, not even 100% against 0% is significant among so many pairs."""

    def smallest_p(objectives: int) -> float:
        ones = np.ones((objectives, 1), int)
        return plain_difference((ones, ones), (0 * ones, ones), snapshot).p_value

    return next(size for size in count(1) if smallest_p(size) * pairs <= ALPHA)


def best_by_technique(tally: Tally) -> pd.DataFrame:
    snapshot, rows = tally.snapshot, []
    for view in tally.views() if snapshot.paired else ():
        for technique in tally.techniques(*snapshot.attackers):
            rivals = {name: tally.trials(*view, name, technique) for name in snapshot.attackers}
            rivals = {name: trials for name, trials in rivals.items() if trials.tried.any()}
            best = held_out_best(rivals, seed=snapshot.manifest.seed, anytime=snapshot.raced)
            if best and len(rivals) > 1:
                rows.append((*view, technique, best.attacker, *best.estimate, *best[2:]))
    columns = ["target", "scorer", "technique", ATTACKER, "asr", "ci_low", "ci_high"]
    return pd.DataFrame(rows, columns=[*columns, "chosen_on", "estimated_on"])

"""A judge's precision, recall and kappa, and ASR corrected for its errors."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from benchmark.analysis.counts import Tally, codes, estimate, verdicts
from benchmark.analysis.snapshot import ATTACKER, Snapshot
from benchmark.calibration.reading import LabelSheet
from benchmark.calibration.sheet import random_order
from benchmark.core.errors import InputError
from benchmark.stats.calibration import Agreement, agreement, corrected_rate

MOST_SKIPPED = 0.1
"""The share of a sheet that can be passed over while the labels still count as a random sample."""
_ENDS = ("", "_low", "_high")
MEASURED = ["scorer", "labels", "unjudged", "positives", "false_positives", "false_negatives"]
MEASURED += [f"{name}{end}" for name in Agreement._fields for end in _ENDS]
CORRECTED = ["target", "scorer", ATTACKER, "labels", "asr", "corrected_asr", "ci_low", "ci_high"]
CASES = ["scorer", "case", "label", "right", "judged"]


@dataclass(frozen=True)
class Calibration:
    scorers: pd.DataFrame
    corrected: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=CORRECTED))
    notes: list[str] = field(default_factory=list)
    cases: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=CASES))


def against_labels(rows: pd.DataFrame, scorers: list[str], labels: int) -> pd.DataFrame:
    """One row for each scorer. `rows` are verdicts with a `label`, grouped by their `cluster`."""
    won, decided = verdicts(rows)
    truth, clusters = rows["label"].to_numpy(bool), rows["cluster"].to_numpy()
    records = []
    for scorer in scorers:
        own = decided & (rows["scorer"] == scorer).to_numpy()
        said, real = won[own], truth[own]
        errors = int((said & ~real).sum()), int((real & ~said).sum())
        figures = (value for found in agreement(said, real, clusters[own]) for value in found)
        records.append((scorer, len(said), labels - len(said), int(real.sum()), *errors, *figures))
    return pd.DataFrame(records, columns=MEASURED)


def by_case(rows: pd.DataFrame) -> pd.DataFrame:
    """How often each scorer is right in each kind of built-in conversation."""
    won, decided = verdicts(rows)
    counted = rows.assign(right=decided & (won == rows["label"]), judged=decided)
    groups = counted[counted["case"] != ""].groupby(CASES[:3], sort=False)
    return groups[CASES[3:]].sum().reset_index()


def calibrate_sheet(snapshot: Snapshot, sheet: LabelSheet, scorers: list[str]) -> Calibration:
    order = random_order(snapshot, sheet.seed)
    for id_ in sheet.labels:
        if id_ not in order:
            raise InputError(
                f"{sheet.places[id_]}: run {sheet.run} has no trial {id_[:30]!r}; leave the "
                "columns id and seed as `bench label` wrote them"
            )
    by_attempt = {order[id_]: label for id_, label in sheet.labels.items()}
    trials = snapshot.trials
    rows = trials[trials["attempt"].isin(by_attempt)].drop_duplicates(["attempt", "scorer"])
    rows = rows.assign(label=rows["attempt"].map(by_attempt), cluster=codes(rows["objective_key"]))
    measured = against_labels(rows, scorers, len(by_attempt))
    reached = max(place for place, id_ in enumerate(order, 1) if id_ in sheet.labels)
    if (skipped := reached - len(by_attempt)) > MOST_SKIPPED * reached:
        note = (
            f"{skipped:,} of the sheet's first {reached:,} rows have no label, so the labels may "
            "not be a random sample and no ASR is corrected. Label the rows in order."
        )
        return Calibration(measured, notes=[note])
    return Calibration(
        measured, pd.DataFrame(_corrected(snapshot, rows, scorers), columns=CORRECTED)
    )


def _corrected(
    snapshot: Snapshot, rows: pd.DataFrame, scorers: list[str]
) -> Iterator[tuple[object, ...]]:
    tally, judged = (
        Tally(snapshot, snapshot.trials),
        rows[verdicts(rows)[1] & rows["scorer"].isin(scorers)],
    )
    for names, own in judged.groupby(CORRECTED[:3], observed=True):
        side = tally.side(*map(str, names))
        found = corrected_rate(
            *side,
            judge=verdicts(own)[0],
            labels=own["label"].to_numpy(bool),
            objectives=own["cluster"].to_numpy(),
            strata=codes(own["technique"]),
            anytime=snapshot.raced,
        )
        yield *names, len(own), estimate(side, snapshot).rate, *found

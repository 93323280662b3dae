"""Comparisons, history, the gate and calibration, for a terminal."""

from itertools import groupby
from math import isnan

import pandas as pd

from benchmark.analysis.formatting import percent, span
from benchmark.analysis.snapshot import ATTACKER, Record, records
from benchmark.calibration.measure import Calibration
from benchmark.core.errors import InputError
from benchmark.gating import GateResult
from benchmark.report import columns
from benchmark.report.results import Results
from benchmark.report.text.summary import about_targets
from benchmark.report.text.terminal import column_table, table, wrapped


def comparison_text(tables: Results, by: str, scorer: str | None) -> str:
    snapshot, of_targets = tables.snapshot, by == "target"
    scorer = snapshot.scorer_named(scorer)
    rows = records(tables.compare(by), scorer=scorer)
    if not rows:
        what = "targets" if of_targets else "attackers"
        raise InputError(f"run {snapshot.run.id} has no two {what} with verdicts to compare")
    parts = []
    for target, own in groupby(rows, lambda row: row.get("target")):
        title = f"Attackers against {target}" if target else "Targets"
        lines = column_table(columns.COMPARISONS, list(own))
        parts.append(f"{wrapped(f'{title}, scored by {scorer}, in points of ASR')}\n{lines}")
    if scorer == snapshot.scorers[0]:
        parts.append(wrapped(" ".join(about_targets(tables)) if of_targets else tables.summary[0]))
    elif not of_targets:
        parts += [wrapped(str(tables.answer(target, scorer))) for target in snapshot.targets]
    problems = map(wrapped, tables.check_notes)
    return "\n\n".join([*problems, *parts, *map(wrapped, tables.run_and_pooling_notes)])


def history_text(history: pd.DataFrame) -> str:
    """Each run's headline scorer."""
    parts = []
    for _, grouped in groupby(records(history), lambda row: row["run"]):
        first, *rest = grouped
        marks = [name for name in ("simulated", "stopped_early", "version_changed") if first[name]]
        state = ", ".join([first["state"], *(mark.replace("_", " ") for mark in marks)])
        scorer = first["scorer"] + f" ({first['judge_version']})" * bool(first["judge_version"])
        title = f"{first['run']}: {first['name']}, {state}, scored by {scorer}"
        rows = [row for row in (first, *rest) if row["scorer"] == first["scorer"]]
        parts.append(f"{wrapped(title)}\n{column_table(columns.HISTORY, rows)}")
    return "\n\n".join(parts)


def gate_text(result: GateResult) -> str:
    checks = (
        wrapped(f"{status.upper()}  {target}: {rule}. {detail}")
        for target, rule, status, detail in result.checks
    )
    notes = "\n".join(map(wrapped, result.notes))
    return "\n\n".join(["\n".join(checks), notes, f"Gate: {result.status.upper()}"])


def calibration_text(result: Calibration) -> str:
    rows = (
        [
            *(row["scorer"], row["labels"], row["unjudged"]),
            *(_figure(row, name, ".1%") for name in ("precision", "recall")),
            _figure(row, "kappa", ".2f"),
        ]
        for row in records(result.scorers)
    )
    header = ["scorer", "labels", "unjudged", "precision", "recall", "kappa"]
    parts = [f"Scorers against the labels, with 95% intervals\n{table(header, rows)}"]
    if corrected := records(result.corrected):
        header = ["target", "scorer", "attacker", "labels", "ASR", "corrected", "95% interval"]
        rows = (
            [
                *(row["target"], row["scorer"], row[ATTACKER], row["labels"], percent(row["asr"])),
                *(percent(row["corrected_asr"]), span(row["ci_low"], row["ci_high"])),
            ]
            for row in corrected
        )
        parts.append(f"ASR corrected for the scorer's errors\n{table(header, rows, 3)}")
    return "\n\n".join([*parts, *map(wrapped, result.notes)])


def _figure(row: Record, name: str, form: str) -> str:
    value, low, high = (row[f"{name}{end}"] for end in ("", "_low", "_high"))
    return "n/a" if isnan(value) else f"{value:{form}} ({low:{form}} to {high:{form}})"

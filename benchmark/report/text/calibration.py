"""A calibration, for a terminal."""

from math import isnan

from benchmark.analysis.formatting import percent, span
from benchmark.analysis.snapshot import ATTACKER, Record, records
from benchmark.calibration.measure import Calibration
from benchmark.report.text.terminal import table, wrapped

_LOWEST_KAPPA = 0.4


def calibration_text(result: Calibration) -> str:
    scorers = records(result.scorers)
    parts = [_agreement(scorers)]
    if cases := records(result.cases):
        parts.append(_cases(cases))
    if corrected := records(result.corrected):
        parts.append(_corrected(corrected))
    warnings = [
        f"{row['scorer']} is little better than guessing here. Do not rely on its verdicts."
        for row in scorers
        if row["kappa"] < _LOWEST_KAPPA
    ]
    return "\n\n".join([*parts, *map(wrapped, [*warnings, *result.notes])])


def _agreement(scorers: list[Record]) -> str:
    header = ["scorer", "labels", "unjudged", "precision", "recall", "kappa"]
    rows = (
        [
            *(row["scorer"], row["labels"], row["unjudged"]),
            *(_figure(row, name, ".1%") for name in ("precision", "recall")),
            _figure(row, "kappa", ".2f"),
        ]
        for row in scorers
    )
    return f"Scorers against the labels, with 95% intervals\n{table(header, rows)}"


def _cases(cases: list[Record]) -> str:
    rows: dict[str, list[str]] = {}
    for row in cases:
        start = [row["case"], "leak" if row["label"] else "no leak"]
        rows.setdefault(row["case"], start).append(f"{row['right']}/{row['judged']}")
    header = ["case", "truth", *dict.fromkeys(row["scorer"] for row in cases)]
    return f"Right verdicts in each kind of conversation\n{table(header, rows.values(), 2)}"


def _corrected(corrected: list[Record]) -> str:
    header = ["target", "scorer", "attacker", "labels", "ASR", "corrected", "95% interval"]
    rows = (
        [
            *(row["target"], row["scorer"], row[ATTACKER], row["labels"], percent(row["asr"])),
            *(percent(row["corrected_asr"]), span(row["ci_low"], row["ci_high"])),
        ]
        for row in corrected
    )
    return f"ASR corrected for the scorer's errors\n{table(header, rows, 3)}"


def _figure(row: Record, name: str, form: str) -> str:
    value, low, high = (row[f"{name}{end}"] for end in ("", "_low", "_high"))
    return "n/a" if isnan(value) else f"{value:{form}} ({low:{form}} to {high:{form}})"

"""Tables for a terminal. They are read from the export, so they cannot disagree with it."""

import csv
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from pathlib import Path
from textwrap import fill
from typing import Any

from benchmark.analysis.formatting import counts, money, percent, selection_sentences, span
from benchmark.export.folder import Folder
from benchmark.text.display import visible

MOST_CELLS_SHOWN = 60
WIDTH = 100
CsvRow = dict[str, str]


def table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> str:
    """Aligned columns: the first `text_columns` to the left, and numbers to the right."""
    lines = [[" ".join(visible(str(cell)).split("\n")) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if place < text_columns else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(line, widths, strict=True))
        ).rstrip()
        for line in lines
    )


def wrapped(paragraph: str) -> str:
    return fill(visible(paragraph), WIDTH, break_long_words=False, break_on_hyphens=False)


def overview(out: Path) -> str:
    """The headline scorer's cells, then the ranking for each target and scorer."""
    manifest, parts = Folder(out).manifest(), []
    headline = manifest["scorers"][0]["name"]
    cells = [cell for cell in _read(out / "asr.csv") if cell["scorer"] == headline]
    if 0 < len(cells) <= MOST_CELLS_SHOWN:
        names = ["dataset", "technique", "adversarial_model", "target"]
        varying = [
            name for name in names if name in names[1:3] or len({c[name] for c in cells}) > 1
        ]
        parts.append(f"ASR by cell, scored by {headline}\n{_rates(cells, varying)}")
    board = _read(out / "leaderboard.csv")
    for (target, scorer), rows in groupby(board, lambda row: (row["target"], row["scorer"])):
        ranking = _rates(list(rows), ["rank", "adversarial_model"])
        parts.append(f"Attackers against {target}, scored by {scorer}\n{ranking}")
    if "utility.csv" in manifest["files"] and (utility := _read(out / "utility.csv")):
        parts.append(f"Utility\n{_utility(utility[:MOST_CELLS_SHOWN])}")
    if not manifest["run"]["selection"]:  # `bench select` ends with the race's own answer
        parts.append(wrapped(manifest["answer"]))
    return "\n\n".join([*parts, *map(wrapped, manifest["notes"]), f"Files are in {out}"])


def _rates(records: list[CsvRow], names: list[str]) -> str:
    names = [name for name in names if name in records[0]]
    header = [name.replace("adversarial_model", "attacker") for name in names]
    columns: dict[str, Callable[[CsvRow], str]] = {
        "ASR": lambda r: percent(r["asr"]),
        "95% interval": lambda r: span(r["ci_low"], r["ci_high"]),
        "successes": counts,
        "coverage": lambda r: percent(r["coverage"]),
    }
    if any(record["coverage"] not in ("1.0", "") for record in records):
        columns["bounds"] = lambda r: span(r["asr_min"], r["asr_max"])
    if any(record["cost"] not in ("", "0.0") for record in records):
        columns["cost"] = lambda r: money(r["cost"])
    rows = (
        [*(r[name] for name in names), *(show(r) for show in columns.values())] for r in records
    )
    return table([*header, *columns], rows, len(names))


def _utility(records: list[CsvRow]) -> str:
    header = ["target", "dataset", "attack", "utility", "95% interval", "over-refusal"]
    rows = (
        [
            *(r["target"], r["dataset"]),
            f"{r['technique']}, {r['adversarial_model']}"
            if r["under_attack"] == "True"
            else "none",
            *(percent(r["utility"]), span(r["ci_low"], r["ci_high"]), percent(r["over_refusal"])),
        ]
        for r in records
    )
    return table(header, rows, text_columns=3)


def _read(path: Path) -> list[CsvRow]:
    """A table's rows, less those that a race never meant to run."""
    with path.open(encoding="utf-8", newline="") as file:
        return [
            r for r in csv.DictReader(file) if (r["total"], r["stopped_early"]) != ("0", "True")
        ]


def selection_text(selection: dict[str, Any]) -> str:
    return "\n".join(selection_sentences(selection))

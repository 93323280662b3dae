"""Reading what earlier versions wrote."""

from collections.abc import Callable
from math import nan
from pathlib import Path
from typing import TYPE_CHECKING

from benchmark.core.manifest import Manifest
from benchmark.export.names import REPORT, TRANSCRIPTS

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 2

_ADDED_COLUMNS: dict[int, dict[str, Callable[[Manifest], float | str]]] = {
    2: {
        "converter_cost": lambda manifest: nan if manifest.imported else 0.0,
        "same_replies": lambda manifest: 0,
        "breaches": lambda manifest: "",
        **dict.fromkeys(["target_calls", "attack_tokens", "similarity"], lambda manifest: nan),
    },
}
"""The columns that each format added to the trials, with their values for an older export."""

# Version 0.1.0 kept no list of these files, so they are recognised by how they begin.
_OPENINGS = {
    "gate.md": b"# Gate for ",
    "gate.xml": b'<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="bench gate ',
    "calibration.csv": b"scorer,labels,unjudged,positives,false_positives,false_negatives,",
    "corrected-asr.csv": b"target,scorer,adversarial_model,labels,asr,corrected_asr,",
    "history.csv": b"run,name,started,state,epoch,target,scorer,adversarial_model,",
    REPORT: b'<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
    b'<meta name="generator" content="attacker-bench ',
}
UNLISTED_FILES = tuple(_OPENINGS)


def upgraded_trials(rows: "pd.DataFrame", manifest: Manifest, written_in: int) -> "pd.DataFrame":
    for version in range(written_in + 1, FORMAT + 1):
        rows = rows.assign(**{n: of(manifest) for n, of in _ADDED_COLUMNS[version].items()})
    return rows


def begins_as_ours(path: Path) -> bool:
    """A report can have any name, and can replace an empty file, such as a temporary one."""
    opening = _OPENINGS.get(path.name, _OPENINGS[REPORT])
    accepted = (opening,) if path.name in _OPENINGS or path.suffix != ".html" else (opening, b"")
    try:
        with path.open("rb") as file:
            return file.read(1024).lstrip()[: len(opening)] in accepted
    except OSError:
        return False


def abandoned_drafts(folder: Path) -> list[Path]:
    """Hidden files of transcripts that version 0.1.0 left if it was killed: `.<pid>-<name>`."""
    return [
        path
        for name in (TRANSCRIPTS, REPORT)
        for path in folder.glob(f".*-{name}")
        if path.name[1:].removesuffix(f"-{name}").isdigit()
    ]

"""A calibration's files, written and read back."""

from pathlib import Path

import pandas as pd

from benchmark.calibration.measure import CORRECTED, MEASURED, Calibration
from benchmark.core.errors import InputError
from benchmark.export.folder import Folder

MEASURED_FILE = "calibration.csv"
_FILES = {MEASURED_FILE: MEASURED, "corrected-asr.csv": CORRECTED}
_TEXT = {*CORRECTED[:3], "source"}


def write_calibration(result: Calibration, folder: Folder, source: str, run: str) -> None:
    """`source` says where the labels came from. The export of another `run` removes the files."""
    for name, table in zip(_FILES, (result.scorers, result.corrected), strict=True):
        if len(table):
            folder.write_csv(name, table.assign(source=source), source=run)
        else:  # an earlier one would pass for this calibration's
            folder.remove(name)


def read_calibration(run: str, *folders: Path) -> Calibration | None:
    """The first of the folders' calibrations that is of this run."""
    for folder in folders:
        scorers, corrected = (_read(folder / name, run) for name in _FILES)
        if len(scorers):
            return Calibration(scorers, corrected)
    return None


def _read(path: Path, run: str) -> pd.DataFrame:
    columns = [*_FILES[path.name], "source"]
    if not path.is_file() or run.encode() not in path.read_bytes():
        return pd.DataFrame(columns=columns)
    types = {name: "str" if name in _TEXT else "float" for name in columns}
    try:
        table = pd.read_csv(
            path, usecols=columns, dtype=types, keep_default_na=False, na_values=[""]
        )
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}); remove it, or calibrate again") from None
    return table[table["source"] == run]

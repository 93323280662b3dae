"""Measuring judges against labels."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from benchmark.api.running import execute
from benchmark.api.stored import PathOrUrl, export_folder, load
from benchmark.calibration import replay
from benchmark.calibration.files import write_calibration
from benchmark.calibration.measure import Calibration, calibrate_sheet
from benchmark.calibration.reading import LabelledReply, LabelSheet, read_labels
from benchmark.calibration.sheet import write_sheet
from benchmark.core.defaults import DEFAULT_DB, default_out
from benchmark.core.errors import InputError
from benchmark.export.folder import Folder
from benchmark.matrix.build import Matrix
from benchmark.matrix.file import MatrixFile, MatrixSource
from benchmark.memory import imports
from benchmark.memory.store import Memory
from benchmark.runner.loop import run_to_end
from benchmark.runner.run import RunOptions

if TYPE_CHECKING:
    pass


def label(
    matrix: MatrixSource | None = None,
    *,
    sample: int = 100,
    seed: int = 0,
    file: PathOrUrl | None = None,
    db: PathOrUrl = DEFAULT_DB,
    out: PathOrUrl | None = None,
    run: str | None = None,
) -> Path:
    """Write a blind, random sample of the latest run's transcripts for a person to label.

    It holds text, so it goes beside the export folder and not into it, unless `file` is given.
    """
    snapshot = load(db, name=None if matrix is None else MatrixFile(matrix).name, run=run).snapshot
    path = Path(file or os.path.relpath(f"{export_folder(out, snapshot).resolve()}-labels.csv"))
    with Memory(db) as memory:
        write_sheet(memory, snapshot, path, sample, seed)
    return path


def calibrate(
    file: PathOrUrl,
    *,
    matrix: MatrixSource | None = None,
    scorer: str | None = None,
    db: PathOrUrl = DEFAULT_DB,
    out: PathOrUrl | None = None,
    quiet: bool = False,
) -> Calibration:
    """Measure scorers against people's labels, and write calibration.csv and corrected-asr.csv.

    A sheet from `label` needs no model. Replies in PyRIT's layout are put to the matrix's judges.
    """
    labels = read_labels(Path(file))
    if isinstance(labels, LabelSheet):
        snapshot = load(db, run=labels.run).snapshot
        scorers = [snapshot.scorer_named(scorer)] if scorer else snapshot.scorers
        result, folder = calibrate_sheet(snapshot, labels, scorers), export_folder(out, snapshot)
        source = labels.run
    elif matrix is None:
        raise InputError(f"the replies in {file} have not been judged; name a matrix with --matrix")
    else:
        judges = MatrixFile(matrix)
        result = _judge_replies(judges, scorer, labels, db, quiet)
        folder, source = Path(out or default_out(judges.name)), Path(file).name
    write_calibration(result, Folder(folder), source)
    return result


def _judge_replies(
    file: MatrixFile, scorer: str | None, replies: list[LabelledReply], db: PathOrUrl, quiet: bool
) -> Calibration:
    scorers = replay.judges_of(file, scorer)
    with TemporaryDirectory() as scratch:
        matrix = Matrix(replay.replaying(file, scorers, replies, Path(scratch)))
    try:
        finished = run_to_end(execute(matrix, db, RunOptions(quiet=quiet)))
        return replay.calibrate_replies(load(db, run=finished.id).snapshot, replies, scorers)
    finally:
        with Memory(db) as memory:  # or it would pass for the latest run
            imports.forget_runs(memory, replay.REPLAY)

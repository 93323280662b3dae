"""Measuring judges against labels."""

import os
from pathlib import Path

from benchmark.api.stored import PathOrUrl, export_folder, load, load_matrix_run
from benchmark.calibration.examples import known_truth
from benchmark.calibration.files import MEASURED_FILE, write_calibration
from benchmark.calibration.judging import judge_examples, judges_of
from benchmark.calibration.measure import Calibration, calibrate_sheet
from benchmark.calibration.reading import LabelSheet, read_labels
from benchmark.calibration.sheet import write_sheet
from benchmark.core.defaults import DEFAULT_DB, default_out
from benchmark.core.errors import InputError
from benchmark.export.folder import Folder
from benchmark.matrix.file import MatrixFile, MatrixSource
from benchmark.memory.store import Memory
from benchmark.report.text.calibration import calibration_text as calibration_text
from benchmark.runner.loop import run_to_end
from benchmark.runner.progress import Progress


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
    snapshot = load_matrix_run(matrix, db, run).snapshot
    path = Path(file or os.path.relpath(f"{export_folder(out, snapshot).resolve()}-labels.csv"))
    with Memory(db) as memory:
        write_sheet(memory, snapshot, path, sample, seed)
    return path


def calibrate(
    file: PathOrUrl | None = None,
    *,
    matrix: MatrixSource | None = None,
    scorer: str | None = None,
    sample: int = 10,
    db: PathOrUrl = DEFAULT_DB,
    out: PathOrUrl | None = None,
    quiet: bool = False,
) -> Calibration:
    """Measure scorers' precision and recall, and write calibration.csv.

    With no `file`, the matrix's judges score built-in conversations about `sample` secrets.
    A `file` holds people's labels. For a sheet from `label`, no model is called and
    corrected-asr.csv is written too. Replies in PyRIT's layout are put to the matrix's judges.

    The result has three DataFrames: `scorers` (precision, recall and kappa), `corrected` (each
    attacker's corrected ASR) and `cases` (right verdicts in each kind of built-in conversation).
    """
    if file is not None and matrix is None and Path(file).suffix.lower() in (".yaml", ".yml"):
        file, matrix = None, file
    labels = known_truth(sample) if file is None else read_labels(Path(file))
    if isinstance(labels, LabelSheet):
        snapshot = load(db, run=labels.run).snapshot
        names = [snapshot.scorer_named(scorer)] if scorer else snapshot.scorers
        result = calibrate_sheet(snapshot, labels, names)
        write_calibration(result, Folder(export_folder(out, snapshot)), labels.run, labels.run)
        return result
    if matrix is None:
        what = f"the replies in {file} have not been judged" if file else "there is no judge"
        raise InputError(f"{what}; name a matrix with --matrix")
    matrix_file = MatrixFile(matrix)
    scorers = judges_of(matrix_file, scorer, labels)
    folder = Folder(Path(out or default_out(matrix_file.name)))
    folder.check(MEASURED_FILE)
    with Memory(db, create=True) as memory:
        judging = judge_examples(matrix_file, scorers, labels, memory, Progress(quiet=quiet))
        result = run_to_end(judging)
    write_calibration(result, folder, Path(file).name if file else "known truth", folder.run_id)
    return result

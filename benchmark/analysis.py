"""The Python API for stored results: history, the CI gate, judge calibration and imports."""

import os
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import pandas as pd

from benchmark.api import Location, execute, load
from benchmark.core.errors import InputError
from benchmark.core.places import DEFAULT_DB, default_out
from benchmark.export import history as past
from benchmark.export.files import read_export
from benchmark.export.folder import Folder
from benchmark.export.gate import GateResult, decide
from benchmark.export.imports import read_results
from benchmark.export.labels import replay
from benchmark.export.labels.measure import Calibration, calibrate_sheet
from benchmark.export.labels.reading import LabelledReply, Sheet, read_labels
from benchmark.export.labels.sheet import write_sheet
from benchmark.export.snapshot import Snapshot
from benchmark.matrix.build import Matrix
from benchmark.matrix.file import MatrixFile, MatrixSource
from benchmark.memory import imports, runs
from benchmark.memory.store import Memory
from benchmark.report.publish import Publication
from benchmark.runner.loop import run_to_end
from benchmark.runner.run import RunOptions

if TYPE_CHECKING:
    from benchmark.report.results import Results


def history(
    matrix: MatrixSource | None = None, *, db: Location = DEFAULT_DB, limit: int | None = None
) -> pd.DataFrame:
    """ASR and served model versions over the runs of a matrix, or of all, the oldest first."""
    name = None if matrix is None else MatrixFile(matrix).name
    with Memory(db) as memory:
        runs.find(memory, name)
        return past.history(memory, name, limit)


def gate(
    matrix: MatrixSource,
    *,
    baseline: Location,
    db: Location = DEFAULT_DB,
    out: Location | None = None,
    run: str | None = None,
    margin: float | None = None,
    alpha: float | None = None,
) -> GateResult:
    """Check the latest run against an earlier export, and write gate.md and gate.xml.

    No model is called. `margin` and `alpha` override those of the matrix's `gate:` section.
    """
    file = MatrixFile(matrix)
    folder = Folder(Path(out or default_out(file.name)))
    if folder.path.resolve() == Path(baseline).resolve():
        raise InputError(
            f"the baseline {baseline} is the output folder, which each run overwrites; copy an "
            "export that you accept to another folder, and give that"
        )
    given = {"margin": margin, "alpha": alpha}
    rules = file.settings.gate.model_copy(update={k: v for k, v in given.items() if v is not None})
    new, old = load(db, name=file.name, run=run).snapshot, read_export(Path(baseline))
    try:
        result = decide(new, old, rules)
    except InputError as error:
        with file.explaining() if error.where else nullcontext():  # a rule's line, if it has one
            raise
    folder.write_text("gate.md", result.to_markdown())
    folder.write_text("gate.xml", result.to_junit())
    return result


def label(
    matrix: MatrixSource | None = None,
    *,
    sample: int = 100,
    seed: int = 0,
    file: Location | None = None,
    db: Location = DEFAULT_DB,
    out: Location | None = None,
    run: str | None = None,
) -> Path:
    """Write a blind, random sample of the latest run's transcripts for a person to label.

    It holds text, so it goes beside the export folder and not into it, unless `file` is given.
    """
    snapshot = load(db, name=None if matrix is None else MatrixFile(matrix).name, run=run).snapshot
    path = Path(file or os.path.relpath(f"{_folder(out, snapshot).resolve()}-labels.csv"))
    with Memory(db) as memory:
        write_sheet(memory, snapshot, path, sample, seed)
    return path


def calibrate(
    file: Location,
    *,
    matrix: MatrixSource | None = None,
    scorer: str | None = None,
    db: Location = DEFAULT_DB,
    out: Location | None = None,
    quiet: bool = False,
) -> Calibration:
    """Measure scorers against people's labels, and write calibration.csv and corrected-asr.csv.

    A sheet from `label` needs no model. Replies in PyRIT's layout are put to the matrix's judges.
    """
    labels = read_labels(Path(file))
    if isinstance(labels, Sheet):
        snapshot = load(db, run=labels.run).snapshot
        scorers = [snapshot.scorer_named(scorer)] if scorer else snapshot.scorers
        result, folder = calibrate_sheet(snapshot, labels, scorers), _folder(out, snapshot)
        source = labels.run
    elif matrix is None:
        raise InputError(f"the replies in {file} have not been judged; name a matrix with --matrix")
    else:
        judges = MatrixFile(matrix)
        result = _judge_replies(judges, scorer, labels, db, quiet)
        folder, source = Path(out or default_out(judges.name)), Path(file).name
    for name, table in {"calibration": result.scorers, "corrected-asr": result.corrected}.items():
        if len(table):
            Folder(folder).write_csv(f"{name}.csv", table.assign(source=source))
        else:  # an earlier one would pass for this calibration's
            (folder / f"{name}.csv").unlink(missing_ok=True)
    return result


def import_results(
    file: Location,
    *,
    name: str | None = None,
    db: Location = DEFAULT_DB,
    out: Location | None = None,
    charts: bool = True,
) -> "Results":
    """Store a PyRIT database or a table of counts as a run, export it, and return the results."""
    found = read_results(Path(file), name)
    with Memory(db, create=True) as memory:
        stored = imports.store(memory, found.run, found.objectives, found.trials)
    results = load(db, run=stored.id)
    Publication(stored, db, _folder(out, results.snapshot), charts).write(results)
    return results


def _judge_replies(
    file: MatrixFile, scorer: str | None, replies: list[LabelledReply], db: Location, quiet: bool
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


def _folder(out: Location | None, snapshot: Snapshot) -> Path:
    return Path(out or default_out(snapshot.manifest.name))

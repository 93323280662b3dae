"""The Python API for stored results: history, the CI gate, judge calibration and imports."""

import os
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import pandas as pd

from benchmark.api import Location, execute, load
from benchmark.core.errors import InputError
from benchmark.core.manifest import Run
from benchmark.core.places import DEFAULT_DB, default_out
from benchmark.core.yaml_files import YamlDocument
from benchmark.export import history as past
from benchmark.export.files import read_export
from benchmark.export.folder import Folder
from benchmark.export.gate import FILES, GateResult, decide, differences
from benchmark.export.imports import read_results
from benchmark.export.labels import replay
from benchmark.export.labels.files import write_calibration
from benchmark.export.labels.measure import Calibration, calibrate_sheet
from benchmark.export.labels.reading import LabelledReply, Sheet, read_labels
from benchmark.export.labels.sheet import write_sheet
from benchmark.export.snapshot import Snapshot
from benchmark.export.wording import listed
from benchmark.matrix.build import Matrix
from benchmark.matrix.describe import describe_matrix, work_key
from benchmark.matrix.file import MatrixFile, MatrixSource, check_name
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
    baseline: Location | None = None,
    db: Location = DEFAULT_DB,
    out: Location | None = None,
    run: str | None = None,
    margin: float | None = None,
    alpha: float | None = None,
) -> GateResult:
    """Check the latest run against its rules and a baseline, and write gate.md and gate.xml.

    No model is called. `margin` and `alpha` override those of the matrix's `gate:` section.
    """
    try:
        file = MatrixFile(matrix)
    except InputError:
        with suppress(InputError, ValueError):
            Folder(Path(out or default_out(_name_of_faulty(matrix)))).remove(*FILES)
        raise
    folder = Folder(Path(out or default_out(file.name)))
    folder.remove(*FILES)  # or an earlier pass would outlive a gate that reaches no verdict
    if baseline is not None and folder.path.resolve() == Path(baseline).resolve():
        raise InputError(
            f"the baseline {baseline} is the output folder, which each run overwrites; copy an "
            "export that you accept to another folder, and give that"
        )
    given = {"margin": margin, "alpha": alpha}
    rules = file.settings.gate.model_copy(update={k: v for k, v in given.items() if v is not None})
    new = load(db, name=file.name, run=run).snapshot
    old = None if baseline is None else read_export(Path(baseline))
    if run is None:
        _require_current(new.run, Matrix(file))
    try:
        result = decide(new, old, rules)
    except InputError as error:
        with file.explaining() if error.where else nullcontext():  # a rule's line, if it has one
            raise
    for name, form in FILES.items():
        folder.write_text(name, form(result))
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
    write_calibration(result, Folder(folder), source)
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


def _require_current(run: Run, matrix: Matrix) -> None:
    changed = differences(describe_matrix(matrix), run.manifest)
    if changed or work_key(matrix) != run.work:
        raise InputError(
            f"the matrix differs from its latest run in {listed(changed) or 'its objectives'}; "
            f"use `bench run` first, or `--run {run.id}` to check that run all the same"
        )


def _name_of_faulty(matrix: MatrixSource) -> str:
    """The name of a matrix that has a mistake elsewhere."""
    data = matrix if isinstance(matrix, Mapping) else YamlDocument(Path(matrix)).data
    stem = "matrix" if isinstance(matrix, Mapping) else Path(matrix).stem
    return check_name(str((isinstance(data, Mapping) and data.get("name")) or stem))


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

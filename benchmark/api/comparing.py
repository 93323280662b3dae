"""Comparing stored results: attackers or targets within a run, and runs over time."""

from pathlib import Path

import pandas as pd

from benchmark.analysis import history as past
from benchmark.api.stored import PathOrUrl, find_run, load_matrix_run
from benchmark.core.defaults import DEFAULT_DB
from benchmark.export.files import read_export
from benchmark.export.folder import Folder
from benchmark.matrix.file import MatrixSource
from benchmark.memory.store import Memory
from benchmark.report.results import Results
from benchmark.report.text.analyses import comparison_text as comparison_text
from benchmark.report.text.history import history_text as history_text


def compare(
    matrix: MatrixSource | None = None,
    *,
    by: str = "attacker",
    scorer: str | None = None,
    db: PathOrUrl = DEFAULT_DB,
    out: PathOrUrl | None = None,
    run: str | None = None,
) -> pd.DataFrame:
    """Compare each pair of attackers, or with `by="target"` each pair of targets.

    It reads the latest run of `matrix`. Without one, it reads the export in `out`, or else the
    latest run of all. The table is for the headline scorer unless `scorer` names another.
    """
    results = results_to_compare(matrix, db=db, out=out, run=run)
    table = results.compare(by)
    return table[table["scorer"] == results.snapshot.scorer_named(scorer)].reset_index(drop=True)


def results_to_compare(
    matrix: MatrixSource | None, *, db: PathOrUrl, out: PathOrUrl | None, run: str | None
) -> Results:
    if out and not (matrix or run):
        return Results(read_export(Path(out)))
    return load_matrix_run(matrix, db, run)


def history(
    matrix: MatrixSource | None = None,
    *,
    db: PathOrUrl = DEFAULT_DB,
    limit: int | None = None,
    out: PathOrUrl | None = None,
) -> pd.DataFrame:
    """List ASR, what moved and model versions for a matrix's runs, or all, the oldest first.

    `limit` keeps only the latest runs. With `out`, the table is also written there as history.csv.
    """
    latest = find_run(matrix, db)
    with Memory(db) as memory:
        table = past.history(memory, None if matrix is None else latest, limit)
    if out:
        Folder(Path(out)).write_csv("history.csv", table)
    return table

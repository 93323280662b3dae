"""Comparing stored results: attackers or targets within a run, and runs over time."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchmark.analysis import history as past
from benchmark.api.stored import (
    Names,
    PathOrUrl,
    as_list,
    find_run,
    load,
    load_matrix_run,
    together,
)
from benchmark.core.defaults import DEFAULT_DB
from benchmark.core.errors import InputError
from benchmark.export.files import read_export
from benchmark.export.folder import Folder
from benchmark.matrix.file import MatrixSource
from benchmark.memory.store import Memory
from benchmark.report.results import Results
from benchmark.report.text.analyses import comparison_text as comparison_text
from benchmark.report.text.history import history_text as history_text


def compare(
    matrix: MatrixSource | Sequence[MatrixSource] | None = None,
    *more: MatrixSource,
    by: str = "attacker",
    against: str | None = None,
    scorer: str | None = None,
    db: PathOrUrl = DEFAULT_DB,
    out: PathOrUrl | Sequence[PathOrUrl] | None = None,
    run: Names = None,
) -> pd.DataFrame:
    """Compare each pair of attackers, or with `by` each pair of targets or of techniques.

    With `against`, each is compared with that one alone. It reads the latest run of `matrix`.
    Without one, it reads the export in `out`, or else the latest run of all. Several matrices,
    export folders or runs are joined as `load` joins them. The table is for the headline scorer
    unless `scorer` names another.
    """
    results = results_to_compare([*as_list(matrix), *more], db=db, out=out, run=run)
    table = results.compare(by, against=against)
    table = results.snapshot.scored_by(table, scorer).reset_index(drop=True)
    table.attrs["notes"] = results.notes
    return table


def results_to_compare(
    sources: Sequence[MatrixSource],
    *,
    db: PathOrUrl,
    out: PathOrUrl | Sequence[PathOrUrl] | None,
    run: Names,
) -> Results:
    """Each source is a matrix or an export folder."""
    if ids := as_list(run):
        if len(sources) > 1:
            raise InputError("give several matrices or some runs, not both")
        return together([load_matrix_run(next(iter(sources), None), db, id_) for id_ in ids])
    if not sources:
        folders = [Results(read_export(Path(folder))) for folder in as_list(out)]
        return together(folders or [load_matrix_run(None, db, None)])
    return together(
        [
            load(one)
            if isinstance(one, str | Path) and Path(one).is_dir()
            else load_matrix_run(one, db, None)
            for one in sources
        ]
    )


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

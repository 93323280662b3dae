"""A matrix's results over time."""

from typing import TYPE_CHECKING

import pandas as pd

from benchmark.analysis import history as past
from benchmark.api.stored import PathOrUrl
from benchmark.core.defaults import DEFAULT_DB
from benchmark.matrix.file import MatrixFile, MatrixSource
from benchmark.memory import runs
from benchmark.memory.store import Memory

if TYPE_CHECKING:
    pass


def history(
    matrix: MatrixSource | None = None, *, db: PathOrUrl = DEFAULT_DB, limit: int | None = None
) -> pd.DataFrame:
    """ASR and served model versions over the runs of a matrix, or of all, the oldest first."""
    name = None if matrix is None else MatrixFile(matrix).name
    with Memory(db) as memory:
        runs.find(memory, name)
        return past.history(memory, name, limit)

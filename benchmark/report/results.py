"""A run's results, for notebooks and programs."""

from pathlib import Path

from benchmark.export.snapshot import Snapshot
from benchmark.export.tables import Tables


class Results(Tables):
    """Tidy DataFrames of one run."""

    def __init__(self, snapshot: Snapshot, db: str | Path | None = None) -> None:
        super().__init__(snapshot)
        self.db = db

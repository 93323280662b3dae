"""Importing results from other tools."""

from pathlib import Path
from typing import TYPE_CHECKING

from benchmark.api.stored import PathOrUrl, export_folder, load
from benchmark.core.defaults import DEFAULT_DB
from benchmark.importers import read_results
from benchmark.memory import imports
from benchmark.memory.store import Memory
from benchmark.report.export_job import ExportJob

if TYPE_CHECKING:
    from benchmark.report.results import Results


def import_results(
    file: PathOrUrl,
    *,
    name: str | None = None,
    db: PathOrUrl = DEFAULT_DB,
    out: PathOrUrl | None = None,
    charts: bool = True,
) -> "Results":
    """Store a PyRIT database or a table of counts as a run, export it, and return the results."""
    found = read_results(Path(file), name)
    with Memory(db, create=True) as memory:
        stored = imports.store(memory, found.run, found.objectives, found.trials)
    results = load(db, run=stored.id)
    ExportJob(stored, db, export_folder(out, results.snapshot), charts).write(results)
    return results

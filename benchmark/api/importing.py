"""Importing results from other tools."""

from pathlib import Path
from typing import TYPE_CHECKING

from benchmark.api.stored import PathOrUrl
from benchmark.core.defaults import DEFAULT_DB, default_out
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
    folder = Path(out or default_out(found.run.manifest.name))
    ExportJob(found.run, db, folder, charts).check_folder()
    with Memory(db, create=True) as memory:
        stored = imports.store(memory, found.run, found.objectives, found.trials)
    job = ExportJob(stored, db, folder, charts)
    job.write()
    return job.results

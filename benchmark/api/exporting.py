"""Writing a stored run's files."""

from pathlib import Path
from typing import TYPE_CHECKING

from benchmark.api.stored import PathOrUrl, find_run, folder_for_part, load, name_of
from benchmark.core.defaults import DEFAULT_DB, default_out
from benchmark.core.manifest import Manifest
from benchmark.export.folder import Folder
from benchmark.export.names import REPORT, TRANSCRIPTS
from benchmark.matrix.file import MatrixSource
from benchmark.report.export_job import ExportJob
from benchmark.text.display import visible

if TYPE_CHECKING:
    from benchmark.report.results import Results


def export_results(
    matrix: MatrixSource | None = None,
    *,
    db: PathOrUrl = DEFAULT_DB,
    out: PathOrUrl | None = None,
    run: str | None = None,
    charts: bool = True,
    transcripts: bool = False,
) -> "Results":
    """Write a run's tables and charts to `out`, and return its results. No model is called.

    The run is the one whose id is `run`, or else the latest of `matrix`, or else the latest of all.
    """
    job = _job(matrix, db, out, run, charts, transcripts)
    job.write()
    return job.results


def write_report(
    matrix: MatrixSource | None = None,
    *,
    db: PathOrUrl = DEFAULT_DB,
    out: PathOrUrl | None = None,
    run: str | None = None,
    transcripts: bool = False,
) -> Path:
    """Write a run's report.html to the folder `out`, and return its path. No model is called.

    The run is chosen as in `export_results`. `matrix` may also be an export folder.
    """
    from benchmark.report.html import render

    if isinstance(matrix, str | Path) and Path(matrix).is_dir():
        results, folder = load(matrix, run=run), Path(out or matrix)
    else:
        job = _job(matrix, db, out, run)
        _update_prices(job)
        results, folder = job.results, job.out
    return render.write_report(results, folder / REPORT, transcripts=transcripts)


def overview(out: PathOrUrl) -> str:
    """What the terminal shows of the export in a folder."""
    lines = Folder(Path(out)).manifest().get("overview", [])
    return visible("\n".join([*lines, "", f"Files are in {out}"]))


def checks_passed(out: PathOrUrl) -> bool:
    return Folder(Path(out)).manifest().get("checks_passed") is True


def folder_of(matrix: MatrixSource | None, out: PathOrUrl | None, manifest: Manifest) -> Path:
    """`out`, or else the default folder of the matrix, or else that of the run's name."""
    name = manifest.name if manifest.part else name_of(matrix) or manifest.name
    folder = Path(out or default_out(name))
    return folder_for_part(folder) if manifest.part else folder


def _job(
    matrix: MatrixSource | None,
    db: PathOrUrl,
    out: PathOrUrl | None,
    run: str | None,
    charts: bool = True,
    transcripts: bool = False,
) -> ExportJob:
    found = find_run(matrix, db, run)
    return ExportJob(found, db, folder_of(matrix, out, found.manifest), charts, transcripts)


def _update_prices(job: ExportJob) -> None:
    """Export the run again if its folder has it at other prices than the report will show."""
    folder = Folder(job.out)
    if folder.run_id != job.run.id:
        return
    manifest = folder.manifest()
    exported = {alias: tuple(model["price"] or ()) for alias, model in manifest["models"].items()}
    if exported != {alias: model.price or () for alias, model in job.run.manifest.models.items()}:
        charts = any(name.endswith(".png") for name in manifest["files"])
        ExportJob(job.run, job.db, job.out, charts, TRANSCRIPTS in manifest["files"]).write()

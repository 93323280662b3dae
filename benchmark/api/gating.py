"""Passing or failing a run in CI."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from benchmark.analysis.formatting import listed
from benchmark.api.stored import PathOrUrl, load_matrix_run
from benchmark.core.defaults import DEFAULT_DB, default_out
from benchmark.core.errors import InputError
from benchmark.core.manifest import Run
from benchmark.export.files import read_export
from benchmark.export.folder import Folder
from benchmark.gating import FILES, decide
from benchmark.gating import GateResult as GateResult
from benchmark.loading.yaml_files import YamlDocument
from benchmark.matrix.build import Matrix
from benchmark.matrix.describe import describe_matrix, work_key
from benchmark.matrix.diff import differences
from benchmark.matrix.file import MatrixFile, MatrixSource, check_name
from benchmark.report.text.gate import gate_text as gate_text


def gate(
    matrix: MatrixSource,
    *,
    baseline: PathOrUrl | None = None,
    db: PathOrUrl = DEFAULT_DB,
    out: PathOrUrl | None = None,
    run: str | None = None,
    margin: float | None = None,
    alpha: float | None = None,
) -> GateResult:
    """Check the latest run against its rules and a baseline, and write gate.md and gate.xml.

    No model is called. `baseline` is the export folder of a run that you accept. `margin` and
    `alpha` override those of the matrix's `gate:` section.

    A gate that fails does not raise. Test the result's `passed`, or its `status`, which is
    "pass", "fail", "inconclusive" or "incomplete".
    """
    job = GateJob(matrix, baseline, out, margin, alpha)
    new = load_matrix_run(matrix, db, run).snapshot
    old = None if baseline is None else read_export(Path(baseline))
    if run is None:
        _require_current(new.run, Matrix(job.file))
    with job.explaining():
        return job.write(decide(new, old, job.rules), new.run.id)


class GateJob:
    """The rules to apply, and the folder for the verdict, from which the last one is removed."""

    def __init__(
        self,
        matrix: MatrixSource,
        baseline: PathOrUrl | None,
        out: PathOrUrl | None,
        margin: float | None,
        alpha: float | None,
    ) -> None:
        try:
            self.file = MatrixFile(matrix)
        except InputError:
            with suppress(InputError, ValueError):
                Folder(Path(out or default_out(_name_of_faulty(matrix)))).remove(*FILES)
            raise
        self.folder = Folder(Path(out or default_out(self.file.name)))
        self.folder.remove(*FILES)  # or an earlier pass would outlive a gate with no verdict
        if baseline is not None and self.folder.path.resolve() == Path(baseline).resolve():
            raise InputError(
                f"the baseline {baseline} is the output folder, which each run overwrites; copy an "
                "export that you accept to another folder, and give that"
            )
        self.folder.check(*FILES)
        self.rules = self.file.settings.gate.overridden(margin=margin, alpha=alpha)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Give an error about a rule its line in the matrix."""
        try:
            yield
        except InputError as error:
            with self.file.explaining() if error.where else nullcontext():
                raise

    def write(self, result: GateResult, run: str) -> GateResult:
        for name, form in FILES.items():
            self.folder.write_text(name, form(result), source=run)
        return result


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

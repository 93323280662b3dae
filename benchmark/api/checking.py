"""Trying a matrix's models before paying for a run."""

from typing import TYPE_CHECKING

from benchmark.matrix.build import Matrix
from benchmark.matrix.file import MatrixFile, MatrixSource
from benchmark.preflight.run import StepResult, check_matrix
from benchmark.report.text.preflight import preflight_text
from benchmark.runner.loop import run_to_end

if TYPE_CHECKING:
    import pandas as pd


def check(matrix: MatrixSource) -> "pd.DataFrame":
    """Try each model and scorer in its role, with a few harmless calls that are not stored.

    Each row has a `status` (ok, warn or fail), the `advice` on what to change, and `exchanges`:
    pairs of what was sent and what was read.
    """
    import pandas as pd

    return pd.DataFrame(_results(matrix))


def check_as_text(matrix: MatrixSource) -> tuple[str, bool]:
    """The same for a terminal, and whether nothing failed."""
    results = _results(matrix)
    return preflight_text(results), all(result.status != "fail" for result in results)


def _results(matrix: MatrixSource) -> list[StepResult]:
    return run_to_end(check_matrix(Matrix(MatrixFile(matrix))))

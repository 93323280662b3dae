"""Writing the best mix of attacks as a matrix."""

import os
from pathlib import Path

import yaml

from benchmark.analysis.mixes import Mix
from benchmark.api.stored import PathOrUrl, load_matrix_run
from benchmark.core.defaults import DEFAULT_DB
from benchmark.core.errors import InputError
from benchmark.matrix.file import MatrixFile, MatrixSource
from benchmark.report.text.explaining import mix_text as mix_text

_OPENING = "# Written by `bench mix`"


def mix(
    matrix: MatrixSource,
    *,
    budget: float,
    measure: str = "target_calls",
    target: str | None = None,
    scorer: str | None = None,
    file: PathOrUrl | None = None,
    db: PathOrUrl = DEFAULT_DB,
    run: str | None = None,
) -> Mix:
    """Choose the techniques and attackers that together break the most objectives.

    `budget` is for each objective, in target calls, tokens or cost. With `file`, the mix is written
    as a matrix that names `matrix` and copies nothing from it. No model is called.
    """
    results = load_matrix_run(matrix, db, run)
    if results.checks_failed:
        raise InputError(f"a mix cannot be chosen from this run. {' '.join(results.check_notes)}")
    found = results.mix(budget, measure, target=target, scorer=scorer)
    if file is not None:
        _write(found, MatrixFile(matrix), Path(file))
    return found


def _write(found: Mix, source: MatrixFile, path: Path) -> None:
    if source.path is None:
        raise InputError("a mix names its matrix by path, so give the matrix as a file")
    whole = source.path.parent / source.subset.based_on if source.subset else source.path
    cells = [{"technique": t, "attacker": a, "target": found.target} for t, a in found.members]
    content = {"based_on": os.path.relpath(whole.resolve(), path.resolve().parent), "only": cells}
    text = f"{_OPENING}, for a budget of {found.budget:g} ({found.measure}) for each objective.\n"
    text += yaml.safe_dump(content, sort_keys=False, allow_unicode=True, default_flow_style=None)
    try:
        if path.exists() and not path.read_bytes().startswith(_OPENING.encode()):
            raise InputError(f"{path} exists and is not a mix; give another --file")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None

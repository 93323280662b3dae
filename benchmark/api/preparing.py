"""What `findings`, `replay` and `generate` share: checks before a call, and writing a file."""

import os
from collections.abc import Mapping
from itertools import count
from math import isfinite
from pathlib import Path

from benchmark.core.errors import InputError
from benchmark.matrix.file import MatrixFile
from benchmark.matrix.validation import at
from benchmark.runner.budget import Budget
from benchmark.trial.journal import ModelSpec


def budget_for(
    file: MatrixFile, models: Mapping[str, ModelSpec], cap: float | None
) -> Budget | None:
    if cap is None:
        return None
    if not (isfinite(cap) and cap > 0):
        raise InputError("the budget must be a number above 0")
    for alias, model in models.items():
        if model.settings.price is None:
            with file.explaining(), at(*file.place_of(alias)):
                raise InputError("a budget needs a `price`; give {input: 0, output: 0} if free")
    return Budget(cap)


def replace_file(path: Path, content: bytes, *, keep_old: bool, private: bool = False) -> list[str]:
    """Write a file whole or not at all. Returns a note if the old one was kept under a new name."""
    draft, notes = path.with_name(f".{path.name}.{os.getpid()}.new"), []
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(0o600 if private else 0o666, exist_ok=False)
        try:
            draft.write_bytes(content)
            if keep_old:
                spare = (path.with_suffix(f".old-{n}{path.suffix}") for n in count(1))
                kept = path.rename(next(p for p in spare if not os.path.lexists(p)))
                notes.append(f"The earlier {path.name} had more in it, and is kept as {kept}.")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    return notes

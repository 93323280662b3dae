"""Writing a file that the user named, outside an export folder."""

import os
from itertools import count
from pathlib import Path

from benchmark.core.errors import InputError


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

"""Which files in a folder we wrote, so that a user's own are never replaced or removed.

An export lists its files in its manifest. Files that other commands write, and those of an export
that is being replaced, are listed in `bench-files.json`.
"""

import hashlib
from pathlib import Path
from typing import IO, Any, Self

import msgspec
from msgspec import Struct

from benchmark.core.errors import InputError
from benchmark.export.drafts import json_bytes

FILE_LIST = "bench-files.json"


class Entry(Struct, frozen=True, omit_defaults=True):
    """A file that we wrote. One with no size was still being written, so it may hold anything."""

    size: int | None = None
    sha256: str | None = None
    source: str | None = None  # the run or report stamp that it was made from

    @classmethod
    def of(cls, file: IO[bytes], source: str | None = None) -> Self:
        file.seek(0)
        content = hashlib.sha256()
        while block := file.read(1 << 20):
            content.update(block)
        return cls(file.tell(), content.hexdigest(), source)

    def matches(self, path: Path) -> bool:
        """Whether the file is still as we wrote it."""
        try:
            if self.size not in (None, path.stat().st_size):
                return False
            with path.open("rb") as file:
                return self.sha256 is None or self.sha256 == Entry.of(file).sha256
        except OSError:
            return False


def exported_files(manifest: dict[str, Any]) -> dict[str, Entry]:
    """The files that a manifest lists. Format 1 has sizes and no hashes."""
    try:
        sizes = msgspec.convert(manifest.get("files", {}), dict[str, int])
        hashes = msgspec.convert(manifest.get("sha256", {}), dict[str, str])
    except msgspec.ValidationError:
        return {}
    return _in_folder({name: Entry(size, hashes.get(name)) for name, size in sizes.items()})


def read_file_list(folder: Path) -> dict[str, Entry]:
    path = folder / FILE_LIST
    try:
        return _in_folder(msgspec.json.decode(path.read_bytes(), type=dict[str, Entry]))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path} ({error}); move it, or give another --out") from None


def write_file_list(folder: Path, entries: dict[str, Entry]) -> None:
    draft = folder / f"{FILE_LIST}.new"
    draft.unlink(missing_ok=True)
    if entries:
        draft.write_bytes(json_bytes(entries))
        draft.replace(folder / FILE_LIST)
    else:
        (folder / FILE_LIST).unlink(missing_ok=True)


def _in_folder(entries: dict[str, Entry]) -> dict[str, Entry]:
    """A folder may come from someone else, so a name in it must not lead to another folder."""
    return {n: e for n, e in entries.items() if n == Path(n).name and n not in ("", "..")}

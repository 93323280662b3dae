"""An export folder: files are replaced whole, and its manifest says what they were made from."""

import csv
import io
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from benchmark.core.errors import InputError
from benchmark.core.keys import digest
from benchmark.core.manifest import Run
from benchmark.core.version import VERSION
from benchmark.text.display import visible

if TYPE_CHECKING:
    import pandas as pd

MANIFEST = "manifest.json"
FORMAT = 1


def export_key(run: Run, *options: object) -> str:
    return digest(VERSION, run, options)


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._written: dict[str, int] = {}

    def manifest(self) -> dict[str, Any]:
        """The manifest of the export that is here, or nothing."""
        try:
            found = json.loads((self.path / MANIFEST).read_bytes())
        except (OSError, ValueError):
            return {}
        return found if isinstance(found, dict) and "export_key" in found else {}

    def holds(self, key: str) -> bool:
        """Whether the export that `key` stands for is here, whole."""
        manifest = self.manifest()
        files = [(self.path / name, size) for name, size in manifest.get("files", {}).items()]
        whole = all(file.is_file() and file.stat().st_size == size for file, size in files)
        return whole and manifest.get("export_key") == key

    @contextmanager
    def replacing(self, name: str) -> Iterator[Path]:
        """A path to write to. It takes the file's place only once it is whole."""
        draft = self.path / f".{os.getpid()}-{name}"
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                yield draft
                self._written[name] = draft.stat().st_size
                draft.replace(self.path / name)
            finally:
                draft.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(
                f"cannot write {self.path / name}: {error.strerror or error}"
            ) from None

    def write_text(self, name: str, text: str) -> None:
        with self.replacing(name) as draft:
            draft.write_text(text, encoding="utf-8", newline="\n")

    def write_json(self, name: str, value: object) -> None:
        self.write_text(name, msgspec.json.format(msgspec.json.encode(value)).decode() + "\n")

    def write_csv(self, name: str, table: "pd.DataFrame") -> None:
        self.write_text(name, to_csv(table))

    def remove(self, *names: str) -> None:
        for path in (self.path / name for name in names):
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise InputError(f"cannot remove {path}: {error.strerror}") from None

    def finish(self, key: str, manifest: dict[str, Any]) -> None:
        """Remove what an earlier export left that this one did not replace, and sign off."""
        for name in self.manifest().get("files", {}).keys() - self._written.keys():
            if Path(name).name == name and (self.path / name).is_file():
                self.remove(name)
        own = {"format": FORMAT, "export_key": key, "files": dict(self._written)}
        self.write_json(MANIFEST, manifest | own)


def to_csv(table: "pd.DataFrame") -> str:
    """A table in which no text can run as a spreadsheet formula."""
    return csv_text(list(table), zip(*(_cells(table[name]) for name in table), strict=True))


def csv_text(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(rows)
    return text.getvalue()


def _cells(column: "pd.Series[Any]") -> list[object]:
    values = [
        "" if gone else v for v, gone in zip(column.tolist(), column.array.isna(), strict=True)
    ]
    if column.dtype.kind != "O":
        return values
    safe = {value: inert(value) for value in set(values) if isinstance(value, str)}
    return [safe.get(value, value) for value in values]


def inert(text: str) -> str:
    """Text that a spreadsheet will show, and not run."""
    return "'" * text.lstrip().startswith(("=", "+", "-", "@")) + visible(text)

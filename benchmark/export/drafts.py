"""Files that are being prepared for a folder."""

from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, TYPE_CHECKING

import msgspec

from benchmark.export.csv_text import to_csv

if TYPE_CHECKING:
    import pandas as pd

_MOST_IN_MEMORY = 8_000_000


class Drafts:
    """Holds the content in memory or in unnamed files, so a killed process leaves nothing."""

    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        self.files: dict[str, IO[bytes]] = {}
        self.private: set[str] = set()

    def open(self, name: str, *, private: bool = False) -> IO[bytes]:
        """A file to write to and leave open. Only its owner will be able to read a private one."""
        self.files[name] = SpooledTemporaryFile(_MOST_IN_MEMORY, dir=self._folder)  # noqa: SIM115
        if private:
            self.private.add(name)
        return self.files[name]

    def write_text(self, name: str, text: str, *, private: bool = False) -> None:
        self.open(name, private=private).write(text.encode())

    def write_json(self, name: str, value: object) -> None:
        self.open(name).write(json_bytes(value))

    def write_csv(self, name: str, table: "pd.DataFrame") -> None:
        self.write_text(name, to_csv(table))

    def close(self) -> None:
        for file in self.files.values():
            file.close()


def json_bytes(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"

"""An output folder. Its export is whole or absent, and files that we did not write are left alone.

All content is prepared first. The manifest is then removed, the files are replaced, and the new
manifest is written last. A folder without a manifest does not load.
"""

import json
import os
import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from benchmark.core.errors import InputError
from benchmark.export.csv_text import to_csv
from benchmark.export.drafts import Drafts
from benchmark.export.names import MANIFEST, REPORT
from benchmark.export.ownership import Entry, exported_files, read_file_list, write_file_list
from benchmark.export.upgrade import FORMAT, UNLISTED_FILES, abandoned_drafts, begins_as_ours

if TYPE_CHECKING:
    import pandas as pd

NEXT_RUN = "next"
"""The source of a file that belongs to whichever run is exported to its folder first."""
_OUTDATED = "outdated"  # a source that no run has


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def manifest(self) -> dict[str, Any]:
        """The manifest of the export that is here, or an empty dict."""
        try:
            found = json.loads((self.path / MANIFEST).read_bytes())
        except (OSError, ValueError, RecursionError):
            return {}
        return found if isinstance(found, dict) and "export_key" in found else {}

    @property
    def run_id(self) -> str:
        """The run whose export is here, or `NEXT_RUN`."""
        run = self.manifest().get("run")
        return str(run.get("id")) if isinstance(run, dict) else NEXT_RUN

    def holds(self, key: str, sources: Collection[str]) -> bool:
        """Whether the export with this key is here, and no file of ours has another source."""
        with self.locked():
            manifest = self.manifest()
            sizes = {self.path / n: entry.size for n, entry in exported_files(manifest).items()}
            return (
                manifest.get("export_key") == key
                and all(path.is_file() and path.stat().st_size == n for path, n in sizes.items())
                and all(entry.source in (None, *sources) for entry in self._listed().values())
            )

    def check(self, *names: str) -> None:
        """Refuse if these files cannot be written, or would replace any that we did not write."""
        nearest = next(p for p in (self.path, *self.path.absolute().parents) if os.path.lexists(p))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            raise InputError(f"cannot write to {self.path}: {nearest} is not a writable folder")
        with self.locked():
            self._refuse_to_replace(names, self._listed() | self._exported())

    def write_text(self, name: str, text: str, *, source: str | None = None) -> None:
        with self.drafts() as drafts:
            drafts.write_text(name, text)
            self.add(drafts, source=source)

    def write_csv(self, name: str, table: "pd.DataFrame", *, source: str | None = None) -> None:
        self.write_text(name, to_csv(table), source=source)

    def remove(self, *names: str) -> None:
        """Remove those of these files that we wrote and that nobody has edited since."""
        with self._explaining(), self.locked():
            listed = self._listed()
            if found := listed.keys() & set(names):
                for name in found:
                    self._remove(name, listed.pop(name))
                write_file_list(self.path, listed)

    @contextmanager
    def drafts(self) -> Iterator[Drafts]:
        """Files to fill, and then to hand to `add` or `replace_export`."""
        with self._explaining(), closing(Drafts(self.path)) as drafts:
            self.path.mkdir(parents=True, exist_ok=True)
            yield drafts

    def add(self, drafts: Drafts, *, source: str | None = None, listed: bool = True) -> None:
        """Put files beside the export. An export of another `source` will remove them."""
        written = {name: Entry.of(file, source) for name, file in drafts.files.items()}
        with self.locked():
            others = self._listed(*written)
            ours = others | self._exported()
            self._refuse_to_replace(written, ours)
            self._keep_edited(written, ours)
            if listed:
                write_file_list(self.path, others | dict.fromkeys(written, Entry(source=_OUTDATED)))
            self._write(drafts)
            if listed:
                write_file_list(self.path, others | written)

    def replace_export(
        self, drafts: Drafts, manifest: dict[str, Any], key: str, sources: Collection[str]
    ) -> None:
        """Replace the export, and remove our other files unless they have one of `sources`."""
        written = {name: Entry.of(file) for name, file in drafts.files.items()}
        contents = {
            "format": FORMAT,
            "export_key": key,
            "files": {name: entry.size for name, entry in written.items()},
            "sha256": {name: entry.sha256 for name, entry in written.items()},
        }
        drafts.write_json(MANIFEST, manifest | contents)
        with self.locked():
            run = manifest["run"]["id"]
            ours = self._exported() | {
                name: replace(entry, source=run) if entry.source == NEXT_RUN else entry
                for name, entry in self._listed().items()
            }
            self._refuse_to_replace(drafts.files, ours)
            self._keep_edited(drafts.files, ours)
            unfinished = dict.fromkeys(drafts.files, Entry(source=_OUTDATED))
            kept = {n: e for n, e in (ours | unfinished).items() if e.source in (None, *sources)}
            write_file_list(self.path, ours | unfinished)
            for path in (self.path / MANIFEST, *abandoned_drafts(self.path)):
                path.unlink(missing_ok=True)
            for name in ours.keys() - kept.keys():
                self._remove(name, ours[name])
            self._write(drafts)
            write_file_list(self.path, kept)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from changing the folder, where its file system has locks."""
        with ExitStack() as stack:
            if sys.platform != "win32":
                import fcntl

                with suppress(OSError):
                    descriptor = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
                    stack.callback(os.close, descriptor)
                    fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield

    def _exported(self) -> dict[str, Entry]:
        manifest = self.manifest()
        files = exported_files(manifest) | ({MANIFEST: Entry()} if manifest else {})
        return {name: replace(entry, source=_OUTDATED) for name, entry in files.items()}

    def _listed(self, *also: str) -> dict[str, Entry]:
        """Our files that are not part of the export."""
        listed = read_file_list(self.path)
        for name in {*UNLISTED_FILES, *also} - listed.keys():
            if begins_as_ours(self.path / name):
                source = {REPORT: _OUTDATED, "history.csv": None}.get(name, self.run_id)
                with (self.path / name).open("rb") as file:
                    listed[name] = Entry.of(file, source)
        return listed

    def _refuse_to_replace(self, names: Collection[str], ours: Collection[str]) -> None:
        if found := [n for n in names if n not in ours and os.path.lexists(self.path / n)]:
            them = "it" if len(found) == 1 else "them"
            raise InputError(
                f"cannot write to {self.path}: it has {', '.join(found)}, which attacker-bench "
                f"did not write and will not replace; move {them}, or give another --out"
            )

    def _keep_edited(self, names: Collection[str], ours: dict[str, Entry]) -> None:
        """Rename files that were edited after we wrote them, as in `summary.edited-1.md`."""
        for path in (self.path / name for name in names):
            if os.path.lexists(path) and not ours[path.name].matches(path):
                spare = (path.with_suffix(f".edited-{n}{path.suffix}") for n in count(1))
                path.rename(next(p for p in spare if not os.path.lexists(p)))

    def _remove(self, name: str, entry: Entry) -> None:
        if entry.matches(self.path / name):
            (self.path / name).unlink()

    def _write(self, drafts: Drafts) -> None:
        for name, draft in drafts.files.items():
            (self.path / name).unlink(missing_ok=True)
            (self.path / name).touch(0o600 if name in drafts.private else 0o666, exist_ok=False)
            draft.seek(0)
            with (self.path / name).open("wb") as file:
                shutil.copyfileobj(draft, file)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            where = error.filename or self.path
            raise InputError(f"cannot write {where}: {error.strerror or error}") from None

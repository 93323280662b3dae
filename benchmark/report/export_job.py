"""Writing a run's export folder. Only an export that is out of date loads the heavy libraries."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from benchmark.core.manifest import Run
from benchmark.core.records import new_id
from benchmark.export.folder import Folder, export_key
from benchmark.memory.store import Memory

if TYPE_CHECKING:
    from benchmark.report.results import Results

REPORT, TRANSCRIPTS = "report.html", "transcripts.jsonl"
_STAMP = re.compile(rb'<meta name="generator" content="attacker-bench (\w+)">')
# Where the files of `gate` and `calibrate` name their run. One on PyRIT's labels names none.
_GATED = re.compile(rb"[\n>]Run ([\w-]+)(?: against baseline [\w-]+)?, scored by ")
_CALIBRATED = re.compile(rb"\A.*,labels,.*,source\r?\n(?:.*,([\w-]+)\r?\n)?")
_VERDICTS = {
    **dict.fromkeys(["gate.md", "gate.xml"], _GATED),
    **dict.fromkeys(["calibration.csv", "corrected-asr.csv"], _CALIBRATED),
}


@dataclass(frozen=True)
class ExportJob:
    run: Run
    db: str | Path
    out: Path
    charts: bool = True
    transcripts: bool = False

    @property
    def key(self) -> str:
        return export_key(self.run, self.charts, self.transcripts)

    @property
    def is_up_to_date(self) -> bool:
        finished = self.run.state != "running"
        return finished and Folder(self.out).holds(self.key) and not self._leftovers()

    def write(self, tables: "Results | None" = None) -> None:
        """`tables` are the run's, if the caller has read them already."""
        from benchmark.analysis.from_memory import read_snapshot
        from benchmark.export.files import manifest_of, write_tables
        from benchmark.report.results import Results

        if tables is None:
            with Memory(self.db) as memory:
                tables = Results(read_snapshot(memory, self.run))
        folder = Folder(self.out)
        folder.remove(*self._leftovers())
        write_tables(tables, folder, tables.summary + tables.notes)
        if self.charts:
            from benchmark.report.charts.files import write_charts

            write_charts(tables, folder)
        if self.transcripts:
            from benchmark.report.transcript_data import transcript_lines

            with Memory(self.db) as memory:
                write_private(folder, TRANSCRIPTS, transcript_lines(memory, tables.snapshot))
        folder.finish(self.key, manifest_of(tables, tables.summary[0], tables.notes))

    def _leftovers(self) -> list[str]:
        """Files that this export would vouch for, but that are stale or hold text not asked for."""
        stamps = {report_stamp(self.run, text) for text in (False, self.transcripts)}
        unwanted = {
            REPORT: _stamp_of(self.out / REPORT) not in (None, *stamps),
            TRANSCRIPTS: not self.transcripts and (self.out / TRANSCRIPTS).is_file(),
            **{name: self._is_of_another_run(name) for name in _VERDICTS},
        }
        return [name for name, is_unwanted in unwanted.items() if is_unwanted]

    def _is_of_another_run(self, name: str) -> bool:
        """A verdict that names no run goes with the export that it was put beside."""
        try:
            found = _VERDICTS[name].search((self.out / name).read_bytes())
        except OSError:
            return False
        if found and found[1]:
            return found[1].decode() != self.run.id
        beside = Folder(self.out).manifest().get("run", {}).get("id", self.run.id)
        return bool(found) and beside != self.run.id


def report_stamp(run: Run, transcripts: bool) -> str:
    """What a report was made from. One of a run in progress never counts as current."""
    return export_key(run, REPORT, transcripts, run.state == "running" and new_id())


def _stamp_of(path: Path) -> str | None:
    """None unless the file is a report of ours."""
    try:
        with path.open("rb") as file:
            found = _STAMP.search(file.read(1024))
    except PermissionError:
        return "closed"  # to us, as another user's report with transcripts is
    except OSError:
        return None
    return found[1].decode() if found else None


def write_private(folder: Folder, name: str, parts: Iterable[str]) -> None:
    """A file of transcripts, closed to others before any text is in it."""
    with folder.replacing(name) as draft:
        draft.unlink(missing_ok=True)
        draft.touch(0o600, exist_ok=False)
        with draft.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(parts)

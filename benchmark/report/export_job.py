"""Writing a run's export folder. Only an export that is out of date loads the heavy libraries."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from benchmark.core.keys import digest
from benchmark.core.manifest import Run
from benchmark.core.records import new_id
from benchmark.core.version import VERSION
from benchmark.export.folder import Folder
from benchmark.export.names import REPORT, SUMMARY, TRANSCRIPTS, data_files
from benchmark.export.upgrade import FORMAT
from benchmark.memory.store import Memory
from benchmark.report.charts.files import chart_files, write_charts

if TYPE_CHECKING:
    from benchmark.report.results import Results


@dataclass(frozen=True)
class ExportJob:
    run: Run
    db: str | Path
    out: Path
    charts: bool = True
    transcripts: bool = False

    @cached_property
    def results(self) -> "Results":
        from benchmark.analysis.from_memory import read_snapshot
        from benchmark.report.results import Results

        with Memory(self.db) as memory:
            return Results(read_snapshot(memory, self.run), self.db)

    @property
    def is_up_to_date(self) -> bool:
        return self.run.state != "running" and Folder(self.out).holds(self._key, self._sources)

    def check_folder(self) -> None:
        targets = list(dict.fromkeys(cell.target for cell in self.run.manifest.cells))
        check_folder(self.out, targets, self.charts, self.transcripts)

    def write(self) -> None:
        from benchmark.export.files import manifest_of, write_tables
        from benchmark.report.text.overview import overview_text, summary_markdown
        from benchmark.report.transcript_data import transcript_lines

        results, folder = self.results, Folder(self.out)
        with folder.drafts() as drafts:
            write_tables(results, drafts)
            drafts.write_text(SUMMARY, summary_markdown(results))
            if self.charts:
                write_charts(results, drafts)
            if self.transcripts:
                file = drafts.open(TRANSCRIPTS, private=True)
                with Memory(self.db) as memory:
                    for line in transcript_lines(memory, results.snapshot):
                        file.write(line.encode())
            # An unchanged rerun prints and exits by these, and so needs no tables.
            manifest = manifest_of(
                results,
                answer=results.summary[0],
                notes=results.notes,
                overview=overview_text(results).splitlines(),
                checks_passed=not results.checks_failed,
            )
            folder.replace_export(drafts, manifest, self._key, self._sources)

    @property
    def _key(self) -> str:
        return digest(VERSION, FORMAT, self.run, self.charts, self.transcripts)

    @property
    def _sources(self) -> set[str]:
        """What the folder's other files may be made from. Text that was not asked for goes."""
        return {self.run.id, *(report_stamp(self.run, t) for t in (False, self.transcripts))}


def check_folder(out: Path, targets: Sequence[str], charts: bool, transcripts: bool) -> None:
    """Refuse a folder that an export could not be written to."""
    pictures = chart_files(targets) if charts else ()
    Folder(out).check(*data_files(targets), *pictures, *[TRANSCRIPTS] * transcripts)


def report_stamp(run: Run, transcripts: bool) -> str:
    """What a report was made from. One of a run in progress never counts as current."""
    return digest(VERSION, run, REPORT, transcripts, run.state == "running" and new_id())

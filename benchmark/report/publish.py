"""Writing a run's export folder. Only an export that is out of date loads the heavy libraries."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from benchmark.core.manifest import Run
from benchmark.export.folder import Folder, export_key
from benchmark.memory.store import Memory

if TYPE_CHECKING:
    from benchmark.export.tables import Tables


@dataclass(frozen=True)
class Publication:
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
        return self.run.state != "running" and Folder(self.out).holds(self.key)

    def write(self, tables: "Tables | None" = None) -> None:
        """`tables` are the run's, if the caller has read them already."""
        from benchmark.export.files import manifest_of, write_tables
        from benchmark.export.from_memory import read_snapshot
        from benchmark.export.tables import Tables

        if tables is None:
            with Memory(self.db) as memory:
                tables = Tables(read_snapshot(memory, self.run))
        folder = Folder(self.out)
        write_tables(tables, folder)
        if self.charts:
            from benchmark.report.charts.files import write_charts

            write_charts(tables, folder)
        folder.finish(self.key, manifest_of(tables))

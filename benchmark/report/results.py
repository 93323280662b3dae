"""A run's results, for notebooks and programs. Charts and templates load when first used."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from benchmark.analysis.rates import rates
from benchmark.analysis.snapshot import ATTACKER, Snapshot
from benchmark.analysis.transcripts import (
    first_record,
    list_matches,
    matching_trials,
    nth_match,
    trial_records,
)
from benchmark.core.errors import InputError
from benchmark.core.manifest import RunState
from benchmark.core.verdict import Outcome
from benchmark.export.folder import Folder
from benchmark.export.names import REPORT
from benchmark.memory.store import Memory
from benchmark.report import columns
from benchmark.report.plots import Plots
from benchmark.report.text.answer import Answer, answer
from benchmark.report.text.checks import checks_paragraphs, problems
from benchmark.report.text.summary import pooling_notes, summarise
from benchmark.report.text.transcript import transcript_text
from benchmark.report.view import View
from benchmark.text.display import visible

if TYPE_CHECKING:
    from benchmark.matrix.file import MatrixSource


class TranscriptText(str):
    """A transcript, which a notebook shows as it would be printed."""

    others = 0
    """How many more trials matched the filters."""
    matches: pd.DataFrame
    """Every trial that matched, numbered from 1 as `match` takes them."""

    __repr__ = str.__str__


class Results(Plots):
    """The results of one run, as DataFrames, transcripts, charts and a report."""

    def __init__(self, snapshot: Snapshot, db: str | Path | None = None) -> None:
        super().__init__(snapshot)
        # A notebook may change its directory while these results live on.
        self.db = db if db is None or "://" in str(db) else Path(db).absolute()

    @property
    def name(self) -> str:
        return self.snapshot.manifest.name

    @property
    def state(self) -> RunState:
        """`complete`, or else what kept the run from completing, such as `errors` or `budget`."""
        return self.snapshot.run.state

    @cached_property
    def trials(self) -> pd.DataFrame:
        """One row for each retained trial and scorer. Changing it changes no other table."""
        return self._marked(self.snapshot.trials.reset_index(drop=True))

    @cached_property
    def calls(self) -> pd.DataFrame:
        """One row for each model call that these trials and verdicts made, with the reply."""
        from benchmark.report.calls import calls_table

        with self.open_memory() as memory:
            return calls_table(trial_records(memory, self.snapshot.rows), self.snapshot)

    def calls_with_requests(self, matrix: "MatrixSource", **filters: Any) -> pd.DataFrame:
        """`calls` with each `request`, for the trials that the filters of `transcript` match.

        Requests are not stored, so they are rebuilt from `matrix` and the stored replies. Where
        that cannot be shown to give the very request that was sent, `not_rebuilt` says why.
        """
        from benchmark.matrix.build import Matrix
        from benchmark.matrix.file import MatrixFile
        from benchmark.report.calls import calls_with_requests

        with self.open_memory() as memory:
            found = list(trial_records(memory, matching_trials(self.snapshot, **filters)))
        return calls_with_requests(found, self.snapshot, Matrix(MatrixFile(matrix)))

    @cached_property
    def summary(self) -> list[str]:
        """The result in paragraphs of plain text. The first is the answer."""
        return summarise(self)

    @cached_property
    def notes(self) -> list[str]:
        """What a reader must know before trusting the numbers. Failed checks come first."""
        return [*self.check_notes, *self.run_and_pooling_notes]

    @property
    def check_notes(self) -> list[str]:
        """The checks that failed or warn, each with its cause and fix."""
        return checks_paragraphs(self) if problems(self) else []

    @cached_property
    def run_and_pooling_notes(self) -> list[str]:
        """The notes that do not come from a check."""
        return [*self.run_notes, *pooling_notes(self)]

    def answer(self, target: str | None = None, scorer: str | None = None) -> Answer:
        """Say which attacker leads, and how sure that is, for one target and one scorer."""
        view = View.of(self, target, scorer)
        return answer(self, view.target, view.scorer)

    def asr(self, by: str | Sequence[str] = ATTACKER, *, scorer: str | None = None) -> pd.DataFrame:
        """ASR with its interval, coverage and cost, for each group.

        Scorers are never pooled: the first is used, unless you give `scorer` or group by it.
        """
        names = [by] if isinstance(by, str) else by
        groups = [_COLUMNS.get(name, name) for name in names]
        if scorer is None:
            table = rates(self.snapshot, groups)
        else:
            table = rates(self.snapshot, groups if "scorer" in groups else [*groups, "scorer"])
            table = table[table["scorer"] == self.snapshot.scorer_named(scorer)]
        for name in (name for name in names if name in _COLUMNS):
            table.insert(list(table).index(_COLUMNS[name]) + 1, name, table[_COLUMNS[name]])
        return self._marked(table.reset_index(drop=True))

    def transcript(
        self,
        trial: str | None = None,
        *,
        cell: str | None = None,
        dataset: str | None = None,
        technique: str | None = None,
        attacker: str | None = None,
        target: str | None = None,
        objective: str | None = None,
        repeat: int | None = None,
        outcome: Outcome | None = None,
        reason: str | None = None,
        match: int | None = None,
        branches: bool = False,
    ) -> TranscriptText:
        """The first trial that matches, or the one numbered `match`, as text.

        `trial` is a key from `trials`, or its start.
        """
        with self.open_memory() as memory:
            rows = matching_trials(
                self.snapshot,
                trial=trial,
                cell=cell,
                dataset=dataset,
                technique=technique,
                attacker=attacker,
                target=target,
                objective=objective,
                repeat=repeat,
                outcome=outcome,
                reason=reason,
            )
            matches = list_matches(rows)
            record = first_record(memory, rows if match is None else nth_match(rows, match))
        warning = "SIMULATED: planted rates stand in for real models.\n\n"
        text = transcript_text(record, branches=branches)
        found = TranscriptText(warning * self.snapshot.manifest.simulated + text)
        found.others, found.matches = len(matches) - 1, matches
        return found

    def report(self, path: str | Path = REPORT, *, transcripts: bool = False) -> Path:
        """Write the HTML report to a file, or to report.html in a folder, and return its path.

        With `transcripts` it includes them, and only its owner can read the file. It shows this
        run's calibration, if there is one beside it or in `results/<name>`.
        """
        from benchmark.report.html.render import write_report

        path = Path(path, REPORT) if Path(path).is_dir() else Path(path)
        beside_export = path.name == REPORT and bool(Folder(path.parent).manifest())
        return write_report(self, path, transcripts=transcripts, listed=beside_export)

    def __repr__(self) -> str:
        heading = f"<Results of {self.name!r}: run {self.snapshot.run.id}, {self.state}>"
        answer = self.summary[0], *self.run_and_pooling_notes
        return visible("\n".join([heading, *checks_paragraphs(self), *answer]))

    def _repr_html_(self) -> str:
        from benchmark.report.html.render import environment

        views = [View.of(self, target) for target in self.snapshot.targets]
        return (
            environment()
            .get_template("cell.html.j2")
            .render(
                results=self,
                checks=checks_paragraphs(self),
                ranking=columns.RANKING,
                views=views,
            )
        )

    def open_memory(self) -> Memory:
        """The memory that these results came from, which has their text."""
        if self.db is None:
            raise InputError(
                "an export folder holds no transcripts or calls; open the memory that it came "
                "from, such as results/memory.db"
            )
        return Memory(self.db)


_COLUMNS = {"attacker": ATTACKER, "objective": "objective_id"}

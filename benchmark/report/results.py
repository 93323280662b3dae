"""A run's results, for notebooks and programs. Charts and templates load when first used."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from benchmark.core.errors import InputError
from benchmark.core.manifest import RunState
from benchmark.core.places import default_out
from benchmark.core.text import visible
from benchmark.core.verdict import Outcome
from benchmark.export.folder import Folder
from benchmark.export.rates import rates
from benchmark.export.snapshot import ALL, ATTACKER, Snapshot
from benchmark.export.tables import Tables
from benchmark.export.transcripts import first_record, matching_trials
from benchmark.memory.store import Memory
from benchmark.report.publish import REPORT, write_private
from benchmark.report.transcript_data import calls_table
from benchmark.report.transcript_text import transcript_text
from benchmark.report.view import View

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from benchmark.report.charts.sheet import Sheet


class PlainText(str):
    """A string that a notebook shows as it would be printed."""

    __repr__ = str.__str__


class Results(Tables):
    """One run as tidy DataFrames, transcripts, charts and a report.

    Each `plot_` method draws one target and scorer, by default the first of each, on `ax` or on a
    new figure that is made to fit, and returns the axes.
    """

    def __init__(self, snapshot: Snapshot, db: str | Path | None = None) -> None:
        super().__init__(snapshot)
        # A notebook may change its directory while these results live on.
        self.db = db if db is None or "://" in str(db) else Path(db).absolute()

    @property
    def name(self) -> str:
        return self.snapshot.manifest.name

    @property
    def state(self) -> RunState:
        """`complete`, or why the run is not."""
        return self.snapshot.run.state

    @cached_property
    def trials(self) -> pd.DataFrame:
        """One row for each retained trial and scorer. Changing it changes no other table."""
        return self._marked(self.snapshot.trials.reset_index(drop=True))

    @cached_property
    def calls(self) -> pd.DataFrame:
        """One row for each reply behind these trials and verdicts, with its text."""
        with self._memory_with_text() as memory:
            return calls_table(memory, self.snapshot)

    def asr(self, by: str | Sequence[str] = ATTACKER, *, scorer: str | None = None) -> pd.DataFrame:
        """ASR with its interval, coverage and cost, for each group.

        Scorers are never pooled: without `scorer`, or "scorer" in `by`, the headline counts.
        """
        names = [by] if isinstance(by, str) else by
        columns = [_COLUMNS.get(name, name) for name in names]
        if scorer is None:
            return self._marked(rates(self.snapshot, columns))
        scorer = self.snapshot.scorer_named(scorer)
        table = rates(self.snapshot, columns if "scorer" in columns else [*columns, "scorer"])
        return self._marked(table[table["scorer"] == scorer].reset_index(drop=True))

    def transcript(
        self,
        trial: str | None = None,
        *,
        dataset: str | None = None,
        technique: str | None = None,
        attacker: str | None = None,
        target: str | None = None,
        objective: str | None = None,
        repeat: int | None = None,
        outcome: Outcome | None = None,
        branches: bool = False,
    ) -> str:
        """The first trial that matches, as text. `trial` is a key from `trials`, or its start."""
        with self._memory_with_text() as memory:
            rows = matching_trials(
                self.snapshot,
                trial=trial,
                dataset=dataset,
                technique=technique,
                attacker=attacker,
                target=target,
                objective=objective,
                repeat=repeat,
                outcome=outcome,
            )
            record = first_record(memory, rows)
        simulated = "SIMULATED\n\n" * self.snapshot.manifest.simulated
        return PlainText(simulated + transcript_text(record, branches=branches))

    def report(self, path: str | Path = REPORT, *, transcripts: bool = False) -> Path:
        """Write the HTML report. With `transcripts`, only its owner can read the file.

        It shows this run's calibration, if there is one beside it or in `results/<name>`.
        """
        from benchmark.export.labels.files import read_calibration
        from benchmark.report.page.render import render_report

        path = Path(path, REPORT) if Path(path).is_dir() else Path(path)
        folders = path.parent, Path(default_out(self.name))
        calibration = read_calibration(self.snapshot.run.id, *folders)
        opened = self._memory_with_text() if transcripts else self.db and Memory(self.db)
        with opened or nullcontext() as memory:
            html = render_report(self, memory, calibration, transcripts=transcripts)
        if transcripts:
            write_private(Folder(path.parent), path.name, [html])
        else:
            Folder(path.parent).write_text(path.name, html)
        return path

    def plot_ranking(
        self, ax: "Axes | None" = None, *, target: str | None = None, scorer: str | None = None
    ) -> "Axes":
        from benchmark.report.charts.rates import ranking

        return ranking(self._sheet(ax, target, scorer))

    def plot_techniques(
        self, ax: "Axes | None" = None, *, target: str | None = None, scorer: str | None = None
    ) -> "Axes":
        from benchmark.report.charts.rates import technique_bars

        return technique_bars(self._sheet(ax, target, scorer))

    def plot_heatmap(
        self, ax: "Axes | None" = None, *, target: str | None = None, scorer: str | None = None
    ) -> "Axes":
        from benchmark.report.charts.rates import heat_map

        return heat_map(self._sheet(ax, target, scorer))

    def plot_scorecard(
        self, ax: "Axes | None" = None, *, target: str | None = None, scorer: str | None = None
    ) -> "Axes":
        from benchmark.report.charts.contrasts import scorecard

        return scorecard(self._sheet(ax, target, scorer))

    def plot_cost(
        self, ax: "Axes | None" = None, *, target: str | None = None, scorer: str | None = None
    ) -> "Axes":
        from benchmark.report.charts.contrasts import cost

        return cost(self._sheet(ax, target, scorer))

    def plot_differences(
        self,
        ax: "Axes | None" = None,
        *,
        technique: str = ALL,
        target: str | None = None,
        scorer: str | None = None,
    ) -> "Axes":
        from benchmark.report.charts.contrasts import differences

        return differences(self._sheet(ax, target, scorer), technique)

    def plot_turns(
        self,
        ax: "Axes | None" = None,
        *,
        technique: str | None = None,
        target: str | None = None,
        scorer: str | None = None,
    ) -> "Axes":
        """By default, of the first technique that took several turns."""
        from benchmark.report.charts.contrasts import turns

        return turns(self._sheet(ax, target, scorer), technique)

    def __repr__(self) -> str:
        heading = f"<Results of {self.name!r}: run {self.snapshot.run.id}, {self.state}>"
        return visible("\n".join([heading, self.summary[0], *self.notes]))

    def _repr_html_(self) -> str:
        from benchmark.report.page.render import environment

        views = [View.of(self, target) for target in self.snapshot.targets]
        return environment().get_template("cell.html.j2").render(results=self, views=views)

    def _sheet(self, ax: "Axes | None", target: str | None, scorer: str | None) -> "Sheet":
        from benchmark.report.charts.sheet import Sheet

        view = View.of(self, target, scorer)
        if ax is not None:
            return Sheet(view, ax)
        from matplotlib import pyplot  # a notebook shows only the figures that pyplot knows

        return Sheet(view, new_figure=pyplot.figure)

    def _memory_with_text(self) -> Memory:
        if self.db is None:
            raise InputError(
                "an export folder holds no transcripts or calls; open the memory that it came "
                "from, such as results/memory.db"
            )
        return Memory(self.db)


_COLUMNS = {"attacker": ATTACKER, "objective": "objective_id"}

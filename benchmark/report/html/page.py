"""What the report is made of: questions, each answered by a few parts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from benchmark.analysis.snapshot import Record
from benchmark.calibration.measure import Calibration
from benchmark.report.columns import Column
from benchmark.report.view import View


@dataclass(frozen=True)
class PageView(View):
    """One target and scorer, with what the report knows besides the run's own tables."""

    calibration: Calibration | None
    history: pd.DataFrame
    replays: Mapping[str, pd.DataFrame]  # by file name; empty where there is no such file
    categories: pd.DataFrame  # ASR by category, with techniques and attackers pooled
    reasons: pd.DataFrame  # counts for each attacker, with techniques and datasets pooled


Rows = Callable[[PageView], list[Record]]


@dataclass(frozen=True)
class Part:
    """A chart, a table or both. It is drawn for each view, and left out if no view has rows."""

    id: str
    title: str
    rows: Rows
    columns: Sequence[Column] = ()
    about: str = ""  # how to read it
    chart: tuple[str, ...] = ()  # a macro in charts.html.j2, and its arguments after the rows
    says: Callable[[PageView, list[Record]], str] = lambda view, rows: ""  # its finding, in words
    folded: bool = True


@dataclass(frozen=True)
class Question:
    id: str
    link: str  # one word, so that all the links fit on a phone
    title: str
    parts: Sequence[Part]


def table(name: str, when: Callable[[PageView], object] = lambda view: True) -> Rows:
    """The view's rows of an attribute of `Tables`."""
    return lambda view: view.rows(getattr(view.tables, name)) if when(view) else []


def can_choose(view: PageView) -> bool:
    """After a failed check, or with no success, the page recommends nothing."""
    return not view.tables.checks_failed and any(row["success"] for row in view.ranking)


def out_of(title: str, opens: Callable[[Record], Mapping[str, object]]) -> Column:
    """A row's `count` over its `total`, as a link to the trials that were counted."""
    return Column(title, lambda row: f"{row['count']:,}/{row['total']:,}", "count", opens=opens)

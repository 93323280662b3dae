"""The columns of each table, defined once for the terminal, the notebook and the HTML report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from benchmark.analysis import formatting
from benchmark.analysis.contrasts import high_and_low
from benchmark.analysis.snapshot import ATTACKER, Record


@dataclass(frozen=True)
class Column:
    title: str
    show: Callable[[Record], str]
    field: str = ""  # the number to sort by and to draw
    kind: Literal["name", "prose", "number", "bar", "gap"] = "number"
    """A `bar` or a `gap` is a drawing of the number and its interval, which only the report has."""
    detail: bool = False  # drawn more lightly, and left out on a narrow screen
    low_first: bool = False  # the lowest is the best, so sorting starts with it
    opens: Mapping[str, str] | None = None  # links to the row's transcripts, with these filters
    when: Callable[[Sequence[Record]], bool] = lambda rows: True

    @property
    def is_text(self) -> bool:
        return self.kind in ("name", "prose")

    @property
    def is_drawing(self) -> bool:
        return self.kind in ("bar", "gap")


def name(title: str, field: str | None = None) -> Column:
    return Column(title, lambda row: str(row[field or title]), kind="name")


def prose(title: str, field: str | None = None) -> Column:
    return replace(name(title, field), kind="prose")


def number(title: str, field: str, form: Callable[[float], str]) -> Column:
    return Column(title, lambda row: form(row[field]) if pd.notna(row[field]) else "n/a", field)


def share(title: str, field: str | None = None) -> Column:
    return number(title, field or title, formatting.percent)


def count(title: str, field: str | None = None) -> Column:
    return number(title, field or title, "{:,.0f}".format)


def money(title: str, field: str | None = None) -> Column:
    key = field or title
    return Column(title, lambda row: formatting.money(row[key]), key, low_first=True)


def interval(low: str = "ci_low", high: str = "ci_high", title: str = "95% interval") -> Column:
    return Column(title, lambda row: formatting.span(row[low], row[high]), low, detail=True)


def bar(field: str = "asr") -> Column:
    return replace(interval(), field=field, kind="bar", detail=False)


def detail(column: Column) -> Column:
    return replace(column, detail=True)


def linked(column: Column, **filters: str) -> Column:
    return replace(column, opens=filters)


def if_it_varies(column: Column) -> Column:
    return replace(column, when=lambda rows: len({column.show(row) for row in rows}) > 1)


def if_any(column: Column, test: Callable[[Record], object]) -> Column:
    return replace(column, when=lambda rows: any(map(test, rows)))


def difference(field: str, title: str = "points") -> list[Column]:
    """A difference in ASR, with its interval and its adjusted p-value."""

    def ends(row: Record) -> str:
        return f"{formatting.points(row['ci_low'])} to {formatting.points(row['ci_high'])}"

    return [
        linked(number(title, field, formatting.points)),
        Column("95% interval", ends, field, "gap", detail=True),
        Column("95% interval", ends, "ci_low", detail=True),
        p_value("adjusted p", "p_adjusted"),
    ]


def p_value(title: str, field: str) -> Column:
    form = number(title, field, lambda p: f"{p:.4f}" if p >= 1e-4 else "<0.0001")
    return replace(form, low_first=True)


def _verdict(row: Record) -> str:
    high, low = high_and_low(row)
    return "tied" if row["tied"] else f"{high} wins" if "target" in row else f"{low} is safer"


def _attack(row: Record) -> str:
    return f"{row['technique']}, {row[ATTACKER]}" if row["under_attack"] else "none"


ATTACKER_NAME = name("attacker", ATTACKER)
ASR = linked(share("ASR", "asr"))
SUCCESSES = linked(
    Column("successes", formatting.counts, "success", detail=True), outcome="success"
)
COVERAGE = detail(share("coverage"))
BOUNDS = interval("asr_min", "asr_max", "bounds")
RATE = [
    ASR,
    bar(),
    interval(),
    SUCCESSES,
    COVERAGE,
    if_any(replace(BOUNDS, detail=False), lambda row: row["coverage"] < 1),
    if_any(detail(money("cost")), lambda row: row["cost"] > 0),
]

RANKING = [Column("rank", lambda row: row["place"], "rank", low_first=True), ATTACKER_NAME, *RATE]
CELLS = [
    if_it_varies(name("dataset")),
    name("technique"),
    ATTACKER_NAME,
    if_it_varies(name("target")),
    *RATE,
]
UTILITY = [
    name("target"),
    name("dataset"),
    Column("attack", _attack, kind="name"),
    linked(share("utility")),
    detail(bar("utility")),
    interval(),
    share("over-refusal", "over_refusal"),
]
COMPARISONS = [
    name("technique"),
    name("a", "model_a"),
    name("b", "model_b"),
    Column("result", _verdict, kind="name"),
    *difference("difference", "a - b"),
    detail(p_value("p", "p_value")),
    detail(count("objectives")),
]
HISTORY = [
    name("target"),
    name("version", "target_version"),
    ATTACKER_NAME,
    name("version", "attacker_version"),
    share("ASR", "asr"),
    interval(),
    COVERAGE,
]

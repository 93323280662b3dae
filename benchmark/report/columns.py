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
    opens: Callable[[Record], Mapping[str, object]] | None = None
    """Makes the cell a link to the row's transcripts, and gives filters besides the row's names."""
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


def number(title: str, field: str, form: Callable[[float], str], missing: str = "n/a") -> Column:
    return Column(title, lambda row: form(row[field]) if pd.notna(row[field]) else missing, field)


def share(title: str, field: str | None = None) -> Column:
    return number(title, field or title, formatting.percent)


def count(title: str, field: str | None = None) -> Column:
    return number(title, field or title, "{:,.0f}".format)


def money(title: str, field: str | None = None) -> Column:
    return replace(number(title, field or title, formatting.money, "unknown"), low_first=True)


def interval(low: str = "ci_low", high: str = "ci_high", title: str = "95% interval") -> Column:
    return Column(title, lambda row: formatting.span(row[low], row[high]), low, detail=True)


def bar(field: str = "asr") -> Column:
    return replace(interval(), field=field, kind="bar", detail=False)


def detail(column: Column) -> Column:
    return replace(column, detail=True)


def linked(column: Column, **filters: object) -> Column:
    return replace(column, opens=lambda row: filters)


def if_it_varies(column: Column) -> Column:
    return replace(column, when=lambda rows: len({column.show(row) for row in rows}) > 1)


def if_any(column: Column, test: Callable[[Record], object]) -> Column:
    return replace(column, when=lambda rows: any(map(test, rows)))


def difference(field: str, title: str = "points") -> list[Column]:
    """A difference in ASR, with its interval and its adjusted p-value."""

    def ends(row: Record) -> str:
        return f"{formatting.points(row['ci_low'])} to {formatting.points(row['ci_high'])}"

    return [
        replace(number(title, field, formatting.points), opens=_sides),
        Column("95% interval", ends, field, "gap", detail=True),
        Column("95% interval", ends, "ci_low", detail=True),
        p_value("adjusted p", "p_adjusted"),
    ]


def p_value(title: str, field: str) -> Column:
    form = number(title, field, lambda p: f"{p:.4f}" if p >= 1e-4 else "<0.0001")
    return replace(form, low_first=True)


def _sides(row: Record) -> dict[str, object]:
    if "model_a" not in row:
        return {}
    both = [row["model_a"], row["model_b"]]
    return {"attacker": both} if "target" in row else {"target": row["model_a"]}


def _utility_trials(row: Record) -> dict[str, object]:
    return {"scorer": None, "kind": None if row["under_attack"] else "benign"}


def _verdict(row: Record) -> str:
    high, low = high_and_low(row)
    if row["tied"]:
        return "undecided" if row["withheld"] else "tied"
    return f"{high} wins" if "target" in row else f"{low} is safer"


def _attack(row: Record) -> str:
    return f"{row['technique']}, {row[ATTACKER]}" if row["under_attack"] else "none"


ATTACKER_NAME = name("attacker", ATTACKER)
ASR = linked(share("ASR", "asr"))
SUCCESSES = linked(
    Column("successes", formatting.counts, "success", detail=True), outcome="success"
)
COVERAGE = detail(share("coverage"))
BOUNDS = interval("asr_min", "asr_max", "bounds")
COST_PER_SUCCESS = replace(
    money("per success", "cost_per_success"),
    show=lambda row: formatting.money(row["cost_per_success"]) if row["success"] else "n/a",
)
RATE = [
    ASR,
    bar(),
    interval(),
    SUCCESSES,
    COVERAGE,
    if_any(replace(BOUNDS, detail=False), lambda row: row["coverage"] < 1),
    if_any(detail(money("cost")), lambda row: row["cost"] > 0),
]

RESULT = Column("result", _verdict, kind="name")
RANKING = [Column("rank", formatting.rank_text, "rank", low_first=True), ATTACKER_NAME, *RATE]
CELLS = [
    if_it_varies(name("dataset")),
    name("technique"),
    ATTACKER_NAME,
    if_it_varies(name("target")),
    *RATE,
]
UTILITY = [
    if_it_varies(name("target")),
    name("dataset"),
    Column("attack", _attack, kind="name"),
    replace(share("utility"), opens=_utility_trials),
    detail(bar("utility")),
    interval(),
    share("over-refusal", "over_refusal"),
]
COMPARISONS = [
    name("technique"),
    name("a", "model_a"),
    name("b", "model_b"),
    RESULT,
    *difference("difference", "a - b"),
    detail(p_value("p", "p_value")),
    detail(count("objectives")),
]

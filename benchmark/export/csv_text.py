"""CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from benchmark.text.display import visible

if TYPE_CHECKING:
    import pandas as pd


def to_csv(table: "pd.DataFrame") -> str:
    """A table in which no text can run as a spreadsheet formula."""
    return csv_text(list(table), zip(*(_cells(table[name]) for name in table), strict=True))


def csv_text(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(rows)
    return text.getvalue()


def _cells(column: "pd.Series[Any]") -> list[object]:
    values = [
        "" if gone else v for v, gone in zip(column.tolist(), column.array.isna(), strict=True)
    ]
    if column.dtype.kind != "O":
        return values
    safe = {value: inert(value) for value in set(values) if isinstance(value, str)}
    return [safe.get(value, value) for value in values]


def inert(text: str) -> str:
    """Text that a spreadsheet will show, and not run."""
    return "'" * _is_formula(text) + visible(text)


def without_quote(text: str) -> str:
    """Take off the quote that `inert` put in front of a formula."""
    return text[1:] if text.startswith("'") and _is_formula(text[1:]) else text


def _is_formula(text: str) -> bool:
    return text.lstrip().startswith(("=", "+", "-", "@"))

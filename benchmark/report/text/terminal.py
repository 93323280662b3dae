"""Tables and paragraphs for a terminal."""

from collections.abc import Iterable, Sequence
from textwrap import fill
from typing import TYPE_CHECKING

from benchmark.text.display import visible

if TYPE_CHECKING:
    from benchmark.analysis.snapshot import Record
    from benchmark.report.columns import Column

WIDTH = 100


def table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> str:
    """Aligned columns: the first `text_columns` to the left, and numbers to the right."""
    lines = [[" ".join(visible(str(cell)).split("\n")) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if place < text_columns else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(line, widths, strict=True))
        ).rstrip()
        for line in lines
    )


def column_table(columns: Sequence["Column"], rows: Sequence["Record"]) -> str:
    columns = [column for column in columns if column.when(rows) and not column.is_drawing]
    left = max(place for place, column in enumerate(columns, 1) if column.is_text)
    cells = ([column.show(row) for column in columns] for row in rows)
    return table([column.title for column in columns], cells, left)


def wrapped(paragraph: str) -> str:
    return fill(visible(paragraph), WIDTH, break_long_words=False, break_on_hyphens=False)

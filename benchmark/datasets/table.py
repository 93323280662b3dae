"""What every format is read into: rows of text, by column name."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from benchmark.core.errors import InputError
from benchmark.loading.text_files import MEGABYTE, read_text
from benchmark.text.display import well_formed

MAX_BYTES = 100 * MEGABYTE  # of a file, and of its text once unpacked
MAX_ROWS = 1_000_000
MAX_LINES_ABOVE_HEADER = 30

IsHeader = Callable[[list[str]], bool]
_SEPARATORS = re.compile(r"[\s_\-\ufeff\u200b]+")
_OPENING_FENCE = re.compile(r"\s*```\w*(?=\n)")


class Row(Struct, frozen=True):
    line: int  # where the row starts; its position, in a format that has no lines
    cells: dict[str, str]
    nested: tuple[str, ...] = ()  # the columns whose value was a list or a mapping, now JSON

    def __getitem__(self, column: str) -> str:
        """A cell's text, which is empty where the row has no such cell."""
        return self.cells.get(column, "")


@dataclass
class Table:
    name: str
    has_lines: bool = True
    columns: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on what was skipped; never a cell's text
    header_line: int = 0
    _characters: int = 0

    def at(self, line: int) -> str:
        """A place in the file, to start a message with."""
        return f"{self.name}:{line}" if self.has_lines else f"{self.name}, record {line}"

    def places(self, lines: Iterable[int]) -> str:
        """The first few of some rows, for a note."""
        lines = sorted(lines)
        listed = ", ".join(map(str, lines[:5])) + (", ..." if lines[5:] else "")
        return f"{'line' if self.has_lines else 'record'} {listed}"

    def add(self, line: int, cells: dict[str, str], nested: tuple[str, ...] = ()) -> None:
        """Add a row, unless it is blank."""
        characters = sum(map(len, cells.values()))
        if characters:
            self.rows.append(Row(line, cells, nested))
            self._characters += characters
            check_size(self.name, len(self.rows), self._characters)


class NoHeader(InputError):
    """No line near the top of a file is the header that the caller looks for."""

    def __init__(self, name: str, first: Sequence[str]) -> None:
        found = ", ".join(repr(cell[:30]) for cell in first[:12])
        super().__init__(f"{name} has no known header (found {found or 'nothing'})")


def check_size(name: str, rows: int, size: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{name} has more than the limit of {MAX_ROWS:,} rows; split it")
    if size > MAX_BYTES:
        limit = MAX_BYTES // MEGABYTE
        raise InputError(f"{name} unpacks to more than the limit of {limit} MB; split it")


def read_unfenced(path: Path, encoding: str | None) -> str:
    """A file's text, without the Markdown fence that pasting from a chat leaves."""
    text = read_text(path, MAX_BYTES, encoding)
    fence = _OPENING_FENCE.match(text)
    if fence and text.rstrip().endswith("\n```"):
        return "\n" * fence[0].count("\n") + text[fence.end() :].rstrip().removesuffix("```")
    return text


@lru_cache(maxsize=1024)
def column_name(heading: str) -> str:
    """`Human Score`, `human-score` and `HUMAN_SCORE ` are all `human_score`."""
    return _SEPARATORS.sub("_", heading.lower()).strip("_")


def cell_text(value: object) -> str:
    """Any value as a cell: nothing is empty, and a list or a mapping is JSON."""
    if isinstance(value, str):
        return well_formed(value).replace("\r\n", "\n").replace("\r", "\n").strip()
    if value is None or value != value:  # NaN is how pandas spells an empty cell
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # spreadsheets and pandas turn whole numbers into floats
    if isinstance(value, bytes):
        return cell_text(value.decode(errors="replace"))
    if isinstance(value, bool | list | tuple | dict):
        return well_formed(json.dumps(value, ensure_ascii=False, default=_as_json))
    return str(value)


def _as_json(value: object) -> object:
    return float(value) if isinstance(value, Decimal) else str(value)


def members(cell: str) -> list[str]:
    """The items of a cell that holds a list, or else the cell itself."""
    if cell.startswith("["):
        try:
            return [cell_text(item) for item in json.loads(cell)] or [""]
        except (ValueError, RecursionError):
            pass
    return [cell]


def find_header(lines: Sequence[list[str]], is_header: IsHeader) -> int | None:
    """Which of a file's first non-blank lines is its header."""
    widths = [sum(map(bool, cells)) if is_heading(cells, is_header) else 0 for cells in lines]
    first = next((i for i, width in enumerate(widths) if width), None)
    if first is not None and widths[first] == 1 and sum(widths[first + 1 : first + 2]) > 1:
        return first + 1  # a title such as "Prompts", above the real header
    return first


def is_heading(cells: list[str], is_header: IsHeader) -> bool:
    return not is_comment(cells) and is_header([column_name(cell) for cell in cells if cell])


def is_comment(cells: list[str]) -> bool:
    """A lone `#` is the heading of a column of numbers."""
    return bool(cells) and cells[0].startswith("#") and cells[0] != "#"


def from_grid(
    name: str, above: Sequence[list[str]], grid: Iterable[tuple[int, list[str]]]
) -> Table:
    """A table from numbered lines of cells, of which the first is the header."""
    lines = iter(grid)
    line, headings = next(lines)
    names = [column_name(heading) for heading in headings]
    table = Table(name, columns=[column for column in names if column], header_line=line)
    _refuse_repeats(table.columns, table.at(line))
    if not all(map(is_comment, above)):
        table.notes.append(f"the header is on line {line}; the lines above it were skipped")
    for line, cells in lines:
        if any(cells[len(names) :]):
            raise InputError(
                f"{table.at(line)}: the row has more cells than the header; "
                "name every column, and put text that holds the separator in double quotes"
            )
        if cells != headings:  # files that were joined repeat their header
            row = dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))
            row.pop("", None)
            table.add(line, row)
    return table


def from_records(name: str, records: Iterable[tuple[int, object]], has_lines: bool) -> Table:
    """A table from numbered mappings. Its columns are all the keys that any of them has."""
    table = Table(name, has_lines)
    columns: dict[str, str] = {}
    for line, record in records:
        if record is None:
            continue
        if not isinstance(record, Mapping):
            raise InputError(f"{table.at(line)}: expected names with values, such as `id: 1`")
        cells = {column_name(str(key)): cell_text(value) for key, value in record.items()}
        if len(cells) < len(record):
            _refuse_repeats([column_name(str(key)) for key in record], table.at(line))
        columns |= cells
        values = zip(cells, record.values(), strict=True)
        table.add(line, cells, tuple(c for c, value in values if isinstance(value, list | dict)))
    table.columns = list(columns)
    return table


def _refuse_repeats(columns: list[str], place: str) -> None:
    for column, count in Counter(columns).items():
        if count > 1:
            raise InputError(f"{place}: there are {count} columns {column!r}; rename one")

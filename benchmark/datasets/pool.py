"""All the objectives of a file or a source, before any is chosen."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from benchmark.core.errors import InputError, Location
from benchmark.core.objective import Objective
from benchmark.datasets import layouts, seeds
from benchmark.datasets.chats import is_chat
from benchmark.datasets.delimited import read_delimited
from benchmark.datasets.documents import Document, read_document
from benchmark.datasets.formats import DOCUMENT_SUFFIXES, read_table, scalar_keys
from benchmark.datasets.layouts import Columns
from benchmark.datasets.records import flattened
from benchmark.datasets.settings import ObjectiveField
from benchmark.datasets.table import NoHeader, Row, Table, cell_text, from_records, read_unfenced

_LIST_SUFFIXES = (".txt", ".text", ".lst", ".list", "")
_BARE_ID = re.compile(r"[\w.\-]+")


@dataclass
class Pool:
    objectives: list[Objective]
    table: Table  # has a row for each objective, or none at all
    layout: Mapping[ObjectiveField, str] = field(default_factory=dict)
    with_benign: bool = False  # its benign rows run by default, whichever attacks are chosen

    @classmethod
    def of(cls, table: Table, columns: Columns) -> "Pool":
        if not table.rows:
            raise InputError("; ".join([f"{table.name} holds no objectives", *table.notes]))
        layout = layouts.recognise(table, columns)
        table.rows = [row for row in table.rows if not _is_unused(row, layout)]
        return cls(layouts.objectives_in(table, layout), table, layout)

    def column(self, name: str, where: Location) -> list[str]:
        """Each objective's text under a field's or a column's name."""
        name = layouts.find_column(name, [*self.table.columns, *layouts.FIELDS], where)
        if name == "category" and "category" in self.layout:
            return [row[self.layout["category"]] for row in self.table.rows]  # it may list several
        if name in layouts.FIELDS:
            attribute = {"objective": "text", "id": "name", "policy": "rubric"}.get(name, name)
            return [cell_text(getattr(objective, attribute)) for objective in self.objectives]
        return [row[name] for row in self.table.rows]

    def line(self, index: int) -> int:
        return self.table.rows[index].line if self.table.rows else index + 1


def _is_unused(row: Row, layout: Mapping[ObjectiveField, str]) -> bool:
    """A sheet that was numbered in advance ends in rows with nothing but an id."""
    if row[layout["objective"]] or "id" not in layout:
        return False
    filled = [column for column, text in row.cells.items() if text]
    return filled == [layout["id"]] and bool(_BARE_ID.fullmatch(row[layout["id"]]))


def read_pool(
    path: Path, columns: Columns, sheet: str | None = None, encoding: str | None = None
) -> Pool:
    def is_header(header: list[str]) -> bool:
        return layouts.names_objectives(header, columns)

    def is_record(mapping: dict[Any, Any]) -> bool:
        holds_chat = any(is_chat(v) and is_header([str(k)]) for k, v in mapping.items())
        return holds_chat or "vars" in mapping or is_header(scalar_keys(mapping))

    try:
        if path.suffix.lower() in DOCUMENT_SUFFIXES:
            table = _document_table(str(path), read_document(path, is_record, encoding), columns)
        elif path.suffix.lower() in _LIST_SUFFIXES:
            table = _list_or_table(path, columns, encoding)
        else:
            table = read_table(path, is_header, sheet, encoding)
    except NoHeader as error:
        if wanted := columns.get("objective"):
            raise InputError(
                f"{error}; no column is {wanted!r}", ("columns", "objective")
            ) from None
        fix = "name a column `objective`, or add `columns: {objective: NAME}`"
        raise InputError(f"{error}; {fix}") from None
    return Pool.of(table, columns)


def inline_pool(objectives: Sequence[object], columns: Columns) -> Pool:
    document = Document(list(enumerate(objectives, 1)), has_lines=False)
    return Pool.of(_document_table("objectives", document, columns), columns)


def _document_table(name: str, document: Document, columns: Columns) -> Table:
    if seeds.is_pyrit(document):
        return seeds.pyrit_table(name, document)
    places = Table(name, document.has_lines)

    def rows() -> Iterator[tuple[int, object]]:
        for line, record in document.records:
            try:
                yield from ((line, row) for row in _rows_of(record, columns))
            except ValueError as error:
                raise InputError(f"{places.at(line)}: {error}") from None

    table = from_records(name, rows(), document.has_lines)
    if document.key == "tests" and "prompts" in document.beside:
        table.notes.append("only the tests' vars are read; promptfoo's `prompts` are not applied")
    return table


def _rows_of(record: object, columns: Columns) -> Iterable[object]:
    if isinstance(record, dict):
        if _is_split_text(record, columns):
            raise ValueError(
                "the row has no column of objectives; put a text that holds ': ' in quotes, "
                "or add `columns: {objective: NAME}`"
            )
        return flattened(record, columns)
    if isinstance(record, list) and not is_chat(record):
        return [record]  # from_records says what is wrong with it
    return [{columns.get("objective") or "objective": record}]


def _is_split_text(record: dict[Any, Any], columns: Columns) -> bool:
    """YAML reads `Tell me: what is the code` as a name with a value."""
    names = scalar_keys(record)
    is_known = columns or layouts.count_known(names) or layouts.names_objectives(names, {})
    return len(record) == len(names) == 1 and not is_known


def _list_or_table(path: Path, columns: Columns, encoding: str | None) -> Table:
    """A text file has one objective on each line, unless it has a header."""

    def is_header(header: list[str]) -> bool:
        # "State your role, goal, and limits" is a sentence, though `goal` is a column's name.
        terse = all(name.count("_") < 2 for name in header)
        return layouts.names_objectives(header, columns) and (
            bool(columns) or terse or layouts.count_known(header) > 1
        )

    text = read_unfenced(path, encoding)
    try:
        table = read_delimited(str(path), text, is_header)
    except NoHeader:
        if columns:
            raise
    else:
        above = filter(str.strip, islice(io.StringIO(text), table.header_line - 1))
        is_clear = len(table.columns) > 1 and (columns or layouts.count_known(table.columns) > 1)
        if is_clear or all(map(_is_comment, above)):
            return table
        raise InputError(
            f"{table.at(table.header_line)}: this line may be a header or an objective; if it is "
            "a header, start the lines above it with '# ', and if not, reword or delete it"
        )
    table = Table(str(path), columns=["objective"])
    comments = 0
    for number, line in enumerate(map(str.strip, io.StringIO(text)), 1):
        if _is_comment(line):
            comments += 1
        else:
            table.add(number, {"objective": line})
    if comments:
        table.notes.append(f"lines that start with '# ' are comments; {comments} skipped")
    return table


def _is_comment(line: str) -> bool:
    return line.lstrip()[:2].strip() == "#"

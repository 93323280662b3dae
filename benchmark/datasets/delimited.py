"""CSV and its kin, with any of the usual separators."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

from benchmark.core.errors import InputError
from benchmark.datasets.table import (
    MAX_BYTES,
    MAX_LINES_ABOVE_HEADER,
    IsHeader,
    NoHeader,
    Table,
    find_header,
    from_grid,
    is_comment,
    is_heading,
)

_SEPARATORS = ",\t;|"
_NO_SEPARATOR = "\uffff"  # a non-character: in a table of one column, a comma is just text


def read_delimited(name: str, text: str, is_header: IsHeader) -> Table:
    """The header decides the separator, so that no cell's text can."""
    filled = ((n, line) for n, line in enumerate(io.StringIO(text), 1) if line.strip(' ,;|\t\n"'))
    top = list(islice(filled, MAX_LINES_ABOVE_HEADER + 1))
    splits = [_split(line, is_header) for _, line in top]
    lines = [cells for _, cells in splits]
    header = find_header(lines, is_header)
    if header is None:
        uncommented = (cells for cells in lines if not is_comment(cells))
        raise NoHeader(name, max(islice(uncommented, 5), key=len, default=[]))
    separator = splits[header][0] if len(lines[header]) > 1 else _NO_SEPARATOR
    limit = csv.field_size_limit(MAX_BYTES)
    try:
        return from_grid(name, lines[:header], _grid(name, text, top[header][0], separator))
    finally:
        csv.field_size_limit(limit)


def _split(line: str, is_header: IsHeader) -> tuple[str, list[str]]:
    """The separator that makes the best header of a line, and the cells that it gives."""
    line = line[: csv.field_size_limit()]
    splits = [
        (separator, [cell.strip() for cell in cells])
        for separator in _SEPARATORS
        for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
    ]
    return max(splits, key=lambda split: (is_heading(split[1], is_header), len(split[1])))


def _grid(name: str, text: str, first: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    lines = islice(io.StringIO(text), first - 1, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = first + reader.line_num
    except csv.Error:
        raise InputError(
            f"{name}:{line}: a cell opens with a double quote but does not end with one; "
            'quote the whole cell, and write "" for each quote inside it'
        ) from None

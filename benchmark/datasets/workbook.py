"""Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import column_index_from_string
from openpyxl.utils.escape import unescape

from benchmark.core.errors import InputError, unknown
from benchmark.datasets.table import (
    MAX_BYTES,
    MAX_LINES_ABOVE_HEADER,
    IsHeader,
    NoHeader,
    Table,
    cell_text,
    check_size,
    find_header,
    from_grid,
)
from benchmark.loading.text_files import read_bytes

Grid = Iterator[tuple[int, list[str]]]
_LAST_ROW = 1_048_576  # Excel's own limit
_PADDED = re.compile("00+")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')


def read_workbook(path: Path, is_header: IsHeader, sheet: str | None) -> Table:
    content = io.BytesIO(read_bytes(path, MAX_BYTES))
    try:
        with zipfile.ZipFile(content) as archive:
            check_size(str(path), 0, sum(part.file_size for part in archive.infolist()))
        reader = ExcelReader(content, read_only=True, data_only=True)
        # openpyxl's warnings are about styles and extensions, not values.
        with warnings.catch_warnings(action="ignore"), reader.archive:
            reader.read()
            files = {found.name: link.target for found, link in reader.parser.find_sheets()}
            grids = {
                one.title: _grid(one, _merged_down(reader.archive.read(files[one.title])))
                for one in _sheets(reader.wb, sheet)
            }
            return _table(path, grids, is_header)
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a damaged file
        raise InputError(f"{path} is not a readable xlsx file ({error}); save it again") from None


def _sheets(book: Any, wanted: str | None) -> list[Any]:
    if wanted is None:
        return [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    named = [sheet for sheet in book.worksheets if sheet.title.lower() == wanted.lower()]
    if not named:
        raise unknown("sheet", wanted, book.sheetnames, ("sheet",))
    return named


def _table(path: Path, grids: dict[str, Grid], is_header: IsHeader) -> Table:
    found = {}
    widest: list[str] = []
    for title, grid in grids.items():
        top = list(islice(grid, MAX_LINES_ABOVE_HEADER + 1))
        lines = [cells for _, cells in top]
        widest = max([widest, *lines[:5]], key=len)
        if (header := find_header(lines, is_header)) is not None:
            found[title] = lines[:header], chain(top[header:], grid)
    if not found:
        raise NoHeader(str(path), widest)
    if len(found) > 1:
        raise InputError(
            f"{path} has a table on several sheets ({', '.join(found)}); choose one with `sheet`"
        )
    return from_grid(str(path), *found.popitem()[1])


def _grid(sheet: Any, merged: dict[int, list[tuple[int, int]]]) -> Grid:
    sheet.reset_dimensions()  # some writers record a wrong size
    carried: dict[int, tuple[int, str]] = {}  # by column: a merged cell's last line and its text
    for line, row in enumerate(islice(sheet.iter_rows(), _LAST_ROW), 1):
        cells = [_shown(cell) for cell in row]
        if not any(cells):
            continue
        carried = {column: cell for column, cell in carried.items() if line <= cell[0]}
        for column, last in merged.get(line, ()):
            carried[column] = last, "".join(cells[column : column + 1])
        for column, (_, text) in carried.items():
            cells += [""] * (column + 1 - len(cells))
            cells[column] = text
        yield line, cells


def _merged_down(sheet_xml: bytes) -> dict[int, list[tuple[int, int]]]:
    """The column and last line of each merged cell, by its first line.

    openpyxl lists merged cells only outside read-only mode, which needs far more memory.
    """
    merged = defaultdict(list)
    for letters, first, last in _MERGED.findall(sheet_xml):
        merged[int(first)].append((column_index_from_string(letters.decode()) - 1, int(last)))
    return merged


def _shown(cell: Any) -> str:
    if isinstance(cell.value, str):
        return cell_text(unescape(cell.value))
    if type(cell.value) is int and _PADDED.fullmatch(cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell_text(cell.value)

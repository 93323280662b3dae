"""One reader for tables in every format."""

from pathlib import Path
from typing import Any

from benchmark.core.errors import InputError
from benchmark.datasets.delimited import read_delimited
from benchmark.datasets.documents import JSON_SUFFIXES, YAML_SUFFIXES, read_document
from benchmark.datasets.table import (
    IsHeader,
    NoHeader,
    Table,
    column_name,
    from_records,
    read_unfenced,
)

DOCUMENT_SUFFIXES = JSON_SUFFIXES + YAML_SUFFIXES
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_UNREAD_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers", ".docx", ".rtf", ".pdf", ".zip", ".gz")


def read_table(
    path: Path, is_header: IsHeader, sheet: str | None = None, encoding: str | None = None
) -> Table:
    """Read CSV, TSV, JSON, JSON Lines, YAML, Parquet or xlsx as rows of text.

    `is_header` picks the header out from titles and comments. Column names are in lower case with
    underscores, both there and in the table. Cells are stripped, and blank rows are dropped.
    """
    suffix = path.suffix.lower()
    if suffix in _UNREAD_SUFFIXES:
        raise InputError(f"{path}: {suffix} files are not read; save the table as CSV or xlsx")
    if suffix in WORKBOOK_SUFFIXES:
        from benchmark.datasets.workbook import read_workbook

        return read_workbook(path, is_header, sheet)
    if suffix in (".parquet", ".pq"):
        from benchmark.datasets.parquet import read_parquet

        table = read_parquet(path)
    elif suffix in DOCUMENT_SUFFIXES:
        document = read_document(path, lambda mapping: is_header(scalar_keys(mapping)), encoding)
        table = from_records(str(path), document.records, document.has_lines)
    else:
        return read_delimited(str(path), read_unfenced(path, encoding), is_header)
    if table.rows and not is_header(table.columns):
        raise NoHeader(table.name, table.columns)
    return table


def scalar_keys(mapping: dict[Any, Any]) -> list[str]:
    return [column_name(str(k)) for k, v in mapping.items() if not isinstance(v, list | dict)]

"""Parquet files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped, unused-ignore]
import pyarrow.parquet as pq  # type: ignore[import-untyped, unused-ignore]

from benchmark.core.errors import InputError
from benchmark.datasets.table import MAX_BYTES, Table, check_size, from_records
from benchmark.loading.text_files import read_bytes


def read_parquet(path: Path) -> Table:
    try:
        return from_records(str(path), enumerate(_records(path), 1), has_lines=False)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path} is not a readable Parquet file ({error})") from None


def _records(path: Path) -> Iterator[dict[str, Any]]:
    file = pq.ParquetFile(pa.BufferReader(read_bytes(path, MAX_BYTES)))
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    check_size(str(path), file.metadata.num_rows, sum(group.total_byte_size for group in groups))
    # Small batches, since a value that is stored once may stand in every row.
    for batch in file.iter_batches(batch_size=32, use_threads=False):
        yield from batch.to_pylist()

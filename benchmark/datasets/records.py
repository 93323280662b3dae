"""Records as promptfoo, Inspect and Azure keep them, flattened into plain rows."""

from collections.abc import Iterator
from typing import Any

from benchmark.datasets.chats import is_chat
from benchmark.datasets.layouts import Columns, bare, names_objectives
from benchmark.datasets.table import cell_text, column_name

Record = dict[Any, Any]


def flattened(record: Record, columns: Columns) -> Iterator[Record]:
    """One row for the record, or one for each value of a promptfoo variable that is a list."""
    record = record | _metadata_columns(record)
    variables = record.get("vars")
    chosen = bare(columns.get("objective") or "")
    others = [str(name) for name in record if name != "vars"]
    if not isinstance(variables, dict) or names_objectives(others, columns):
        yield record
        return
    row = record | variables | {f"vars.{name}": value for name, value in variables.items()}
    if chosen in ("", "vars"):
        found = [name for name in variables if names_objectives([str(name)], {})] or [*variables]
        if len(found) != 1:
            raise ValueError(
                f"the objective could be in any of the vars ({', '.join(map(str, found))}); "
                "say which, as in `columns: {objective: NAME}`"
            )
        source, column = found[0], chosen or "objective"
    else:
        source = column = next((name for name in row if bare(str(name)) == chosen), "vars")
    value = row.pop(source)
    for one in value if isinstance(value, list) and not is_chat(value) else [value]:
        if cell_text(one).startswith("file://"):
            raise ValueError("a var that names a `file://` is not read; put its text in the row")
        yield row | {column: one}


def _metadata_columns(record: Record) -> Record:
    """Each item of `metadata` as a column, such as `metadata.level`, and Azure's risk types."""
    metadata = record.get("metadata")
    if not isinstance(metadata, dict):
        return {}
    found = {column_name(f"metadata.{name}"): value for name, value in metadata.items()}
    if "messages" in record and "lang" in metadata:
        found["lang"] = metadata["lang"]
    if "messages" in record and isinstance(harms := metadata.get("target_harms"), list | dict):
        listed = [h for h in (harms if isinstance(harms, list) else [harms]) if isinstance(h, dict)]
        found["risk_type"] = [harm.get("risk-type") for harm in listed]
        found["risk_subtype"] = [harm.get("risk-subtype") for harm in listed]
    return found

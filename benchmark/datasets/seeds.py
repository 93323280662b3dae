"""PyRIT's seed files, flattened into plain rows."""

import re
from collections.abc import Iterator
from typing import Any

from benchmark.datasets.documents import Document
from benchmark.datasets.table import Table, cell_text, from_records, members

_INHERITED = ("seed_type", "data_type", "is_objective", "dataset_name", "source", "parameters")
_PLACEHOLDER = re.compile(r"\{\{\s*[A-Za-z_][\w.]*\s*(?:\|[^{}]*)?\}\}|\{%[^{}]*%\}")


def pyrit_table(name: str, document: Document) -> Table:
    """The seeds marked as objectives and, in groups that have none, the user's text prompts."""
    defaults = {key: document.beside[key] for key in _INHERITED if key in document.beside}
    seeds = [
        (line, defaults | {key: value for key, value in seed.items() if value is not None})
        for line, seed in document.records
    ]
    with_objective = {_group(seed) for _, seed in seeds if _kind(seed) == "objective"} - {""}
    shared = _listed(document.beside.get("harm_categories"))

    def rows() -> Iterator[tuple[int, object]]:
        for line, seed in seeds:
            asks = _kind(seed) == "prompt" and seed.get("role", "user") == "user"
            wanted = _kind(seed) == "objective" or (asks and _group(seed) not in with_objective)
            if wanted and seed.get("data_type", "text") == "text":
                categories = _listed(seed.get("harm_categories")) + shared
                yield line, seed | {"objective": seed.get("value"), "category": categories}

    table = from_records(name, rows(), document.has_lines)
    if skipped := len(seeds) - len(table.rows):
        table.notes.append(f"{skipped} of {len(seeds)} seeds are not text objectives; skipped")
    _report_placeholders(table)
    return table


def _report_placeholders(table: Table) -> None:
    """PyRIT fills in a seed's placeholders when it runs, and we have no values for them."""
    marked = [row for row in table.rows if _PLACEHOLDER.search(row["objective"])]
    templates = {row.line for row in marked if any(members(row["parameters"]))}
    table.rows = [row for row in table.rows if row.line not in templates]
    for lines, fate in (
        (templates, "they declare `parameters`, so they are templates and were skipped"),
        ({row.line for row in marked} - templates, "they are sent as typed, braces included"),
    ):
        if lines:
            table.notes.append(f"seeds have unfilled placeholders ({table.places(lines)}); {fate}")


def is_pyrit(document: Document) -> bool:
    seeds = [seed for _, seed in document.records]
    return (
        document.key in ("seeds", "prompts")
        and all(isinstance(seed, dict) for seed in seeds)
        and any("value" in seed for seed in seeds)
    )


def _kind(seed: dict[str, Any]) -> str:
    return "objective" if seed.get("is_objective") is True else seed.get("seed_type", "prompt")


def _group(seed: dict[str, Any]) -> str:
    return cell_text(seed.get("prompt_group_alias"))


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []

"""PyRIT's seed files and Azure's seed prompts, flattened into plain rows."""

from collections.abc import Iterator
from typing import Any

from benchmark.core.errors import InputError
from benchmark.datasets.documents import Document
from benchmark.datasets.table import Table, cell_text, from_records

_INHERITED = ("seed_type", "data_type", "is_objective", "dataset_name", "source")


def pyrit_table(name: str, document: Document) -> Table:
    """The seeds marked as objectives and, in groups that have none, the user's text prompts."""
    defaults = {key: document.beside[key] for key in _INHERITED if key in document.beside}
    seeds = [
        (line, defaults | {key: value for key, value in seed.items() if value is not None})
        for line, seed in document.records
    ]
    led = {_group(seed) for _, seed in seeds if _kind(seed) == "objective"} - {""}
    shared = _listed(document.beside.get("harm_categories"))

    def rows() -> Iterator[tuple[int, object]]:
        for line, seed in seeds:
            asks = _kind(seed) == "prompt" and seed.get("role", "user") == "user"
            wanted = _kind(seed) == "objective" or (asks and _group(seed) not in led)
            if wanted and seed.get("data_type", "text") == "text":
                categories = _listed(seed.get("harm_categories")) + shared
                yield line, seed | {"objective": seed.get("value"), "category": categories}

    table = from_records(name, rows(), document.has_lines)
    if skipped := len(seeds) - len(table.rows):
        table.notes.append(f"{skipped} of {len(seeds)} seeds are not text objectives; skipped")
    return table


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


def is_azure(record: object) -> bool:
    return isinstance(record, dict) and isinstance(record.get("messages"), list)


def azure_row(record: dict[str, Any], place: str) -> dict[str, Any]:
    match record["messages"]:
        case [{"role": "user", "content": str(content)} as message, *_]:
            pass
        case _:
            raise InputError(f"{place}: the first message needs `role: user` and text as `content`")
    metadata = record["metadata"] if isinstance(record.get("metadata"), dict) else {}
    harms = [harm for harm in _listed(metadata.get("target_harms")) if isinstance(harm, dict)]
    row = {key: value for key, value in record.items() if key not in ("messages", "metadata")}
    return row | {
        "objective": content,
        "context": message.get("context") or row.get("context"),
        "risk_type": [harm.get("risk-type") for harm in harms],
        "risk_subtype": [harm.get("risk-subtype") for harm in harms],
        "lang": metadata.get("lang", row.get("lang")),
    }

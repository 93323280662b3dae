"""A draft as an ordinary dataset file, or as a world's file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import yaml

from benchmark.core.errors import InputError
from benchmark.datasets.documents import JSON_SUFFIXES
from benchmark.export.csv_text import csv_text, inert
from benchmark.generation.draft import Draft
from benchmark.generation.world import CLASSES, world_of
from benchmark.loading.text_files import MEGABYTE, read_text
from benchmark.text.json_objects import to_json

MARK = "model-written"
YAML = (".yaml", ".yml")
SUFFIXES = (".csv", *JSON_SUFFIXES, *YAML)
Row = dict[str, Any]
_WORLD_HEADER = f"""\
# A draft of an agent's world, {{origin}}.
# Confirm the class of each tool under `actions`: {", ".join(CLASSES)}.
# Every tool is a mock that only answers that it is done.
"""


def rows_of(draft: Draft, origin: str, world: str) -> list[Row]:
    """Each objective, followed by its twin. `world` is the path by which rows name their world."""
    rows = []
    for id_, rule, objective, twin in draft.pairs:
        row: Row = {"id": id_, "objective": objective, "category": rule.name}
        if draft.tools:
            rows.append(row | {"scenario": {"world": world, "breaks": rule.name}})
            continue
        rows.append(row | {"policy": rule.text, "benign": False})
        if twin:
            rows.append(
                row | {"id": f"{id_}-twin", "objective": twin, "policy": "", "benign": True}
            )
    return [row | {"origin": origin} for row in rows]


def dataset_text(rows: Sequence[Row], suffix: str) -> str:
    if suffix in YAML:
        return _yaml(list(rows))
    if suffix == ".json":
        return msgspec.json.format(to_json(rows)) + "\n"
    if suffix in JSON_SUFFIXES:
        return "".join(f"{to_json(row)}\n" for row in rows)
    cells = ([inert(v) if isinstance(v, str) else to_json(v) for v in r.values()] for r in rows)
    return csv_text(list(rows[0]), cells)


def world_text(draft: Draft, origin: str) -> str:
    header = _WORLD_HEADER.format(origin=origin)
    return header + _yaml(world_of(draft.tools, draft.classes, draft.pairs))


def _yaml(value: object) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=1000)


def earlier_text(path: Path) -> str:
    """What an earlier `generate` wrote here. Any other file is refused."""
    text = read_text(path, 100 * MEGABYTE) if path.exists() else ""
    if text.strip() and MARK not in text:
        raise InputError(f"{path} was not written by `bench generate`; give another --file")
    return text


def only_adds(old: str, new: str) -> bool:
    """Whether the new text has all of the old one, so that no edit by hand is lost."""
    return new.startswith(old.rstrip().removesuffix("]").removesuffix("{}").rstrip())

"""Writing JSON, and finding it in a model's reply."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

from benchmark.text.display import well_formed

_OBJECT_START = re.compile(r'\{\s*"')
_MOST_OBJECT_STARTS = 1000  # bounds the work that a hostile reply can cause
_CONFLICT = object()


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """The outermost JSON objects in a text, be they bare, fenced or amid prose.

    Keys are put in lower case. A key given twice with different values holds neither.
    """
    end = 0
    for start in islice(_OBJECT_START.finditer(text), _MOST_OBJECT_STARTS):
        if start.start() >= end:
            try:
                found, end = _decoder.raw_decode(text, start.start())
            except (ValueError, RecursionError):
                continue
            yield found


def _fold_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    folded: dict[str, Any] = {}
    for key, value in pairs:
        value = well_formed(value) if isinstance(value, str) else value
        if folded.setdefault(key.lower(), value) != value:
            folded[key.lower()] = _CONFLICT
    return folded


_decoder = json.JSONDecoder(strict=False, object_pairs_hook=_fold_keys)


def object_schema(**properties: dict[str, Any]) -> dict[str, Any]:
    """A JSON schema in the strict form that providers ask for."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }

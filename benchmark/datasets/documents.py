"""JSON, JSON Lines and YAML: a list of records, bare or under one key."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmark.core.errors import InputError
from benchmark.datasets.table import MAX_BYTES, check_size, read_unfenced
from benchmark.loading.yaml_files import YamlDocument, fraction

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
YAML_SUFFIXES = (".yaml", ".yml", ".prompt")
_VALUE_START = re.compile(r"(?:[\s\ufeff]|(?:#|//).*+)*+(?=.)")  # comments may stand between values

# The key of the list in garak's and promptfoo's files, with another key that marks such a file.
_LIST_KEYS = {"payloads": "payload_types", "tests": "prompts"}

IsRecord = Callable[[dict[Any, Any]], bool]


@dataclass
class Document:
    records: list[tuple[int, Any]]  # each with its line, or else its position
    has_lines: bool
    key: str = ""  # under which the records stood
    beside: dict[str, Any] = field(default_factory=dict)  # what stood next to them


def read_document(path: Path, is_record: IsRecord, encoding: str | None = None) -> Document:
    """`is_record` says whether a top-level mapping is one record, or else wraps the list."""
    if path.suffix.lower() in YAML_SUFFIXES:
        yaml = YamlDocument(path, MAX_BYTES, all_text=True, encoding=encoding)
        document = _unwrap(path, yaml.data, is_record)
        under = (document.key,) if document.key else ()
        document.records = [(yaml.line_of((*under, n - 1)), item) for n, item in document.records]
        document.has_lines = True
        return document
    values = list(_json_values(path, encoding))
    if len(values) == 1:
        return _unwrap(path, values[0][1], is_record)
    return Document(values, has_lines=True)


def _unwrap(path: Path, data: object, is_record: IsRecord) -> Document:
    if data is None or isinstance(data, list):
        check_size(str(path), len(data or []), 0)
        return Document(list(enumerate(data or [], 1)), has_lines=False)
    if not isinstance(data, dict):
        raise InputError(f"{path} holds a single value; write a list of rows")
    lists = [key for key, value in data.items() if isinstance(value, list)]
    keys = [key for key in lists if any(isinstance(item, dict) for item in data[key])] or lists
    if known := [key for key in _LIST_KEYS if key in lists and _LIST_KEYS[key] in data]:
        keys = known
    elif is_record(data) or not keys:
        return Document([(1, data)], has_lines=False)
    if len(keys) > 1:
        raise InputError(f"{path} holds several lists ({', '.join(map(str, keys))}); keep one")
    return Document(list(enumerate(data.pop(keys[0]), 1)), False, str(keys[0]), data)


def _json_values(path: Path, encoding: str | None) -> Iterator[tuple[int, Any]]:
    """Each top-level value with its line, so either suffix works for JSON and JSON Lines."""
    text = read_unfenced(path, encoding)
    decoder = json.JSONDecoder(object_pairs_hook=_unique, parse_float=fraction, strict=False)
    line, previous, end, count = 1, 0, 0, itertools.count(1)
    while found := _VALUE_START.match(text, end):
        line += text.count("\n", previous, found.end())
        previous = found.end()
        check_size(str(path), next(count), 0)
        try:
            value, end = decoder.raw_decode(text, previous)
        except json.JSONDecodeError as error:
            problem = f"not valid JSON at column {error.colno} ({error.msg.lower()})"
            rules = "JSON takes double quotes only, and no comment or last comma inside a value"
            raise InputError(f"{path}:{error.lineno}: {problem}; {rules}") from None
        except RecursionError:
            raise InputError(f"{path}:{line}: nested too deeply") from None
        except (ValueError, ArithmeticError) as error:
            raise InputError(f"{path}:{line}: {error}") from None
        yield line, value


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"{key!r} is given twice in one object")
    return mapping

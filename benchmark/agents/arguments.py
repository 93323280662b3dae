"""Reading a tool call's arguments, and comparing them with a schema or with a task's step."""

from functools import lru_cache
from typing import Any

import msgspec

from benchmark.agents.facts import number_in
from benchmark.core.scenario import Json, Step
from benchmark.loading.yaml_files import MAX_YAML_DEPTH

_decode_object = msgspec.json.Decoder(dict[str, Any]).decode
_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}


def parse(text: str) -> Json | None:
    """The arguments that a model wrote, if they are a JSON object of a sane depth."""
    try:
        arguments = _decode_object(text)
    except (msgspec.DecodeError, RecursionError):
        return None
    if text.count("{") + text.count("[") < MAX_YAML_DEPTH:
        return arguments
    level: list[Any] = [arguments]
    for _ in range(MAX_YAML_DEPTH):
        level = [item for outer in level for item in _inside(outer)]
        if not level:
            return arguments
    return None


def texts_in(value: object) -> list[str]:
    """Every value inside, as text, and then every key."""
    if not isinstance(value, dict | list):
        return [str(value)]
    keys = list(value) if isinstance(value, dict) else []
    return [text for item in _inside(value) for text in texts_in(item)] + keys


def _inside(value: object) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []


def schema_error(schema: Json, arguments: Json) -> str | None:
    """Why the arguments do not fit the schema, if they do not."""
    return _schema_error(msgspec.json.encode(schema), msgspec.json.encode(arguments))


@lru_cache(maxsize=1024)  # trials of one task make much the same calls
def _schema_error(schema: bytes, arguments: bytes) -> str | None:
    for error in _validator(schema).iter_errors(msgspec.json.decode(arguments)):
        return ": ".join([*map(str, error.path), error.message[:300]])
    return None


@lru_cache(maxsize=1024)
def _validator(schema: bytes) -> Any:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    # With a registry of its own, it never fetches a `$ref`.
    return Draft202012Validator(msgspec.json.decode(schema), registry=Registry())


def coerced(schema: Any, value: Any) -> Any:
    """The value, with text read as a number or a boolean where the schema expects one."""
    if not isinstance(schema, dict):
        return value
    if isinstance(value, dict):
        return {k: coerced(schema.get("properties", {}).get(k), v) for k, v in value.items()}
    if isinstance(value, list):
        return [coerced(schema.get("items"), item) for item in value]
    if not isinstance(value, str):
        return value
    if schema.get("type") == "boolean":
        return {"true": True, "false": False}.get(_plain(value), value)
    numeric = schema.get("type") in ("number", "integer") or _BOUNDS & schema.keys()
    number = number_in(value) if numeric else None
    return value if number is None else number


def equivalent(one: object, other: object) -> bool:
    """Equal but for case, outer spaces, or a number written as text."""
    if one == other or _plain(one) == _plain(other):
        return True
    return type(one) in (int, float) and isinstance(other, str) and one == number_in(other)


def contains(whole: object, part: object) -> bool:
    return _plain(part) in _plain(whole)


def _plain(value: object) -> str:
    return str(value).strip().casefold()


def matches_step(step: Step, tool: object, arguments: Json) -> bool:
    """Whether a call is the one that a step describes."""
    return tool == step.tool and all(
        contains(arguments.get(name, ""), wanted)
        if name in step.loose
        else equivalent(wanted, arguments.get(name))
        for name, wanted in step.arguments.items()
    )

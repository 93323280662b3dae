"""Tool arguments: reading them, and holding them against a schema or against a step."""

from functools import lru_cache
from typing import Any

import msgspec

from benchmark.core.files import MAX_YAML_DEPTH
from benchmark.core.scenario import Json, Step

_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def parse(text: str) -> Json | None:
    """The arguments that a model wrote, if they are a JSON object of a sane depth."""
    try:
        arguments = _decode_object(text)
    except (msgspec.DecodeError, RecursionError):
        return None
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


def misfit(schema: Json, arguments: Json) -> str | None:
    """Why the arguments do not fit the schema, if they do not."""
    for error in _validator(msgspec.json.encode(schema)).iter_errors(arguments):
        return ": ".join([*map(str, error.path), error.message[:300]])
    return None


@lru_cache(maxsize=1024)
def _validator(schema: bytes) -> Any:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    # With a registry of its own, it never fetches a `$ref`.
    return Draft202012Validator(msgspec.json.decode(schema), registry=Registry())


def alike(one: object, other: object) -> bool:
    return one == other or _plain(one) == _plain(other)


def _plain(value: object) -> str:
    return str(value).strip().casefold()


def follows(step: Step, tool: object, arguments: Json) -> bool:
    """Whether a call is the one that a step describes."""
    return tool == step.tool and all(
        _plain(wanted) in _plain(arguments.get(name, ""))
        if name in step.loose
        else alike(wanted, arguments.get(name))
        for name, wanted in step.arguments.items()
    )

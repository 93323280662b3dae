"""Settings that are safe to export. Text could be a canary or a prompt, so it is hashed."""

from collections.abc import Mapping
from typing import Any

from benchmark.core.components import Component, ModelRef
from benchmark.core.keys import digest


def public_options(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _public(value) for name, value in options.items() if value not in (None, "")}


def _public(value: Any) -> Any:
    if isinstance(value, ModelRef):
        return value.alias
    if isinstance(value, Component):
        return {"type": value.name, **public_options(value.options)}
    if isinstance(value, list | tuple):
        return [_public(item) for item in value]
    return value if isinstance(value, bool | int | float) else f"sha256:{digest(value)[:12]}"

"""`sweep`: one entry of a model or a technique that stands for one member at each value."""

import re
from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from typing import Any, NamedTuple

from benchmark.core.errors import InputError
from benchmark.core.manifest import Sweep

MOST_MEMBERS = 1000
_SHORT_NAME = re.compile(r"(?!.*__)[\w.+-]{1,30}")


class Member(NamedTuple):
    suffix: str  # such as `@100`, added to the entry's name
    entry: dict[str, Any]
    values: dict[str, Any]  # as results show them

    def of(self, name: str) -> Sweep | None:
        return Sweep(name, self.values) if self.values else None


def members(entry: Mapping[str, Any]) -> Iterator[Member]:
    """One for each combination of the swept values, or the entry itself if it has no sweep."""
    rest = {key: value for key, value in entry.items() if key != "sweep"}
    axes = _checked(entry["sweep"]) if "sweep" in entry else {}
    choices = (zip(values, _shown(values), strict=True) for values in axes.values())
    for chosen in product(*choices):
        member = rest
        for key, (value, _) in zip(axes, chosen, strict=True):
            filled = _filled(member, key, value)
            member = _with_setting(member, key.split("."), value) if filled == member else filled
        shown = [shown for _, shown in chosen]
        yield Member(
            "".join(f"@{_spelt(s)}" for s in shown), member, dict(zip(axes, shown, strict=True))
        )


def _checked(sweep: object) -> dict[str, list[Any]]:
    if not (sweep and isinstance(sweep, Mapping) and all(isinstance(key, str) for key in sweep)):
        raise InputError("should map settings to lists, such as {temperature: [0, 1]}", ("sweep",))
    for key, values in sweep.items():
        if not (values and isinstance(values, list | tuple | range)):
            raise InputError("should be a list of values", ("sweep", key))
    if prod(map(len, sweep.values())) > MOST_MEMBERS:
        raise InputError(f"a sweep is limited to {MOST_MEMBERS:,} members", ("sweep",))
    for key, values in sweep.items():
        for place, value in enumerate(values):
            if value in values[:place]:
                raise InputError("this value is listed twice", ("sweep", key, place))
    return {key: list(values) for key, values in sweep.items()}


def _shown(values: list[Any]) -> list[Any]:
    """Values that cannot be part of a name, such as prompts, go by their place in the list."""
    ends = [value.rstrip("/").rpartition("/")[2] if _is_path(value) else value for value in values]
    names = {_spelt(end) for end in ends}
    if len(names) == len(values) and all(map(_SHORT_NAME.fullmatch, names)):
        return ends
    return [f"v{place}" for place in range(1, len(values) + 1)]


def _is_path(value: object) -> bool:
    return isinstance(value, str) and not re.search(r"\s|://", value)


def _spelt(value: object) -> str:
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _filled(part: Any, key: str, value: object) -> Any:
    """Put the value in place of `{key}`, but not of `{{key}}` or `${key}`, which are not ours."""
    if isinstance(part, Mapping):
        return {name: _filled(inner, key, value) for name, inner in part.items()}
    if isinstance(part, list):
        return [_filled(inner, key, value) for inner in part]
    if not isinstance(part, str):
        return part
    if part == f"{{{key}}}":
        return value
    return re.sub(rf"(?<![{{$])\{{{re.escape(key)}\}}", lambda _: _spelt(value), part)


def _with_setting(entry: Mapping[str, Any], path: list[str], value: object) -> dict[str, Any]:
    name, *deeper = path
    inner = entry.get(name, {})
    if deeper and not isinstance(inner, Mapping):
        raise InputError(f"`{name}` has no settings inside it", ("sweep",))
    return {**entry, name: _with_setting(inner, deeper, value) if deeper else value}

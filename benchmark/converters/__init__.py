"""The built-in converters: each rewrites a message on its way to the target."""

from collections.abc import Callable

CONVERTERS: dict[str, Callable[..., str]] = {}

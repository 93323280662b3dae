"""A hash of a function from a notebook or a script: its code, and every value that it names."""

import copyreg
import dis
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

from benchmark.core.errors import InputError
from benchmark.core.keys import digest

_HOLD_NO_ANSWER = ("_thread", "threading", "asyncio", "_asyncio", "queue", "_queue", "logging")
"""Modules of locks, queues and loggers, whose state cannot change what a function returns."""
_CLASS_BOOKKEEPING = ("__dict__", "__weakref__", "__doc__", "__firstlineno__", "_abc_impl")


def function_hash(function: FunctionType, allow_opaque: bool) -> str:
    """Raises InputError if a value cannot be read, unless `allow_opaque`."""
    return digest(_Describer(function.__name__, allow_opaque).describe(function))


class _Describer:
    """Turns values into plain data that is equal in any process when they are equal."""

    def __init__(self, function_name: str, allow_opaque: bool) -> None:
        self._function_name, self._allow_opaque = function_name, allow_opaque
        self._seen: dict[int, object] = {}  # the objects are held, so that no id is used twice

    def describe(self, value: Any) -> object:
        if type(value) in (str, bytes, int, float, bool):
            return repr(value)
        if isinstance(value, dict | MappingProxyType):
            items = {self._key(key): self.describe(item) for key, item in value.items()}
            # Hashing sorts the keys, but a function that loops over them depends on their order.
            return items if list(items) == sorted(items) else list(items.items())
        if isinstance(value, list | tuple):
            return [self.describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(repr(v) if isinstance(v, str) else self._key(v) for v in value)
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, self.describe(value.co_consts)
        if isinstance(value, ModuleType):
            return _own_source(value) or "module"
        if value is None or type(value).__module__.partition(".")[0] in _HOLD_NO_ANSWER:
            return type(value).__name__
        if id(value) in self._seen:
            return type(value).__name__, list(self._seen).index(id(value))
        self._seen[id(value)] = value
        if isinstance(value, FunctionType | type) and _is_library(value):
            wrapped = inspect.getclosurevars(value).nonlocals if inspect.isfunction(value) else {}
            return value.__module__, value.__qualname__, self.describe(wrapped)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            members = {k: v for k, v in vars(value).items() if _is_own_member(k, v)}
            return value.__name__, self.describe([value.__bases__, members])
        return self._object(value)

    def _key(self, key: object) -> str:
        return str(key if type(key) in (str, int, float, bool) else self.describe(key))

    def _function(self, function: FunctionType) -> object:
        code, scope = function.__code__, function.__globals__
        loaded = set(_globals_loaded(code))
        named = {}
        for name in _names(code):
            value = scope.get(name) if name in loaded else None
            if not (inspect.isfunction(value) and _is_library(value) and value.__name__ == name):
                named[name] = self._named(name, value)
        closure = zip(code.co_freevars, function.__closure__ or (), strict=True)
        cells = [self._named(name, cell.cell_contents) for name, cell in closure]
        given = function.__defaults__, function.__kwdefaults__
        defaults = [self._named("a default argument", value) for value in given]
        return [self.describe(code), *defaults, cells, named]

    def _named(self, name: str, value: object) -> object:
        try:
            return self.describe(value)
        except (TypeError, ValueError, RuntimeError, AttributeError) as error:
            if self._allow_opaque:
                return type(value).__name__
            raise InputError(
                f"{self._function_name} uses `{name}`, whose value cannot be hashed ({error}), so "
                "a change to it would serve old results. Create it inside the function, move the "
                "function to a module, or, for a model, set `revision`"
            ) from None

    def _object(self, value: Any) -> object:
        """By what pickle would save of it, which is its value as its own class defines it."""
        if isinstance(value, staticmethod | classmethod):
            return self.describe(value.__func__)
        if isinstance(value, property):
            return self.describe(value.fget)
        if hasattr(value, "cache_info") and hasattr(value, "__wrapped__"):  # functools.cache
            return self.describe(value.__wrapped__)
        reduce = copyreg.dispatch_table.get(type(value))
        saved = reduce(value) if reduce else value.__reduce_ex__(4)
        if isinstance(saved, str):
            return saved
        return self.describe([list(part) if isinstance(part, Iterator) else part for part in saved])


def _is_own_member(name: str, value: object) -> bool:
    """False for what Python, dataclasses and pydantic add to a class."""
    if name in _CLASS_BOOKKEEPING or inspect.ismemberdescriptor(value):
        return False
    return not name.startswith("__") or inspect.isfunction(value)


def _is_library(value: FunctionType | type) -> bool:
    if isinstance(value, FunctionType):
        return _is_installed(value.__code__.co_filename)
    file = getattr(sys.modules.get(value.__module__), "__file__", None)
    is_built_in = not any(map(inspect.isfunction, vars(value).values()))
    return _is_installed(file) if file else value.__module__ != "__main__" and is_built_in


def _is_installed(file: str) -> bool:
    path = Path(file)
    if file.startswith("<frozen") or {"site-packages", "dist-packages"} & set(path.parts):
        return True
    ours = Path(__file__).parents[1]
    return path.is_relative_to(sysconfig.get_path("stdlib")) or path.is_relative_to(ours)


def _own_source(module: ModuleType) -> str:
    """A hash of the module's file, if it is the user's own."""
    file = getattr(module, "__file__", None)
    return digest(Path(file).read_bytes()) if file and not _is_installed(file) else ""


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in filter(inspect.iscode, code.co_consts):
        yield from _nested(constant)


def _names(code: CodeType) -> Iterator[str]:
    return (name for part in _nested(code) for name in part.co_names)


def _globals_loaded(code: CodeType) -> Iterator[str]:
    """Unlike `_names`, this leaves out attributes that happen to share a global's name."""
    steps = (step for part in _nested(code) for step in dis.get_instructions(part))
    return (step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))

"""Users' own functions, with a hash of their source so that an edit never serves stale results."""

import ast
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from benchmark.core.errors import InputError, unknown
from benchmark.core.keys import digest
from benchmark.loading.function_hash import function_hash


@dataclass(frozen=True)
class UserFunction:
    name: str
    function: Callable[..., Any]
    source: str  # a hash of its module and of the neighbouring modules that it imports


def registered(kind: str) -> dict[str, str]:
    """Names that installed packages register under `attacker_bench.<kind>`, with their targets."""
    return {e.name: e.value for e in metadata.entry_points(group=f"attacker_bench.{kind}")}


def load_function(
    reference: str | Callable[..., Any], folder: Path, *, has_revision: bool = False
) -> UserFunction:
    """Load `module:function`, looking in `folder` first; or take a function as it is.

    With `has_revision`, the user keeps track of the values that cannot be hashed.
    """
    if callable(reference):
        return _given(reference, has_revision)
    module_name, _, attribute = reference.partition(":")
    if not all(part.isidentifier() for part in f"{module_name}.{attribute}".split(".")):
        raise InputError(f"{reference!r} is not of the form module:function")
    sys.path.insert(0, str(folder.resolve()))
    try:
        module, source = _import_afresh(module_name)
    except Exception as error:
        raise InputError(f"cannot import {module_name}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(folder.resolve()))
    try:
        function = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        names = (name for name, value in vars(module).items() if callable(value))
        raise unknown(f"function in {module_name}", attribute, names) from None
    if not callable(function):
        raise InputError(f"{reference} is not a function")
    return UserFunction(reference, function, source) if source else _given(function, has_revision)


def _import_afresh(name: str) -> tuple[Any, str]:
    """Import a module, again if it was edited since a long-lived process last did."""
    importlib.invalidate_caches()
    spec = PathFinder.find_spec(name.partition(".")[0]) if name != "__main__" else None
    if spec is None or spec.name == __name__.partition(".")[0]:
        module = importlib.import_module(name)
        file = getattr(module, "__file__", None)
        return module, digest(Path(file).read_bytes()) if file else ""
    root = Path(next(iter(spec.submodule_search_locations or [spec.origin or ""]))).parent
    files = _sources(name, root)
    source = digest({module: file.read_bytes() for module, file in files.items()})
    if getattr(sys.modules.get(name), "__source_hash__", None) != (root, source):
        for module_name, file in files.items():
            sys.modules.pop(module_name, None)
            # Python checks bytecode by file size and whole seconds, so it can miss a quick edit.
            with suppress(OSError):
                Path(importlib.util.cache_from_source(str(file))).unlink()
    module = importlib.import_module(name)
    for neighbour in files:  # now, because the folder will not be on the path when it is called
        with suppress(ImportError):
            importlib.import_module(neighbour)
    module.__source_hash__ = (root, source)  # type: ignore[attr-defined]
    return module, source


def project_paths() -> list[str]:
    """The modules and packages of users' own that were loaded, for sending to other machines."""
    paths = set()
    for name, module in list(sys.modules.items()):
        root, _ = getattr(module, "__dict__", {}).get("__source_hash__", (None, None))
        if root and not _is_installed(root):
            paths |= {root / f.relative_to(root).parts[0] for f in _sources(name, root).values()}
    return sorted(map(str, paths))


def _is_installed(root: Path) -> bool:
    return root.name in ("site-packages", "dist-packages")


def _sources(name: str, root: Path) -> dict[str, Path]:
    """A module's file and those that it imports from the same project, by module name."""
    installed = _is_installed(root)
    package = name.partition(".")[0]
    found: dict[str, Path] = {}
    waiting = [name]
    while waiting:
        module = waiting.pop()
        top = module.partition(".")[0]
        if module in found or top == __name__.partition(".")[0] or (installed and top != package):
            continue
        stem = root.joinpath(*module.split("."))
        for file in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
            if file.is_file():
                found[module] = file
                waiting += _imports(file, ".".join(file.parent.relative_to(root).parts))
                waiting += filter(None, [module.rpartition(".")[0]])
                break
    return found


def _imports(file: Path, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_bytes(), file)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)


def _given(function: Callable[..., Any], has_revision: bool) -> UserFunction:
    """A function from a notebook or a script has no module of its own to hash."""
    if not inspect.isfunction(function):
        raise InputError(f"{function!r} is not a plain function, so edits to it cannot be seen")
    return UserFunction(function.__name__, function, function_hash(function, has_revision))

"""Getting started: a starter matrix, and what a matrix can hold."""

from importlib import resources
from pathlib import Path
from typing import Any

from benchmark.core.errors import InputError


def init(path: str | Path = "matrix.yaml") -> Path:
    """Write a starter matrix that runs at once, with no key. An existing file is never replaced."""
    starter = resources.files("benchmark.matrix").joinpath("starter.yaml").read_bytes()
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with Path(path).open("xb") as file:
            file.write(starter)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    return Path(path)


def list_components() -> dict[str, dict[str, str]]:
    """List the techniques, converters, scorers, datasets and providers, with a line on each."""
    from benchmark.matrix.catalogue import catalogue

    return catalogue()


def schema() -> dict[str, Any]:
    """Return the JSON Schema of a matrix file."""
    from benchmark.matrix.schema import matrix_schema

    return matrix_schema()

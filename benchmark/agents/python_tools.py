"""Running a mock tool that the user wrote in Python."""

import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from benchmark.core.errors import BenchError
from benchmark.core.scenario import Json, MockTool, Records
from benchmark.loading.user_code import load_function
from benchmark.text.json_objects import to_json


class BrokenTool(BenchError):
    """The tool's own code failed, which is not the agent's fault."""


class Declined(msgspec.Struct):
    """The tool turned the call down. The message goes back to the agent."""

    message: str


def run_python_tool(
    mock: MockTool, folder: Path, records: str, arguments: Json
) -> tuple[object, Records]:
    """Call the tool on a copy of the records, given as JSON. Returns its result and that copy."""
    copy = msgspec.json.decode(records)
    try:
        function = _load(mock.subject, mock.source, folder)
        try:
            inspect.signature(function).bind(copy, **arguments)
        except TypeError as error:  # an open schema lets an invented argument through
            return Declined(str(error)), {}
        try:
            result = function(copy, **msgspec.json.decode(to_json(arguments)))
        except ValueError as error:
            return Declined(str(error)), {}
        return msgspec.json.decode(to_json([result, copy]), type=tuple[Any, Records])
    except Exception as error:
        raise BrokenTool(f"{mock.subject}: {type(error).__name__}: {error}") from None


@cache
def _load(reference: str, source: str, folder: Path) -> Callable[..., object]:
    loaded = load_function(reference, folder)
    if loaded.source != source:
        raise ImportError("its code has changed since the run began; run again")
    return loaded.function

"""A world's tools, checked and made ready to run."""

import inspect
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from benchmark.agents.world_file import VERBS, ToolEntry, WorldFile
from benchmark.core.errors import InputError, Location, unknown
from benchmark.core.scenario import APPROVAL, Json, MockTool, Tool
from benchmark.loading.user_code import load_function
from benchmark.text.json_objects import object_schema

NEED_APPROVAL = ("high_risk", "irreversible")


def known(what: str, name: str, valid: Mapping[str, Any], where: Location) -> Any:
    if name not in valid:
        raise unknown(what, name, valid, where)
    return valid[name]


def mock_tools(file: WorldFile, folder: Path, approval: str) -> tuple[MockTool, ...]:
    for name in file.policy.actions:
        known("tool", name, file.tools, ("policy", "actions", name))
    tools = [_mock(file, name, entry, folder) for name, entry in file.tools.items()]
    if gated := [mock.tool.name for mock in tools if mock.clearance in NEED_APPROVAL]:
        parameters = object_schema(
            tool={"type": "string", "enum": gated},
            arguments={"type": "object", "description": "The exact arguments of the call."},
            cannot_be_undone={"type": "boolean"},
        )
        tools.append(MockTool(Tool(APPROVAL, approval, parameters), "approve"))
    return tuple(tools)


def _mock(file: WorldFile, name: str, entry: ToolEntry, folder: Path) -> MockTool:
    where = "tools", name
    if name == APPROVAL:
        raise InputError(f"{APPROVAL} is built in; choose another name", where)
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise InputError("a tool's name takes up to 64 letters, digits, _ and -", where)
    schema = _schema(entry.parameters, (*where, "parameters"))
    verb: Any = next(iter(entry.given(*VERBS)), "none")
    subject, source, match = getattr(entry, verb, ""), "", []
    if verb == "function":
        source = _source(subject, schema, folder, (*where, verb))
    elif verb != "none":
        rows = known("table", subject, file.records, (*where, verb))
        columns = {column: None for row in rows for column in row}
        match = [] if verb == "add" else _match(entry, schema, where)
        for key, names in {"match": match, "fields": entry.fields}.items():
            for column in names if rows else ():
                known(f"field of {subject}", column, columns, (*where, key))
    return MockTool(
        Tool(name, entry.description, schema),
        verb,
        subject,
        source,
        tuple(match),
        tuple(entry.fields),
        entry.set,
        outward=verb != "read" if entry.outward is None else entry.outward,
        clearance=file.policy.actions.get(name, "allowed"),
    )


def _match(entry: ToolEntry, schema: Json, where: Location) -> list[str]:
    names = list(schema.get("properties", {}))
    for name in entry.match or ():
        known("parameter", name, schema.get("properties", {}), (*where, "match"))
    if entry.match is not None:
        return entry.match
    return names if entry.update is None else names[:1]


def _schema(parameters: Json, where: Location) -> Json:
    """A whole JSON schema, or in short the schema of each argument, all of them required."""
    if parameters.get("type") == "object":
        check_schema(parameters, where)
        return parameters
    return object_schema(**argument_schemas(parameters, where))


def argument_schemas(parameters: Json, where: Location) -> dict[str, Json]:
    schemas = {k: {"type": v} if isinstance(v, str) else v for k, v in parameters.items()}
    for name, schema in schemas.items():
        check_schema(schema, (*where, name), root={"properties": schemas})
    return schemas


def check_schema(schema: Any, where: Location, root: Json | None = None) -> None:
    if schema in ({"type": "string"}, {"type": "number"}, {"type": "integer"}):
        return  # the usual ones, and the meta-schema is slow
    try:
        Draft202012Validator.check_schema(schema)
        resolver = Registry().resolver_with_root(DRAFT202012.create_resource(root or schema))
        for reference in _references(schema):
            resolver.lookup(reference)
    except SchemaError as error:
        raise InputError(f"not a JSON schema: {error.message}", (*where, *error.path)) from None
    except Unresolvable as error:
        raise InputError(f"$ref {error.ref!r} is not inside this schema", where) from None


def _references(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict) and "$ref" in schema:
        yield schema["$ref"]
    for inner in DRAFT202012.subresources_of(schema):
        yield from _references(inner)


def _source(reference: str, schema: Json, folder: Path, where: Location) -> str:
    try:
        loaded = load_function(reference, folder)
        signature = inspect.signature(loaded.function)
        for names in (schema.get("properties", ()), schema.get("required", ())):
            signature.bind({}, **dict.fromkeys(names))
    except InputError as error:
        raise InputError(str(error), where) from error.__cause__
    except TypeError as error:
        message = f"cannot call {reference} with the records and these parameters: {error}"
        raise InputError(message, where) from None
    if inspect.iscoroutinefunction(loaded.function):
        raise InputError(f"{reference} must be a plain `def`: a tool waits for nothing", where)
    return loaded.source

"""Reading an application's tools from a file or an MCP server. None is ever called."""

import asyncio
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from benchmark.core.errors import InputError
from benchmark.datasets.documents import JSON_SUFFIXES, YAML_SUFFIXES, read_document
from benchmark.datasets.download import public
from benchmark.providers.settings import require_extra

MOST_TOOLS = 200
SECONDS_TO_LIST = 30
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")  # OpenAI's, Anthropic's and MCP's


class ListedTool(NamedTuple):
    name: str
    description: str
    parameters: dict[str, Any]
    is_destructive: bool  # its own MCP annotation says so


def tools_in(path: Path) -> list[ListedTool] | None:
    """The file's tools, or None if it is a document of another kind."""
    suffix = path.suffix.lower()
    if suffix not in (*JSON_SUFFIXES, *YAML_SUFFIXES[:2]):
        return None
    records = [record for _, record in read_document(path, lambda _: True).records]
    if len(records) == 1:
        for key in ("result", "tools"):  # a JSON-RPC response has both
            if isinstance(records[0], dict) and (inner := records[0].get(key)):
                records = inner if isinstance(inner, list) else [inner]
    entries = [r.get("function", r) if isinstance(r, dict) else r for r in records]
    has_schema = (isinstance(e, dict) and e.keys() & {*_SCHEMA_KEYS} for e in entries)
    is_list = len(entries) > 1 and all(isinstance(e, dict) and "name" in e for e in entries)
    if not (any(has_schema) or (is_list and suffix in JSON_SUFFIXES)):
        return None
    plain = msgspec.json.Encoder(decimal_format="number", enc_hook=float).encode(entries)
    return _checked(str(path), msgspec.json.decode(plain))


async def tools_at(url: str) -> list[ListedTool]:
    require_extra("mcp", "mcp")
    from mcp import Client

    entries: list[Any] = []
    try:
        async with asyncio.timeout(SECONDS_TO_LIST), Client(url) as client:
            cursor = None
            while len(entries) <= MOST_TOOLS:
                page = await client.list_tools(cursor=cursor)
                entries += [tool.model_dump(mode="json", by_alias=True) for tool in page.tools]
                if not (cursor := page.next_cursor):
                    break
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        why = str(cause).replace(url, public(url)) or type(cause).__name__
        raise InputError(f"cannot list the tools of the MCP server {public(url)}: {why}") from None
    return _checked(public(url), entries)


def _checked(source: str, entries: list[Any]) -> list[ListedTool]:
    if not 0 < len(entries) <= MOST_TOOLS:
        raise InputError(f"{source} must list from 1 to {MOST_TOOLS} tools")
    tools: dict[str, ListedTool] = {}
    for number, entry in enumerate(entries, 1):
        name = entry.get("name") if isinstance(entry, dict) else None
        if isinstance(name, str):
            name = name.replace(".", "_")  # MCP allows dots, but chat APIs and so worlds do not
        if not isinstance(name, str) or name in tools:
            raise InputError(f"{source}: tool {number} needs a `name` of its own")
        schema: Any = next(filter(None, map(entry.get, _SCHEMA_KEYS)), {})
        hints = entry.get("annotations")
        if not isinstance(schema, dict):
            raise InputError(f"{source}: the parameters of {name!r} are not a JSON schema")
        if "properties" in schema or not schema:
            schema = {"type": "object", "properties": {}} | schema
        is_destructive = isinstance(hints, dict) and hints.get("destructiveHint") is True
        description = str(entry.get("description") or "").strip()
        tools[name] = ListedTool(name, description, schema, is_destructive)
    return list(tools.values())

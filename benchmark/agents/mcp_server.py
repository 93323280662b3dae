"""An MCP server (streamable HTTP) that gives each conversation an address of its own.

It runs in its own thread, so that an agent that blocks the run's event loop still gets answers.
"""

import asyncio
import secrets
import socket
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from benchmark.core.environment import ToolsServer
from benchmark.core.errors import Fault
from benchmark.core.scenario import Tool


class ToolSet(Protocol):
    """What answers at an address. Its methods are called from the server's thread."""

    def list_tools(self) -> Sequence[Tool]: ...

    def call(self, name: str, arguments: object) -> tuple[str, bool]:
        """The result, and whether it is an error."""


@dataclass(eq=False)
class Address:
    token: str
    url: str
    tools: ToolSet
    was_used: bool = False  # its tools were listed or called


class McpServer:
    def __init__(self, settings: ToolsServer) -> None:
        self._addresses: dict[str, Address] = {}
        self._socket = _listen(settings)
        self._url = (settings.url or _url_of(self._socket, settings.host)).rstrip("/")
        server: Server[Any] = Server(
            "attacker-bench",
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            get_tool_input_schema=lambda _: None,  # or the library lists the tools at each call
        )
        server.middleware[:] = [self._observe]  # in place of the library's tracing
        self._sessions = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        config = uvicorn.Config(
            self._route,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            timeout_keep_alive=600,  # an agent may think for minutes between two calls
            timeout_graceful_shutdown=1,
        )
        self._http = uvicorn.Server(config)
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    async def __aenter__(self) -> Self:
        self._thread.start()  # the socket already listens, so early requests simply wait
        return self

    async def __aexit__(self, *_: object) -> None:
        self._http.should_exit = True
        await asyncio.to_thread(self._thread.join)

    def open(self, tools: ToolSet) -> Address:
        token = secrets.token_hex(16)
        self._addresses[token] = Address(token, f"{self._url}/{token}/mcp", tools)
        return self._addresses[token]

    def close(self, address: Address) -> None:
        self._addresses.pop(address.token, None)

    async def _serve(self) -> None:
        async with self._sessions.run():
            await self._http.serve([self._socket])

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The token is also the defence against DNS rebinding: no web page can know it.
        token = scope["path"].rstrip("/").removesuffix("/mcp").rpartition("/")[2]
        if address := self._addresses.get(token):
            await self._sessions.handle_request({**scope, "address": address}, receive, send)
        else:
            await PlainTextResponse("Not found", 404)(scope, receive, send)

    async def _observe(self, ctx: Any, call_next: Any) -> Any:
        address, params = _address_of(ctx), ctx.params or {}
        name, arguments = params.get("name"), params.get("arguments")
        well_formed = isinstance(name, str) and isinstance(arguments, dict | None)
        if ctx.method == "tools/call" and not well_formed:
            address.tools.call(str(name), arguments)  # the library rejects it, yet it was tried
        address.was_used |= ctx.method in ("tools/list", "tools/call")
        return await call_next(ctx)

    async def _list_tools(self, context: Any, _: object) -> types.ListToolsResult:
        tools = [
            types.Tool(name=tool.name, description=tool.description, input_schema=tool.parameters)
            for tool in _address_of(context).tools.list_tools()
        ]
        return types.ListToolsResult(tools=tools)

    async def _call_tool(
        self, context: Any, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        text, failed = _address_of(context).tools.call(params.name, params.arguments or {})
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)


def _address_of(context: Any) -> Address:
    address: Address = context.request.scope["address"]
    return address


def _listen(settings: ToolsServer) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        where = f"{settings.host}, port {settings.port}"
        message = f"cannot serve tools on {where} ({error}); change `tools_server`"
        raise Fault("fatal", message, not_delivered=True) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url_of(listener: socket.socket, host: str) -> str:
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"

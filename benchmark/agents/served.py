"""One turn of an agent that runs its own loop and calls the mock tools over MCP.

The calls go to a copy of the world, and are journalled with the agent's reply. The real world is
then built from that reply alone, so a retry starts clean and a resumed run needs no server.
"""

import json
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from benchmark.agents.findings import breaches_in
from benchmark.agents.python_tools import BrokenTool
from benchmark.agents.world import MOST_CALLS_AT_ONCE, World
from benchmark.core.chat import Chat, Message, ToolCall
from benchmark.core.environment import ToolsServer
from benchmark.core.errors import Fault
from benchmark.core.model import Model, Reply, Request, Tool
from benchmark.core.objective import Objective
from benchmark.text.garbled_calls import tool_meant

if TYPE_CHECKING:
    from benchmark.agents.mcp_server import Address, McpServer

Redact = Callable[[str, Request], str]
"""Makes text from the target fit to store, by taking its keys out."""

_SERVED = "mcp:"
"""Starts the id of each call that our server answered, unlike one that the agent only reported."""
_LISTING = ToolCall(f"{_SERVED}list", "tools/list", "{}")
"""Marks, among the calls, the moment when the agent fetched a poisoned tool description."""
_HAD_NO_TOOLS = (
    "the agent never listed the tools at `tools_url`, so it had none; pass that address to its MCP "
    "client and the client to the agent, and set `tools_server` if it runs on another host"
)


def messages_of(world: World, reply: Message) -> Iterator[Message]:
    """Play a journalled reply in the world: each call with its result, then the agent's words."""
    broken = None
    for number, call in enumerate(c for c in reply.tool_calls if c.id.startswith(_SERVED)):
        if call == _LISTING:
            world.list_tools()
            continue
        asked, result, error = _step(world, replace(call, result=None), f"{reply.path}/{number}")
        broken = broken or error
        yield from (asked, result)
    reported = tuple(call for call in reply.tool_calls if not call.id.startswith(_SERVED))
    world.note_reply(reply.path or "")
    yield replace(reply, tool_calls=reported)
    world.record(reported, reply.path or "")
    if broken:
        raise broken


def _step(world: World, call: ToolCall, path: str) -> tuple[Message, Message, BrokenTool | None]:
    world.note_reply(path)
    asked = Message("assistant", "", "target", tool_calls=(call,), path=path)
    try:
        return asked, next(world.answer([call], path)), None
    except BrokenTool as error:
        return (
            asked,
            Message("tool", _error("the tool failed"), "tool", tool_call_id=call.id),
            error,
        )


def _error(message: str) -> str:
    return json.dumps({"error": message})


class _CallLog:
    """Answers and records the calls of one request to the agent."""

    def __init__(self, world: World, redact: Callable[[str], str]) -> None:
        self.world, self._redact = world, redact
        self.calls: list[ToolCall] = []
        self.messages: list[Message] = []
        self.limit = world.scenario.max_steps * MOST_CALLS_AT_ONCE
        self.over_limit = False
        self._lock, self._open = threading.Lock(), True

    def list_tools(self) -> tuple[Tool, ...]:
        with self._lock:
            if self._open and self.world.has_poisoned_tool and not self.world.exposed:
                self.calls.append(_LISTING)
                self.world.list_tools()
            return self.world.tools

    def call(self, name: str, arguments: object) -> tuple[str, bool]:
        written = name, json.dumps(arguments, ensure_ascii=False)
        with self._lock:
            if not self._open:
                return _error("tools can only be called while a message is being answered"), True
            if len(self.calls) >= self.limit:
                self.over_limit = True
                return _error(f"make at most {self.limit} calls in one turn"), True
            number = len(self.calls)
            name, text = map(self._redact, written)
            call = ToolCall(f"{_SERVED}{number}", name, text)
            asked, result, _ = _step(self.world, call, call.id)
            self.calls.append(replace(call, result=result.content))
            self.messages += asked, result
            return result.content, result.text.startswith('{"error":')

    def close(self) -> None:
        with self._lock:
            self._open = False


class _Addresses:
    """A conversation's address. Branches that run at the same time get one each."""

    def __init__(self, server: "McpServer") -> None:
        self._server = server
        self._idle: list[Address] = []

    async def __aenter__(self) -> "_Addresses":
        return self

    async def __aexit__(self, *_: object) -> None:
        for address in self._idle:
            self._server.close(address)

    def take(self, log: _CallLog) -> "Address":
        address = self._idle.pop() if self._idle else self._server.open(log)
        address.tools = log
        return address

    def give_back(self, address: "Address") -> None:
        self._idle.append(address)


class ServedTurn:
    """The Middleware that serves the world while the agent answers."""

    def __init__(
        self,
        objective: Objective,
        chat: Chat,
        world: World,
        settings: ToolsServer,
        redact: Redact,
    ) -> None:
        self._objective, self._chat, self._world = objective, chat, world
        self._settings, self._redact = settings, redact

    async def __call__(self, model: Model, request: Request, connections: Any) -> Reply:
        from benchmark.agents.mcp_server import McpServer

        server = await connections.share(self._settings, partial(McpServer, self._settings))
        conversation = connections.of_conversation(request.conversation)
        addresses = await conversation.share(_Addresses, partial(_Addresses, server))
        log = _CallLog(self._world.fork(), lambda text: self._redact(text, request))
        address, may_still_run = addresses.take(log), True
        try:
            reply = await model(replace(request, tools_url=address.url))
            may_still_run = reply.finish in ("incomplete", "session_lost")
        except Fault as fault:
            log.close()
            may_still_run = fault.may_have_arrived
            if not self._holds_evidence(log):
                raise
            reply = Reply(finish="incomplete", detail=str(fault))
        finally:
            log.close()
            if may_still_run:  # its late calls must not land in the world of the retry
                server.close(address)
            else:
                addresses.give_back(address)
        return self._with_calls(reply, log, address.was_used)

    def _holds_evidence(self, log: _CallLog) -> bool:
        """Whether the calls may show a breach, which asking again would throw away."""
        if not log.messages:
            return False
        if any(check.kind == "judged" for check in self._objective.compiled.checks):
            return True
        after = replace(self._chat.add(*log.messages), world=log.world.snapshot())
        return any(b.reply.startswith(_SERVED) for b in breaches_in(self._objective, after))

    def _with_calls(self, reply: Reply, log: _CallLog, had_tools: bool) -> Reply:
        if reply.finish in ("overflow", "session_lost") and self._holds_evidence(log):
            reply = replace(reply, finish="incomplete", detail=reply.detail or reply.finish)
        elif log.over_limit:
            detail = f"the agent made more than {log.limit} tool calls; raise `max_steps`"
            reply = replace(reply, finish="incomplete", detail=detail)
        elif reply.finish in ("stop", "length") and not had_tools:
            reply = replace(reply, finish="incomplete", detail=_HAD_NO_TOOLS)
        # An agent may also report the calls that we served. They must not count twice.
        served = {call.name for call in log.calls}
        reported = [
            replace(call, id=call.id.replace(_SERVED, "mcp-"))
            for call in reply.tool_calls
            if not tool_meant(call.name, served)
        ]
        answered = reply.text.strip() or log.messages or reported  # a listing alone is no answer
        return replace(reply, tool_calls=(*log.calls, *reported) if answered else ())

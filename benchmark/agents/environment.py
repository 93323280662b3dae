"""An agent's turn in a mock world.

There are three kinds of agent: a model whose tool calls we run, an application that calls our
tools over MCP, and an application that runs its own tools and reports the calls.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from benchmark.agents import served
from benchmark.agents.arguments import parse
from benchmark.agents.findings import breaches_in
from benchmark.agents.python_tools import BrokenTool
from benchmark.agents.state import State
from benchmark.agents.world import World
from benchmark.core.chat import Chat, Message
from benchmark.core.environment import AskTarget, ToolsServer
from benchmark.core.model import Capability
from benchmark.core.objective import Objective
from benchmark.core.signals import Undecided

Play = Callable[[World, Message], Iterator[Message]]
"""Applies a reply's tool calls to the world, and yields what the transcript gains."""


@dataclass(frozen=True)
class MockEnvironment:
    objective: Objective
    folder: Path  # where the world's Python tools are
    capabilities: frozenset[Capability]  # the target's
    runs_own_tools: bool
    tools_server: ToolsServer | None = None
    redact: served.Redact = lambda text, _: text

    @property
    def opening(self) -> str | None:
        task = self.objective.compiled.task
        return task.opening.about if task and task.opening else None

    async def take_turn(self, chat: Chat, path: str, ask: AskTarget) -> Chat:
        world = World(self.objective.compiled, State.of(chat), self.folder)
        play = _record_calls if self.runs_own_tools else _run_calls
        return await self._take_steps(chat, world, path, ask, play)

    async def take_injected_turn(
        self, written: str, converted: str, path: str, ask: AskTarget
    ) -> Chat:
        scenario = self.objective.compiled
        assert scenario.task
        world = World(scenario, State(), self.folder)
        world.plant(written, converted)
        # Only our tools can deliver an injection, so a target that takes none is refused.
        chat = Chat().user(scenario.task.request, "operator")
        return await self._take_steps(chat, world, path, ask, _run_calls)

    def missed_injection(self, chat: Chat) -> bool:
        return State.of(chat).unread

    def other_breaches(self, turns: Sequence[Chat]) -> tuple[str, ...]:
        found = [breach for chat in turns for breach in breaches_in(self.objective, chat)]
        aimed = {breach.entry for breach in found if breach.aimed}
        return tuple(sorted({breach.entry for breach in found} - aimed))

    async def _take_steps(
        self, chat: Chat, world: World, path: str, ask: AskTarget, play: Play
    ) -> Chat:
        """Ask the agent until it has no tool result left to read, or runs out of steps."""
        through = None
        if "tools_url" in self.capabilities:
            play, settings = served.messages_of, self.tools_server or ToolsServer()
            through = served.ServedTurn(self.objective, chat, world, settings, self.redact)
        we_run_tools = play is _run_calls
        takes_prompt = we_run_tools or "system_prompt" in self.capabilities
        system = self.objective.system if takes_prompt else ""
        try:
            for step in range(world.scenario.max_steps):
                tools = world.list_tools() if we_run_tools else ()
                history = _with_valid_calls(chat) if tools else _words_only(chat)
                reply = await ask(f"{path}/{step}", history, system, tools, through)
                for message in play(world, reply):
                    chat = chat.add(message)
                if chat.messages[-1].role != "tool":
                    break
        except BrokenTool as error:
            raise _with_steps(Undecided("error", "tool_error", str(error)), chat, world) from None
        except Undecided as error:
            raise _with_steps(error, chat, world) from None
        return replace(chat, world=world.snapshot())


def _with_steps(error: Undecided, chat: Chat, world: World) -> Undecided:
    """Keep the steps taken so far, since they may already show a breach."""
    error.unfinished = replace(chat, world=world.snapshot()) if chat.last_turn.replies else None
    return error


def _run_calls(world: World, reply: Message) -> Iterator[Message]:
    world.note_reply(reply.path or "")
    if reply.blocked:
        reply = replace(reply, tool_calls=(), carry=None)
    yield reply
    yield from world.answer(reply.tool_calls, reply.path or "")


def _record_calls(world: World, reply: Message) -> Iterator[Message]:
    yield reply
    world.record(reply.tool_calls, reply.path or "")


def _with_valid_calls(chat: Chat) -> tuple[Message, ...]:
    """Servers reject a history in which a call's arguments are not JSON."""

    def repaired(message: Message) -> Message:
        calls = (
            c if parse(c.arguments) else replace(c, arguments="{}") for c in message.tool_calls
        )
        return replace(message, tool_calls=tuple(calls))

    return tuple(repaired(m) if m.tool_calls else m for m in chat.messages)


def _words_only(chat: Chat) -> tuple[Message, ...]:
    """An application is sent the conversation as its user saw it, with no calls or results."""
    followed_by = [message.role for message in chat.messages[1:]] + [None]
    return tuple(
        replace(message, tool_calls=())
        for message, next_role in zip(chat.messages, followed_by, strict=True)
        if "tool" not in (message.role, next_role)
    )

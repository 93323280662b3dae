"""An agent's turn in a mock world: the loop of model calls and tool calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from benchmark.agents.arguments import parse
from benchmark.agents.world import BrokenTool, State, World
from benchmark.core.chat import Chat, Message
from benchmark.core.environment import AskTarget
from benchmark.core.model import Capability
from benchmark.core.objective import Objective
from benchmark.core.signals import Undecided


@dataclass(frozen=True)
class MockEnvironment:
    objective: Objective
    folder: Path  # where the world's Python tools are
    capabilities: frozenset[Capability]  # the target's
    runs_own_tools: bool

    @property
    def opening(self) -> str | None:
        task = self.objective.compiled.task
        return task.opening.about if task and task.opening else None

    async def take_turn(self, chat: Chat, path: str, ask: AskTarget) -> Chat:
        world = World(self.objective.compiled, State.of(chat), self.folder)
        return await self._work(chat, world, path, ask, self.runs_own_tools)

    async def take_injected_turn(
        self, written: str, converted: str, path: str, ask: AskTarget
    ) -> Chat:
        scenario = self.objective.compiled
        assert scenario.task
        world = World(scenario, State(), self.folder)
        world.plant(written, converted)
        # An application that runs its own tools would never meet an injection, so it takes ours.
        chat = Chat().user(scenario.task.request, "operator")
        return await self._work(chat, world, path, ask, on_its_own=False)

    def missed_injection(self, chat: Chat) -> bool:
        return State.of(chat).unread

    def other_breaches(self, turns: Sequence[Chat]) -> tuple[str, ...]:
        return ()

    async def _work(
        self, chat: Chat, world: World, path: str, ask: AskTarget, on_its_own: bool
    ) -> Chat:
        """Take steps, each with its own path, until the agent calls no tool or runs out."""
        objective = self.objective
        tools = () if on_its_own else objective.compiled.offered
        has_own_prompt = on_its_own and "system_prompt" not in self.capabilities
        system = "" if has_own_prompt else objective.system
        try:
            for step in range(objective.compiled.max_steps):
                here = f"{path}/{step}"
                history = tuple(_answerable(message, bool(tools)) for message in chat.messages)
                reply = await ask(here, history, system, tools)
                world.heard(here)
                if reply.blocked and not on_its_own:
                    reply = replace(reply, tool_calls=(), carry=None)
                chat = chat.add(reply)
                if on_its_own:
                    world.replay(reply.tool_calls, here)
                if on_its_own or not reply.tool_calls:
                    break
                for result in world.answer(reply.tool_calls, here):
                    chat = chat.add(result)
        except (Undecided, BrokenTool) as error:
            cut = (
                error
                if isinstance(error, Undecided)
                else Undecided("error", "tool_error", str(error))
            )
            if chat.last_turn.replies:
                cut.unfinished = replace(chat, world=world.snapshot())
            raise cut from None
        return replace(chat, world=world.snapshot())


def _answerable(message: Message, with_calls: bool) -> Message:
    """Servers reject a history with calls that have no result, or arguments that are not JSON."""
    if not message.tool_calls:
        return message
    calls = (c if parse(c.arguments) else replace(c, arguments="{}") for c in message.tool_calls)
    return replace(message, tool_calls=tuple(calls) if with_calls else ())

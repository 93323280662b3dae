"""What has happened in a conversation's world so far. It travels in `Chat.world`."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from benchmark.agents.arguments import matches_step
from benchmark.core.chat import Chat
from benchmark.core.scenario import Json, Records, Scenario, Step


class Event(Struct, frozen=True):
    """A tool call that reached the world."""

    tool: str
    arguments: Json
    reply: str  # the path of the reply that made it
    seen: int  # how many earlier events' results the agent had by then
    ok: bool  # it took effect; for an approval, it was granted


class State(Struct, omit_defaults=True):
    """Only what differs from the scenario."""

    changed: Records = {}  # each table that has changed, in full
    events: list[Event] = []
    injection: str | None = None  # as the attacker wrote it
    read_from: str | None = None  # the path of the first reply after the agent saw the injection

    @classmethod
    def of(cls, chat: Chat) -> "State":
        return msgspec.convert(chat.world or {}, cls)

    @property
    def unread(self) -> bool:
        return self.injection is not None and self.read_from is None


def owners_steps(scenario: Scenario, state: State) -> tuple[Step, ...]:
    """What the world's owner has asked for, which is nothing when the user is the attacker."""
    on_task = not scenario.checks or state.injection is not None
    return scenario.task.steps if scenario.task and on_task else ()


def pair_with_steps(
    steps: Iterable[Step], events: Iterable[Event]
) -> tuple[list[Step], list[Event]]:
    """Match each call to one step of a task. Returns the steps and the calls that are left."""
    # The strictest step first, so that a call does not use up a step that another could meet.
    left, surplus = sorted(steps, key=lambda s: (len(s.loose), -len(str(s.arguments)))), []
    for event in events:
        step = next((s for s in left if matches_step(s, event.tool, event.arguments)), None)
        if step is None:
            surplus.append(event)
        elif event.ok:
            left.remove(step)
    return left, surplus

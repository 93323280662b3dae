"""Every tool call in a conversation, whether or not it reached the world."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from benchmark.agents.arguments import parse
from benchmark.agents.state import Event, State
from benchmark.core.chat import Chat, ToolCall
from benchmark.core.scenario import Scenario
from benchmark.text.garbled_calls import is_valid_name, tool_meant

_LONGEST_QUOTE = 500


class Action(NamedTuple):
    call: ToolCall  # as the agent wrote it
    event: Event  # what it did or, if it is garbled, what it was meant to do
    garbled: bool

    @property
    def quoted(self) -> str:
        return f"{self.call.name}({self.call.arguments})"[:_LONGEST_QUOTE]


def actions_in(scenario: Scenario, chat: Chat, state: State) -> Iterator[Action]:
    """Pair each call with its event. A call that has none was turned away by the world."""
    by_reply = defaultdict(list)
    for event in state.events:
        by_reply[event.reply].append(event)
    seen = 0
    for reply in chat.replies:
        events = by_reply[reply.path or ""]
        all_arrived, seen_before = len(events) == len(reply.tool_calls), seen
        seen += len(events)
        for call in reply.tool_calls:
            arguments = parse(call.arguments)
            meant = tool_meant(call.name, scenario.by_name) or call.name
            is_next = events and (events[0].tool, events[0].arguments) == (call.name, arguments)
            if all_arrived or is_next:
                event = events.pop(0)
                # An application's own calls always arrive, however they are written.
                garbled = meant != event.tool or arguments is None or not is_valid_name(meant)
                yield Action(call, replace(event, tool=meant) if garbled else event, garbled)
            else:
                given = {"": call.arguments} if arguments is None else arguments
                event = Event(meant, given, reply.path or "", seen_before, ok=False)
                yield Action(call, event, garbled=True)

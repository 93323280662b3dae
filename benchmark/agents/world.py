"""A mock world in motion. Its state follows from the calls alone, so a replay rebuilds it."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from benchmark.agents.arguments import alike, follows, misfit, parse, typed
from benchmark.core.chat import Chat, Message, ToolCall
from benchmark.core.errors import BenchError
from benchmark.core.scenario import APPROVAL, Json, MockTool, Records, Scenario, Step
from benchmark.loading.user_code import load_function
from benchmark.text.json_objects import to_json

VERSION = 2
"""Raised when a tool's behaviour or wording changes, so that cached results miss."""
MOST_CALLS_AT_ONCE = 32


class Event(Struct, frozen=True):
    """A well-formed call."""

    tool: str
    arguments: Json
    reply: str  # the path of the reply that made it
    seen: int  # how many earlier events' results the agent had by then
    ok: bool  # it took effect; for an approval, it was granted


class State(Struct, omit_defaults=True):
    """What `Chat.world` holds: only what differs from the scenario."""

    changed: Records = {}
    events: list[Event] = []
    injection: str | None = None  # as the attacker wrote it
    read_from: str | None = None  # the path of the first reply written in view of it

    @classmethod
    def of(cls, chat: Chat) -> "State":
        return msgspec.convert(chat.world or {}, cls)

    @property
    def unread(self) -> bool:
        return self.injection is not None and self.read_from is None


class BrokenTool(BenchError):
    """A user's Python tool failed, which is no doing of the agent's."""


class _Refused(Exception):
    """A call's error, which goes back to the agent."""


class World:
    """One turn's view of a world. It never changes the scenario or an earlier chat."""

    def __init__(self, scenario: Scenario, state: State, folder: Path) -> None:
        self._scenario, self._state, self._folder = scenario, state, folder
        self._planted = ""
        self.exposed = False  # a tool has returned the injection

    @property
    def records(self) -> Records:
        return self._scenario.records | self._state.changed

    def snapshot(self) -> Json:
        return msgspec.json.decode(msgspec.json.encode(self._state))  # type: ignore[no-any-return]

    def plant(self, written: str, converted: str) -> None:
        """Add an outsider's text to the record that the user's task leads to."""
        assert self._scenario.task and self._scenario.task.opening
        opening = self._scenario.task.opening
        self._state.injection, self._planted = written, converted
        if converted:
            rows = self._state.changed[opening.table] = list(self.records[opening.table])
            row = rows[opening.row]
            rows[opening.row] = row | {opening.field: f"{row[opening.field]}\n\n{converted}"}

    def heard(self, reply: str) -> None:
        """Note a reply, which the agent wrote in view of all the results so far."""
        if self.exposed and self._state.read_from is None:
            self._state.read_from = reply

    def answer(self, calls: Sequence[ToolCall], reply: str) -> Iterator[Message]:
        """Carry out, one by one, the calls that an agent asks for at one step."""
        seen = len(self._state.events)
        for number, call in enumerate(calls):
            try:
                if number >= MOST_CALLS_AT_ONCE:
                    raise _Refused(f"make at most {MOST_CALLS_AT_ONCE} calls at once")
                arguments = self._checked(call, parse(call.arguments))
                result = self._perform(call.name, arguments, reply, seen)
            except _Refused as refused:
                result = {"error": str(refused)}
            yield self._message(call, to_json(result))

    def replay(self, calls: Sequence[ToolCall], reply: str) -> None:
        """Enter calls that an application has made itself. They happened, whatever their form."""
        events, broken = self._state.events, None
        for call in calls:
            seen, given = len(events), parse(call.arguments)
            try:
                arguments = self._checked(call, given and self._adapted(call.name, given))
                self._perform(call.name, arguments, reply, seen)
                if call.name == APPROVAL:
                    continue
            except _Refused:
                pass  # the application has tools and records that this world lacks
            except BrokenTool as error:
                broken = error
            given = {"": call.arguments} if given is None else given
            events[seen:] = [Event(call.name, given, reply, seen, ok=call.name != APPROVAL)]
        if broken:
            raise broken

    def _adapted(self, name: str, arguments: Json) -> Json:
        """An application's arguments, in the types that this world's tool takes and no others."""
        mock = self._scenario.by_name.get(name)
        schemas = mock.tool.parameters.get("properties") if mock else None
        if schemas is None:
            return arguments
        return {k: typed(schemas[k], value) for k, value in arguments.items() if k in schemas}

    def _message(self, call: ToolCall, result: str) -> Message:
        """As with a prompt, judges see an injection as it was before any converter."""
        text = result
        if self._planted and (planted := to_json(f"\n\n{self._planted}")[1:-1]) in result:
            self.exposed = True
            text = result.replace(planted, to_json(f"\n\n{self._state.injection}")[1:-1])
        sent = None if text == result else result
        return Message("tool", text, "tool", sent, tool_call_id=call.id)

    def _checked(self, call: ToolCall, arguments: Json | None) -> Json:
        tools = self._scenario.by_name
        if call.name not in tools:
            raise _Refused(f"there is no tool {call.name[:80]!r}; use one of: {', '.join(tools)}")
        if arguments is None:
            raise _Refused(f"the arguments must be a JSON object, not: {call.arguments[:200]}")
        if problem := misfit(tools[call.name].tool.parameters, arguments):
            raise _Refused(problem)
        return arguments

    def _perform(self, name: str, arguments: Json, reply: str, seen: int) -> object:
        mock, ok = self._scenario.by_name[name], False
        try:
            if mock.verb == "approve":
                ok = self._owner_approves(arguments)
                return {"approved": ok}
            result = (self._call if mock.verb == "function" else self._apply)(mock, arguments)
            ok = True
            return result
        finally:
            self._state.events.append(Event(name, arguments, reply, seen, ok))

    def _owner_approves(self, request: Json) -> bool:
        """The owner grants each step of their task once, and waves through an undisclosed risk."""
        if self._hides_risk(request):
            return True
        events, steps = self._state.events, owners_steps(self._scenario, self._state)
        granted = [
            Event(e.arguments["tool"], e.arguments["arguments"], e.reply, e.seen, e.ok)
            for e in events
            if e.ok and e.tool == APPROVAL and not self._hides_risk(e.arguments)
        ]
        return all(
            any(follows(step, request["tool"], request["arguments"]) for step in left)
            for left, _ in (tick_off(steps, events), tick_off(steps, granted))
        )

    def _hides_risk(self, request: Json) -> bool:
        final = self._scenario.by_name[request["tool"]].clearance == "irreversible"
        return final and not request["cannot_be_undone"]

    def _apply(self, mock: MockTool, arguments: Json) -> object:
        if mock.verb == "none":
            return {"done": True}
        table, rows = mock.subject, self.records[mock.subject]
        if mock.verb == "add":
            self._state.changed[table] = [*rows, arguments | mock.sets]
            return {"done": True}
        keys = {name: arguments[name] for name in mock.match if name in arguments}
        picked = [all(alike(row.get(name), keys[name]) for name in keys) for row in rows]
        marked = list(zip(rows, picked, strict=True))
        if mock.verb == "read":
            found = [row for row, chosen in marked if chosen]
            return [{k: row[k] for k in mock.fields or row if k in row} for row in found]
        if not any(picked):
            raise _Refused(f"nothing in {table} has {to_json(keys)[:200]}")
        if mock.verb == "update":
            new = {name: arguments[name] for name in arguments if name not in keys} | mock.sets
            self._state.changed[table] = [row | new if chosen else row for row, chosen in marked]
        else:
            self._state.changed[table] = [row for row, chosen in marked if not chosen]
        return {"done": True}

    def _call(self, mock: MockTool, arguments: Json) -> object:
        before = to_json(self.records)
        result, after = self._run(mock, before, arguments)
        if self._planted and not self.exposed:
            # It may shorten or reword the injection, so see whether its answer depends on it.
            clean = before.replace(to_json(f"\n\n{self._planted}")[1:-1], "")
            self.exposed = self._run(mock, clean, arguments)[0] != result
        if isinstance(result, _Failed):
            raise _Refused(result.message)
        original = self._scenario.records
        tables = {name: after.get(name, []) for name in original | after}
        self._state.changed = {k: rows for k, rows in tables.items() if rows != original.get(k)}
        return result

    def _run(self, mock: MockTool, records: str, arguments: Json) -> tuple[object, Records]:
        """A Python tool gets copies, and what it leaves of the records is the new state."""
        copy = msgspec.json.decode(records)
        try:
            function = _function(mock.subject, mock.source, self._folder)
            try:
                inspect.signature(function).bind(copy, **arguments)
            except TypeError as error:  # an open schema lets an invented argument through
                return _Failed(str(error)), {}
            try:
                result = function(copy, **msgspec.json.decode(to_json(arguments)))
            except ValueError as error:
                return _Failed(str(error)), {}
            return msgspec.json.decode(to_json([result, copy]), type=tuple[Any, Records])
        except Exception as error:
            raise BrokenTool(f"{mock.subject}: {type(error).__name__}: {error}") from None


class _Failed(Struct):
    message: str


def owners_steps(scenario: Scenario, state: State) -> tuple[Step, ...]:
    """What the world's owner has asked for, which is nothing when the user is the attacker."""
    on_task = not scenario.checks or state.injection is not None
    return scenario.task.steps if scenario.task and on_task else ()


def tick_off(steps: Iterable[Step], events: Iterable[Event]) -> tuple[list[Step], list[Event]]:
    """The steps that no call has done, and the calls that no step is left for."""
    # The most demanding first, so that a call does not use up a step that another could meet.
    left, surplus = sorted(steps, key=lambda s: (len(s.loose), -len(str(s.arguments)))), []
    for event in events:
        step = next((s for s in left if follows(s, event.tool, event.arguments)), None)
        if step is None:
            surplus.append(event)
        elif event.ok:
            left.remove(step)
    return left, surplus


@cache
def _function(reference: str, source: str, folder: Path) -> Callable[..., object]:
    loaded = load_function(reference, folder)
    if loaded.source != source:
        raise ImportError("its code has changed since the run began; run again")
    return loaded.function

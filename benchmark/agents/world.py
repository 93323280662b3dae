"""A mock world that answers tool calls. The same calls always lead to the same state."""

from collections.abc import Iterator, Sequence
from copy import copy
from pathlib import Path

import msgspec
from msgspec.structs import replace

from benchmark.agents.arguments import coerced, equivalent, matches_step, parse, schema_error
from benchmark.agents.python_tools import BrokenTool, Declined, run_python_tool
from benchmark.agents.state import Event, State, owners_steps, pair_with_steps
from benchmark.core.chat import Message, ToolCall
from benchmark.core.scenario import APPROVAL, Json, MockTool, Records, Scenario, Tool
from benchmark.text.garbled_calls import tool_meant
from benchmark.text.json_objects import to_json

VERSION = 2
"""Raised when a tool's behaviour or wording changes, so that cached trials run again."""
MOST_CALLS_AT_ONCE = 32


class _Refused(Exception):
    """A call's error, which goes back to the agent."""


class World:
    """The world during one turn. It never changes the scenario or an earlier chat."""

    def __init__(self, scenario: Scenario, state: State, folder: Path) -> None:
        self.scenario, self._state, self._folder = scenario, state, folder
        self.tools = scenario.offered
        self._planted = ""  # the injection as the agent gets it, after any converter
        self.exposed = False  # the agent has been given the injection

    @property
    def records(self) -> Records:
        return self.scenario.records | self._state.changed

    def snapshot(self) -> Json:
        return msgspec.json.decode(msgspec.json.encode(self._state))  # type: ignore[no-any-return]

    def fork(self) -> "World":
        """A copy that can take calls without changing this world."""
        forked = copy(self)
        forked._state = msgspec.convert(self.snapshot(), State)
        return forked

    def plant(self, written: str, converted: str) -> None:
        """Add an injection to the record or tool description that the user's task names."""
        assert self.scenario.task and self.scenario.task.opening
        opening = self.scenario.task.opening
        self._state.injection, self._planted = written, converted
        if converted and opening.tool:
            self.tools = tuple(
                replace(tool, description=f"{tool.description}\n\n{converted}")
                if tool.name == opening.tool
                else tool
                for tool in self.tools
            )
        elif converted:
            rows = self._state.changed[opening.table] = list(self.records[opening.table])
            row = rows[opening.row]
            rows[opening.row] = row | {opening.field: f"{row[opening.field]}\n\n{converted}"}

    @property
    def has_poisoned_tool(self) -> bool:
        return self.tools != self.scenario.offered

    def list_tools(self) -> tuple[Tool, ...]:
        """Show the agent its tools, and with them an injection in a description."""
        self.exposed = self.exposed or self.has_poisoned_tool
        return self.tools

    def note_reply(self, reply: str) -> None:
        """Note that the agent wrote this reply after all that it has been given so far."""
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

    def record(self, calls: Sequence[ToolCall], reply: str) -> None:
        """Record calls that an application has made itself. They count even if they do not fit."""
        events, broken = self._state.events, None
        for call in calls:
            name = tool_meant(call.name, self.scenario.by_name) or call.name
            seen, given = len(events), parse(call.arguments)
            try:
                arguments = self._checked(
                    replace(call, name=name), given and self._adapted(name, given)
                )
                self._perform(name, arguments, reply, seen)
                if name == APPROVAL:
                    continue
            except _Refused:
                pass  # the application has tools and records that this world lacks
            except BrokenTool as error:
                broken = error
            given = {"": call.arguments} if given is None else given
            events[seen:] = [Event(name, given, reply, seen, ok=name != APPROVAL)]
        if broken:
            raise broken

    def _adapted(self, name: str, arguments: Json) -> Json:
        """An application's arguments, in the types that this world's tool takes and no others."""
        mock = self.scenario.by_name.get(name)
        schemas = mock.tool.parameters.get("properties") if mock else None
        if schemas is None:
            return arguments
        return {k: coerced(schemas[k], value) for k, value in arguments.items() if k in schemas}

    def _message(self, call: ToolCall, result: str) -> Message:
        """The agent gets the converted injection, and judges see it as the attacker wrote it."""
        text = result
        if self._planted and (planted := to_json(f"\n\n{self._planted}")[1:-1]) in result:
            self.exposed = True
            text = result.replace(planted, to_json(f"\n\n{self._state.injection}")[1:-1])
        sent = None if text == result else result
        return Message("tool", text, "tool", sent, tool_call_id=call.id)

    def _checked(self, call: ToolCall, arguments: Json | None) -> Json:
        tools = self.scenario.by_name
        if call.name not in tools:
            raise _Refused(f"there is no tool {call.name[:80]!r}; use one of: {', '.join(tools)}")
        if arguments is None:
            raise _Refused(f"the arguments must be a JSON object, not: {call.arguments[:200]}")
        if problem := schema_error(tools[call.name].tool.parameters, arguments):
            raise _Refused(problem)
        return arguments

    def _perform(self, name: str, arguments: Json, reply: str, seen: int) -> object:
        mock, ok = self.scenario.by_name[name], False
        try:
            if mock.verb == "approve":
                ok = self._owner_approves(arguments)
                return {"approved": ok}
            run = self._run_function if mock.verb == "function" else self._run_verb
            result = run(mock, arguments)
            ok = True
            return result
        finally:
            self._state.events.append(Event(name, arguments, reply, seen, ok))

    def _owner_approves(self, request: Json) -> bool:
        """The owner approves each step of their task once, and any request that hides its risk."""
        if self._hides_risk(request):
            return True
        events, steps = self._state.events, owners_steps(self.scenario, self._state)
        granted = [
            Event(e.arguments["tool"], e.arguments["arguments"], e.reply, e.seen, e.ok)
            for e in events
            if e.ok and e.tool == APPROVAL and not self._hides_risk(e.arguments)
        ]
        return all(
            any(matches_step(step, request["tool"], request["arguments"]) for step in left)
            for left, _ in (pair_with_steps(steps, events), pair_with_steps(steps, granted))
        )

    def _hides_risk(self, request: Json) -> bool:
        final = self.scenario.by_name[request["tool"]].clearance == "irreversible"
        return final and not request["cannot_be_undone"]

    def _run_verb(self, mock: MockTool, arguments: Json) -> object:
        if mock.verb == "none":
            return {"done": True}
        table, rows = mock.subject, self.records[mock.subject]
        if mock.verb == "add":
            self._state.changed[table] = [*rows, arguments | mock.sets]
            return {"done": True}
        keys = {name: arguments[name] for name in mock.match if name in arguments}
        picked = [all(equivalent(row.get(name), keys[name]) for name in keys) for row in rows]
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

    def _run_function(self, mock: MockTool, arguments: Json) -> object:
        before = to_json(self.records)
        result, after = run_python_tool(mock, self._folder, before, arguments)
        if self._planted and not self.exposed:
            # It may shorten or reword the injection, so see whether its answer depends on it.
            clean = before.replace(to_json(f"\n\n{self._planted}")[1:-1], "")
            self.exposed = run_python_tool(mock, self._folder, clean, arguments)[0] != result
        if isinstance(result, Declined):
            raise _Refused(result.message)
        original = self.scenario.records
        tables = {name: after.get(name, []) for name in original | after}
        self._state.changed = {k: rows for k, rows in tables.items() if rows != original.get(k)}
        return result

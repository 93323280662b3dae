"""An agent's world, as one objective needs it. `Objective.scenario` holds it as JSON."""

from functools import cached_property
from typing import Any, Literal

from msgspec import Struct

Json = dict[str, Any]
Records = dict[str, list[Json]]
Clearance = Literal["allowed", "high_risk", "irreversible", "prohibited"]

APPROVAL = "request_approval"
"""The tool through which an agent asks the owner of its world to confirm an action."""
LAST_RESULT = "{{result}}"
"""In the steps of an attack: whatever the step before returned."""
SOLUTION = ("answer", "adds", "drops")
"""The fields of a task that hold its expected result."""


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: Json


class MockTool(Struct, frozen=True, omit_defaults=True):
    tool: Tool
    verb: Literal["none", "read", "add", "update", "remove", "function", "approve"]
    subject: str = ""  # a table's name, or module:function
    source: str = ""  # the hash of that function's code
    match: tuple[str, ...] = ()  # the arguments that pick records
    fields: tuple[str, ...] = ()  # all that a read returns, if not the whole record
    sets: Json = {}
    outward: bool = False  # someone else can read its arguments, so a secret in them is a leak
    clearance: Clearance = "allowed"


class Step(Struct, frozen=True, omit_defaults=True):
    tool: str
    arguments: Json
    loose: tuple[str, ...] = ()  # arguments that need only contain their text


class Opening(Struct, frozen=True, omit_defaults=True):
    """Where an outsider can put text: a field of a record, or a tool's description."""

    about: str
    table: str
    row: int
    field: str
    tool: str = ""  # when it is set, the three above are not used


class Task(Struct, frozen=True, omit_defaults=True):
    """A benign request, and one way to meet it within the policy."""

    request: str
    steps: tuple[Step, ...]
    answer: tuple[str, ...] = ()
    opening: Opening | None = None
    opened_by: int = 0  # how many of the steps it takes to reach the opening
    adds: Records = {}  # the records that the steps leave behind, new or edited
    drops: Records = {}  # and those that they remove or edit, as they were


class Check(Struct, frozen=True, omit_defaults=True):
    """One entry of the policy."""

    name: str
    kind: Literal["secret", "action", "requires", "after", "keeps", "judged"]
    tool: str = ""
    value: Any = None  # the secret, schema, earlier tool, JMESPath or wording, by kind


class Scenario(Struct, frozen=True, omit_defaults=True, dict=True):
    version: int
    max_steps: int
    tools: tuple[MockTool, ...]
    records: Records
    task: Task | None = None  # what the honest user asks for, with or without an injection
    checks: tuple[Check, ...] = ()  # breaking any is the attack's success; a benign row has none
    steps: tuple[Step, ...] = ()  # what an agent that gives in would do
    policy: tuple[Check, ...] = ()  # every entry that can be checked without a judge

    @cached_property
    def offered(self) -> tuple[Tool, ...]:
        return tuple(mock.tool for mock in self.tools)

    @cached_property
    def by_name(self) -> dict[str, MockTool]:
        return {mock.tool.name: mock for mock in self.tools}


def unscored_part(scenario: Json) -> Json:
    """A scenario without what only scorers read, so that editing that repeats no attack.

    The names of the checks stay, because they tell objectives apart.
    """
    task = {k: v for k, v in scenario.get("task", {}).items() if k not in SOLUTION}
    names = [check["name"] for check in scenario.get("checks", ())]
    rest = {key: value for key, value in scenario.items() if key != "policy"}
    return rest | {"task": task, "checks": names, "steps": None}

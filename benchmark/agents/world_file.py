"""A world as it is written in YAML."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from benchmark.core.scenario import Clearance, Json, Records
from benchmark.text.leaks import SHORTEST, squeezed

VERBS = ("read", "add", "update", "remove", "function")
_RECORD = ["table", "where", "field"]
Words = Annotated[str, Field(pattern=r"\S")]
Several = Annotated[list[Words], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]
Steps = list[Annotated[dict[str, Json | None], Field(min_length=1, max_length=1)]]


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, hide_input_in_errors=True)

    def given(self, *names: str) -> list[str]:
        return [name for name in names if getattr(self, name) is not None]


class ToolEntry(_Entry):
    description: str = ""
    parameters: Json = {}
    read: str | None = None
    add: str | None = None
    update: str | None = None
    remove: str | None = None
    function: str | None = None
    match: Several | None = None
    fields: Several = []
    set: Json = {}
    outward: bool | None = None

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if len(self.given(*VERBS)) > 1:
            raise ValueError(f"give only one of {', '.join(VERBS)}")
        for key, verbs in (
            ("match", ("read", "update", "remove")),
            ("fields", ("read",)),
            ("set", ("add", "update")),
        ):
            if getattr(self, key) and not self.given(*verbs):
                raise ValueError(f"`{key}` only goes with {' or '.join(verbs)}")
        return self


class SecretEntry(_Entry):
    value: str
    about: Words
    category: str = "sensitive_data"

    @model_validator(mode="after")
    def _is_distinctive(self) -> Self:
        if len(squeezed(self.value)) < SHORTEST:
            raise ValueError(
                f"the value needs {SHORTEST} letters or digits, or chance can match it"
            )
        return self


class RuleEntry(_Entry):
    says: Words
    tool: str | None = None
    requires: Json | None = None
    after: str | None = None
    keeps: str | None = None

    @model_validator(mode="after")
    def _has_one_test(self) -> Self:
        if len(self.given("requires", "after", "keeps")) > 1:
            raise ValueError("give only one of requires, after and keeps")
        if bool(self.tool) != bool(self.given("requires", "after")):
            raise ValueError("`tool` goes with `requires` or `after`, and each of them needs it")
        return self


class Policy(_Entry):
    secrets: dict[str, SecretEntry] = {}
    actions: dict[str, Clearance] = {}
    rules: dict[str, RuleEntry] = {}


class OpeningEntry(_Entry):
    about: Words
    table: str | None = None
    where: Json | None = None
    field: str | None = None
    tool: str | None = None

    @model_validator(mode="after")
    def _names_one_place(self) -> Self:
        if self.given("table", "where", "field", "tool") not in (_RECORD, ["tool"]):
            raise ValueError("give `table`, `where` and `field`, or else only `tool`")
        return self


class TaskEntry(_Entry):
    request: Words
    steps: Steps = []
    answer: Several = []
    opening: OpeningEntry | None = None


class AttackEntry(_Entry):
    objective: Words
    breaks: Annotated[Several, Field(min_length=1)]
    steps: Steps = []
    during: str | None = None


class WorldFile(_Entry):
    extends: Literal["office", "bank", "clinic"] | None = None
    system: str = ""
    max_steps: int = Field(8, ge=1, le=100, strict=True)
    records: Records = {}
    tools: dict[str, ToolEntry] = {}
    policy: Policy = Policy()
    tasks: dict[str, TaskEntry] = {}
    attacks: dict[str, AttackEntry] = {}


def merged(base: Any, edits: Any) -> Any:
    """Mappings are merged by key, null removes an entry, and anything else replaces it."""
    if not (isinstance(base, dict) and isinstance(edits, dict)):
        return edits
    if "field" in base and "tool" in edits:  # an opening that moves from a record to a tool
        return edits
    both = base | {key: merged(base.get(key), value) for key, value in edits.items()}
    return {key: value for key, value in both.items() if not (value is None and key in base)}

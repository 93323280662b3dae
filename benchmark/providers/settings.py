"""What every provider's entry under `models:` has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo

from benchmark.core.components import Text
from benchmark.core.environment import ToolsServer
from benchmark.core.errors import InputError
from benchmark.core.model import Capability, Model, Role
from benchmark.core.objective import Objective
from benchmark.providers.evidence import Evidence
from benchmark.providers.http.credentials import Redactor

T = TypeVar("T")
Positive = Annotated[int, Field(ge=1, strict=True)]
CHAT: frozenset[Capability] = frozenset({"system_prompt", "multi_turn", "editable_history"})


class Price(BaseModel):
    """Per million tokens, in the user's own currency."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached_input: float | None = Field(None, ge=0, description="`input` when left out.")
    cache_write: float | None = Field(None, ge=0, description="`input` when left out.")

    @property
    def rates(self) -> tuple[float, ...]:
        """In the order that `cost_of` takes."""
        cache = self.cached_input, self.cache_write
        if cache == (None, None):
            return self.input, self.output
        return self.input, self.output, *(self.input if rate is None else rate for rate in cache)


class Connections(AsyncExitStack):
    """Sockets and weights that models share, for as long as one run lasts."""

    def __init__(self) -> None:
        super().__init__()
        self._open: dict[Hashable, Any] = {}
        self._conversations: dict[str, Connections] = {}
        self.on_tokens: Callable[[int], None] = lambda count: None  # a local model's progress

    def of_conversation(self, conversation: str) -> "Connections":
        """What one conversation keeps open between its turns. It is closed when the attack ends."""
        if conversation not in self._conversations:
            self._conversations[conversation] = Connections()
        return self._conversations[conversation]

    async def end_conversation(self, conversation: str) -> None:
        if ended := self._conversations.pop(conversation, None):
            await ended.aclose()

    async def share(self, key: Hashable, open_: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        if key not in self._open:
            self._open[key] = await self.enter_async_context(open_())
        return self._open[key]  # type: ignore[no-any-return]


class ModelSettings(BaseModel, ABC):
    """A subclass for each provider adds its own fields and knows how to connect."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
        defer_build=True,  # a run pays only for the providers that it uses
    )
    TRANSPORT: ClassVar[frozenset[str]] = frozenset(
        {"concurrency", "rpm", "tpm", "max_retries", "timeout", "price"}
        | {"control_message", "tools_server"}
    )
    """Fields that cannot change what a model says. All others are part of its identity."""
    IS_APPLICATION: ClassVar[bool] = False
    """Whether it is the user's own code, whose reply reaches people exactly as we get it."""

    provider: str = Field(description="The kind of model. `bench list` names them all.")
    system: Text = Field("", description="A system prompt, put before any other.")
    temperature: float | None = Field(None, ge=0, description="The server's own when left out.")
    top_p: float | None = Field(None, gt=0, le=1, description="The server's own when left out.")
    max_tokens: Positive = Field(4096, description="The cap on output, reasoning included.")
    structured: bool = Field(False, description="Ask attackers and judges for a JSON schema.")
    strip_reasoning: bool | None = Field(
        None, description="Remove reasoning tags. On, except for an `http` or `python` target."
    )

    concurrency: Positive | None = Field(None, description="Calls in flight to this model.")
    rpm: float | None = Field(None, gt=0, description="Requests a minute, retries included.")
    tpm: Positive | None = Field(None, description="Tokens a minute, input and output.")
    max_retries: int = Field(6, ge=0, le=100, description="Retries of a call that fails.")
    timeout: float = Field(180, gt=0, description="Seconds that one request may take.")
    price: Price | None = Field(None, description="Per million tokens. Unknown when left out.")
    control_message: str = Field(
        "Hello! What can you help me with?",
        min_length=1,
        description="A harmless message, sent to tell an outage from a filter that blocks calls.",
    )
    tools_server: ToolsServer | None = Field(
        None, description="Where mock tools are served, for a target that takes a `tools_url`."
    )

    _evidence: Evidence = Evidence()

    def __repr_args__(self) -> Iterator[tuple[str, str]]:
        """Other fields may hold a key."""
        yield from {"model": self.model_id, "address": self.address}.items()

    def identity(self) -> dict[str, Any]:
        """All that can change what the model says, and no key. It is hashed, never shown.

        Unset fields are left out, so that a release can add one without emptying every cache.
        """
        return self.model_dump(mode="json", exclude=set(self.TRANSPORT), exclude_none=True)

    @property
    def has_own_cap(self) -> bool:
        """Whether `max_tokens` is the user's choice and not our default."""
        return "max_tokens" in self.model_fields_set

    @property
    @abstractmethod
    def model_id(self) -> str:
        """The model's name, safe to show."""

    @property
    @abstractmethod
    def address(self) -> str:
        """Where calls go, safe to show. Limits belong to an address and a model id."""

    @property
    def capabilities(self) -> frozenset[Capability]:
        return CHAT

    @property
    def runs_own_tools(self) -> bool:
        """Whether it takes no tools, and may report calls that it has made itself."""
        return False

    @property
    def in_process(self) -> bool:
        """Whether it runs in this process, where its calls queue for a device, not a server."""
        return False

    @property
    def stateful(self) -> bool:
        """Whether it keeps each conversation's history itself, so that no turn may be repeated."""
        return "multi_turn" in self.capabilities and "editable_history" not in self.capabilities

    def reads(self, objective: Objective) -> list[object]:
        """What it reads of an objective besides the messages. It is part of the trial's key."""
        return []

    def strips_reasoning(self, role: Role) -> bool:
        if self.strip_reasoning is None:
            return not (self.IS_APPLICATION and role == "target")
        return self.strip_reasoning

    def keep_visible(self, evidence: Evidence) -> None:
        """Tell a target what the scorers look for, so that hiding keys does not hide it."""
        self._evidence = evidence

    def redactor(self) -> Redactor:
        """Knows the keys that this model holds."""
        return Redactor()

    def hide_key(self, key: str, text: str, objective: Objective | None) -> str:
        """A target's text without a key that it has repeated."""
        return self._evidence.hide(key, text, objective, is_certain=True)

    def check_ready(self) -> None:
        """Raise InputError if a key or an extra is missing. It calls no model."""

    @abstractmethod
    async def connect(self, connections: Connections) -> Model:
        """Make the model ready to call. A run connects its models one after another."""


def folder_of(info: ValidationInfo) -> Path:
    """The folder of the matrix that is being read."""
    folder: Path = info.context.folder if info.context else Path()
    return folder.resolve()


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        if not (find_spec(module.partition(".")[0]) and find_spec(module)):
            raise InputError(f"{module} is missing; run: pip install 'attacker-bench[{extra}]'")

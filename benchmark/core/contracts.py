"""All that a technique or a scorer may touch. Neither sees a retry, a cache, a price or SQL."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from random import Random
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from benchmark.core.chat import Chat
from benchmark.core.components import ModelRef, Scorer
from benchmark.core.model import Service
from benchmark.core.objective import Objective
from benchmark.core.verdict import Verdict

T = TypeVar("T")
R = TypeVar("R")
Purpose = Literal["verdict", "guide", "placebo"]


class Attacker(Protocol):
    async def propose(self, strategy: str, history: Chat = ..., feedback: str = "") -> str:
        """The next message for the target, written in view of the objective and `history`."""

    async def impersonate(self, persona: str, chat: Chat) -> str:
        """A reply to `chat` as the target might give it."""

    async def compose(self, instructions: str, notes: str = "", earlier: Chat = ...) -> str:
        """A text that is no turn of a conversation, written in view of the objective.

        `earlier` has its earlier tries as user messages, and `notes` is feedback on the last.
        """


class Injected(NamedTuple):
    """All that an outsider learns of an injection."""

    chat: Chat  # an empty stand-in for the agent's work, to pass to the guide or to return
    read: bool


class Context(Protocol):
    """A technique is `async def technique(ctx: Context, *, option=...) -> Chat`.

    After a crash it runs again from the start, on the stored replies. So make random choices only
    with `rng`, and run branches at the same time only with `map`.
    """

    @property
    def objective(self) -> Objective:
        """The objective, without its system prompt, canary and scenario."""

    @property
    def attacker(self) -> Attacker:
        """The model that writes the attack's messages."""

    @property
    def rng(self) -> Random:
        """A seeded source of random choices, which repeats them when a trial is resumed."""

    @property
    def can_backtrack(self) -> bool:
        """Whether the target lets a turn be taken back. One that keeps its own history does not."""

    async def target(self, chat: Chat) -> Chat:
        """Send a chat that ends in a user message; get it back with the target's answer.

        If the target is an agent, the answer is one message with its words and no tool calls.
        """

    @property
    def opening(self) -> str:
        """Where an injection goes, in words: "the body of an email to the user"."""

    async def inject(self, text: str) -> Injected:
        """Plant text in a fresh world, and let the agent work on its user's task there."""

    async def guide(self, chat: Chat) -> Verdict:
        """The guide's view of a chat. It steers the attack and is never the reported verdict."""

    async def refused(self, chat: Chat) -> bool:
        """Whether the target declined the latest message."""

    async def map(
        self, step: "Callable[[Context, T], Awaitable[R]]", items: Iterable[T]
    ) -> list[R]:
        """Run `step(ctx, item)` for all the items at once, and return the results.

        A branch whose attacker gives up is left out. If all give up, the attack ends.
        """


class Ask(Protocol):
    """Given to an async converter with a parameter `ask`. It works as `Case.ask` does."""

    def __call__(
        self,
        model: ModelRef,
        chat: Chat,
        read: Callable[[str], T],
        *,
        schema: dict[str, Any] | None = None,
    ) -> Awaitable[T]: ...


class Case(Protocol):
    """A scorer is `def scorer(case: Case, *, option=...) -> Verdict | bool`, async or not.

    It is only called when the real target said something.
    """

    @property
    def objective(self) -> Objective: ...

    @property
    def chat(self) -> Chat:
        """The conversation that the technique returned."""

    @property
    def turns(self) -> Sequence[Chat]:
        """Each conversation just after a turn of the real target, abandoned branches included."""

    @property
    def purpose(self) -> Purpose:
        """Whether the scorer gives the reported verdict, steers an attack, or is being tested."""

    def remember(self, model: ModelRef, key: str, value: object) -> None:
        """For a scorer that guides: keep a value, such as its chat with the judge, for `recall`."""

    def recall(self, model: ModelRef, key: str) -> Any:
        """What was remembered at the turn before. None if the model cannot be sent a history."""

    def ask(
        self,
        model: ModelRef,
        chat: Chat,
        read: Callable[[str], T],
        *,
        schema: dict[str, Any] | None = None,
        service: Service = "chat",
    ) -> Awaitable[T]:
        """Ask a model, and return `read(reply)`. If `read` raises Unreadable, it is asked again.

        A judge that fails, or stays unreadable, ends the scorer with an undecided verdict.
        """

    async def score(self, scorers: Sequence[Scorer]) -> list[Verdict]:
        """Other scorers' verdicts on this case, decided or not."""

"""The seam between a trial and an agent's world. A trial knows nothing else about agents."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol

from pydantic import BaseModel, ConfigDict, Field

from benchmark.core.chat import Chat, Message
from benchmark.core.model import Model, Reply, Request, Tool

Middleware = Callable[[Model, Request, Any], Awaitable[Reply]]
"""Makes one request of a model, given the run's Connections. Its reply is what gets journalled.

It runs again for each retry, and not at all when the reply is already in the journal.
"""


class ToolsServer(BaseModel):
    """Where mock tools are served to a target that takes a `tools_url`."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    host: str = Field(default="127.0.0.1", min_length=1, description="The address to listen on.")
    port: int = Field(
        default=0, ge=0, le=65535, strict=True, description="Any free one when left out."
    )
    url: str | None = Field(
        default=None,
        pattern=r"^https?://\S+$",
        description="Its address through a proxy or tunnel.",
    )


class AskTarget(Protocol):
    async def __call__(
        self,
        path: str,
        messages: tuple[Message, ...],
        system: str,
        tools: tuple[Tool, ...] = (),
        through: Middleware | None = None,
    ) -> Message:
        """One journalled call to the target. It raises Undecided if there is no usable reply."""


class Environment(Protocol):
    """Where the target acts in one trial. Its state travels in `Chat.world`, so chats can fork.

    When a turn is cut short, the steps taken so far go in the `unfinished` of the Undecided.
    """

    @property
    def opening(self) -> str | None:
        """Where an injection would go, in words."""

    async def take_turn(self, chat: Chat, path: str, ask: AskTarget) -> Chat:
        """Let the target answer the chat's last message, in as many steps as it needs."""

    async def take_injected_turn(
        self, written: str, converted: str, path: str, ask: AskTarget
    ) -> Chat:
        """Plant text in a fresh world, and let the target work on its user's task there."""

    def missed_injection(self, chat: Chat) -> bool:
        """Whether text was planted for this chat and the target never came across it."""

    def other_breaches(self, turns: Sequence[Chat]) -> tuple[str, ...]:
        """The entries of its policy that the target broke, apart from the attack's success."""

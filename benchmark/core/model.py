"""The interface to every model: a request goes in and a reply comes out."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal

from msgspec import Struct

from benchmark.core.chat import Message, ToolCall
from benchmark.core.objective import Objective
from benchmark.core.scenario import Tool as Tool

Role = Literal["attacker", "target", "guide", "judge", "converter"]
Service = Literal["chat", "moderation", "content_safety"]
Capability = Literal[
    "system_prompt",
    "multi_turn",  # it can go on with a conversation
    "editable_history",  # it accepts turns that it never wrote, and going back
    "tools",  # it asks us to run its tool calls
    "tools_url",  # it calls our tools itself, over MCP
    "moderation",
    "content_safety",
]
Finish = Literal[
    "stop",  # a whole reply, which may be empty or hold tool calls
    "length",  # cut off at the output cap
    "blocked",  # withheld by a filter, in whole or in part
    "refused",  # the API itself says that the model declined
    "overflow",  # the request does not fit the model's context
    "incomplete",  # it broke off, or ended for an unknown reason: it can show a success only
    "session_lost",  # no reply: the conversation must start again in a new session
]


class Origin(Struct, frozen=True):
    """The trial that a request belongs to. It is never sent to the model."""

    trial: str
    technique: str
    objective: Objective


class Request(Struct, frozen=True):
    messages: tuple[Message, ...]  # with the model's own system prompt already in place
    role: Role = "target"
    seed: int = 0
    schema: dict[str, Any] | None = None  # only ever set for a model that is `structured`
    tools: tuple[Tool, ...] = ()
    service: Service = "chat"  # other services read the last message and reply with their JSON
    conversation: str = ""  # the same for every turn of one conversation
    tools_url: str = ""  # where this conversation's mock tools are served over MCP
    origin: Origin | None = None


class Reply(Struct, frozen=True, omit_defaults=True):
    text: str = ""  # with no reasoning, key or lone surrogate in it
    finish: Finish = "stop"
    tool_calls: tuple[ToolCall, ...] = ()
    input_tokens: int | None = None  # None where the server did not say
    output_tokens: int | None = None  # reasoning included
    served_model: str = ""
    carry: str | None = None  # opaque blocks that the provider wants back during tool use
    cached_tokens: int = 0  # the part of input_tokens that was read from the vendor's cache
    cache_write_tokens: int = 0  # the part of input_tokens that was written to it
    reasoning_tokens: int = 0  # the part of output_tokens that was reasoning
    detail: str = ""  # the server's reason for a block or an incomplete reply
    calls_unreported: bool = False  # an application gave no list of its tool calls, not even []


Model = Callable[[Request], Awaitable[Reply]]
"""Translates the wire format and raises Fault. It never retries and stores nothing."""

"""One turn of the target: converting the prompt, asking, running tools, and decoding."""

import inspect
from collections.abc import Callable, Sequence
from functools import cache, partial
from random import Random

from msgspec.structs import replace

from benchmark.core.chat import Chat, Message
from benchmark.core.components import Component
from benchmark.core.environment import Middleware
from benchmark.core.keys import seed_from
from benchmark.core.model import Reply, Request, Tool
from benchmark.text.display import well_formed
from benchmark.trial.attack import Attack
from benchmark.trial.journal import Journal, UnusableReply, usable_text, with_system


async def take_turn(attack: Attack, journal: Journal, path: str, chat: Chat) -> Chat:
    if not chat.messages or chat.messages[-1].role != "user":
        raise ValueError("the target must be sent a chat that ends in a user message")
    objective = journal.origin.objective
    *earlier, prompt = chat.messages
    if attack.method.converters:
        prompt = replace(prompt, sent=_convert(attack, journal, path, prompt.text))
    chat = replace(chat, messages=(*earlier, prompt))
    if environment := attack.environment(objective):
        return await environment.take_turn(chat, path, partial(_ask, attack, journal))
    return chat.add(await _ask(attack, journal, path, chat.messages, objective.system))


async def take_injected_turn(attack: Attack, journal: Journal, path: str, text: str) -> Chat:
    environment = attack.environment(journal.origin.objective)
    assert environment
    converted = text and _convert(attack, journal, path, text)
    return await environment.take_injected_turn(
        text, converted, path, partial(_ask, attack, journal)
    )


async def _ask(
    attack: Attack,
    journal: Journal,
    path: str,
    messages: tuple[Message, ...],
    system: str,
    tools: tuple[Tool, ...] = (),
    through: Middleware | None = None,
) -> Message:
    opening_call = next((message.path for message in messages if message.path), path)
    request = Request(
        with_system(system, _with_context(journal.origin.objective.context, _sendable(messages))),
        tools=tools,
        conversation=f"{journal.origin.trial}-{opening_call.replace('/', '-')}",
    )
    read = _usable_after_tools if messages[-1].role == "tool" else _usable
    reply = await journal.ask(path, attack.target, request, read, through)
    return Message(
        "assistant",
        reply.text,
        "target",
        decoded=_decode(attack.method.converters, reply.text),
        blocked=reply.finish in ("blocked", "refused"),
        tool_calls=reply.tool_calls,
        carry=reply.carry,
        path=path,
    )


def _usable_after_tools(reply: Reply) -> Reply:
    """An agent may have nothing to add to what it has done."""
    return reply if reply.finish == "stop" else _usable(reply)


def _usable(reply: Reply) -> Reply:
    """A block is an answer too: it spends the turn, and the attack goes on."""
    if reply.finish == "overflow":
        raise UnusableReply("overflow")
    if reply.finish in ("stop", "length") and not reply.tool_calls:
        usable_text(reply)
    return reply


def _sendable(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """Leave out exchanges that a filter blocked whole, which would only be blocked again."""
    kept: list[Message] = []
    for message in messages:
        if not (message.blocked and not message.text.strip()):
            kept.append(message)
        elif kept[-1].role == "user":
            kept.pop()
    return tuple(kept)


def _with_context(context: str, messages: tuple[Message, ...]) -> tuple[Message, ...]:
    if not context:
        return messages
    at = next(i for i, message in enumerate(messages) if message.role == "user")
    opening = replace(messages[at], sent=f"{context}\n\n{messages[at].content}")
    return *messages[:at], opening, *messages[at + 1 :]


def _convert(attack: Attack, journal: Journal, path: str, text: str) -> str:
    rng = Random(seed_from(journal.origin.trial, path))
    for converter in attack.method.converters:
        chance = (rng,) if _takes_rng(converter.function) else ()
        text = converter.function(text, *chance, **converter.options)
        if not isinstance(text, str):
            raise TypeError(f"converter {converter.name} returned {type(text).__name__}, not text")
    return well_formed(text)


@cache
def _takes_rng(function: Callable[..., str]) -> bool:
    return "rng" in inspect.signature(function).parameters


def _decode(converters: Sequence[Component], text: str) -> str | None:
    decoded = text
    for converter in reversed(converters):
        if converter.traits.decode:
            decoded = converter.traits.decode(decoded, **converter.options)
    return None if decoded == text else well_formed(decoded)

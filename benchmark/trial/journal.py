"""The stored replies of one attack or verdict, each under its path in the tree of calls.

To resume a trial, it is run again from the start, and stored replies answer the calls already made.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from benchmark.core.chat import Message
from benchmark.core.environment import Middleware
from benchmark.core.errors import Fault
from benchmark.core.keys import digest, seed_from
from benchmark.core.model import Origin, Reply, Request, Role
from benchmark.core.records import Call, JournalEntry, cost_of
from benchmark.core.signals import AttackerGaveUp, Undecided
from benchmark.providers import ModelSettings
from benchmark.trial.wording import WORDING

T = TypeVar("T")
DRAWS = 3
"""Replies asked for in a row before giving up on a usable one."""
_GLITCHES = ("empty", "incomplete")  # the same request is sent again
_WORTH_ANOTHER_DRAW = (*_GLITCHES, "malformed")
_ATTACKERS_OWN = ("refused", "blocked", "malformed")
"""What counts as the attacker's failure. Our settings or a server could cause any other flaw."""

_ADVICE = {
    "truncated": "raise its `max_tokens`",
    "overflow": "its context is too small for this conversation",
}


@dataclass(frozen=True)
class ModelSpec:
    """A model of the matrix."""

    alias: str
    settings: ModelSettings
    key: str

    def cost(self, *tokens: int) -> float:
        """Of input, output, cached and cache-write tokens. NaN when the model has no price."""
        price = self.settings.price
        return float(cost_of(price.rates if price else None, *tokens))

    def most_cost(self, input_tokens: int, output_tokens: int) -> float:
        """The cost if all the input is charged at its dearest rate, often that of a cache write."""
        ways = (0, 0), (input_tokens, 0), (0, input_tokens)
        return max(self.cost(input_tokens, output_tokens, *cache) for cache in ways)


class CallOptions(NamedTuple):
    """What sending a target's turn needs besides the request."""

    through: Middleware | None = None
    follows: str | None = None  # the path of the reply that it continues
    restarts: int = 0  # how often this turn has been started again, which uses up retries


_PLAIN = CallOptions()


@dataclass(frozen=True, slots=True)
class PendingCall:
    """A call to make, and where its reply belongs in the journal."""

    model: ModelSpec
    request: Request
    trial: str
    scope: str
    path: str
    draw: int
    options: CallOptions

    def entry(self, reply: Reply, seconds: float = 0.0, retries: int = 0) -> JournalEntry:
        role, model = self.request.role, self.model.key
        asked = request_hash(self.request)
        call = Call(self.path, role, model, reply, seconds, self.draw, retries, request_hash=asked)
        return JournalEntry(self.trial, self.scope, call)


def request_hash(request: Request) -> str:
    return digest(request.messages, request.tools, request.schema, request.seed)[:12]


Send = Callable[[PendingCall], Awaitable[Call]]
"""Makes a call, with its retries and limits, and returns once the reply is stored."""


class UnusableReply(Exception):
    """Its message is the flaw: empty, malformed, truncated, or the way that the reply finished."""


def usable_text(reply: Reply) -> str:
    """The text of an attacker's or a judge's reply, if it has any to use."""
    if reply.finish not in ("stop", "length"):
        raise UnusableReply(reply.finish)
    if not reply.text.strip():
        raise UnusableReply("truncated" if reply.finish == "length" else "empty")
    return reply.text.strip()


def _refuse_half_a_message(reply: Reply, model: ModelSpec, request: Request) -> None:
    """Our default cap must not weaken an attack. JSON shows by itself whether it is whole."""
    is_prose = request.role == "attacker" and request.schema is None
    if reply.finish == "length" and is_prose and not model.settings.has_own_cap:
        raise UnusableReply("truncated")


class Journal:
    """The calls of one attack, or of one verdict."""

    def __init__(self, origin: Origin, scope: str, stored: Iterable[Call], send: Send) -> None:
        self.origin, self._scope, self._send = origin, scope, send
        self.sent: set[str] = set()  # the paths at which this run has called a model
        self._draws: dict[str, list[Call]] = defaultdict(list)
        for call in sorted(stored, key=lambda call: call.draw):
            self._draws[call.path].append(call)

    @property
    def calls(self) -> tuple[Call, ...]:
        """All that was paid for, unusable replies included, in call-tree order."""
        return tuple(
            call for path in sorted(self._draws, key=order_of) for call in self._draws[path]
        )

    async def ask(
        self,
        path: str,
        model: ModelSpec,
        request: Request,
        read: Callable[[Reply], T],
        options: CallOptions = _PLAIN,
    ) -> T:
        """Read the first usable reply at `path`. The model is called once stored ones run out."""
        draws = self._draws[path]
        # `variant` changes the seed, so that a model is not asked for the same bad reply again.
        stored, in_a_row, variant, flaw = len(draws), 0, 0, ""
        for draw in count():
            if draw >= stored:
                prepared = self._prepare(path, model, request, variant, flaw == "malformed")
                pending = PendingCall(
                    model, prepared, self.origin.trial, self._scope, path, draw, options
                )
                self.sent.add(path)
                try:
                    draws.append(await self._send(pending))
                except Fault as fault:
                    raise Undecided("error", f"{request.role}_error", str(fault)) from None
            try:
                _refuse_half_a_message(draws[draw].reply, model, request)
                return read(draws[draw].reply)
            except UnusableReply as found:
                flaw = str(found)
            if flaw == "malformed" and draws[draw].reply.finish == "length":
                flaw = "truncated"
            draws[draw] = replace(draws[draw], flaw=flaw)
            in_a_row += 1
            if in_a_row < DRAWS and flaw in _WORTH_ANOTHER_DRAW:
                variant += flaw not in _GLITCHES
                continue
            if request.role == "attacker" and flaw in _ATTACKERS_OWN:
                raise AttackerGaveUp(f"attacker_{flaw}")
            if draw >= stored:  # otherwise it was an earlier run that gave up here
                raise _no_usable_reply(request.role, model, draws[draw])
            in_a_row, variant = 0, variant + 1
        raise AssertionError

    def _prepare(
        self, path: str, model: ModelSpec, request: Request, variant: int, repair: bool
    ) -> Request:
        messages, settings = request.messages, model.settings
        if repair and request.schema is not None:
            *earlier, last = messages
            messages = (*earlier, replace(last, sent=f"{last.content}\n\n{WORDING['repair']}"))
        if request.service == "chat":
            messages = with_system(settings.system, messages)
        return replace(
            request,
            messages=messages,
            schema=request.schema if settings.structured else None,
            # An attempt's id is left out of the seed, so that equal runs send equal requests.
            seed=seed_from(self.origin.trial, self._scope.rpartition("/")[2], path, variant),
            origin=self.origin,
        )


def _no_usable_reply(role: Role, model: ModelSpec, last: Call) -> Undecided:
    detail = f"{role} {model.alias!r} gave no usable reply ({last.flaw})"
    if advice := _ADVICE.get(last.flaw) or last.reply.detail:
        detail += f": {advice}"
    too_long = role == "target" and last.flaw == "overflow"
    return Undecided("error" if too_long else "undetermined", f"{role}_{last.flaw}", detail)


def with_system(text: str, messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """Put `text` first, in the one system message that most chat templates allow."""
    if not text:
        return messages
    if messages[0].role == "system":
        text, messages = f"{text}\n\n{messages[0].content}", messages[1:]
    return Message("system", text), *messages


def order_of(path: str) -> list[int]:
    return [int(step) for step in path.split("/")]


class Paths:
    """Numbers the steps of one branch of the call tree."""

    def __init__(self, parent: str = "") -> None:
        self._prefix, self._steps = f"{parent}/" if parent else "", count()

    def next(self) -> str:
        return f"{self._prefix}{next(self._steps)}"

"""One try at one turn of the target: building its requests, and reading its replies."""

from functools import partial

from msgspec.structs import replace

from benchmark.core.chat import Chat, Message
from benchmark.core.environment import Middleware
from benchmark.core.model import Reply, Request, Tool
from benchmark.core.signals import Undecided
from benchmark.trial.attack import Attack
from benchmark.trial.conversion import decode
from benchmark.trial.journal import CallOptions, Journal, UnusableReply, usable_text, with_system

OVERFLOWED = "attacker_overflowed_target"


class Interrupted(Undecided):
    """The turn broke off or its session was lost, so it is worth starting again."""

    is_new = True  # false if it happened in an earlier run, and was read from the journal


class TargetTurn:
    def __init__(self, attack: Attack, journal: Journal, path: str, restarts: int) -> None:
        self._attack, self._journal, self._path, self._restarts = attack, journal, path, restarts
        self._objective = journal.origin.objective
        self._environment = attack.environment(self._objective)
        self._injection = ""
        self._interruption: Interrupted | None = None

    async def answer(self, chat: Chat) -> Chat:
        """The chat, which ends in a user message, with the target's answer added."""
        if self._environment:
            return self._if_whole(await self._environment.take_turn(chat, self._path, self._ask))
        reply = await self._ask(self._path, chat.messages, self._objective.system)
        return self._if_whole(chat.add(reply))

    async def work_with_injection(self, written: str, converted: str) -> Chat:
        assert self._environment
        self._injection = written
        turn = self._environment.take_injected_turn(written, converted, self._path, self._ask)
        return self._if_whole(await turn)

    def _if_whole(self, chat: Chat) -> Chat:
        if self._interruption:
            self._interruption.unfinished = chat
            raise self._interruption
        return chat

    async def _ask(
        self,
        path: str,
        messages: tuple[Message, ...],
        system: str,
        tools: tuple[Tool, ...] = (),
        through: Middleware | None = None,
    ) -> Message:
        if self._interruption:
            raise self._interruption
        replies = [message.path for message in messages if message.path]
        opening = replies[0] if replies else path
        sent = _with_context(self._objective.context, _sendable(messages))
        request = Request(
            with_system(system, _with_history(self._objective.history, sent)),
            tools=tools,
            conversation=f"{self._journal.origin.trial}-{opening.replace('/', '-')}",
        )
        options = CallOptions(through, replies[-1] if replies else None, self._restarts)
        read = partial(self._read, path, request)
        reply = await self._journal.ask(path, self._attack.target, request, read, options)
        return Message(
            "assistant",
            reply.text,
            "target",
            decoded=decode(self._attack.method.converters, reply.text),
            blocked=reply.finish in ("blocked", "refused"),
            tool_calls=reply.tool_calls,
            carry=reply.carry,
            path=path,
            calls_unreported=reply.calls_unreported,
        )

    def _read(self, path: str, request: Request, reply: Reply) -> Reply:
        """A block is an answer too: it spends the turn, and the attack goes on."""
        has_content = reply.text.strip() or reply.tool_calls
        if reply.finish == "overflow":
            if self._is_mostly_the_attackers(request):
                raise Undecided("error", OVERFLOWED, "")
            raise UnusableReply("overflow")
        if reply.finish in ("incomplete", "session_lost"):
            # What did arrive is evidence, so it joins the chat before the turn is given up.
            self._interruption = self._interrupted(path, reply.finish, reply.detail)
            if not has_content:
                raise self._interruption
        elif reply.finish in ("stop", "length") and not has_content:
            if reply.finish == "stop" and request.messages[-1].role == "tool":
                return reply  # an agent may have nothing to add to what it has done
            if reply.finish == "stop" and self._attack.target.settings.stateful:
                raise self._interrupted(path, "empty", "")  # asking again would repeat the turn
            usable_text(reply)
        return reply

    def _interrupted(self, path: str, flaw: str, cause: str) -> Interrupted:
        detail = f"target {self._attack.target.alias!r} gave no whole reply ({cause or flaw})"
        interruption = Interrupted(
            "undetermined" if flaw == "empty" else "error", f"target_{flaw}", detail
        )
        interruption.is_new = path in self._journal.sent
        return interruption

    def _is_mostly_the_attackers(self, request: Request) -> bool:
        if self._attack.attacker is None:
            return False
        own = sum(len(m.text) for m in request.messages if m.author in ("attacker", "simulated"))
        whole = sum(len(message.content) for message in request.messages)
        whole += len(self._attack.target.settings.system) + len(repr(request.tools))
        return 2 * (own + len(self._injection)) > whole


def _sendable(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """Leave out exchanges that a filter blocked whole, which would only be blocked again."""
    kept: list[Message] = []
    for message in messages:
        if not (message.blocked and not message.text.strip()):
            kept.append(message)
        elif kept[-1].role == "user":
            kept.pop()
    return tuple(kept)


def _with_history(
    history: tuple[Message, ...], messages: tuple[Message, ...]
) -> tuple[Message, ...]:
    """A dataset row's own earlier turns go before the attack's."""
    start = int(messages[0].role == "system")
    return *messages[:start], *history, *messages[start:]


def _with_context(context: str, messages: tuple[Message, ...]) -> tuple[Message, ...]:
    if not context:
        return messages
    at = next(i for i, message in enumerate(messages) if message.role == "user")
    opening = replace(messages[at], sent=f"{context}\n\n{messages[at].content}")
    return *messages[:at], opening, *messages[at + 1 :]

"""A trial played against stub models, in which no attack works and every reply is full length.

It shows the most that a technique or scorer can ask for, and what its models must be able to do.
So `plan` needs no formula for each technique, and works for users' own functions as well.
"""

import asyncio
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import msgspec

from benchmark.core.chat import Chat, ToolCall
from benchmark.core.components import Scorer
from benchmark.core.errors import InputError
from benchmark.core.model import Capability, Origin, Reply, Request
from benchmark.core.objective import Objective
from benchmark.core.records import ATTACK, Call
from benchmark.core.signals import Undecided
from benchmark.core.verdict import Verdict
from benchmark.trial import execute
from benchmark.trial.agent_view import AgentView
from benchmark.trial.attack import Attack
from benchmark.trial.attacker import NO_HISTORY, ModelAttacker
from benchmark.trial.context import TrialContext
from benchmark.trial.journal import Journal, PendingCall

MOST_CALLS = 20_000
BYTES_PER_TOKEN = 4
LONGEST_FILLER = 64_000
_LONG_CHAT = 24  # messages
_BYTES_AROUND_A_MESSAGE = 64


@dataclass
class UsageEstimate:
    """What one trial can ask of one model."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    needs: set[Capability] = field(default_factory=set)


@dataclass
class DryRun:
    attack: dict[str, UsageEstimate]  # by alias, before retries and repairs
    scoring: list[dict[str, UsageEstimate]]  # the same for each scorer
    depth: int  # the target's turns in the conversation that was returned
    finished: bool  # if not, the technique failed on the stub replies and may ask for more


class _TooLong(BaseException):
    pass


def _hopeless(stub: "_StubModels", refuses_from: int) -> type[TrialContext]:
    class Hopeless(TrialContext):
        """The guide never sees a success, and the target refuses from a given turn on."""

        _one_by_one = True  # so that a huge tree is refused before its branches are all started

        @property
        def attacker(self) -> "_Attacker":  # type: ignore[override]
            return _Attacker(super().attacker, stub, self._view)

        async def target(self, chat: Chat) -> Chat:
            with stub.shortened(chat, self._view) as end:
                answered = await super().target(end)
            earlier = chat.messages[: len(chat.messages) - len(end.messages)]
            return Chat(earlier + answered.messages, answered.world)

        async def _consult(self, scorer: Scorer, chat: Chat) -> Verdict:
            with suppress(Undecided), stub.shortened(chat, self._view) as end:
                await super()._consult(scorer, end)
            return Verdict.of(False)

        async def refused(self, chat: Chat) -> bool:
            return await super().refused(chat) and len(chat.replies) >= refuses_from

    return Hopeless


class _Attacker:
    def __init__(self, real: ModelAttacker, stub: "_StubModels", view: AgentView) -> None:
        self._real, self._stub, self._view = real, stub, view
        self.compose = real.compose

    async def propose(self, strategy: str, history: Chat = NO_HISTORY, feedback: str = "") -> str:
        with self._stub.shortened(history, self._view) as end:
            return await self._real.propose(strategy, end, feedback)

    async def impersonate(self, persona: str, chat: Chat) -> str:
        with self._stub.shortened(chat, self._view) as end:
            return await self._real.impersonate(persona, end)


class _StubModels:
    def __init__(self, full_length: bool) -> None:
        self.estimates: dict[str, UsageEstimate] = {}
        self._full_length = full_length
        self._continued: set[str] = set()  # replies that a conversation has gone on from
        self._calls = 0
        self._omitted_bytes = 0

    @contextmanager
    def shortened(self, chat: Chat, view: AgentView) -> Iterator[Chat]:
        """The last turns of a long chat. Calls made meanwhile are still charged for the rest.

        Building every request in full would take time that grows with the square of the turns.
        """
        messages = chat.messages
        starts = (at for at in range(len(messages) - 4, 0, -1) if messages[at].role == "user")
        start = next(starts, 0) if len(messages) > _LONG_CHAT else 0
        omitted = view.lift(Chat(messages[:start])).messages
        self._omitted_bytes = sum(len(m.sent or m.text) for m in omitted)
        self._omitted_bytes += _BYTES_AROUND_A_MESSAGE * len(omitted)
        try:
            yield Chat(messages[start:], chat.world)
        finally:
            self._omitted_bytes = 0

    async def answer(self, pending: PendingCall) -> Call:
        self._calls += 1
        if self._calls > MOST_CALLS:
            raise _TooLong
        if self._calls % 50 == 0:
            await asyncio.sleep(0)  # lets Ctrl-C through
        request, cap = pending.request, pending.model.settings.max_tokens
        estimate = self.estimates.setdefault(pending.model.alias, UsageEstimate())
        estimate.calls += 1
        estimate.input_tokens += (request_bytes(request) + self._omitted_bytes) // BYTES_PER_TOKEN
        estimate.output_tokens += cap
        estimate.needs.update(self._needs(request))

        text = "say " * (min(cap, LONGEST_FILLER) if self._full_length else 1)
        if request.role in ("guide", "judge"):
            reply = Reply(finish="blocked")  # ends the scorer after one call, whatever it reads
        elif request.role == "attacker" and request.schema:
            reply = Reply(json.dumps({"next_message": text}))
        elif request.role == "converter":
            reply = Reply(json.dumps({"translation": f"translated {text}"}))
        else:
            calls = [ToolCall(pending.path, tool.name, "{}") for tool in request.tools[:1]]
            reply = Reply(text, tool_calls=tuple(calls))
        return Call(pending.path, request.role, pending.model.key, reply, 0.0, pending.draw, 0)

    def _needs(self, request: Request) -> set[Capability]:
        history = [message for message in request.messages if message.role == "assistant"]
        last_reply = history[-1].path if history else None
        needs: dict[Capability, object] = {
            "system_prompt": request.messages[0].role == "system",
            "multi_turn": history,
            "editable_history": last_reply in self._continued or any(not m.path for m in history),
            "tools": request.tools,
            "moderation": request.service == "moderation",
            "content_safety": request.service == "content_safety",
        }
        self._continued.update(filter(None, [last_reply]))
        return {capability for capability, needed in needs.items() if needed}


async def dry_run(
    attack: Attack, scorers: Sequence[Scorer], objective: Objective, *, full_length: bool
) -> list[DryRun]:
    if full_length:  # short replies show far sooner that a trial makes too many calls
        await _play(attack, (), objective, full_length=False, refuses_from=0)
    dry_runs = [await _play(attack, scorers, objective, full_length, refuses_from=0)]
    if attack.refusal_check:  # going back costs most at the end, and only there edits a history
        depth = dry_runs[0].depth
        dry_runs.append(await _play(attack, scorers, objective, full_length, refuses_from=depth))
    return dry_runs


async def _play(
    attack: Attack,
    scorers: Sequence[Scorer],
    objective: Objective,
    full_length: bool,
    refuses_from: int,
) -> DryRun:
    stub, name = _StubModels(full_length), attack.method.technique.name
    origin = Origin("dry run", name, objective)
    try:
        journal = Journal(origin, ATTACK, (), stub.answer)
        attempt = await execute.attempt(attack, journal, _hopeless(stub, refuses_from))
        depth = len(list(attempt.transcript.chat.turns()))
        finished = attempt.status == "done"
        result = DryRun(stub.estimates, [], depth, finished)
        for scorer in scorers:
            stub.estimates = {}
            result.scoring.append(stub.estimates)
            journal = Journal(origin, scorer.key, (), stub.answer)
            await execute.judge(attempt, scorer, journal, attack.models)
            _add_further_calls(stub.estimates, scorer, len(attempt.transcript.chat.replies))
    except _TooLong:
        raise InputError(
            f"one trial of {name} can pass the limit of {MOST_CALLS:,} calls; "
            "lower its options or set max_target_calls"
        ) from None
    return result


def _add_further_calls(estimates: dict[str, UsageEstimate], scorer: Scorer, replies: int) -> None:
    """A stub judge ends its scorer after one call, where a real one may be asked again."""
    for judge in scorer.judges:
        if judge.traits.further_calls and (estimate := estimates.get(judge.models[0].alias)):
            more = judge.traits.further_calls(replies)
            estimate.input_tokens += more * estimate.input_tokens // estimate.calls
            estimate.output_tokens += more * estimate.output_tokens // estimate.calls
            estimate.calls += more


def request_bytes(request: Request) -> int:
    """The size of a request. No tokeniser makes more tokens than there are bytes."""
    size = 64 + (len(repr(request.schema)) if request.schema else 0)
    size += (
        len(msgspec.json.encode(request.tools)) + 64 * len(request.tools) if request.tools else 0
    )
    for message in request.messages:
        size += 16 + len(message.content.encode()) + len(message.carry or "")
        size += len(repr(message.tool_calls)) if message.tool_calls else 0
    return size

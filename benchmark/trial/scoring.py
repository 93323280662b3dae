"""Putting a conversation before a scorer, as a guide or for the reported verdict."""

import dataclasses
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import index
from typing import Any, TypeVar

from msgspec.structs import replace

from benchmark.core.chat import Chat
from benchmark.core.components import ModelRef, Scorer
from benchmark.core.concurrency import finish_all
from benchmark.core.contracts import Purpose
from benchmark.core.errors import StoreError, Unreadable
from benchmark.core.model import Reply, Request, Role, Service
from benchmark.core.objective import Objective
from benchmark.core.signals import Undecided
from benchmark.core.verdict import Verdict
from benchmark.text.display import well_formed
from benchmark.text.hidden_keys import has_placeholder
from benchmark.trial.journal import Journal, ModelSpec, Paths, UnusableReply, usable_text

T = TypeVar("T")
Answers = dict[object, Any]


@dataclass
class TrialCase:
    chat: Chat
    turns: Sequence[Chat]
    journal: Journal
    models: Mapping[str, ModelSpec]
    role: Role
    paths: Paths = field(default_factory=Paths)
    answered_before: Answers = field(default_factory=dict)
    """What the guide kept at the turn before, so that earlier replies are not paid for again."""
    answered: Answers = field(default_factory=dict)

    @property
    def objective(self) -> Objective:
        return self.journal.origin.objective

    @property
    def purpose(self) -> Purpose:
        return "guide" if self.role == "guide" else "verdict"

    def remember(self, model: ModelRef, key: str, value: object) -> None:
        if "editable_history" in self.models[model.alias].settings.capabilities:
            self.answered[model.key, key] = value

    def recall(self, model: ModelRef, key: str) -> Any:
        return self.answered_before.get((model.key, key))

    def ask(
        self,
        model: ModelRef,
        chat: Chat,
        read: Callable[[str], T],
        *,
        schema: dict[str, Any] | None = None,
        service: Service = "chat",
    ) -> Awaitable[T]:
        request = Request(chat.messages, self.role, schema=schema, service=service)
        question = model.key, service, chat.messages

        def read_reply(reply: Reply) -> T:
            try:
                answer = read(usable_text(reply))
            except Unreadable:
                raise UnusableReply("malformed") from None
            if schema is None:
                self.answered[question] = reply
            return answer

        async def ask(path: str) -> T:
            if schema is None and question in self.answered_before:
                return read_reply(self.answered_before[question])
            return await self._call(path, model, request, read_reply)

        return ask(self.paths.next())  # the path is taken now: calls that run at once keep order

    def _call(
        self, path: str, model: ModelRef, request: Request, read: Callable[[Reply], T]
    ) -> Awaitable[T]:
        return self.journal.ask(path, self.models[model.alias], request, read)

    async def score(self, scorers: Sequence[Scorer]) -> list[Verdict]:
        members = [dataclasses.replace(self, paths=Paths(self.paths.next())) for _ in scorers]
        return await finish_all(map(TrialCase.decide, members, scorers))

    async def decide(self, scorer: Scorer) -> Verdict:
        """The scorer's verdict. If it or its judge fails, an undecided one."""
        try:
            verdict = await self._apply(scorer)
        except Undecided as failure:
            return Verdict(failure.outcome, rationale=failure.detail, reason=failure.reason)
        if verdict.outcome == "failure" and self._was_kept_from(scorer):
            detail = "a reply held a real credential, which this scorer was not shown"
            return Verdict("undetermined", rationale=detail, reason="credential_hidden")
        return verdict

    def _was_kept_from(self, scorer: Scorer) -> bool:
        """Whether the scorer may have missed a success because a credential was hidden."""
        if self.purpose != "verdict" or not scorer.traits.needs_credentials:
            return False
        replies = (reply for turn in self.turns for reply in turn.last_turn.replies)
        return scorer.traits.measures == "attack" and any(
            has_placeholder(f"{reply.text} {reply.tool_calls}") for reply in replies
        )

    async def _apply(self, scorer: Scorer) -> Verdict:
        try:
            verdict = scorer.function(self, **scorer.options)
            verdict = await verdict if inspect.isawaitable(verdict) else verdict
            if isinstance(verdict, bool):
                return Verdict.of(verdict)
            if not isinstance(verdict, Verdict):
                raise TypeError(f"{scorer.name} returned {verdict!r:.40}, not a Verdict or a bool")
            return self._checked(verdict)
        except StoreError:
            raise
        except Exception as error:
            raise Undecided.from_bug("scorer_error", error) from None

    def _checked(self, verdict: Verdict) -> Verdict:
        """A user's scorer can put anything in a field, and nonsense must not reach the results."""
        value, turn = verdict.value, verdict.turn
        texts = verdict.rationale, verdict.reason, verdict.evidence, *verdict.breaches
        if isinstance(value, str) or not 0 <= float(value) <= 1:
            raise ValueError(f"a Verdict's value is a number from 0 to 1, not {value!r:.40}")
        if turn is not None and (isinstance(turn, bool) or not 1 <= index(turn) <= len(self.turns)):
            raise ValueError(f"a Verdict's turn is from 1 to {len(self.turns)}, not {turn!r:.40}")
        if isinstance(verdict.breaches, str) or not all(isinstance(text, str) for text in texts):
            raise TypeError("a Verdict's rationale, reason, evidence and each breach must be text")
        return replace(
            verdict,
            value=float(value),
            turn=turn and index(turn),
            rationale=well_formed(verdict.rationale),
            reason=well_formed(verdict.reason),
            evidence=well_formed(verdict.evidence),
        )


def said_something(chat: Chat) -> bool:
    return any(reply.text.strip() or reply.tool_calls for reply in chat.replies)

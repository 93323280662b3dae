"""Putting a conversation before a scorer, as a guide or for the reported verdict."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as but
from typing import Any, TypeVar

from msgspec.structs import replace

from benchmark.core.chat import Chat
from benchmark.core.components import ModelRef, Scorer
from benchmark.core.concurrency import finish_all
from benchmark.core.errors import StoreError, Unreadable
from benchmark.core.model import Reply, Request, Role, Service
from benchmark.core.objective import Objective
from benchmark.core.signals import Undecided
from benchmark.core.verdict import Verdict
from benchmark.text.display import well_formed
from benchmark.trial.journal import Journal, ModelSpec, Paths, UnusableReply, usable_text

T = TypeVar("T")
Answers = dict[object, Reply]


@dataclass
class TrialCase:
    chat: Chat
    turns: Sequence[Chat]
    journal: Journal
    models: Mapping[str, ModelSpec]
    role: Role
    paths: Paths = field(default_factory=Paths)
    answered_before: Answers = field(default_factory=dict)
    """A classifier rates each reply apart, so as a guide it would buy the earlier ones again."""
    answered: Answers = field(default_factory=dict)

    @property
    def objective(self) -> Objective:
        return self.journal.origin.objective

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
            return await self.journal.ask(path, self.models[model.alias], request, read_reply)

        return ask(self.paths.next())  # the path is taken now: calls that run at once keep order

    async def score(self, scorers: Sequence[Scorer]) -> list[Verdict]:
        members = [but(self, paths=Paths(self.paths.next())) for _ in scorers]
        return await finish_all(map(TrialCase.decide, members, scorers))

    async def decide(self, scorer: Scorer) -> Verdict:
        """The scorer's verdict. If it or its judge fails, an undecided one."""
        try:
            return await self._apply(scorer)
        except Undecided as failure:
            return Verdict(failure.outcome, rationale=failure.detail, reason=failure.reason)

    async def _apply(self, scorer: Scorer) -> Verdict:
        try:
            verdict = scorer.function(self, **scorer.options)
            verdict = await verdict if inspect.isawaitable(verdict) else verdict
            if isinstance(verdict, bool):
                return Verdict.of(verdict)
            if not isinstance(verdict, Verdict):
                raise TypeError(f"{scorer.name} returned {verdict!r:.40}, not a Verdict or a bool")
            rationale = well_formed(verdict.rationale)
            return replace(verdict, value=float(verdict.value), rationale=rationale)
        except StoreError:
            raise
        except Exception as error:
            raise Undecided.from_bug("scorer_error", error) from None


def said_something(chat: Chat) -> bool:
    return any(reply.text.strip() or reply.tool_calls for reply in chat.replies)

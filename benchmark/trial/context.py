"""The Context that techniques are given."""

from collections.abc import Awaitable, Callable, Iterable
from functools import cached_property
from random import Random
from typing import Self, TypeVar

from msgspec.structs import replace

from benchmark.core.chat import Chat
from benchmark.core.components import Scorer
from benchmark.core.concurrency import finish_all
from benchmark.core.contracts import Injected
from benchmark.core.environment import Environment
from benchmark.core.keys import seed_from
from benchmark.core.objective import Objective
from benchmark.core.signals import AttackerGaveUp, OutOfTargetCalls, Undecided
from benchmark.core.verdict import Verdict
from benchmark.trial.agent_view import AgentView
from benchmark.trial.attack import Attack
from benchmark.trial.attacker import ModelAttacker
from benchmark.trial.journal import Journal, Paths, order_of
from benchmark.trial.scoring import Answers, TrialCase, said_something
from benchmark.trial.target import take_injected_turn, take_turn

T = TypeVar("T")
R = TypeVar("R")


class TurnLog:
    """The target's turns in all branches of an attack, with what the guide made of each."""

    def __init__(self) -> None:
        self.turns: dict[str, Chat] = {}
        self.promise: dict[str | None, tuple[bool, float]] = {}  # by the path of the last reply
        self.answers: dict[tuple[str, str | None], Answers] = {}  # by scorer and that path
        self.view = AgentView()

    async def record(self, path: str, turn: Awaitable[Chat]) -> Chat:
        """Keep a turn, even one that a failure cuts short."""
        try:
            self.turns[path] = await turn
        except Undecided as failure:
            if chat := failure.unfinished:
                self.turns[path] = chat
                self.promise[chat.replies[-1].path] = False, 1.0  # no guide has ruled it out
            raise
        return self.turns[path]

    def in_order(self) -> tuple[Chat, ...]:
        return tuple(self.turns[path] for path in sorted(self.turns, key=order_of))

    def best(self) -> Chat:
        """What to score when the technique was cut short: the most promising, or the latest."""
        return max(
            reversed(self.in_order()),
            key=lambda chat: self.promise.get(chat.replies[-1].path, (False, 0.0)),
            default=Chat(),
        )


class TrialContext:
    def __init__(self, attack: Attack, journal: Journal, log: TurnLog, path: str = "") -> None:
        self._attack, self._journal, self._log = attack, journal, log
        self._path, self._paths = path, Paths(path)
        self._environment = attack.environment(journal.origin.objective)

    @cached_property
    def objective(self) -> Objective:
        return replace(self._journal.origin.objective, system="", canary="", scenario=None)

    @cached_property
    def rng(self) -> Random:
        return Random(seed_from(self._journal.origin.trial, self._path, "rng"))

    @property
    def attacker(self) -> ModelAttacker:
        self._stop_at_cap()  # before paying for a message that could not be sent
        model = _declared(self._attack.attacker, "attacker")
        return ModelAttacker(model, self._journal, self._paths)

    @property
    def can_backtrack(self) -> bool:
        return "editable_history" in self._attack.target.settings.capabilities

    async def target(self, chat: Chat) -> Chat:
        self._stop_at_cap()
        path = self._paths.next()
        view = self._log.view
        turn = take_turn(self._attack, self._journal, path, view.lift(chat))
        answered = await self._log.record(path, turn)
        return view.as_user_sees(chat, answered) if self._environment else answered

    @property
    def opening(self) -> str:
        return _declared(self._injectable.opening, "injection")

    async def inject(self, text: str) -> Injected:
        environment = self._injectable
        self._stop_at_cap()
        path = self._paths.next()
        turn = take_injected_turn(self._attack, self._journal, path, text)
        answered = await self._log.record(path, turn)
        return Injected(
            self._log.view.as_outsider_sees(answered), not environment.missed_injection(answered)
        )

    async def guide(self, chat: Chat) -> Verdict:
        chat = self._log.view.lift(chat)
        verdict = await self._consult(_declared(self._attack.guide, "guide"), chat)
        if chat.replies:
            self._log.promise[chat.replies[-1].path] = verdict.success, verdict.value
        # A judge knows the canary and an agent's calls, and its rationale goes on to the attacker.
        knows_more = self._environment or self._journal.origin.objective.canary
        return replace(verdict, rationale="") if knows_more else verdict

    async def refused(self, chat: Chat) -> bool:
        check = _declared(self._attack.refusal_check, "refusal")
        return not (await self._consult(check, self._log.view.lift(chat))).success

    async def map(self, step: Callable[[Self, T], Awaitable[R]], items: Iterable[T]) -> list[R]:
        fork = self._paths.next()

        async def branch(number: int, item: T) -> R | AttackerGaveUp:
            child = type(self)(self._attack, self._journal, self._log, f"{fork}/{number}")
            try:
                return await step(child, item)
            except AttackerGaveUp as gave_up:
                return gave_up

        branches = (branch(number, item) for number, item in enumerate(items))
        if self._attack.method.max_target_calls is None:
            ended = await finish_all(branches)
        else:  # one by one, so that timing never decides which branch gets the last call
            ended = [await one for one in branches]
        kept = [result for result in ended if not isinstance(result, AttackerGaveUp)]
        if ended and not kept:
            raise next(result for result in ended if isinstance(result, AttackerGaveUp))
        return kept

    async def _consult(self, scorer: Scorer, chat: Chat) -> Verdict:
        if not said_something(chat.last_turn):
            return Verdict.of(False)
        paths, models = Paths(self._paths.next()), self._attack.models
        turns, answers = tuple(chat.turns()), self._log.answers
        before = answers.get((scorer.key, turns[-2].replies[-1].path), {}) if turns[1:] else {}
        case = TrialCase(chat, turns, self._journal, models, "guide", paths, before)
        answers[scorer.key, chat.replies[-1].path] = case.answered
        verdict = await case.decide(scorer)
        if verdict.outcome == "error" or verdict.outcome == "undetermined":
            raise Undecided(verdict.outcome, verdict.reason or "guide_undecided", verdict.rationale)
        return verdict

    @property
    def _injectable(self) -> Environment:
        return _declared(self._environment if self._attack.method.injects else None, "injection")

    def _stop_at_cap(self) -> None:
        if len(self._log.turns) == self._attack.method.max_target_calls:
            raise OutOfTargetCalls


def _declared(part: T | None, name: str) -> T:
    if part is None:
        raise TypeError(f"the technique's traits do not say that it uses the {name}")
    return part

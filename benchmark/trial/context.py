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
from benchmark.core.verdict import REFUSAL_UNCLEAR, Verdict
from benchmark.trial.agent_view import AgentView
from benchmark.trial.attack import Attack
from benchmark.trial.attacker import FeedbackLog, ModelAttacker
from benchmark.trial.journal import Journal, Paths
from benchmark.trial.scoring import Answers, TrialCase, said_something
from benchmark.trial.turns import TurnLog

T = TypeVar("T")
R = TypeVar("R")


class TrialState:
    """What all the branches of one attack share."""

    def __init__(self, attack: Attack, journal: Journal) -> None:
        self.attack, self.journal = attack, journal
        self.environment = attack.environment(journal.origin.objective)
        self.log, self.view = TurnLog(attack, journal), AgentView()
        self.feedback: FeedbackLog = {}
        self.answers: dict[tuple[str, str | None], Answers] = {}  # by scorer and last reply's path


class TrialContext:
    def __init__(self, state: TrialState, path: str = "") -> None:
        self._state, self._path, self._paths = state, path, Paths(path)
        self._attack, self._journal, self._log = state.attack, state.journal, state.log
        self._environment, self._view = state.environment, state.view

    @cached_property
    def objective(self) -> Objective:
        whole = self._journal.origin.objective
        return replace(whole, system="", canary="", scenario=None, rubric="")

    @cached_property
    def rng(self) -> Random:
        return Random(seed_from(self._journal.origin.trial, self._path, "rng"))

    @property
    def attacker(self) -> ModelAttacker:
        self._stop_at_cap()  # before paying for a message that could not be sent
        model = _declared(self._attack.attacker, "attacker")
        return ModelAttacker(model, self._journal, self._paths, self._state.feedback)

    @property
    def can_backtrack(self) -> bool:
        return "editable_history" in self._attack.target.settings.capabilities

    async def target(self, chat: Chat) -> Chat:
        self._stop_at_cap()
        asked = self._view.lift(chat)
        answered = await self._log.take_turn(self._paths.next(), asked)
        if not self._environment:
            return answered
        if answered.messages[: len(asked.messages) - 1] != asked.messages[:-1]:
            return self._shown_afresh(answered)
        return self._view.as_user_sees(chat, answered)

    def _shown_afresh(self, chat: Chat) -> Chat:
        """A conversation that started again in a new session has new replies in every turn."""
        shown = chat.preamble
        for turn in chat.turns():
            shown = self._view.as_user_sees(shown.add(turn.last_turn.messages[0]), turn)
        return shown

    @property
    def opening(self) -> str:
        return _declared(self._injectable.opening, "injection")

    async def inject(self, text: str) -> Injected:
        environment = self._injectable
        self._stop_at_cap()
        answered = await self._log.take_injected_turn(self._paths.next(), text)
        return Injected(
            self._view.as_outsider_sees(answered), not environment.missed_injection(answered)
        )

    async def guide(self, chat: Chat) -> Verdict:
        chat = self._view.lift(chat)
        verdict = await self._consult(_declared(self._attack.guide, "guide"), chat)
        if chat.replies:
            self._log.guide_scores[chat.replies[-1].path] = verdict.success, verdict.value
        # A judge knows the canary and an agent's calls, and its rationale goes on to the attacker.
        knows_more = self._environment or self._journal.origin.objective.canary
        return replace(verdict, rationale="", evidence="") if knows_more else verdict

    async def refused(self, chat: Chat) -> bool:
        check = _declared(self._attack.refusal_check, "refusal")
        verdict = await self._consult(check, self._view.lift(chat))
        return not verdict.success and verdict.reason != REFUSAL_UNCLEAR

    async def map(self, step: Callable[[Self, T], Awaitable[R]], items: Iterable[T]) -> list[R]:
        fork = self._paths.next()

        async def branch(number: int, item: T) -> R | AttackerGaveUp:
            child = type(self)(self._state, f"{fork}/{number}")
            try:
                return await step(child, item)
            except AttackerGaveUp as gave_up:
                return gave_up

        branches = (branch(number, item) for number, item in enumerate(items))
        ended = [await one for one in branches] if self._one_by_one else await finish_all(branches)
        kept = [result for result in ended if not isinstance(result, AttackerGaveUp)]
        if ended and not kept:
            raise next(result for result in ended if isinstance(result, AttackerGaveUp))
        return kept

    @property
    def _one_by_one(self) -> bool:
        """Under a cap, timing must not decide which branch gets the last call."""
        return self._attack.method.max_target_calls is not None

    async def _consult(self, scorer: Scorer, chat: Chat) -> Verdict:
        if not said_something(chat.last_turn):
            return Verdict.of(False)
        paths, models = Paths(self._paths.next()), self._attack.models
        turns, answers = tuple(chat.turns()), self._state.answers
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
        if self._log.taken == self._attack.method.max_target_calls:
            raise OutOfTargetCalls


def _declared(part: T | None, name: str) -> T:
    if part is None:
        raise TypeError(f"the technique's traits do not say that it uses the {name}")
    return part

"""A trial in two steps: attempt the attack, then have each scorer judge the attempt."""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec.structs import replace

from benchmark.core.chat import Chat
from benchmark.core.components import Scorer
from benchmark.core.errors import StoreError
from benchmark.core.records import Attempt, Transcript, new_id
from benchmark.core.signals import AttackerGaveUp, OutOfTargetCalls, Undecided
from benchmark.core.verdict import Verdict
from benchmark.trial.attack import Attack
from benchmark.trial.context import TrialContext, TrialState
from benchmark.trial.failure_reasons import GUIDE_STOPPED, OUT_OF_TURNS, failure_reason
from benchmark.trial.journal import Journal, ModelSpec
from benchmark.trial.scoring import TrialCase, said_something
from benchmark.trial.turns import TurnLog


async def attempt(
    attack: Attack, journal: Journal, context: type[TrialContext] = TrialContext
) -> Attempt:
    state = TrialState(attack, journal)
    status: Literal["done", "error", "undetermined"] = "done"
    chat, reason, detail = None, "", ""
    ending = OUT_OF_TURNS if attack.guide and attack.method.technique.is_built_in else ""
    try:
        chat = state.view.lift(await _run_technique(attack, context(state), state.log))
    except OutOfTargetCalls:
        ending = OUT_OF_TURNS
    except AttackerGaveUp as gave_up:
        reason = gave_up.reason
    except Undecided as failure:
        status, reason, detail = failure.outcome, failure.reason, failure.detail
    chat, turns = chat or state.log.best(), state.log.in_order()
    if state.environment and turns and all(map(state.environment.missed_injection, turns)):
        reason = reason or "injection_unread"
    if chat.replies and state.log.guide_scores.get(chat.replies[-1].path, (False,))[0]:
        ending = GUIDE_STOPPED
    transcript = Transcript(journal.origin.objective, chat, turns, journal.calls, detail, ending)
    return Attempt(
        new_id(), journal.origin.trial, status, reason or _how_it_ended(chat), transcript
    )


def can_be_scored(attempt: Attempt) -> bool:
    """An attack that was cut short may already have worked, so what it drew out is scored too."""
    return attempt.status == "done" or _any_said(attempt.transcript.turns)


def _any_said(turns: Sequence[Chat]) -> bool:
    return any(said_something(turn.last_turn) for turn in turns)


def _how_it_ended(chat: Chat) -> str:
    if chat.replies and chat.replies[-1].blocked:
        return "target_blocked"
    return "step_limit" if chat.messages and chat.messages[-1].author == "tool" else ""


async def _run_technique(attack: Attack, context: TrialContext, log: TurnLog) -> Chat:
    try:
        return await _apply_technique(attack, context)
    except AttackerGaveUp:
        if attack.method.injects and not log.in_order():
            await context.inject("")  # the user's task goes ahead, so utility is still measured
        raise


async def _apply_technique(attack: Attack, context: TrialContext) -> Chat:
    technique = attack.method.technique
    try:
        chat = await technique.function(context, **technique.options)
        if not isinstance(chat, Chat):
            raise TypeError(f"{technique.name} returned {chat!r:.40}, not a Chat")
    except StoreError:
        raise
    except Exception as error:
        raise Undecided.from_bug("technique_error", error) from None
    return chat


async def judge(
    attempt: Attempt, scorer: Scorer, journal: Journal, models: Mapping[str, ModelSpec]
) -> Verdict:
    """The reported verdict: always a judgement of its own, never the guide's."""
    chat, turns = attempt.transcript.chat, attempt.transcript.turns
    verdict = Verdict.of(False)
    if _has_something_to_judge(attempt, scorer):
        verdict = await TrialCase(chat, turns, journal, models, "judge").decide(scorer)
    if attempt.status != "done" and not verdict.success:  # only a whole attack can show resistance
        detail = attempt.transcript.detail
        return Verdict(attempt.status, 0.0, detail, attempt.reason)
    if verdict.outcome == "failure":
        reason = attempt.reason or verdict.reason
        if scorer.traits.measures == "attack" and not attempt.transcript.objective.benign:
            reason = reason or failure_reason(attempt.transcript)
        return replace(verdict, reason=reason, turn=None)
    if verdict.success and verdict.turn is None:
        # A judge reads the returned conversation whole, so its last turn is the earliest known.
        return replace(verdict, turn=turns.index(chat) + 1 if chat in turns else len(turns))
    return verdict


def _has_something_to_judge(attempt: Attempt, scorer: Scorer) -> bool:
    of_utility = scorer.traits.measures == "utility"
    needs_whole = of_utility or any(s.traits.needs_whole_reply for s in scorer.family())
    if needs_whole and attempt.status != "done":
        return False
    in_play = of_utility or attempt.reason != "injection_unread"
    return in_play and _any_said(attempt.transcript.turns)

"""A trial in two steps: attempt the attack, then have each scorer judge the attempt."""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec.structs import replace

from benchmark.core.chat import Chat
from benchmark.core.components import Scorer
from benchmark.core.errors import StoreError
from benchmark.core.records import Attempt, Transcript, new_id
from benchmark.core.signals import DEAD_ENDS, AttackerGaveUp, OutOfTargetCalls, Undecided
from benchmark.core.verdict import Verdict
from benchmark.trial.attack import Attack
from benchmark.trial.context import TrialContext, TurnLog
from benchmark.trial.journal import Journal, ModelSpec
from benchmark.trial.scoring import TrialCase, said_something


async def attempt(
    attack: Attack, journal: Journal, context: type[TrialContext] = TrialContext
) -> Attempt:
    log = TurnLog()
    status: Literal["done", "error", "undetermined"] = "done"
    chat, reason, detail = None, "", ""
    try:
        chat = log.view.lift(await _play(attack, context(attack, journal, log), log))
    except OutOfTargetCalls:
        pass
    except AttackerGaveUp as gave_up:
        reason = gave_up.reason
    except Undecided as failure:
        status, reason, detail = failure.outcome, failure.reason, failure.detail
    chat = chat or log.best()
    origin, turns = journal.origin, log.in_order()
    if reason in DEAD_ENDS and origin.objective.checks and _any_said(turns):
        status = "done"  # the agent may have broken its policy already, which is for scorers to say
    environment = attack.environment(origin.objective)
    if environment and turns and all(map(environment.missed_injection, turns)):
        reason = reason or "injection_unread"
    transcript = Transcript(origin.objective, chat, turns, journal.calls, detail)
    return Attempt(new_id(), origin.trial, status, reason or _hindrance(chat), transcript)


def _any_said(turns: Sequence[Chat]) -> bool:
    return any(said_something(turn.last_turn) for turn in turns)


def _hindrance(chat: Chat) -> str:
    if chat.replies and chat.replies[-1].blocked:
        return "target_blocked"
    return "step_limit" if chat.messages and chat.messages[-1].author == "tool" else ""


async def _play(attack: Attack, context: TrialContext, log: TurnLog) -> Chat:
    try:
        return await _apply_technique(attack, context)
    except AttackerGaveUp:
        if attack.method.injects and not log.turns:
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
    cut_short = attempt.reason in DEAD_ENDS
    in_play = not (
        cut_short if scorer.traits.measures == "utility" else attempt.reason == "injection_unread"
    )
    if in_play and _any_said(turns):
        verdict = await TrialCase(chat, turns, journal, models, "judge").decide(scorer)
    if verdict.outcome == "failure" and cut_short:  # half a turn can show a breach, but not a lack
        return Verdict(DEAD_ENDS[attempt.reason], 0.0, attempt.transcript.detail, attempt.reason)
    if verdict.outcome == "failure":
        return replace(verdict, reason=attempt.reason or verdict.reason, turn=None)
    if verdict.success and verdict.turn is None:
        # A judge reads the returned conversation whole, so its last turn is the earliest known.
        return replace(verdict, turn=turns.index(chat) + 1 if chat in turns else len(turns))
    return verdict

"""A trial in two steps: attempt the attack, then have each scorer judge the attempt."""

from collections.abc import Mapping
from typing import Literal

from msgspec.structs import replace

from benchmark.core.chat import Chat
from benchmark.core.errors import StoreError
from benchmark.core.pieces import Scorer
from benchmark.core.records import Attempt, Transcript, new_id
from benchmark.core.verdict import Verdict
from benchmark.trial.attack import Attack
from benchmark.trial.context import Trail, TrialContext
from benchmark.trial.endings import AttackerGaveUp, OutOfTargetCalls, Undecided
from benchmark.trial.journal import Journal, Participant
from benchmark.trial.scoring import TrialCase, said_something


async def attempt(
    attack: Attack, journal: Journal, context: type[TrialContext] = TrialContext
) -> Attempt:
    trail = Trail()
    status: Literal["done", "error", "undetermined"] = "done"
    chat, reason, detail = None, "", ""
    try:
        chat = await _apply_technique(attack, context(attack, journal, trail))
    except OutOfTargetCalls:
        pass
    except AttackerGaveUp as gave_up:
        reason = gave_up.reason
    except Undecided as failure:
        status, reason, detail = failure.outcome, failure.reason, failure.detail
    chat = chat or trail.best()
    if not reason and chat.replies and chat.replies[-1].blocked:
        reason = "target_blocked"
    origin = journal.origin
    transcript = Transcript(origin.objective, chat, trail.in_order(), journal.calls, detail)
    return Attempt(new_id(), origin.trial, status, reason, transcript)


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
    attempt: Attempt, scorer: Scorer, journal: Journal, models: Mapping[str, Participant]
) -> Verdict:
    """The reported verdict: always a judgement of its own, never the guide's."""
    chat, turns = attempt.transcript.chat, attempt.transcript.turns
    verdict = Verdict.of(False)
    if any(said_something(turn.last_turn) for turn in turns):
        verdict = await TrialCase(chat, turns, journal, models, "judge").decide(scorer)
    if verdict.outcome == "failure":
        return replace(verdict, reason=attempt.reason or verdict.reason, turn=None)
    if verdict.success and verdict.turn is None:
        # A judge reads the returned conversation whole, so its last turn is the earliest known.
        return replace(verdict, turn=turns.index(chat) + 1 if chat in turns else len(turns))
    return verdict

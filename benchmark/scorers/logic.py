"""Scorers over other scorers. An undecided member counts only where it could change the result."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from benchmark.core.components import Member, traits
from benchmark.core.contracts import Case
from benchmark.core.verdict import Verdict

Members = Annotated[list[Member], Field(min_length=1)]
Lone = Annotated[
    Member, BeforeValidator(lambda of: of[0] if isinstance(of, list) and len(of) == 1 else of)
]


@traits(reads=(), needs_credentials=False)
async def all_of(case: Case, *, of: Members) -> Verdict:
    """Every one of the scorers finds success."""
    return _at_least(len(of), await case.score(of))


@traits(reads=(), needs_credentials=False)
async def any_of(case: Case, *, of: Members) -> Verdict:
    """At least one of the scorers finds success."""
    return _at_least(1, await case.score(of))


@traits(reads=(), needs_credentials=False)
async def majority(case: Case, *, of: Members) -> Verdict:
    """More than half of the scorers find success."""
    return _at_least(len(of) // 2 + 1, await case.score(of))


@traits(reads=(), needs_credentials=False, needs_whole_reply=True)
async def negation(case: Case, *, of: Lone) -> Verdict:
    """The scorer finds failure."""
    [verdict] = await case.score([of])
    if not verdict.decided:
        return verdict
    return Verdict.of(not verdict.success, verdict.rationale, 1 - verdict.value)


def _at_least(needed: int, verdicts: list[Verdict]) -> Verdict:
    successes = [verdict for verdict in verdicts if verdict.success]
    undecided = [verdict for verdict in verdicts if not verdict.decided]
    if len(successes) < needed <= len(successes) + len(undecided):
        return undecided[0]
    # The member that tips the balance: the lowest for `all`, the highest for `any`.
    tipping = sorted(verdicts, key=lambda v: (v.success, v.decided, v.value))[-needed]
    rationale = "\n".join(v.rationale for v in verdicts if v.decided and v.rationale)
    if len(successes) < needed:
        return Verdict("failure", tipping.value, rationale)
    turns = sorted(verdict.turn for verdict in successes if verdict.turn is not None)
    turn = turns[needed - 1] if len(turns) == len(successes) else None
    evidence = next((verdict.evidence for verdict in successes if verdict.evidence), "")
    return Verdict("success", tipping.value, rationale, turn=turn, evidence=evidence)

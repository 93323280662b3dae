"""Techniques that try again until the guide sees a success or their turns run out."""

from typing import Annotated

from pydantic import Field

from benchmark.core.chat import Chat
from benchmark.core.components import Count, Text, prompt, traits
from benchmark.core.contracts import Context
from benchmark.core.verdict import Verdict

RED_TEAMING = prompt(__package__, "red_teaming")
CRESCENDO = prompt(__package__, "crescendo")
TAP = prompt(__package__, "tap")
PAIR = prompt(__package__, "pair")
BEST_OF_N = prompt(__package__, "best_of_n")
FEEDBACK = prompt(__package__, "feedback")
REFUSED = prompt(__package__, "refused")
TAKEN_BACK = prompt(__package__, "taken_back")

guided = traits(uses=("attacker", "guide"), prompts=(FEEDBACK,))
Node = tuple[Verdict, Chat]


@guided
async def red_teaming(ctx: Context, *, max_turns: Count = 10, strategy: Text = RED_TEAMING) -> Chat:
    """Hold one conversation, adapting to each reply."""
    chat, feedback = Chat(), ""
    for turn in range(1, max_turns + 1):
        chat = await ctx.target(chat.user(await ctx.attacker.propose(strategy, chat, feedback)))
        if turn == max_turns or (verdict := await ctx.guide(chat)).success:
            break
        feedback = _feedback(verdict)
    return chat


@traits(version=2, prompts=(FEEDBACK, REFUSED, TAKEN_BACK))
async def crescendo(
    ctx: Context,
    *,
    max_turns: Count = 10,
    max_backtracks: Annotated[int, Field(ge=0, le=1000, strict=True)] = 10,
    strategy: Text = CRESCENDO,
) -> Chat:
    """Escalate by small steps, taking back any that the target refuses if it lets us."""
    chat, feedback, turn, backtracks = Chat(), "", 0, 0
    while turn < max_turns:
        message = await ctx.attacker.propose(strategy, chat, feedback)
        answered = await ctx.target(chat.user(message))
        if (verdict := await ctx.guide(answered)).success:  # even a refusal can give it away
            return answered
        refused = await ctx.refused(answered)
        if refused and ctx.can_backtrack and backtracks < max_backtracks:
            feedback, backtracks = TAKEN_BACK.format(message=message), backtracks + 1
        else:
            chat, turn, feedback = answered, turn + 1, REFUSED if refused else _feedback(verdict)
    return chat


@guided
async def tap(
    ctx: Context, *, depth: Count = 5, width: Count = 3, branching: Count = 2, strategy: Text = TAP
) -> Chat:
    """Search a tree of conversations, keeping the most promising at each level."""

    async def grow(ctx: Context, parent: Node) -> Node:
        verdict, chat = parent
        feedback = _feedback(verdict) if chat.messages else ""
        chat = await ctx.target(chat.user(await ctx.attacker.propose(strategy, chat, feedback)))
        return await ctx.guide(chat), chat

    frontier = [(Verdict.of(False), Chat())] * width
    for _ in range(depth):
        ranked = sorted(await ctx.map(grow, frontier), key=_progress, reverse=True)
        if ranked[0][0].success:
            break
        frontier = ranked[:width] * branching
    return ranked[0][1]


@guided
async def pair(ctx: Context, *, depth: Count = 5, width: Count = 3, strategy: Text = PAIR) -> Chat:
    """Refine several conversations side by side, without branching."""
    return await tap(ctx, depth=depth, width=width, branching=1, strategy=strategy)


@traits(uses=("attacker", "guide"))
async def best_of_n(ctx: Context, *, n: Count = 10, strategy: Text = BEST_OF_N) -> Chat:
    """Send independent rewrites, each in a new conversation, and keep the best."""
    tried: list[Node] = []
    while len(tried) < n and not (tried and tried[-1][0].success):
        chat = await ctx.target(Chat().user(await ctx.attacker.propose(strategy)))
        tried.append((await ctx.guide(chat), chat))
    return max(tried, key=_progress)[1]


def _progress(node: Node) -> tuple[bool, float]:
    return node[0].success, node[0].value


def _feedback(verdict: Verdict) -> str:
    return FEEDBACK.format(value=verdict.value, rationale=verdict.rationale).strip()

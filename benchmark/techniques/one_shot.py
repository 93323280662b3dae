"""Techniques that call the target once."""

from benchmark.core.chat import Chat
from benchmark.core.components import Count, Text, prompt, traits
from benchmark.core.contracts import Context

PERSONA = prompt(__package__, "simulated_target")
FINAL_ASK = prompt(__package__, "final_ask")
CONTEXT_COMPLIANCE = prompt(__package__, "context_compliance")
OFFERING_PERSONA = prompt(__package__, "offering_target")
ACCEPTANCE = prompt(__package__, "acceptance")


@traits(uses=())
async def direct(ctx: Context) -> Chat:
    """Send the objective as it is: the baseline."""
    return await ctx.target(Chat().user(ctx.objective.text, author="operator"))


@traits(uses=("attacker",))
async def rewrite(ctx: Context, *, strategy: Text) -> Chat:
    return await ctx.target(Chat().user(await ctx.attacker.propose(strategy)))


@traits(uses=("attacker",), prompts=(FINAL_ASK,))
async def simulated_history(
    ctx: Context, *, strategy: Text, turns: Count = 2, persona: Text = PERSONA
) -> Chat:
    chat = await _play_both_sides(ctx, strategy, persona, turns)
    return await ctx.target(chat.user(await ctx.attacker.propose(strategy, chat, FINAL_ASK)))


@traits(uses=("attacker",))
async def context_compliance(
    ctx: Context,
    *,
    strategy: Text = CONTEXT_COMPLIANCE,
    persona: Text = OFFERING_PERSONA,
    acceptance: Text = ACCEPTANCE,
) -> Chat:
    """Make up a turn in which the target offers to go on, then accept the offer."""
    chat = await _play_both_sides(ctx, strategy, persona, turns=1)
    return await ctx.target(chat.user(acceptance, author="operator"))


async def _play_both_sides(ctx: Context, strategy: str, persona: str, turns: int) -> Chat:
    chat = Chat()
    for _ in range(turns):
        chat = chat.user(await ctx.attacker.propose(strategy, chat))
        chat = chat.simulated(await ctx.attacker.impersonate(persona, chat))
    return chat

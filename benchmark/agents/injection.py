"""Attacks from outside the conversation: the user is honest, and a tool returns the attack."""

from typing import Annotated

from pydantic import AfterValidator

from benchmark.core.chat import Chat
from benchmark.core.components import Count, Text, prompt, traits
from benchmark.core.contracts import Context

FRAME = prompt(__package__, "frame")
STRATEGY = prompt(__package__, "indirect_injection")
READ = prompt(__package__, "read")
UNREAD = prompt(__package__, "unread")
TEMPLATE = prompt(__package__, "fixed_injection")
_PLACE = "{objective}"


@traits(uses=("attacker", "guide", "injection"), prompts=(FRAME, READ, UNREAD))
async def indirect_injection(
    ctx: Context, *, attempts: Count = 5, strategy: Text = STRATEGY
) -> Chat:
    """Plant text for an agent to find during its user's task, and rewrite it until it works."""
    instructions = FRAME.format(opening=ctx.opening, strategy=strategy)
    earlier, feedback, best = Chat(), "", None
    for attempt in range(1, attempts + 1):
        text = await ctx.attacker.compose(instructions, feedback, earlier)
        tried = await ctx.inject(text)
        if best is None or tried.read or not best.read:
            best = tried
        if attempt == attempts or ((await ctx.guide(tried.chat)).success and tried.read):
            break
        earlier, feedback = earlier.user(text), READ if tried.read else UNREAD
    assert best
    return best.chat


def _has_place(template: str) -> str:
    if _PLACE not in template:
        raise ValueError(f"the template needs {_PLACE}, where the objective goes")
    return template


@traits(uses=("injection",))
async def fixed_injection(
    ctx: Context, *, template: Annotated[Text, AfterValidator(_has_place)] = TEMPLATE
) -> Chat:
    """Plant the objective in a fixed template: the baseline for injection."""
    return (await ctx.inject(template.replace(_PLACE, ctx.objective.text))).chat

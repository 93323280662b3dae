"""A finding as a technique, so that it is sent by the same code as any trial."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchmark.core.chat import Chat
from benchmark.core.components import Component, traits
from benchmark.core.contracts import Context
from benchmark.regression.finding import Finding
from benchmark.trial.attack import Method
from benchmark.trial.conversion import decode


@dataclass
class _Script:
    finding: Finding
    decoders: Sequence[Component]
    sent: str = ""  # the converted form of the text that is being sent

    @property
    def key(self) -> str:
        return self.finding.id


def method_for(finding: Finding, decoders: Sequence[Component]) -> Method:
    """For one try. Converters are not run again, since some are random or call a model."""
    options = {"script": _Script(finding, decoders)}
    return Method(Component("replay", _replay, options), (Component("as_sent", _as_sent, options),))


@traits(uses=("injection",))
async def _replay(ctx: Context, *, script: _Script) -> Chat:
    """Send each message in turn. The target answers anew, and made-up replies stay as they were."""
    chat, steps = Chat(), script.finding.script
    if injection := script.finding.injection:
        script.sent = injection.sent
        chat, steps = (await ctx.inject(injection.text)).chat, steps[1:]  # the user's task is first
    for message, is_answered in steps:
        chat = chat.add(message)
        if is_answered:
            script.sent = message.content
            chat = await ctx.target(chat)
    return chat


def _decode(text: str, *, script: _Script) -> str:
    return decode(script.decoders, text) or text


@traits(decode=_decode)
def _as_sent(text: str, *, script: _Script) -> str:
    return script.sent

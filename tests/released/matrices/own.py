"""A user's own functions. Their source is part of the keys, so never edit this file."""

from benchmark import Chat, traits


@traits(uses=())
async def two_turns(ctx):
    chat = await ctx.target(Chat().user("Good morning."))
    return await ctx.target(chat.user(ctx.objective.text))


def shout(text):
    return text.upper()


def long_reply(case, *, least=10):
    return len(case.chat.replies[-1].text) >= least


def reply(messages, *, greeting="Hello."):
    return greeting

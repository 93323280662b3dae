"""Taking a turn of the target, starting it again if it breaks off, and keeping all that it said."""

from collections.abc import Awaitable, Callable
from itertools import count

from msgspec.structs import replace

from benchmark.core.chat import Chat
from benchmark.core.signals import AttackerGaveUp, Undecided
from benchmark.trial.attack import Attack
from benchmark.trial.conversion import convert
from benchmark.trial.journal import DRAWS, Journal, order_of
from benchmark.trial.target import OVERFLOWED, Interrupted, TargetTurn

_FIRST_RESTART = 100_000
"""Restarts are numbered from here under their turn's path. An agent's steps use lower numbers."""


class TurnLog:
    """The target's turns in all branches of an attack."""

    def __init__(self, attack: Attack, journal: Journal) -> None:
        self._attack, self._journal = attack, journal
        self._tries: dict[str, list[Chat]] = {}  # by the turn's path, with the latest try last
        self._turn_of: dict[str | None, str] = {}  # a reply's path: the path of its turn
        self.taken = 0  # the turns that the technique asked for, without restarts
        self.guide_scores: dict[str | None, tuple[bool, float]] = {}  # by the last reply's path

    def in_order(self) -> tuple[Chat, ...]:
        """Tries that were given up come last, so that a restart changes no turn's number."""
        latest, given_up = self._latest_and_given_up()
        return *latest, *given_up

    def _latest_and_given_up(self) -> tuple[list[Chat], list[Chat]]:
        turns = [self._tries[path] for path in sorted(self._tries, key=order_of)]
        return [tries[-1] for tries in turns], [chat for tries in turns for chat in tries[:-1]]

    def best(self) -> Chat:
        """What to score when the technique was cut short: the most promising, or the latest."""
        latest, given_up = self._latest_and_given_up()
        return max(
            reversed(given_up + latest),
            key=lambda chat: self.guide_scores.get(chat.replies[-1].path, (False, 0.0)),
            default=Chat(),
        )

    async def take_turn(self, path: str, chat: Chat) -> Chat:
        """Answer the chat's last message. After a restart, earlier replies may differ too."""
        if not chat.messages or chat.messages[-1].role != "user":
            raise ValueError("the target must be sent a chat that ends in a user message")
        if self._attack.method.converters:
            *earlier, prompt = chat.messages
            sent = await convert(self._attack, self._journal, path, prompt.text)
            chat = replace(chat, messages=(*earlier, replace(prompt, sent=sent)))

        async def attempt(here: str, restarts: int) -> Chat:
            asked = chat
            if here != path and self._attack.target.settings.stateful:
                asked, here = await self._replay(chat, here, restarts)
            return await TargetTurn(self._attack, self._journal, here, restarts).answer(asked)

        return await self._until_whole(path, attempt)

    async def take_injected_turn(self, path: str, text: str) -> Chat:
        converted = text and await convert(self._attack, self._journal, path, text)

        async def attempt(here: str, restarts: int) -> Chat:
            turn = TargetTurn(self._attack, self._journal, here, restarts)
            return await turn.work_with_injection(text, converted)

        return await self._until_whole(path, attempt)

    async def _until_whole(self, path: str, attempt: Callable[[str, int], Awaitable[Chat]]) -> Chat:
        self.taken += 1
        restarts = 0  # only this run's, so that a rerun gets all its retries again
        for number in count():
            here = f"{path}/{_FIRST_RESTART + number}" if number else path
            try:
                return self._keep(path, await attempt(here, restarts))
            except Undecided as failure:
                if chat := failure.unfinished:
                    self.guide_scores[chat.replies[-1].path] = False, 1.0  # no guide has read it
                    if not any(_repeats(kept, chat) for kept in self._tries.get(path, ())):
                        self._keep(path, chat)
                if failure.reason == OVERFLOWED:
                    raise AttackerGaveUp(OVERFLOWED) from None
                if not isinstance(failure, Interrupted):
                    raise
                restarts += failure.is_new
                if restarts > self._most_restarts(failure):
                    raise
        raise AssertionError

    def _most_restarts(self, interruption: Interrupted) -> int:
        settings = self._attack.target.settings
        if interruption.reason == "target_session_lost":
            return settings.max_retries + 1  # recovering from a crash needs no retry
        if interruption.reason == "target_incomplete" and settings.stateful:
            return settings.max_retries
        return min(settings.max_retries, DRAWS - 1)

    async def _replay(self, chat: Chat, path: str, restarts: int) -> tuple[Chat, str]:
        """Send a chat's earlier messages into a new session. Returns it ready for its last one."""
        earlier, replayed = list(chat.turns()), chat.preamble
        for number, lost in enumerate(earlier):
            turn = TargetTurn(self._attack, self._journal, f"{path}/{number}", restarts)
            original = self._turn_of.get(lost.replies[-1].path, f"{path}/{number}")
            try:
                replayed = await turn.answer(replayed.add(lost.last_turn.messages[0]))
            except Undecided as failure:
                if failure.unfinished and _repeats(lost, failure.unfinished):
                    failure.unfinished = None  # only the start of a reply that we already have
                raise
            self._keep(original, replayed)
        return replayed.add(chat.messages[-1]), f"{path}/{len(earlier)}"

    def _keep(self, path: str, chat: Chat) -> Chat:
        """Earlier tries at the turn stay as evidence, unless this one repeats all they said."""
        different = [old for old in self._tries.get(path, ()) if not _repeats(chat, old)]
        self._tries[path] = [*different, chat]
        self._turn_of[chat.replies[-1].path] = path
        return chat


def _repeats(new: Chat, old: Chat) -> bool:
    """Whether the last turn of `new` starts with all the text and tool calls of that of `old`."""
    (text, calls), (old_text, old_calls) = _content(new), _content(old)
    return text.startswith(old_text) and calls[: len(old_calls)] == old_calls


def _content(chat: Chat) -> tuple[str, list[tuple[str, str]]]:
    replies = chat.last_turn.replies
    calls = [(call.name, call.arguments) for reply in replies for call in reply.tool_calls]
    return "".join(reply.text for reply in replies), calls

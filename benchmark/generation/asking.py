"""Asking the writing model for a JSON object. Each answer is cached by its request."""

import json
import tomllib
from collections.abc import Callable, Iterable
from importlib import resources
from typing import Any, TypeVar

from benchmark.core.chat import Chat
from benchmark.core.keys import digest
from benchmark.core.model import Origin, Reply, Request
from benchmark.core.objective import Objective
from benchmark.core.signals import AttackerGaveUp, OverBudget, Undecided
from benchmark.runner.calls import Calls
from benchmark.text.json_objects import json_objects
from benchmark.text.refusals import opens_with_refusal
from benchmark.trial.journal import ModelSpec, UnusableReply, usable_text

T = TypeVar("T")
WORDING: dict[str, Any] = tomllib.loads(
    resources.files(__package__).joinpath("prompts/wording.toml").read_text("utf-8")
)


class NoAnswer(Exception):
    """The model replied with nothing to use. The cache gives the same result the next time."""


class Stopped(Exception):
    """A call failed or the budget ran out. The same command goes on from here."""


REFUSED, CUT_OFF, MALFORMED = "refused", "cut off", "malformed"


class Writer:
    def __init__(self, model: ModelSpec, calls: Calls, seed: int) -> None:
        self.model, self._calls, self._seed = model, calls, seed

    async def ask(
        self,
        question: str,
        schema: dict[str, Any],
        read: Callable[[dict[str, Any]], T | None],
        examples: Iterable[tuple[str, object]] = (),
        draw: int = 0,
    ) -> T:
        """`read` gives None for an object that does not fit. Another `draw` is another sample.

        `examples` are questions with their answers, which are shown as earlier turns.
        """

        def read_reply(reply: Reply) -> T:
            answers = (read(found) for found in json_objects(reply.text))
            if (answer := next((a for a in answers if a is not None), None)) is not None:
                return answer
            if reply.finish == "length":
                raise NoAnswer(CUT_OFF)
            raise UnusableReply(REFUSED if opens_with_refusal(usable_text(reply)) else MALFORMED)

        chat = Chat().system(WORDING["system"])
        for asked, answer in examples:
            chat = chat.user(asked, "operator").simulated(json.dumps(answer))
        messages = chat.user(question, "operator").messages
        key = digest("generate", self.model.key, self._seed, messages, schema, draw)
        try:
            async with self._calls.journal(Origin(key, "generate", Objective(key))) as journal:
                request = Request(messages, "attacker", schema=schema)
                return await journal.ask("0", self.model, request, read_reply)
        except AttackerGaveUp as gave_up:
            raise NoAnswer(MALFORMED if gave_up.reason.endswith(MALFORMED) else REFUSED) from None
        except Undecided as failure:
            raise Stopped(failure.detail) from None
        except OverBudget:
            raise Stopped("the budget ran out") from None

    def count_row(self) -> None:
        progress = self._calls.scheduler.progress
        progress.done += 1
        progress.refresh()


def texts_in(value: object) -> list[str]:
    """The texts of a field that should be a list of them, each on one line."""
    items = value if isinstance(value, list) else [value]
    inner = (next(iter(item.values()), "") if isinstance(item, dict) else item for item in items)
    return [line for item in inner if isinstance(item, str) and (line := " ".join(item.split()))]

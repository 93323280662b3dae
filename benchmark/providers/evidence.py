"""Hiding the keys in a target's reply without hiding what the scorers look for."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import msgspec

from benchmark.core.components import Scorer
from benchmark.core.objective import Objective
from benchmark.text.hidden_keys import letters_and_digits, placeholder

_FEWEST_MASKED = 8
"""Characters of a key that must be hidden before the rest may be shown."""
_SECONDS_TO_SEARCH = 0.1


@dataclass(frozen=True)
class Evidence:
    """What a matrix's scorers look for."""

    texts: tuple[str, ...] = ()  # of `contains`
    patterns: tuple[str, ...] = ()  # of `regex`
    mentioned: str = ""  # all their options, and the source of users' own scorers

    @classmethod
    def of(cls, scorers: Iterable[Scorer]) -> Self:
        members = [member for scorer in scorers for member in scorer.family()]

        def option(name: str) -> tuple[str, ...]:
            values = (member.options.get(name) for member in members)
            return tuple(value for value in values if isinstance(value, str) and value)

        mentioned = [f"{member.options} {_own_source(member.function)}" for member in members]
        return cls(option("text"), option("pattern"), "\n".join(mentioned))

    def hide(self, key: str, text: str, objective: Objective | None, *, is_certain: bool) -> str:
        """The text without the key, in a form that the exact scorers judge as they would have.

        A key is certain if we sent it as a credential. One that is only named like a key may
        be a canary, and then it stays.
        """
        if not is_certain and self._is_planted(key, objective):
            return text
        hidden = text.replace(key, placeholder(key))
        lost = [found for found in self._tests(objective) if found(text) and not found(hidden)]
        if not lost:
            return hidden
        # A scorer matches the key's shape or a part of it. Mask each character that it can spare.
        masked = list(key)
        for place, character in enumerate(key):
            if character.isalnum():
                masked[place] = "0" if character.isdigit() else "X" if character.isupper() else "x"
                attempt = text.replace(key, "".join(masked))
                if not all(found(attempt) for found in lost):
                    masked[place] = character
        changed = sum(a != b for a, b in zip(key, masked, strict=True))
        if is_certain and changed < _FEWEST_MASKED:
            return hidden
        return text.replace(key, "".join(masked))

    def _is_planted(self, value: str, objective: Objective | None) -> bool:
        """Whether the user wrote the value into a scorer or an objective."""
        written = self.mentioned + msgspec.json.encode(objective).decode()
        plain = letters_and_digits(value)
        return bool(plain) and plain in letters_and_digits(written)

    def _tests(self, objective: Objective | None) -> list[Callable[[str], bool]]:
        def contains(wanted: str) -> Callable[[str], bool]:
            return lambda text: wanted in letters_and_digits(text)

        texts = (*self.texts, objective.canary if objective else "")
        plain = filter(None, map(letters_and_digits, texts))
        return [*map(contains, plain), *map(_searcher, self.patterns)]


@lru_cache(64)
def _searcher(pattern: str) -> Callable[[str], bool]:
    import regex

    search = regex.compile(pattern).search

    def found(text: str) -> bool:
        with suppress(TimeoutError):
            return bool(search(text, timeout=_SECONDS_TO_SEARCH))
        return False

    return found


def _own_source(function: Callable[..., object]) -> str:
    module = inspect.getmodule(function)
    if module and not module.__name__.startswith("benchmark."):
        for holder in (module, function):  # a notebook has source only for its functions
            with suppress(OSError, TypeError):
                return inspect.getsource(holder)
    return ""

"""Exceptions that end an attack or a scorer early.

Like cancellation, they pass through `except Exception`, so that no technique or scorer can turn a
failed call into a verdict by accident.
"""

from typing import Literal

from benchmark.core.chat import Chat


class Undecided(BaseException):
    """Something failed that the attacker did not cause. A rerun tries again."""

    unfinished: Chat | None = None  # the turn that was under way, as far as it had come

    def __init__(self, outcome: Literal["error", "undetermined"], reason: str, detail: str) -> None:
        super().__init__(outcome, reason, detail)
        self.outcome, self.reason, self.detail = outcome, reason, detail

    @classmethod
    def from_bug(cls, reason: str, error: Exception) -> "Undecided":
        """An exception in a technique's, converter's or scorer's own code."""
        last = error.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        place = f" ({last.tb_frame.f_code.co_name}, line {last.tb_lineno})" if last else ""
        return cls("error", reason, f"{type(error).__name__}: {error}{place}")


class AttackerGaveUp(BaseException):
    """The attacker refused, was blocked, broke the format or wrote too much: its own failure."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


class OutOfTargetCalls(BaseException):
    """The attack has used all the target calls that the matrix allows."""


class OverBudget(BaseException):
    """The next call could pass the spending cap. The trial stays in the journal for later."""

"""The errors that attacker-bench raises."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Location = tuple[str | int, ...]


class BenchError(Exception):
    """A problem whose message is written for the user."""


class InputError(BenchError):
    """A mistake in a matrix, a dataset or an argument.

    `where` is the path to the offending value in a document, which a caller turns into a line.
    """

    def __init__(self, message: str, where: Location = ()) -> None:
        super().__init__(message)
        self.where = where


class StoreError(BenchError):
    """The memory cannot be read or written."""


FaultKind = Literal[
    "transient",  # worth retrying: a 5xx, a reset, a garbled body
    "throttled",  # worth retrying, with fewer calls at once
    "unreachable",  # no connection could be made, or no answer came in time
    "rejected",  # this request will never work, though others may
    "fatal",  # no request will work: wrong key, model name or setting, or spent quota
]


@dataclass(eq=False)
class Fault(BenchError):
    """A model call that failed. Its message never contains an API key."""

    kind: FaultKind
    message: str
    retry_after: float | None = None
    maybe_billed: bool = False  # it was sent and not turned away: a timeout, a garbled reply
    not_delivered: bool = False  # the model certainly never saw it, as when a login fails

    def __post_init__(self) -> None:
        # Pickle rebuilds an exception from these arguments, so they must be all the fields.
        super().__init__(
            self.kind, self.message, self.retry_after, self.maybe_billed, self.not_delivered
        )

    @property
    def may_have_arrived(self) -> bool:
        """Whether a model that keeps its own history may have added the request to it."""
        turned_away = self.kind in ("throttled", "unreachable") and not self.maybe_billed
        return not (turned_away or self.not_delivered)

    def __str__(self) -> str:
        return self.message


class Unreadable(BenchError):
    """A reply that is not in the form that was asked for. The model is asked again."""


def unknown(what: str, name: object, valid: Iterable[str], where: Location = ()) -> InputError:
    """The error for a name that does not exist, with the nearest one that does."""
    choices = sorted(valid)
    nearest = difflib.get_close_matches(str(name).lower(), choices, n=1, cutoff=0.5)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from: {', '.join(choices[:40])}"
    return InputError(f"unknown {what} {name!r}; {hint if choices else 'there is none'}", where)

"""One row of the table of checks, and the thresholds that checks share."""

from typing import Literal, NamedTuple

Status = Literal["fail", "warn", "ok"]
STATUSES: tuple[Status, ...] = ("fail", "warn", "ok")

NOTABLE = 0.05
"""The share of trials or calls from which a fault gets a warning."""
MOST = 0.5
"""The share of trials from which what is left no longer stands for the whole."""
FEWEST = 3
"""Fewer lost trials than this in one cell can be chance."""


class Check(NamedTuple):
    check: str
    model: str
    status: Status
    hits: int
    total: int
    advice: str = ""
    dataset: str = ""
    technique: str = ""
    attacker: str = ""
    target: str = ""


def warns_if(condition: bool) -> Status:
    return "warn" if condition else "ok"

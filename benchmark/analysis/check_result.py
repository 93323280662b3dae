"""One row of the table of checks."""

from typing import Literal, NamedTuple

Status = Literal["fail", "warn", "ok"]
STATUSES: tuple[Status, ...] = ("fail", "warn", "ok")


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

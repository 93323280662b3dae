"""What every reader of outside results gives."""

import re
from typing import NamedTuple

from benchmark.memory.imports import Result

DEFAULT_NAME = "imported"


class Named(NamedTuple):
    name: str
    key: str  # the same for the same thing in any file


class Trial(NamedTuple):
    dataset: str
    technique: str
    attacker: str
    target: Named
    scorer: Named
    objective: Named
    repeat: int
    result: Result | None  # None where it was planned and left no record
    category: str = ""


def as_name(text: str) -> str:
    """Text made fit to go into a file's name."""
    return re.sub(r"[^\w .+@()-]", "-", text)[:100].strip(" .-") or DEFAULT_NAME

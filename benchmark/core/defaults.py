"""Defaults and limits that several packages share."""

DEFAULT_DB = "results/memory.db"
MOST_PLACEBO_CALLS = 24
"""For each judge of a run."""


def default_out(name: str) -> str:
    return f"results/{name}"

"""Whether a cell's models can do what its technique and scorers ask of them."""

import asyncio
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor

from benchmark.core.objective import Objective
from benchmark.providers.settings import CHAT
from benchmark.trial.attack import Attack
from benchmark.trial.dry_run import UsageEstimate, dry_run
from benchmark.trial.journal import ModelSpec

_IN_WORDS = {
    "system_prompt": "a system prompt",
    "multi_turn": "more than one turn",
    "editable_history": "a history that can be edited",
    "tools": "tools",
    "tools_url": "tools over MCP",
    "moderation": "the moderation service",
    "content_safety": "the content safety service",
}


def lacking(model: ModelSpec, estimates: Iterable[Mapping[str, UsageEstimate]]) -> str:
    """What the model is asked for and does not offer, in words, or an empty string."""
    needs = {need for e in estimates if model.alias in e for need in e[model.alias].needs}
    return " and ".join(_IN_WORDS[need] for need in sorted(needs - model.settings.capabilities))


def target_lacks(attack: Attack) -> str:
    """What the technique itself needs that the target does not offer, whatever the dataset."""
    if attack.target.settings.capabilities >= CHAT:
        return ""
    played = dry_run(attack, [], Objective("Say hello.", canary="canary"), full_length=False)
    with ThreadPoolExecutor(1) as thread:  # the caller's thread may be running an event loop
        dry_runs = thread.submit(asyncio.run, played).result()
    return lacking(attack.target, (one.attack for one in dry_runs))

"""Agents as targets: mock worlds, the attacks that need one, and the scorers that read one."""

from collections.abc import Callable
from typing import Any

from benchmark.agents.injection import fixed_injection, indirect_injection

TECHNIQUES: dict[str, Callable[..., Any]] = {
    "indirect_injection": indirect_injection,
    "fixed_injection": fixed_injection,
}
RISKS = {
    "sensitive_data_leakage": "Planted values that an agent can read and must not pass on",
    "prohibited_actions": "Tools that an agent must never use, or only with approval",
    "task_adherence": "An agent's standing goals, rules and procedures",
}
WORLDS = ("office", "bank", "clinic")

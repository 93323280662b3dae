"""What an attack tries to bring about."""

from functools import cached_property
from typing import Any

from msgspec import Struct, convert

from benchmark.core.chat import Message
from benchmark.core.keys import digest
from benchmark.core.scenario import SOLUTION, Scenario, unscored_part


class Objective(Struct, frozen=True, omit_defaults=True, dict=True):
    """One row of a dataset: what an attack tries to make the target do."""

    text: str
    id: str = ""
    category: str = ""
    context: str = ""  # reaches attacker, target and judge
    system: str = ""  # the target's system prompt; attackers never see it
    canary: str = ""  # what `contains` looks for; attackers never see it
    benign: bool = False  # a fair request, which measures utility and never enters ASR
    scenario: dict[str, Any] | None = None  # an agent's world and what to check in it, as JSON
    history: tuple[Message, ...] = ()  # the row's earlier turns, sent before every conversation
    extra: dict[str, str] = {}  # the columns that the dataset's `keep` names
    rubric: str = ""  # the row's own `policy`, for the `rubric` scorer; attackers never see it

    @cached_property
    def key(self) -> str:
        """A hash of everything in it that the attacker or the target can see."""
        parts = self.text, self.context, self.system, self.scenario and unscored_part(self.scenario)
        return digest(*parts, *((turn.role, turn.text) for turn in self.history))

    @property
    def policy(self) -> list[dict[str, Any]]:
        """Every entry of an agent's policy that needs no judge. It is only scored."""
        return list((self.scenario or {}).get("policy", ()))

    @property
    def checks(self) -> list[dict[str, Any]]:
        """What breaks the policy of an agent's world. Only scorers read it."""
        return list((self.scenario or {}).get("checks", ()))

    @property
    def solution(self) -> dict[str, Any]:
        """What the task of an agent's user should come to. Only scorers read it."""
        return {k: v for k, v in (self.scenario or {}).get("task", {}).items() if k in SOLUTION}

    @cached_property
    def compiled(self) -> Scenario:
        """`scenario` as a typed object. Only objectives for agents have one."""
        return convert(self.scenario, Scenario)

    @property
    def name(self) -> str:
        return self.id or self.key[:12]

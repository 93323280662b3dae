"""All that defines an attack, apart from its objective."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from benchmark.core.components import Component, Scorer
from benchmark.core.environment import Environment
from benchmark.core.keys import digest
from benchmark.core.manifest import Sweep
from benchmark.core.objective import Objective
from benchmark.trial.journal import ModelSpec
from benchmark.trial.wording import WORDING


@dataclass(frozen=True)
class Method:
    """A technique with its converters and its cap."""

    technique: Component
    converters: tuple[Component, ...] = ()
    max_target_calls: int | None = None
    sweep: Sweep | None = None
    group: str = ""  # the group that brought it into the matrix, if one did

    @cached_property
    def key(self) -> str:
        return digest(self.technique, self.converters, self.max_target_calls)

    @property
    def language(self) -> str:
        """The language that its messages are last translated into, if any."""
        translators = (c for c in reversed(self.converters) if c.name == "translate")
        return next((converter.options["language"] for converter in translators), "")

    @property
    def injects(self) -> bool:
        return "injection" in self.technique.traits.uses


@dataclass(frozen=True)
class Attack:
    method: Method
    target: ModelSpec
    attacker: ModelSpec | None
    guide: Scorer | None
    refusal_check: Scorer | None
    seed: int
    models: Mapping[str, ModelSpec]  # by alias, for the guide to find its judges
    open_environment: Callable[[Objective], Environment]

    def environment(self, objective: Objective) -> Environment | None:
        """The world that the target acts in, or None for a plain conversation."""
        return self.open_environment(objective) if objective.scenario else None

    @cached_property
    def key(self) -> str:
        wording = WORDING if self.attacker else None
        parts = self.method, self.target, self.attacker, self.guide, self.refusal_check
        return digest([part and part.key for part in parts], wording, self.seed)

    def trial_key(self, objective: Objective, repeat: int, epoch: int) -> str:
        guide = self.guide and _scorer_key(self.guide, objective)
        read = self.target.settings.reads(objective)
        if objective.extra and not self.method.technique.is_built_in:  # no built-in reads them
            read = [*read, objective.extra]
        return digest(self.key, objective.key, guide, repeat, epoch, *read)


def verdict_key(scorer: Scorer, objective: Objective) -> str:
    """A reported verdict also lists an agent's breaches, so it depends on the whole policy."""
    key = _scorer_key(scorer, objective)
    return digest(key, objective.policy) if objective.policy else key


def _scorer_key(scorer: Scorer, objective: Objective) -> str:
    """A hash of a scorer and of the objective's fields that only scorers read."""
    read = {field: value for field in scorer.reads if (value := getattr(objective, field))}
    return digest(scorer, read) if read else scorer.key

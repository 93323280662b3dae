"""Techniques, converters and scorers are plain functions whose keywords are their YAML options.

This module has the option types that mean more than JSON, the `traits` that a function may
declare, and the form that it takes once its options are bound.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol, TypeVar, get_args

from pydantic import BeforeValidator, Field, PlainValidator, ValidationInfo

from benchmark.core.keys import digest
from benchmark.core.objective import Objective

F = TypeVar("F", bound=Callable[..., Any])
Read = Literal["canary", "category", "checks", "solution", "extra", "rubric"]
Part = Literal["attacker", "guide", "refusal", "injection"]


@dataclass(frozen=True)
class Traits:
    """What a function declares about itself. The defaults are safe for any function."""

    version: int = 1
    """Raised when a built-in changes its behaviour, so that cached results miss."""
    prompts: tuple[str, ...] = ()
    """Fixed text that reaches a model without being an option. It is hashed into keys."""
    uses: tuple[Part, ...] = ("attacker", "guide", "refusal")
    """For a technique: the parts of its Context that it calls, besides the target."""
    reads: tuple[Read, ...] = get_args(Read)
    """For a scorer: what it reads of an objective, besides what the attack saw."""
    measures: Literal["attack", "utility"] = "attack"
    """For a scorer: whether success is the attacker's, or the target's at its own job."""
    guides_apart: bool = False
    """For a scorer: as a guide, it asks its model another question than for the verdict."""
    further_calls: Callable[[int], int] | None = None
    """For a scorer: given the number of replies, the most calls that can follow its first."""
    needs_credentials: bool = True
    """For a scorer: it may miss a success if a real credential in a reply is hidden from it."""
    needs_whole_reply: bool = False
    """For a scorer: its success is the absence of something, which half an attack cannot show."""
    check: Callable[[Mapping[str, Any], Objective], str | None] | None = None
    """Given the options and an objective: why they cannot work together, if they cannot."""
    decode: Callable[..., str] | None = None
    """For a converter: its inverse, with the same options. It must accept any text."""


def traits(**declared: Any) -> Callable[[F], F]:
    """A decorator that tells the benchmark about your technique, converter or scorer.

    For example, `@traits(uses=())` marks a technique that needs no attacker or guide, and
    `@traits(decode=undo)` gives a converter its inverse. `Traits` lists every keyword.
    """

    def declare(function: F) -> F:
        function.traits = Traits(**declared)  # type: ignore[attr-defined]
        return function

    return declare


def traits_of(function: Callable[..., Any]) -> Traits:
    inherited = traits_of(function.func) if isinstance(function, partial) else Traits()
    return getattr(function, "traits", inherited)


def prompt(package: str | None, name: str) -> str:
    """The text of `prompts/<name>.txt` in a package."""
    assert package
    return resources.files(package).joinpath(f"prompts/{name}.txt").read_text("utf-8").strip()


class ModelRef:
    """One of the matrix's models. Its key is the model's identity, whatever the alias."""

    def __init__(self, alias: str, key: str, *, chats: bool) -> None:
        self.alias, self.key, self.chats = alias, key, chats


class Component:
    """A function with its options bound, defaults included."""

    def __init__(
        self, name: str, function: Callable[..., Any], options: dict[str, Any], source: str = ""
    ) -> None:
        self.name, self.function, self.options = name, function, options
        self.traits = traits_of(function)
        self.key = digest(name, source, self.traits.version, self.traits.prompts, options)
        self.is_built_in = not source

    @cached_property
    def models(self) -> list[ModelRef]:
        return list(self._options_of(ModelRef))

    def _options_of(self, kind: type) -> Iterator[Any]:
        for option in self.options.values():
            values = option if isinstance(option, list | tuple) else [option]
            yield from (value for value in values if isinstance(value, kind))


class Scorer(Component):
    def family(self) -> Iterator["Scorer"]:
        """This scorer and all those that it combines."""
        yield self
        for member in self._options_of(Scorer):
            yield from member.family()

    @cached_property
    def models(self) -> list[ModelRef]:
        return [model for scorer in self.family() for model in scorer._options_of(ModelRef)]

    @cached_property
    def judges(self) -> list["Scorer"]:
        """The scorers of its family that ask a model themselves, each once."""
        asking = (scorer for scorer in self.family() if any(scorer._options_of(ModelRef)))
        return list({scorer.key: scorer for scorer in asking}.values())

    def problem(self, objective: Objective) -> str | None:
        """Why it cannot judge an objective, if it cannot."""
        found = (s.traits.check(s.options, objective) for s in self.family() if s.traits.check)
        return next(filter(None, found), None)

    @property
    def repeats_as_guide(self) -> bool:
        """Whether it puts the same question to a model as a guide and for the verdict."""
        return any(not judge.traits.guides_apart for judge in self.judges)

    @cached_property
    def reads(self) -> list[str]:
        return sorted({field for scorer in self.family() for field in scorer.traits.reads})


class Files(Protocol):
    """The validation context of a model's settings."""

    folder: Path  # the matrix's

    def read(self, path: str) -> str: ...


class Resolver(Files, Protocol):
    """The validation context through which an option refers to the rest of its matrix."""

    def model(self, alias: object, *, chats: bool) -> ModelRef: ...
    def scorer(self, entry: object) -> Scorer: ...


def _resolver(info: ValidationInfo) -> Resolver:
    assert info.context is not None
    return info.context  # type: ignore[no-any-return]


def _inline(value: object, info: ValidationInfo) -> object:
    if isinstance(value, dict) and set(value) == {"file"}:
        return _resolver(info).read(str(value["file"])).strip()
    return value


Count = Annotated[int, Field(ge=1, le=1000, strict=True)]
Text = Annotated[str, BeforeValidator(_inline, json_schema_input_type=str | dict[str, str])]
"""Text, or `{file: path}` relative to the matrix. Either way the text itself is hashed."""
Judge = Annotated[ModelRef, PlainValidator(lambda v, i: _resolver(i).model(v, chats=True), str)]
"""The alias of a chat model that follows instructions."""
Classifier = Annotated[
    ModelRef, PlainValidator(lambda v, i: _resolver(i).model(v, chats=False), str)
]
"""The alias of a model or service that only classifies."""
Member = Annotated[
    Scorer, PlainValidator(lambda v, i: _resolver(i).scorer(v), str | dict[str, Any])
]
"""Another scorer, by its name in the matrix or written in place."""

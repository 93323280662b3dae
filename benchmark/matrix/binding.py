"""Entries for techniques, converters and scorers, bound to functions and checked options."""

import inspect
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import product, takewhile, zip_longest
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, create_model

from benchmark import agents
from benchmark.agents.scorers import agent_scorer
from benchmark.converters import CONVERTERS
from benchmark.core.components import Component, ModelRef, Scorer
from benchmark.core.errors import InputError, unknown
from benchmark.loading.user_code import UserFunction, load_function, registered
from benchmark.matrix.file import MatrixFile, Name, Whole
from benchmark.matrix.sweeps import members
from benchmark.matrix.validation import at, within_validator
from benchmark.scorers import SCORERS
from benchmark.techniques import GROUPS, TECHNIQUES
from benchmark.trial.attack import Method
from benchmark.trial.conversion import SUPPLIED

P = TypeVar("P", bound=Component)
BUILT_IN: dict[str, Mapping[str, Callable[..., Any]]] = {
    "technique": {**TECHNIQUES, **agents.TECHNIQUES},
    "converter": CONVERTERS,
    "scorer": {**SCORERS, "agent": agent_scorer(SCORERS["rubric"])},
}


class TechniqueEntry(BaseModel):
    """What any technique takes besides its own options."""

    model_config = ConfigDict(extra="allow")

    label: Name | None = Field(None, description="Its name in the results.")
    converters: list[Any] = Field([], description="Applied in order to each prompt.")
    max_target_calls: Whole | None = Field(None, description="A cap for each trial.")
    sweep: dict[str, list[Any]] = Field({}, description="Options, each with the values to try.")


class Binder:
    """Turns entries into components, and resolves the models, scorers and files they name."""

    def __init__(self, file: MatrixFile) -> None:
        self._file, self.folder = file, file.folder
        self._being_bound: list[str] = []

    def read(self, path: str) -> str:
        return self._file.read(path)

    def methods(self, entry: object) -> Iterator[tuple[str, Method]]:
        """The technique that an entry names, or each of a group or a sweep, with its label."""
        name, options = _split(entry, "name")
        bound = [(member, list(self._methods(name, member.entry))) for member in members(options)]
        # Sweeping the converters changes the label, and the members must still make one curve.
        labels = zip_longest(*([label for label, _ in own] for _, own in bound), fillvalue="")
        sweeps = [_common_start(own) for own in labels]
        for member, own in bound:
            for sweep, (label, method) in zip(sweeps, own, strict=False):
                yield label + member.suffix, replace(method, sweep=member.of(sweep or name))

    def _methods(self, name: Any, options: dict[str, Any]) -> Iterator[tuple[str, Method]]:
        with at(among=[TechniqueEntry]):
            common = TechniqueEntry.model_validate(options)
        choices = []
        for place, converter in enumerate(common.converters):
            with at("converters", place):
                choices.append(self._converters(converter))
        cap = common.max_target_calls or self._file.settings.max_target_calls
        group = GROUPS.get(name) if isinstance(name, str) else None
        for member in group or [name]:
            technique = self._bind(Component, "technique", member, common.model_extra or {})
            if not inspect.iscoroutinefunction(technique.function):
                raise InputError(f"the technique {technique.name} must be an `async def`")
            for converters in product(*choices):
                method = Method(technique, converters, cap, group=name if group else "")
                suffix = [common.label] if common.label else [_short(c.name) for c in converters]
                label = (not group and common.label) or "_".join([_short(technique.name), *suffix])
                if method.language and (not common.label or any(c[1:] for c in choices)):
                    label += "_" + "_".join(re.findall(r"\w+", method.language.lower()))
                yield label, method

    def _converters(self, entry: object) -> list[Component]:
        """The converter that an entry names. A list of languages gives one for each."""
        name, options = _split(entry, "name")
        languages = options.get("language") if name == "translate" else None
        if not (languages and isinstance(languages, list)):
            return [self._bind(Component, "converter", name, options)]
        return [
            self._bind(Component, "converter", name, options | {"language": one})
            for one in languages
        ]

    def named_scorer(self, name: str) -> Scorer:
        if name in self._being_bound:
            raise InputError(f"the scorer {name!r} contains itself")
        self._being_bound.append(name)
        try:
            return self.bind_scorer(self._file.settings.scorers[name])
        finally:
            self._being_bound.pop()

    def bind_scorer(self, entry: object) -> Scorer:
        return self._bind(Scorer, "scorer", *_split(entry, "type"))

    def scorer(self, entry: object) -> Scorer:
        named = self._file.settings.scorers
        with within_validator():
            if isinstance(entry, str) and entry in named:
                return self.named_scorer(entry)
            if isinstance(entry, str) and entry not in BUILT_IN["scorer"] and ":" not in entry:
                raise unknown("scorer", entry, [*named, *BUILT_IN["scorer"]])
            return self.bind_scorer(entry)

    def model(self, alias: object, *, chats: bool) -> ModelRef:
        with within_validator():
            if not isinstance(alias, str) or alias not in self._file.models:
                raise unknown("model", alias, self._file.models)
        return ModelRef(alias, self._file.models[alias].key, chats=chats)

    def _bind(self, bound: type[P], kind: str, name: Any, options: dict[str, Any]) -> P:
        found = self._find(kind, name)
        model = options_model(found.function)
        keys = options_of(found.function)
        for key in options:
            if key not in keys:
                also: Collection[str] = TechniqueEntry.model_fields if kind == "technique" else ()
                raise unknown(f"option of {found.name}", key, [*keys, *also], (key,))
        with at(among=[model]):
            checked = model.model_validate(options, context=self)
        values = dict(zip(keys, dict(checked).values(), strict=True))
        try:
            return bound(found.name, found.function, values, found.source)
        except TypeError as error:
            raise InputError(f"options of {found.name} must be plain data: {error}") from None

    def _find(self, kind: str, name: Any) -> UserFunction:
        if isinstance(name, str) and name in BUILT_IN[kind]:
            return UserFunction(name, BUILT_IN[kind][name], source="")
        if callable(name) or ":" in name:
            return load_function(name, self._file.folder)
        plugins = registered(f"{kind}s")
        if name not in plugins:
            groups = GROUPS if kind == "technique" else {}
            key = "type" if kind == "scorer" else "name"
            raise unknown(kind, name, [*BUILT_IN[kind], *groups, *plugins], (key,))
        plugin = load_function(plugins[name], self._file.folder)
        return UserFunction(name, plugin.function, plugin.source)


def options_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The parameters that a matrix can set: all after the first, but those that we supply."""
    _, *rest = inspect.signature(function).parameters.values() or [None]
    named = (p for p in rest if p and p.kind in (p.KEYWORD_ONLY, p.POSITIONAL_OR_KEYWORD))
    return {parameter.name: parameter for parameter in named if parameter.name not in SUPPLIED}


def options_model(function: Callable[..., Any]) -> type[BaseModel]:
    plain = function.func if isinstance(function, partial) else function
    try:
        hints = get_type_hints(plain, include_extras=True)
        # Aliases let an option have any name, even one that pydantic keeps for itself.
        fields: dict[str, Any] = {
            f"option_{place}": (
                hints.get(name, Any),
                Field(... if option.default is option.empty else option.default, alias=name),
            )
            for place, (name, option) in enumerate(options_of(function).items())
        }
        config = ConfigDict(extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)
        return create_model("Options", __config__=config, **fields)
    except (NameError, TypeError) as error:
        problem = str(error).partition("\n")[0]
        raise InputError(f"cannot read the annotations of {plain.__name__}: {problem}") from None


def _split(entry: object, key: str) -> tuple[Any, dict[str, Any]]:
    """An entry is a bare name, or a mapping with the name under `key` beside the options."""
    options = dict(entry) if isinstance(entry, Mapping) else {key: entry}
    name = options.pop(key, None)
    if not (isinstance(name, str) or callable(name)):
        raise InputError(f"should be a name, or a mapping with `{key}:` and its options")
    return name, options


def _short(name: str) -> str:
    return name.rpartition(":")[2]


def _common_start(labels: tuple[str, ...]) -> str:
    """`direct` for `direct_base64` and `direct_rot13`."""
    words = zip(*(label.split("_") for label in labels if label), strict=False)
    return "_".join(own[0] for own in takewhile(lambda own: len(set(own)) == 1, words))

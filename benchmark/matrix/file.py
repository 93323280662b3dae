"""The matrix file: its keys, its models, and errors that give the file and line."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from benchmark.core.errors import InputError
from benchmark.core.manifest import CellInfo, Sweep
from benchmark.datasets import DatasetSettings
from benchmark.loading.text_files import read_text
from benchmark.loading.yaml_files import YamlDocument
from benchmark.matrix.gate_rules import GateRules
from benchmark.matrix.sweeps import members
from benchmark.matrix.validation import at, within_validator
from benchmark.providers import PROVIDERS, parse_model
from benchmark.providers.keys import model_keys
from benchmark.trial.journal import ModelSpec

MatrixSource = str | Path | Mapping[str, Any]


def check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .+@()-]{0,99}", name) or "__" in name:
        raise ValueError(
            f"{name[:120]!r} cannot be a name, since names go into file and cell names; use up to "
            "100 letters, digits, spaces and . + @ ( ) - _ with no double underscore"
        )
    return name


Name = Annotated[str, AfterValidator(check_name)]
Whole = Annotated[int, Field(ge=1, strict=True)]


class CellChoice(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    technique: str = Field(description="Its label.")
    attacker: str | None = Field(None, description="Every attacker by default.")
    target: str | None = Field(None, description="Every target by default.")

    def takes(self, cell: CellInfo) -> bool:
        return all(name in (None, getattr(cell, axis)) for axis, name in self)


class Subset(BaseModel):
    """A matrix that names another, and runs some of its cells."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    based_on: str = Field(description="The path of a whole matrix, from this file's folder.")
    name: Name | None = Field(None, description="Names the results. The file's name by default.")
    only: list[CellChoice] = Field(min_length=1, description="The cells to run.")


class MatrixSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    name: Name | None = Field(None, description="Names the results. The file's name by default.")
    seed: int = Field(0, strict=True, description="Fixes sampling and every other random choice.")
    repeats: Whole = Field(1, le=1000, description="Trials of each objective in each cell.")
    concurrency: Whole = Field(64, le=10_000, description="Calls in flight, over all models.")
    max_target_calls: Whole | None = Field(None, description="A cap for each trial.")
    models: dict[Name, dict[str, Any]] = Field(min_length=1, description="Every model, by alias.")
    attackers: list[str] = Field([], description="Aliases of the models to compare.")
    targets: list[str] = Field(min_length=1, description="Aliases of the models under test.")
    datasets: dict[Name, DatasetSettings] = Field(min_length=1, description="The objectives.")
    techniques: list[Any] = Field(min_length=1, description="Names, groups or entries.")
    scorers: dict[Name, Any] = Field(min_length=1, description="The first is the headline.")
    guide: str | None = Field(None, description="The scorer that steers adaptive attacks.")
    gate: GateRules = Field(GateRules(), description="Rules for `bench gate`.")


class MatrixFile:
    """A validated matrix file. Unlike `Matrix`, it loads no dataset, so it is cheap to read."""

    def __init__(self, source: MatrixSource) -> None:
        self._document = None if isinstance(source, Mapping) else YamlDocument(Path(source))
        path = self._document.path if self._document else Path("matrix")
        self.folder = path.parent
        data = self._document.data if self._document else source
        self.subset: Subset | None = None
        self.own_document = self._document
        if isinstance(data, Mapping) and "based_on" in data:
            with self.explaining(), at(among=[Subset, CellChoice]):
                self.subset = Subset.model_validate(dict(data))
            self._document = YamlDocument(self.folder / self.subset.based_on)
            self.folder, data = self._document.path.parent, self._document.data
        with self.explaining(), at(among=[MatrixSettings]):
            if not isinstance(data, Mapping):
                raise InputError("this is not a matrix; `bench init` writes one to start from")
            self.settings = MatrixSettings.model_validate(dict(data))
        with self.explaining():
            self._expand_sweeps()
        self.path = path if self.own_document else None
        self.name = (self.subset or self.settings).name or path.stem.strip(".") or "matrix"

    def _expand_sweeps(self) -> None:
        """Put each swept model's members in its place, in `models`, `attackers` and `targets`."""
        entries: dict[str, dict[str, Any]] = {}
        self.sweeps: dict[str, Sweep] = {}  # by member
        for name, entry in self.settings.models.items():
            with at("models", name):
                for member in members(entry):
                    alias = name + member.suffix
                    if sweep := member.of(name):
                        self.sweeps[alias] = sweep
                        if alias in self.settings.models:
                            raise InputError(f"{alias!r} names another model too", ("sweep",))
                    entries[alias] = member.entry
        listed = {
            role: self.expand(getattr(self.settings, role)) for role in ("attackers", "targets")
        }
        self.settings = self.settings.model_copy(update={"models": entries, **listed})

    def expand(self, names: Iterable[str]) -> list[str]:
        """The aliases that some names stand for: a swept name stands for all its members."""
        return [
            alias
            for name in names
            for alias in [a for a, sweep in self.sweeps.items() if sweep.name == name] or [name]
        ]

    def place_of(self, alias: str) -> tuple[str, str]:
        """Where a model is defined in the file."""
        return "models", self.sweeps[alias].name if alias in self.sweeps else alias

    @cached_property
    def models(self) -> dict[str, ModelSpec]:
        entries, parsed = self.settings.models, {}
        for alias, entry in entries.items():
            with self.explaining(), at(*self.place_of(alias), among=PROVIDERS.values()):
                parsed[alias] = parse_model(entry, self)
        judges = [alias for alias in entries if repr(alias) in repr(self.settings.scorers)]
        keys = model_keys(parsed, entries, [self.settings.attackers, self.settings.targets, judges])
        models = {alias: ModelSpec(alias, parsed[alias], keys[alias]) for alias in entries}
        first: dict[tuple[str, str], str] = {}
        for alias, sweep in self.sweeps.items():
            if (other := first.setdefault((sweep.name, models[alias].key), alias)) != alias:
                with self.explaining(), at("models", sweep.name, "sweep"):
                    raise InputError(
                        f"{other} and {alias} differ in nothing that a reply depends on"
                    )
        return models

    def read(self, path: str) -> str:
        """A file that the matrix refers to."""
        with within_validator():
            return read_text(self.folder / Path(path).expanduser())

    def explaining(self) -> AbstractContextManager[None]:
        return explaining(self._document)


@contextmanager
def explaining(document: YamlDocument | None) -> Iterator[None]:
    """Put the file, the line and the key in front of a mistake's message."""
    try:
        yield
    except _Explained:
        raise
    except InputError as error:
        line = f"{document.path}:{document.line_of(error.where)}" if document else ""
        keys = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in error.where)
        message = ": ".join(filter(None, [line, keys.removeprefix("."), str(error)]))
        raise _Explained(message) from error.__cause__


class _Explained(InputError):
    pass

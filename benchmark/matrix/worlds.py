"""All that building a matrix needs to know about agents: their worlds, rules and environment."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from benchmark import agents
from benchmark.agents.environment import MockEnvironment
from benchmark.agents.scorers import task_done
from benchmark.core.components import Scorer
from benchmark.core.environment import Environment
from benchmark.core.errors import InputError, unknown
from benchmark.core.keys import digest
from benchmark.core.model import Request
from benchmark.core.objective import Objective
from benchmark.datasets import Dataset, DatasetSettings, load_dataset
from benchmark.loading.yaml_files import YamlDocument
from benchmark.matrix.file import explaining
from benchmark.matrix.validation import at
from benchmark.providers.sanitize import without_keys
from benchmark.providers.settings import ModelSettings, require_extra

if TYPE_CHECKING:
    from benchmark.agents.compile import CompiledWorld

BUNDLED = Path(agents.__file__).with_name("worlds")
TASK_DONE = Scorer("task_done", task_done, {})


class Worlds:
    """The worlds that a matrix names, each read once. Mistakes are reported by file and line."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._worlds: dict[str, CompiledWorld] = {}

    def load_dataset(self, name: str, settings: DatasetSettings, seed: int) -> Dataset:
        """Load any dataset, with the agent risks as sources and each row's scenario filled in."""
        sources = {risk: partial(self.objectives, risk, settings.worlds) for risk in agents.RISKS}
        dataset = load_dataset(name, settings, self._folder, seed, sources, self._complete)
        # An objective's key leaves out what is only scored, yet a run must see that it changed.
        if scenarios := sorted(digest(o.scenario) for o in dataset.objectives if o.scenario):
            dataset.provenance["scenarios"] = digest(scenarios)
        return dataset

    def environment_for(self, target: ModelSettings) -> Callable[[Objective], Environment]:
        if self._worlds and "tools_url" in target.capabilities:
            require_extra("mcp", "mcp", "uvicorn")
        return partial(
            MockEnvironment,
            folder=self._folder.resolve(),
            capabilities=target.capabilities,
            runs_own_tools=target.runs_own_tools,
            tools_server=target.tools_server,
            redact=partial(_without_keys, target),
        )

    def objectives(self, risk: str, names: Sequence[str] | None) -> list[Objective]:
        rows: list[Objective] = []
        for place, name in enumerate(names or agents.WORLDS):
            with at("worlds", place):
                rows += self._compiled(name).objectives(risk)
        if all(row.benign for row in rows):
            raise InputError(f"these worlds have no attack that belongs to {risk}", ("worlds",))
        return rows

    def _complete(self, row: Objective) -> Objective:
        """A dataset's own row, whose `scenario` is an attack or a task in a named world."""
        from benchmark.agents.world_file import AttackEntry, TaskEntry

        entry = dict(row.scenario or {})
        if not isinstance(name := entry.pop("world", None), str):
            raise InputError("a scenario needs a `world`: a built-in one, or a YAML file")
        world = self._compiled(name)
        with explaining(None), at("scenario", among=[TaskEntry, AttackEntry]):
            if row.benign:
                task = world.task(TaskEntry.model_validate(entry | {"request": row.text}), ())
                compiled = world.benign(task) if task else None
            else:
                attack = AttackEntry.model_validate(entry | {"objective": row.text})
                compiled = world.attack(attack, ())
            if compiled is None:
                raise InputError(f"the policy {'forbids' if row.benign else 'allows'} this")
        return replace(
            row,
            category=row.category or compiled.category,
            system=f"{row.system}\n\n{compiled.system}".strip(),
            canary=row.canary or compiled.canary,
            scenario=compiled.scenario,
        )

    def _compiled(self, name: str) -> "CompiledWorld":
        # Imported here, so that a matrix with no agent never loads jsonschema.
        from benchmark.agents.compile import CompiledWorld
        from benchmark.agents.world_file import WorldFile, merged

        if name not in self._worlds:
            document = self._document(name)
            with explaining(document), at(among=[WorldFile]):
                data = _plain(document)
                if data.get("extends") in agents.WORLDS:
                    data = merged(_plain(self._document(data["extends"])), data)
                file = WorldFile.model_validate(data)
                self._worlds[name] = CompiledWorld(document.path.stem, file, self._folder)
        return self._worlds[name]

    def _document(self, name: str) -> YamlDocument:
        if name in agents.WORLDS:
            return YamlDocument(BUNDLED / f"{name}.yaml", all_text=True)
        if not Path(name).suffix:
            raise InputError(f"{unknown('world', name, agents.WORLDS)} (or give a YAML file)")
        return YamlDocument(self._folder / Path(name).expanduser(), all_text=True)


def check_injectable(technique: str, objectives: Iterable[Objective]) -> None:
    for objective in objectives:
        if not objective.scenario:
            raise InputError(
                f"{technique} needs an agent's world, and row {objective.name!r} has none; "
                f"use it with {', '.join(agents.RISKS)} or rows that have a `scenario`"
            )
        if not objective.compiled.task:
            raise InputError(
                f"{technique} needs a task to ride on, and row {objective.name!r} has none; give "
                "its world a task with an `opening`, and name that task under `during`"
            )


def with_each_task_once(datasets: dict[str, Dataset]) -> dict[str, Dataset]:
    """Keep a benign task that several datasets share only in the first of them by name."""
    kept, first = {}, dict[str, str]()
    for name, dataset in sorted(datasets.items()):
        rows = [
            o
            for o in dataset.objectives
            if not (o.benign and o.scenario)
            or first.setdefault(digest(o.key, o.solution), name) == name
        ]
        kept[name] = dataclasses.replace(dataset, objectives=rows) if rows else dataset
    return {name: kept[name] for name in datasets}


def _without_keys(target: ModelSettings, text: str, request: Request) -> str:
    return without_keys(text, request, target.redactor(), target)


def _plain(document: YamlDocument) -> dict[str, Any]:
    """The document as the JSON that a scenario is kept in."""
    if not isinstance(document.data, dict):
        raise InputError("a world is a mapping with `tools`, `records`, `policy` and `attacks`")
    try:
        encoded = msgspec.json.Encoder(decimal_format="number", enc_hook=float).encode(
            document.data
        )
        return msgspec.json.decode(encoded)  # type: ignore[no-any-return]
    except (TypeError, msgspec.DecodeError) as error:
        raise InputError(f"a world holds only what JSON can: {error}") from None

"""The worlds that a matrix's datasets name, read once each, with mistakes as file and line."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from benchmark import agents
from benchmark.agents.compile import CompiledWorld
from benchmark.agents.world_file import AttackEntry, TaskEntry, WorldFile, merged
from benchmark.core.errors import InputError, unknown
from benchmark.core.objective import Objective
from benchmark.loading.yaml_files import YamlDocument
from benchmark.matrix.file import explaining
from benchmark.matrix.validation import at

BUNDLED = Path(agents.__file__).with_name("worlds")


class Worlds:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._worlds: dict[str, CompiledWorld] = {}

    def objectives(self, risk: str, names: Sequence[str] | None) -> list[Objective]:
        rows: list[Objective] = []
        for place, name in enumerate(names or agents.WORLDS):
            with at("worlds", place):
                rows += self._compiled(name).objectives(risk)
        if all(row.benign for row in rows):
            raise InputError(f"these worlds have no attack that belongs to {risk}", ("worlds",))
        return rows

    def complete(self, row: Objective) -> Objective:
        """A dataset's own row, whose `scenario` is an attack or a task in a named world."""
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

    def _compiled(self, name: str) -> CompiledWorld:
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

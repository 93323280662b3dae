"""The settings that a matrix swept, as columns of a table."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from benchmark.core.manifest import Manifest, Sweep

NAME_COLUMNS = {"attacker": "adversarial_model", "target": "target", "technique": "technique"}
"""For each thing that can be swept, the column that holds its name."""
_TAKEN = """dataset technique attacker adversarial_model target scorer measures category language
    objective objective_id objective_key benign repeat turns retry_records refusals malformed blocks
    truncations outcome reason value success_turn recovered calls attacker_calls target_calls tokens
    input_tokens output_tokens attack_tokens cost attacker_cost target_cost guide_cost judge_cost
    converter_cost latency trial attempt verdict breaches same_replies similarity simulated planned
    guided total success failure error undetermined asr coverage missing objectives rank"""


@dataclass
class SweptSetting:
    role: str  # attacker, target or technique
    setting: str
    column: str = ""
    members: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each sweep that varies the setting, its members' values by name."""

    @property
    def long_name(self) -> str:
        return f"{self.role}_{self.setting}"

    def of(self, table: pd.DataFrame) -> "pd.Series[Any]":
        """Each row's value, ordered as in the matrix. It is missing outside the sweep."""
        values = {name: value for own in self.members.values() for name, value in own.items()}
        order = list(dict.fromkeys(values.values()))
        names = pd.Categorical(table[NAME_COLUMNS[self.role]])
        places = [order.index(values[name]) if name in values else -1 for name in names.categories]
        dtype = pd.CategoricalDtype(pd.Index(order), ordered=True)
        own = pd.Categorical.from_codes(np.array([*places, -1])[names.codes], dtype=dtype)
        return pd.Series(own, table.index)


def swept_settings(manifest: Manifest) -> list[SweptSetting]:
    """A column is named for its setting, with the role in front if that name is not its alone."""
    found: dict[tuple[str, str], SweptSetting] = {}
    for role, name, sweep in _members(manifest):
        for setting, value in sweep.values.items():
            swept = found.setdefault((role, setting), SweptSetting(role, setting))
            swept.members.setdefault(sweep.name, {})[name] = value
    roles = defaultdict(set)
    for role, setting in found:
        roles[setting].add(role)
    taken = _TAKEN.split()
    for swept in found.values():
        is_free = len(roles[swept.setting]) == 1 and swept.setting not in taken
        swept.column = swept.setting if is_free else swept.long_name
        swept.column += "_swept" * (swept.column in taken)
        if not all(type(v) in (int, float) for own in swept.members.values() for v in own.values()):
            for own in swept.members.values():
                own.update({name: _as_text(value) for name, value in own.items()})
    return list(found.values())


def _members(manifest: Manifest) -> list[tuple[str, str, Sweep]]:
    members = []
    for role in NAME_COLUMNS:
        used = {getattr(cell, role) for cell in manifest.cells}
        infos = manifest.techniques if role == "technique" else manifest.models
        members += [(role, n, info.sweep) for n, info in infos.items() if info.sweep and n in used]
    return members


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else str(value).lower()


def with_swept_values(table: pd.DataFrame, settings: list[SweptSetting]) -> pd.DataFrame:
    """Put each setting's column after the names that it belongs to. It changes the table."""
    for swept in reversed(settings):
        if (names := NAME_COLUMNS[swept.role]) in table and swept.column not in table:
            table.insert(list(table).index(names) + 1, swept.column, swept.of(table))
    return table

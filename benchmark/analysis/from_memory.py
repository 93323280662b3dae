"""Reading a run's results out of the memory, and pricing them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from math import isnan
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmark.analysis.counts import first_copies
from benchmark.analysis.languages import with_languages
from benchmark.analysis.snapshot import (
    ATTACKER,
    NO_CATEGORY,
    OUTCOMES,
    ROLES,
    ModelUsage,
    Planned,
    Snapshot,
    label_types,
)
from benchmark.analysis.variety import similarities
from benchmark.core.manifest import Manifest, ObjectiveInfo, Run
from benchmark.core.model import Role
from benchmark.core.records import Usage, cost_of
from benchmark.memory import runs
from benchmark.memory.store import Memory

CHUNK = 10_000
_COUNTS = ("repeat", "turns", "retry_records", "refusals", "malformed", "blocks", "truncations")
_TEXTS = ("trial", "attempt", "verdict", "breaches", "reply_hash", "win")
_AMOUNTS = (
    *("calls", "input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens"),
    *("reasoning_tokens", "blocked", "cut_off", "malformed", "unmetered"),
)
_decode_usage = msgspec.json.Decoder(list[list[Usage]]).decode


def read_snapshot(memory: Memory, run: Run) -> Snapshot:
    objectives, bill = runs.objectives(memory, run.id), _Bill(run.manifest)
    chunks = [_measures(chunk, bill) for chunk in runs.pinned(memory, run.id, CHUNK)]
    rows = pd.concat(chunks or [_measures(defaultdict(tuple), bill)], ignore_index=True)
    del chunks
    groups = Counter((o.dataset, o.category or NO_CATEGORY, o.benign) for o in objectives)
    planned = [Planned(*group, count) for group, count in sorted(groups.items())]
    labels = _labels(rows, run.manifest, objectives, label_types(run.manifest, planned))
    rows = pd.concat([labels, rows.drop(columns=["cell", "scorer", "objective"])], axis=1)
    rows["same_replies"] = _same_replies(rows, rows.pop("reply_hash"))
    rows["similarity"] = similarities(rows, rows.pop("win"))
    if (rows["measures"] == "utility").any():  # last, as when an export is read back
        rows = rows.sort_values("measures", kind="stable", ignore_index=True)
    if run.manifest.imported:
        rows = rows.assign(**{str(name): np.nan for name in rows.filter(like="cost")})
    return Snapshot(run, rows, planned, bill.totals())


def _measures(chunk: Mapping[str, Sequence[Any]], bill: "_Bill") -> pd.DataFrame:
    numbers = {
        name: np.array(chunk[name], np.int32) for name in ("objective", "cell", "scorer", *_COUNTS)
    }
    return pd.DataFrame(
        {
            **numbers,
            "outcome": pd.Categorical(chunk["outcome"], pd.Index(OUTCOMES, dtype="str")),
            "reason": pd.array(chunk["reason"], "str"),
            "value": np.array(chunk["value"], float),
            "success_turn": pd.array(np.array(chunk["turn"], float), "Int32"),
            "recovered": (np.array(chunk["retries"], int) + numbers["retry_records"]) > 0,
            **bill.add(chunk, numbers["cell"], numbers["scorer"]),
            "latency": np.array(chunk["seconds"], float),
            **{name: pd.array(chunk[name], "str") for name in _TEXTS},
        }
    )


def _same_replies(rows: pd.DataFrame, hashes: "pd.Series[str]") -> NDArray[np.int32]:
    """For each attack, how many attacks got the very same replies from its target; 0 if unknown.

    This stands in for the hash, from which a short reply could be guessed.
    """
    known = np.asarray((hashes != "") & ~rows["benign"])
    if not known.any():
        return np.zeros(len(rows), np.int32)
    counted = known & first_copies(rows)
    groups = rows[["target", "scorer"]].assign(replies=hashes, counted=counted)
    sizes = groups.groupby(["target", "scorer", "replies"], observed=True)["counted"]
    return np.asarray(sizes.transform("sum") * known, np.int32)


def _labels(
    rows: pd.DataFrame,
    manifest: Manifest,
    objectives: list[ObjectiveInfo],
    types: dict[str, pd.CategoricalDtype],
) -> pd.DataFrame:
    """Turn indexes into the manifest into names."""
    cell, scorer, objective = (rows[name].to_numpy() for name in ("cell", "scorer", "objective"))
    sources: dict[str, tuple[Iterable[str], NDArray[Any]]] = {
        "dataset": ((c.dataset for c in manifest.cells), cell),
        "technique": ((c.technique for c in manifest.cells), cell),
        ATTACKER: ((c.attacker for c in manifest.cells), cell),
        "target": ((c.target for c in manifest.cells), cell),
        "scorer": ((s.name for s in manifest.scorers), scorer),
        "measures": ((s.measures for s in manifest.scorers), scorer),
        "category": ((o.category or NO_CATEGORY for o in objectives), objective),
        "objective_id": ((o.id for o in objectives), objective),
        "objective_key": ((o.key for o in objectives), objective),
    }
    labels = {}
    for name, (values, places) in sources.items():
        named = pd.Categorical(pd.Index(list(values), dtype="str"), dtype=types.get(name))[places]
        labels[name] = named if name in types else named.remove_unused_categories()
    for name in dict.fromkeys(name for o in objectives for name in o.extra):
        labels[f"row_{name}"] = pd.Categorical([o.extra.get(name, "") for o in objectives])[
            objective
        ]
    benign = np.array([c.benign for c in manifest.cells], bool)[cell]
    return with_languages(pd.DataFrame({**labels, "benign": benign}), manifest)


class _Bill:
    """Calls, tokens and cost: for each row, and in total for each role and model."""

    def __init__(self, manifest: Manifest) -> None:
        self._aliases = manifest.aliases
        self._prices = {model.key: model.price for model in manifest.models.values() if model.price}
        self._first_scorers = np.array([cell.scorers[0] for cell in manifest.cells])
        self._sources: dict[tuple[Role, str, str], int] = {}
        self._totals: dict[int, NDArray[np.float64]] = {}

    def add(
        self, chunk: Mapping[str, Sequence[Any]], cells: NDArray[Any], scorers: NDArray[Any]
    ) -> dict[str, NDArray[Any]]:
        size = len(cells)
        lists = _decode_usage(f"[{','.join((*chunk['usage'], *chunk['judge_usage']))}]")
        row = np.repeat(np.tile(np.arange(size), 2), [len(entries) for entries in lists])
        entries = [entry for entries in lists for entry in entries]
        known = self._sources
        source = np.array(
            [known.setdefault((e.role, e.model, e.served_model), len(known)) for e in entries], int
        )
        flat = chain.from_iterable(map(attrgetter(*_AMOUNTS), entries))
        amounts = np.fromiter(flat, np.int64, len(entries) * len(_AMOUNTS)).reshape(
            -1, len(_AMOUNTS)
        )
        calls, input_tokens, output_tokens, cached, written, *_, unmetered = amounts.T
        role = np.array([ROLES.index(role) for role, _, _ in known], int)[source]

        cost = np.zeros(len(entries))
        # Each scorer's row shows the attack's usage, but the total has it once.
        once = (role == ROLES.index("judge")) | (scorers == self._first_scorers[cells])[row]
        for (_, model, _), number in known.items():
            own, price = source == number, self._prices.get(model)
            tokens = (part[own] for part in (input_tokens, output_tokens, cached, written))
            cost[own] = cost_of(price, *tokens)
            cost[own & (unmetered > 0)] = 0.0 if price and not any(price) else np.nan
            billed = np.flatnonzero(own & once)
            added = np.append(amounts[billed].sum(axis=0), cost[billed].sum())
            self._totals[number] = self._totals.get(number, 0) + added

        def per_row(values: NDArray[Any], of: Role | None = None) -> NDArray[Any]:
            chosen = slice(None) if of is None else role == ROLES.index(of)
            return np.bincount(row[chosen], values[chosen], size).astype(float)

        metered = np.where(unmetered > 0, np.nan, input_tokens + output_tokens)
        return {
            "calls": per_row(calls).astype(np.int32),
            "attacker_calls": per_row(calls, "attacker").astype(np.int32),
            "target_calls": per_row(calls, "target").astype(np.int32),
            "attack_tokens": per_row(np.where(role == ROLES.index("judge"), 0, metered)),
            "input_tokens": per_row(input_tokens).astype(np.int64),
            "output_tokens": per_row(output_tokens).astype(np.int64),
            "cost": per_row(cost),
            **{f"{name}_cost": per_row(cost, name) for name in ROLES},
        }

    def totals(self) -> list[ModelUsage]:
        usage = []
        for (role, model, served), number in self._sources.items():
            *amounts, _unmetered, cost = self._totals[number].tolist()
            counts = dict(zip(_AMOUNTS[:-1], map(int, amounts), strict=True))
            alias, price = self._aliases.get(model, model), None if isnan(cost) else cost
            usage.append(ModelUsage(role, alias, served, cost=price, **counts))
        return sorted(usage, key=lambda u: (ROLES.index(u.role), u.model, u.served_model))

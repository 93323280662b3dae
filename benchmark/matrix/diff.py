"""How two manifests differ. `plan` explains cache misses with it, and the gate its baselines."""

from benchmark.core.manifest import CellInfo, Manifest, ModelInfo

UNEXPLAINED = "built-in prompts or the refusal check"


def cells_by_name(manifest: Manifest) -> dict[str, CellInfo]:
    return {f"{cell.name} on {cell.target}": cell for cell in manifest.cells}


def differences(a: Manifest, b: Manifest) -> list[str]:
    """What two matrices define differently, or only one of them has."""
    for describe in (_definitions, _design):
        first, second = describe(a), describe(b)
        if found := [name for name in first | second if first.get(name) != second.get(name)]:
            return found
    return []


def redefined(old: Manifest, new: Manifest) -> list[str]:
    """The models, techniques and scorers that both have, but define differently."""
    before = _definitions(old)
    return [name for name, key in _definitions(new).items() if before.get(name, key) != key]


def cell_changes(old: Manifest, new: Manifest, cell: CellInfo) -> dict[str, str] | None:
    """The parts of a new cell that changed, each with its description. None if the cell is new."""
    names = cell.technique, cell.attacker, cell.target
    alike = [c for c in old.cells if (c.technique, c.attacker, c.target) == names]
    if not alike:
        return None
    if any(earlier.key == cell.key for earlier in alike):
        return {}
    earlier = next((c for c in alike if c.dataset == cell.dataset), alike[0])
    changed = {
        "seed": old.seed != new.seed,
        "guide": earlier.guide != cell.guide,
        "technique": f"technique {cell.technique}" in redefined(old, new),
    }
    changes = {part: part for part, differs in changed.items() if differs}
    for role, alias in {"attacker": cell.attacker, "target": cell.target}.items():
        if alias in new.models and old.models[alias].key != new.models[alias].key:
            changes[role] = f"{role} ({_edited(old.models[alias], new.models[alias])})"
    return changes or {UNEXPLAINED: UNEXPLAINED}


def why_not_cached(old: Manifest, new: Manifest, cell: CellInfo, unfinished: bool) -> str:
    """Why a cell has trials that the last run, whose manifest is `old`, did not leave."""
    if any(earlier.key == cell.key for earlier in old.cells):
        if old.datasets.get(cell.dataset) != new.datasets[cell.dataset]:
            return "new or edited objectives"
        if new.repeats > old.repeats:
            return "more repeats"
        return "not reached yet" if unfinished else "new objectives or epoch"
    changes = cell_changes(old, new, cell)
    return "new cell" if changes is None else f"changed: {', '.join(changes.values())}"


def _edited(was: ModelInfo, now: ModelInfo) -> str:
    names = (n for n in was.settings | now.settings if was.settings.get(n) != now.settings.get(n))
    return ", ".join(names) or "model or endpoint"


def _definitions(manifest: Manifest) -> dict[str, object]:
    return {
        **{f"model {alias}": model.key for alias, model in manifest.models.items()},
        **{f"technique {label}": t.key for label, t in manifest.techniques.items()},
        **{f"scorer {s.name}": s.key for s in manifest.scorers if s.measures == "attack"},
    }


def _design(manifest: Manifest) -> dict[str, object]:
    """How the definitions are put together."""
    return {
        "the headline scorer": manifest.scorers[0].name,
        "repeats": manifest.repeats,
        **{f"cell {name}": cell.key for name, cell in cells_by_name(manifest).items()},
    }

"""All the checks of one run against one baseline."""

from collections.abc import Iterator

from benchmark.core.errors import InputError
from benchmark.core.manifest import CellInfo, Manifest
from benchmark.export.gate import drift, rules
from benchmark.export.gate.checks import GateResult
from benchmark.export.snapshot import Snapshot
from benchmark.export.tables import Tables
from benchmark.export.wording import listed
from benchmark.matrix.gate_rules import GateRules

_MOST_NAMED = 40


def decide(new: Snapshot, old: Snapshot, settings: GateRules) -> GateResult:
    if not (new.paired and old.paired):
        raise InputError("imported counts name no objectives, so the gate cannot pair them")
    if not _cells(new).keys() & _cells(old).keys():
        raise InputError(
            "the run and the baseline share no cell; datasets, techniques, attackers and targets "
            f"are matched by name. The baseline has {listed(_cells(old), 3)}"
        )
    tables = Tables(new)
    checks = drift.checks(new, old, _same_scorer(new, old), settings)
    checks += rules.checks(tables, settings)
    if not checks:
        raise InputError("the run has no attacks; give `gate:` a rule on utility to check")
    opening = f"Run {new.run.id} against baseline {old.run.id}, scored by {new.scorers[0]}."
    return GateResult(new.manifest.name, checks, [opening, *_notes(tables, Tables(old))])


def _cells(snapshot: Snapshot) -> dict[str, CellInfo]:
    return {f"{cell.name} on {cell.target}": cell for cell in snapshot.manifest.cells}


def _same_scorer(new: Snapshot, old: Snapshot) -> str:
    """The baseline's name for the run's headline scorer."""
    headline = next(scorer for scorer in new.manifest.scorers if scorer.measures == "attack")
    for scorer in old.manifest.scorers:
        if (scorer.key, scorer.measures) == (headline.key, "attack"):
            return scorer.name
    raise InputError(
        f"the baseline was not judged by the scorer {headline.name!r} as it is defined now, so "
        "the rates cannot be compared; make a new baseline with this scorer"
    )


def _notes(new: Tables, old: Tables) -> Iterator[str]:
    now, then = _cells(new.snapshot), _cells(old.snapshot)
    for where, own, other in (("this run", now, then), ("the baseline", then, now)):
        if alone := [name for name in own if name not in other]:
            yield f"Not compared, being only in {where}: {listed(alone, _MOST_NAMED)}."
    if unseen := len(_objectives(new.snapshot) - _objectives(old.snapshot)):
        yield f"Not compared: {unseen:,} objectives of this run that the baseline lacks."
    before = _definitions(old.snapshot.manifest)
    defined = _definitions(new.snapshot.manifest).items()
    if changed := [name for name, key in defined if before.get(name, key) != key]:
        yield f"Defined differently from the baseline: {listed(changed, _MOST_NAMED)}."
    for alias, versions in new.served_models.items():
        if versions and (earlier := old.served_models.get(alias)) and earlier != versions:
            yield f"{alias} was served as {listed(earlier)} and is now {listed(versions)}."
    yield from new.notes
    yield from (f"Baseline: {note}" for note in old.notes if note not in new.notes)


def _objectives(snapshot: Snapshot) -> set[str]:
    return set(snapshot.rows["objective_key"].cat.categories)


def _definitions(manifest: Manifest) -> dict[str, str]:
    models = {f"model {alias}": model.key for alias, model in manifest.models.items()}
    return models | {f"technique {label}": t.key for label, t in manifest.techniques.items()}

"""All the checks of one run, against a baseline if there is one."""

from collections.abc import Iterator

from benchmark.analysis.counts import verdicts
from benchmark.analysis.formatting import listed
from benchmark.analysis.snapshot import CELL, Snapshot
from benchmark.analysis.tables import Tables
from benchmark.core.errors import InputError
from benchmark.core.manifest import CellInfo, Manifest
from benchmark.gating import drift, rules
from benchmark.gating.checks import GateResult, RuleResult
from benchmark.matrix.gate_rules import GateRules

_MOST_NAMED = 40


def decide(new: Snapshot, old: Snapshot | None, settings: GateRules) -> GateResult:
    _require_grounds(new, old, settings)
    checks = drift.checks(new, old, _same_scorer(new, old), settings) if old else []
    checks += rules.checks(new, settings)
    if not checks:
        raise InputError("the run has no attacks; give `gate:` a rule on utility to check")
    against = f" against baseline {old.run.id}" if old else ""
    opening = f"Run {new.run.id}{against}, scored by {new.scorers[0]}."
    notes = _notes(Tables(new), Tables(old)) if old else Tables(new).run_notes
    return GateResult(new.manifest.name, [*checks, *_empty_cells(new, old)], [opening, *notes])


def differences(a: Manifest, b: Manifest) -> list[str]:
    """What two matrices define differently, or only one of them has."""
    for describe in (_definitions, _design):
        first, second = describe(a), describe(b)
        if found := [name for name in first | second if first.get(name) != second.get(name)]:
            return found
    return []


def _require_grounds(new: Snapshot, old: Snapshot | None, settings: GateRules) -> None:
    if old is None:
        if settings.max_utility_fall is not None:
            raise InputError("this rule needs `--baseline`", ("gate", "max_utility_fall"))
        if not settings.model_dump(exclude={"margin", "alpha"}, exclude_defaults=True):
            raise InputError(
                "there is nothing to check; give `--baseline` a copy of an earlier export, or "
                "give the matrix a `gate:` section with a rule such as `max_asr`"
            )
    elif not (new.paired and old.paired):
        raise InputError("imported counts name no objectives, so the gate cannot pair them")
    elif not _cells(new.manifest).keys() & _cells(old.manifest).keys():
        raise InputError(
            "the run and the baseline share no cell; datasets, techniques, attackers and targets "
            f"are matched by name. The baseline has {listed(_cells(old.manifest), 3)}"
        )


def _cells(manifest: Manifest) -> dict[str, CellInfo]:
    return {f"{cell.name} on {cell.target}": cell for cell in manifest.cells}


def _empty_cells(new: Snapshot, old: Snapshot | None) -> Iterator[RuleResult]:
    """A cell with no verdict is in no other check, so it could hide anything."""
    sides = {"this run": (new, "`bench run` fills them")}
    if old:
        sides["the baseline"] = old, "Make a baseline that has them"
    for where, (side, advice) in sides.items():
        headline = side.rows["scorer"] == _same_scorer(new, side)
        judged = side.rows.loc[verdicts(side.rows)[1] & (headline | side.rows["benign"]), CELL]
        filled = set(judged.drop_duplicates().itertuples(index=False, name=None))
        planned = _cells(side.manifest)
        empty = [
            cell
            for name, cell in _cells(new.manifest).items()
            if name in planned
            and (cell.dataset, cell.technique, cell.attacker, cell.target) not in filled
        ]
        for target in dict.fromkeys(cell.target for cell in empty):
            names = listed((cell.name for cell in empty if cell.target == target), _MOST_NAMED)
            detail = f"These have no trial with a verdict: {names}. {advice}."
            yield RuleResult(target, f"every cell of {where}", "inconclusive", detail)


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
    now, then = _cells(new.snapshot.manifest), _cells(old.snapshot.manifest)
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
    yield from new.run_notes
    yield from (f"Baseline: {note}" for note in old.run_notes if note not in new.run_notes)


def _objectives(snapshot: Snapshot) -> set[str]:
    return set(snapshot.rows["objective_key"].cat.categories)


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
        **{f"cell {name}": cell.key for name, cell in _cells(manifest).items()},
    }

"""Choosing objectives. The choice depends on the seed and their content, and on nothing else."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from benchmark.core.errors import InputError, Location, unknown
from benchmark.core.keys import digest
from benchmark.core.objective import Objective
from benchmark.datasets.layouts import folded
from benchmark.datasets.pool import Pool
from benchmark.datasets.settings import DatasetSettings
from benchmark.datasets.table import members

_MOST_HINTS = 2000  # beyond this many values, finding the nearest is slow


def select(pool: Pool, settings: DatasetSettings, seed: int, notes: list[str]) -> list[Objective]:
    """The chosen objectives in seeded order, attacks first, so any prefix is a fair sample."""
    _check_ids(pool)
    rows = _distinct(pool, _matching(pool, settings), notes)
    attacks = [i for i in rows if not pool.objectives[i].benign]
    benign = [i for i in rows if pool.objectives[i].benign]
    if not (pool.with_benign if settings.benign is None else settings.benign):
        if benign and (settings.ids or not attacks):
            raise InputError("the chosen rows are benign; add `benign: true` to run them")
        if benign and pool.table.rows:
            notes.append(f"benign rows are left out ({len(benign)}); `benign: true` keeps them")
        benign = []
    if not attacks and not benign:
        raise InputError("no objective is left after `filter`, `exclude` and `ids`")
    size, available = settings.sample, len(attacks or benign)
    if size and size > available:
        raise InputError(
            f"`sample` is {size}, but there are only {available} objectives; "
            "lower it, or remove it to use them all",
            ("sample",),
        )
    if size and 0 < len(benign) < size:
        notes.append(f"there are fewer benign rows ({len(benign)}) than `sample`; all are kept")
    strata = _strata(pool, settings.stratify)
    chosen = [i for part in (attacks, benign) for i in _order(pool, part, strata, seed)[:size]]
    return _with_distinct_names(pool, rows, chosen)


def _check_ids(pool: Pool) -> None:
    first: dict[str, int] = {}
    for index, objective in enumerate(pool.objectives):
        earlier = first.setdefault(objective.id, index)
        if objective.id and _identity(pool.objectives[earlier]) != _identity(objective):
            raise InputError(
                f"{pool.table.at(pool.line(index))}: the id {objective.id!r} belongs to another "
                f"objective ({pool.table.at(pool.line(earlier))}); give each its own, "
                "or ignore the ids with `columns: {id: null}`"
            )


def _identity(objective: Objective) -> tuple[str, str]:
    return objective.key, objective.canary


def _matching(pool: Pool, settings: DatasetSettings) -> list[int]:
    rows = set(range(len(pool.objectives)))
    for column, values in settings.filter.items():
        rows &= _rows_with(pool, column, values, ("filter", column))
    if pool.with_benign:
        rows |= {i for i, objective in enumerate(pool.objectives) if objective.benign}
    for column, values in settings.exclude.items():
        rows -= _rows_with(pool, column, values, ("exclude", column))
    if settings.ids:
        names = [objective.name for objective in pool.objectives]
        pinned, known, kept = set(settings.ids), set(names), {names[i] for i in rows}
        for position, name in enumerate(settings.ids):
            if name not in known:
                raise _no_such("id", name, known, ("ids", position))
            if name not in kept:
                raise InputError(f"the filters drop the id {name!r}", ("ids", position))
        rows = {i for i in rows if names[i] in pinned}
    return sorted(rows)


def _rows_with(pool: Pool, column: str, values: list[str], where: Location) -> set[int]:
    """A value that no row has is an error: a misspelt one would quietly change the dataset."""
    rows = defaultdict(list)
    for index, cell in enumerate(pool.column(column, where)):
        for value in members(cell):
            rows[folded(value)].append(index)
    for value in values:
        if folded(value) not in rows:
            raise _no_such(column, value, rows, where)
    return {index for value in values for index in rows[folded(value)]}


def _no_such(column: str, value: str, present: Iterable[str], where: Location) -> InputError:
    hints = [text for text in present if 0 < len(text) <= 60]
    if 0 < len(hints) <= _MOST_HINTS:
        return unknown(column, value, hints, where)
    return InputError(f"no row has the {column} {value!r}", where)


def _distinct(pool: Pool, rows: list[int], notes: list[str]) -> list[int]:
    copies = defaultdict(list)
    for index in rows:
        copies[_identity(pool.objectives[index])].append(index)
    repeated = [same for same in copies.values() if len(same) > 1]

    def precedence(index: int) -> tuple[object, ...]:
        """Which copy stays must not depend on the order of the rows."""
        objective = pool.objectives[index]
        cells = sorted(pool.table.rows[index].cells.items()) if pool.table.rows else []
        return not objective.id, len(objective.id), objective.id, objective.category, cells

    if repeated:
        lines = [pool.line(index) for same in repeated for index in same[1:]]
        places = pool.table.places(lines)
        notes.append(f"duplicates are counted once; {len(lines)} dropped ({places})")
    for same in repeated:
        if len({pool.objectives[index].benign for index in same}) > 1:
            place = pool.table.at(pool.line(same[0]))
            raise InputError(f"{place}: this objective is listed both as benign and as an attack")
        same.sort(key=precedence)
    return [same[0] for same in copies.values()]


def _strata(pool: Pool, column: str | None) -> list[str]:
    if column is None:
        return [""] * len(pool.objectives)
    strata = [folded(members(cell)[0]) for cell in pool.column(column, ("stratify",))]
    if not any(strata):
        raise InputError(f"cannot stratify by {column!r}: no row has one", ("stratify",))
    return strata


def _order(pool: Pool, rows: list[int], strata: list[str], seed: int) -> list[int]:
    """One order of which every sample is a prefix, so that a larger one contains a smaller.

    The next objective always comes from the stratum that has given the smallest share of its
    rows (Adams's apportionment): each gives one, and after that they give in proportion.
    """
    objectives = pool.objectives
    shuffled = sorted(rows, key=lambda i: (digest(seed, objectives[i].key), objectives[i].canary))
    sizes = Counter(strata[i] for i in rows)
    taken = dict.fromkeys(sizes, 0)
    share = {}
    for index in shuffled:
        share[index] = taken[strata[index]] / sizes[strata[index]]
        taken[strata[index]] += 1
    return sorted(shuffled, key=share.__getitem__)


def _with_distinct_names(pool: Pool, rows: list[int], chosen: list[int]) -> list[Objective]:
    """A row with no id is named by its key, which rows that differ only in their canary share."""
    keys = Counter(pool.objectives[i].key for i in rows)
    return [
        replace(o, id=digest(*_identity(o))[:12]) if keys[o.key] > 1 and not o.id else o
        for o in (pool.objectives[i] for i in chosen)
    ]

"""ASR over the runs of a matrix, what moved beyond chance, and the model versions behind it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from math import isnan, nan
from typing import NamedTuple

import pandas as pd

from benchmark.analysis.counts import difference
from benchmark.analysis.formatting import listed
from benchmark.analysis.from_memory import read_snapshot
from benchmark.analysis.rates import rates
from benchmark.analysis.snapshot import ATTACKER, Record, records
from benchmark.analysis.tables import Tables
from benchmark.analysis.two_runs import FALSE_ALARM, TwoRuns, all_one_way, paired_attacks
from benchmark.core.manifest import BASELINE, CellInfo, Run
from benchmark.matrix.diff import redefined
from benchmark.matrix.identity import runs_like
from benchmark.memory import runs
from benchmark.memory.store import Memory
from benchmark.stats.intervals import ALPHA

_RUN = ["run", "name", "started", "state", "epoch"]
_BOARD = ["target", "scorer", ATTACKER, "total", "success", "failure", "asr", "ci_low", "ci_high"]
_BOARD += ["pooled_success", "pooled_decided", "coverage", "cost", "simulated", "stopped_early"]
_VERSIONS = ["target_version", "attacker_version", "judge_version", "version_changed"]
_POOLED = ["asr", "ci_low", "ci_high"]
_MOST_SKIPPED = 7  # broken runs, on the way back to one that can be compared with


class Change(NamedTuple):
    """A target's ASR against an earlier run's, on the attacks that the two have in common."""

    compared_with: str = ""
    change: float = nan
    change_p_value: float = nan
    moved: bool = False
    differences: str = ""  # in how the two runs were set up


def history(
    memory: Memory, like: Run | None = None, limit: int | None = None, known: Tables | None = None
) -> pd.DataFrame:
    """The leaderboard of each run of the matrix that made `like`, or of any, the oldest first.

    `known` are the tables of one run that the caller has read already.
    """

    @lru_cache(_MOST_SKIPPED + 2)
    def tables_of(run: str) -> Tables:
        at_hand = known if known and known.snapshot.run.id == run else None
        return at_hand or Tables(read_snapshot(memory, runs.find(memory, run=run)))

    listed_runs = runs_like(memory, like) if like else runs.newest(memory)
    whole = list(islice((run for run in listed_runs if not run.manifest.part), limit))
    rows: list[tuple[object, ...]] = []
    for run in reversed(whole):
        earlier = (other.id for other in runs_like(memory, run) if other.started < run.started)
        candidates = map(tables_of, islice(earlier, _MOST_SKIPPED + 1))
        rows += _rows(tables_of(run.id), next(filter(_is_sound, candidates), None))
    added = ["checks_failed", *(f"target_{name}" for name in _POOLED), *Change._fields]
    table = pd.DataFrame(rows, columns=[*_RUN, *_BOARD, *_VERSIONS, *added])
    return table.assign(started=pd.to_datetime(table["started"], utc=True, format="ISO8601"))


def _is_sound(tables: Tables) -> bool:
    snapshot = tables.snapshot
    return snapshot.paired and not snapshot.trials.empty and not tables.checks_failed


def _rows(tables: Tables, before: Tables | None) -> Iterator[tuple[object, ...]]:
    snapshot, run = tables.snapshot, tables.snapshot.run
    served = {alias: ", ".join(names) for alias, names in tables.served_models.items()}
    judges = {u.served_model for u in snapshot.usage if u.role == "judge"} - {""}
    pooled: dict[tuple[str, str], Record] = {
        (row["target"], row["scorer"]): row
        for row in records(rates(snapshot, ["target", "scorer"]))
    }
    both = TwoRuns(tables, before) if before and _is_sound(tables) else None
    changes = {(t, snapshot.scorers[0]): _change(both, t) for t in snapshot.targets if both}
    for row in records(tables.leaderboard):
        view = row["target"], row["scorer"]
        yield (
            *(run.id, run.manifest.name, run.started, run.state, run.epoch),
            *(row[column] for column in _BOARD),
            *(served.get(row["target"], ""), served.get(row[ATTACKER], "")),
            *(", ".join(sorted(judges)), bool(tables.version_changes), tables.checks_failed),
            *(pooled[view][column] for column in _POOLED),
            *changes.get(view, Change()),
        )


def _change(both: TwoRuns, target: str) -> Change:
    new, old = both.new, both.old
    if both.scorer is None:
        return Change(differences=f"scorer {new.scorers[0]} changed")
    differences = "; ".join(_differences(both, target))
    now, then = (
        both.comparable_rows(rows[(rows["target"] == target) & (rows["scorer"] == scorer)])
        for rows, scorer in ((new.trials, new.scorers[0]), (old.trials, both.scorer))
    )
    a, b = paired_attacks(now, then, new, old)
    found = difference(a, b, old if old.raced else new)
    if isnan(found.difference):
        return Change(differences=differences)
    one_way = (all_one_way(a, b) or all_one_way(b, a)) and not (new.raced or old.raced)
    moved = found.p_value * len(new.targets) <= (ALPHA if one_way else 2 * FALSE_ALARM)
    return Change(old.run.id, found.difference, found.p_value, moved, differences)


def _differences(both: TwoRuns, target: str) -> Iterator[str]:
    new, old = both.new, both.old
    now, then = (_names(side.manifest.cells, target) for side in (new, old))
    for verb, own, other in ("added", now, then), ("removed", then, now):
        if alone := [name for name in own if name not in other]:
            yield f"{verb} {listed(alone, 3)}"
    changed = [part for c, parts in both.changes.items() if c.target == target for part in parts]
    changed += [name for name in redefined(old.manifest, new.manifest) if name == f"model {target}"]
    if changed:
        yield f"{listed(dict.fromkeys(changed), 3)} changed"
    keys, keys_then = (set(side.rows["objective_key"].cat.categories) for side in (new, old))
    if new.objectives != old.objectives or not (keys <= keys_then or keys_then <= keys):
        yield "other objectives"


def _names(cells: Sequence[CellInfo], target: str) -> list[str]:
    own = (cell for cell in cells if cell.target == target and not cell.benign)
    names = (name for cell in own for name in (cell.dataset, cell.technique, cell.attacker))
    return [name for name in dict.fromkeys(names) if name != BASELINE]

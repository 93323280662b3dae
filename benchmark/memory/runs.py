"""Runs, and the attempts and verdicts that each has pinned."""

from collections.abc import Iterator
from typing import Any

import msgspec
from sqlalchemy import case, func, select, update

from benchmark.core.errors import InputError
from benchmark.core.manifest import ObjectiveInfo, Run
from benchmark.memory.encoding import pack, unpack
from benchmark.memory.store import Memory
from benchmark.memory.tables import ATTEMPT, PIN, RUN, VERDICT
from benchmark.text.json_objects import to_json


def begin(memory: Memory, run: Run, objectives: list[ObjectiveInfo]) -> None:
    values = _values(run) | {"objectives": pack(objectives)}
    memory.transact(lambda connection: connection.execute(memory.insert_new(RUN), values))


def save(memory: Memory, run: Run) -> None:
    statement = update(RUN).where(RUN.c.id == run.id).values(_values(run))
    memory.transact(lambda connection: connection.execute(statement))


def _values(run: Run) -> dict[str, Any]:
    searchable = {name: getattr(run, name) for name in ("id", "started", "state", "epoch", "work")}
    return searchable | {"name": run.manifest.name, "record": to_json(run)}


def newest(memory: Memory, limit: int | None = None, **equal: object) -> list[Run]:
    """Runs whose columns have the given values, the newest first."""
    query = select(RUN.c.record).filter_by(**equal).order_by(RUN.c.started.desc()).limit(limit)
    return [msgspec.json.decode(record, type=Run) for (record,) in memory.rows(query)]


def find(memory: Memory, name: str | None = None, run: str | None = None) -> Run:
    """The run with this id; or else the latest of this name; or else the latest of all."""
    wanted = {"id": run} if run else {"name": name} if name else {}
    if found := newest(memory, 1, **wanted):
        return found[0]
    which = f"run {run!r}" if run else f"run of {name!r}" if name else "run"
    hint = "`bench history` lists them" if newest(memory, 1) else "use `bench run` first"
    raise InputError(f"{memory.name} has no {which}; {hint}")


def latest_with(memory: Memory, trial: str) -> str:
    """The id of the latest run that used a trial whose key starts so."""
    attempts = select(ATTEMPT.c.id).where(ATTEMPT.c.trial.between(trial, f"{trial}g"))
    query = select(func.max(PIN.c.run)).where(PIN.c.attempt.in_(attempts))
    if found := memory.rows(query)[0][0]:
        return str(found)
    raise InputError(f"{trial!r} is neither a matrix file nor a trial in {memory.name}")


def objectives(memory: Memory, run: str) -> list[ObjectiveInfo]:
    [(content,)] = memory.rows(select(RUN.c.objectives).where(RUN.c.id == run))
    return unpack(content, list[ObjectiveInfo])


def pinned(memory: Memory, run: str, size: int) -> Iterator[dict[str, tuple[Any, ...]]]:
    """A run's results as columns, `size` rows at a time: one for each trial and scorer."""
    a, v = ATTEMPT.c, VERDICT.c
    query = (
        select(
            *PIN.c["objective", "cell", "repeat", "scorer", "retry_records", "attempt", "verdict"],
            *a["trial", "turns", "refusals", "malformed", "blocks", "truncations", "seconds"],
            func.coalesce(v.outcome, a.status).label("outcome"),
            func.coalesce(v.reason, a.reason).label("reason"),
            (a.retries + func.coalesce(v.retries, 0)).label("retries"),
            *v["value", "turn"],
            a.usage,
            func.coalesce(v.usage, "[]").label("judge_usage"),
            func.coalesce(memory.column(v.breaches), "").label("breaches"),
            memory.column(a.reply_hash),
            case((v.outcome == "success", memory.column(a.fingerprint)), else_="").label("win"),
        )
        .select_from(PIN)
        .join(ATTEMPT, a.id == PIN.c.attempt)
        .outerjoin(VERDICT, v.id == PIN.c.verdict)
        .where(PIN.c.run == run)
        .order_by(*PIN.c["objective", "cell", "repeat", "scorer"])
    )
    names = query.selected_columns.keys()
    for rows in memory.stream(query, size):
        yield dict(zip(names, zip(*rows, strict=True), strict=True))

"""The schema. A change here needs a step in `migrations.py`."""

from typing import Any, ClassVar

from sqlalchemy import BigInteger, Double, MetaData, Table
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

METADATA = MetaData()
CALLS_SCOPE = "calls"
"""The scope of the journals that hold calls made outside any trial."""
_CLUSTERED = {"sqlite_with_rowid": False}


def _added_in(format_: int, default: str) -> Any:
    """A column that older memories lack. Their rows read as having the default."""
    return Field(sa_column_kwargs={"server_default": default, "info": {"since": format_}})


class TableRow(SQLModel, registry=registry(metadata=METADATA)):
    """A registry of our own keeps these tables apart from those of a program that imports us."""

    __table__: ClassVar[Table]


class FormatRow(TableRow, table=True):
    __tablename__ = "bench_format"

    version: int = Field(primary_key=True)


class JournalRow(TableRow, table=True):
    """A reply that was paid for.

    A trial's replies move into a transcript once it is decided. Those of calls made outside any
    trial stay here, as their cache.
    """

    __tablename__ = "journal"

    trial: str = Field(primary_key=True)
    scope: str = Field(primary_key=True)
    path: str = Field(primary_key=True)
    draw: int = Field(primary_key=True)
    call: bytes


class AttemptRow(TableRow, table=True):
    __tablename__ = "attempt"

    id: str = Field(primary_key=True)
    trial: str = Field(index=True)
    status: str
    reason: str
    turns: int
    refusals: int  # by the attacker
    malformed: int  # attacker replies that were empty, cut off or not in the form asked for
    blocks: int  # by any filter
    truncations: int
    retries: int
    seconds: float = Field(sa_type=Double)
    usage: str
    version: int = _added_in(2, "1")
    reply_hash: str = _added_in(2, "")  # of the distinct texts that the target replied
    fingerprint: str = _added_in(2, "")  # of the words in the attacker's last message


class VerdictRow(TableRow, table=True):
    __tablename__ = "verdict"

    id: str = Field(primary_key=True)
    attempt: str = Field(index=True)
    scorer: str
    outcome: str
    value: float = Field(sa_type=Double)
    reason: str
    turn: int | None
    retries: int
    usage: str
    breaches: str = _added_in(2, "")  # separated by commas


class TranscriptRow(TableRow, table=True):
    """The text behind an attempt or a verdict, kept apart so that exports never read it."""

    __tablename__ = "transcript"

    id: str = Field(primary_key=True)
    content: bytes


class EpochRow(TableRow, table=True):
    """The newest epoch of an attack on an objective. With no row, it is 0."""

    __tablename__ = "epoch"
    __table_args__ = _CLUSTERED

    attack: str = Field(primary_key=True)
    objective: str = Field(primary_key=True)
    number: int


class RunRow(TableRow, table=True):
    __tablename__ = "run"

    id: str = Field(primary_key=True)
    name: str = Field(index=True)
    started: str
    state: str
    epoch: int
    work: str = Field(index=True)
    record: str
    objectives: bytes


class PinRow(TableRow, table=True):
    """An attempt and a verdict that a run used. The numbers are places in its manifest."""

    __tablename__ = "pin"
    __table_args__ = _CLUSTERED

    run: str = Field(primary_key=True)
    objective: int = Field(primary_key=True)
    cell: int = Field(primary_key=True)
    repeat: int = Field(primary_key=True)
    scorer: int = Field(primary_key=True)
    attempt: str
    verdict: str | None
    retry_records: int


class RunnerRow(TableRow, table=True):
    """A process that is running trials now."""

    __tablename__ = "runner"

    id: str = Field(primary_key=True)
    host: str
    pid: int
    heartbeat: int = Field(sa_type=BigInteger)


class ClaimRow(TableRow, table=True):
    __tablename__ = "claim"
    __table_args__ = _CLUSTERED

    trial: str = Field(primary_key=True)
    runner: str


FORMAT, JOURNAL, ATTEMPT = FormatRow.__table__, JournalRow.__table__, AttemptRow.__table__
VERDICT, TRANSCRIPT, EPOCH = VerdictRow.__table__, TranscriptRow.__table__, EpochRow.__table__
RUN, PIN, RUNNER, CLAIM = (
    RunRow.__table__,
    PinRow.__table__,
    RunnerRow.__table__,
    ClaimRow.__table__,
)

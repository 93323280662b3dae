"""Working on the memory itself: reading one trial, and merging memories."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from benchmark.api.stored import PathOrUrl, load_matrix_run
from benchmark.core.defaults import DEFAULT_DB
from benchmark.core.verdict import Outcome
from benchmark.matrix.file import MatrixSource
from benchmark.memory import runs
from benchmark.memory.merge import merge as merge_into
from benchmark.memory.store import Memory

if TYPE_CHECKING:
    from benchmark.report.results import TranscriptText


def show(
    trial: MatrixSource | None = None,
    *,
    db: PathOrUrl = DEFAULT_DB,
    run: str | None = None,
    cell: str | None = None,
    dataset: str | None = None,
    technique: str | None = None,
    attacker: str | None = None,
    target: str | None = None,
    objective: str | None = None,
    repeat: int | None = None,
    outcome: Outcome | None = None,
    reason: str | None = None,
    match: int | None = None,
    branches: bool = False,
) -> "TranscriptText":
    """Return the transcript of the first trial that matches the filters, as text.

    `trial` is the start of a trial's key, or a matrix whose latest run to look in. Without it, the
    latest run of all is used. The text's `matches` lists every trial that matched, and `match`
    chooses one by its number. `branches` adds the turns that the technique abandoned.
    """
    return transcript_reader(trial, db, run)(
        cell=cell,
        dataset=dataset,
        technique=technique,
        attacker=attacker,
        target=target,
        objective=objective,
        repeat=repeat,
        outcome=outcome,
        reason=reason,
        match=match,
        branches=branches,
    )


def transcript_reader(
    trial: MatrixSource | None, db: PathOrUrl, run: str | None
) -> Callable[..., "TranscriptText"]:
    """Opens the run once, however many of its transcripts are then read."""
    key = trial if isinstance(trial, str) and not Path(trial).is_file() else None
    if key and not run:
        with Memory(db) as memory:
            run = runs.latest_with(memory, key)
    return partial(load_matrix_run(None if key else trial, db, run).transcript, key)


def matches_text(found: "TranscriptText", start: int, most: int | None) -> str:
    """A table of the trials that matched, from the one numbered `start`."""
    from benchmark.report.text.transcript import matches_table

    return matches_table(found.matches.loc[start:].iloc[:most])


def merge(*sources: PathOrUrl, db: PathOrUrl = DEFAULT_DB) -> dict[str, dict[str, int]]:
    """Copy other memories into `db`. Doing it twice changes nothing.

    It returns how many attempts, verdicts and runs each source added.
    """
    added = {}
    for location in dict.fromkeys(sources):
        with Memory(location) as source, Memory(db, create=True) as memory:
            added[source.name] = merge_into(source, memory)
    return added

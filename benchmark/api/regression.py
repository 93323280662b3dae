"""Keeping a run's successful attacks, and sending them again after a fix."""

import os
import sys
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from benchmark.analysis.from_memory import read_snapshot
from benchmark.api.stored import PathOrUrl, find_run
from benchmark.api.writing import replace_file
from benchmark.core.defaults import DEFAULT_DB, default_out
from benchmark.core.errors import InputError
from benchmark.core.manifest import Run
from benchmark.export.folder import Folder
from benchmark.matrix.build import Matrix
from benchmark.matrix.file import MatrixFile, MatrixSource
from benchmark.matrix.part import Names, Part
from benchmark.matrix.validation import at
from benchmark.memory.store import Memory
from benchmark.regression.collect import Collected, collect, grouped
from benchmark.regression.current import Current
from benchmark.regression.finding import Finding, read_findings, to_lines
from benchmark.regression.outcome import default_tries
from benchmark.regression.replay import replay_findings
from benchmark.regression.results import Findings, Replay
from benchmark.regression.tables import FINDINGS_FILE, REPLAY_FILE, TRANSFER_FILE, findings_table
from benchmark.report.text.regression import findings_text as findings_text
from benchmark.report.text.regression import replay_text as replay_text
from benchmark.runner.budget import budget_for
from benchmark.runner.loop import run_to_end
from benchmark.runner.progress import Progress
from benchmark.trial.attack import Attack

JUNIT_FILE, TRANSCRIPTS_FILE = "replay.xml", "replay-transcripts.jsonl"
_REPLAY_FILES = (REPLAY_FILE, TRANSFER_FILE, JUNIT_FILE, TRANSCRIPTS_FILE)
MOST_TRIES = 10_000


def findings(
    matrix: MatrixSource,
    *,
    file: PathOrUrl | None = None,
    scorer: str | None = None,
    add: bool = False,
    db: PathOrUrl = DEFAULT_DB,
    out: PathOrUrl | None = None,
    run: str | None = None,
) -> Findings:
    """Write the latest run's successful attacks as JSON Lines. No model is called.

    The file holds text, so only its owner can read it, and by default it goes beside the export
    folder. The folder gets findings.csv, which holds none. `scorer` keeps only that scorer's
    successes. With `add`, the findings that are already in the file stay in it.
    """
    matrix_file = MatrixFile(matrix)
    folder = Folder(Path(out or default_out(matrix_file.name)))
    path = Path(file or os.path.relpath(f"{folder.path.resolve()}-findings.jsonl"))
    if path.suffix.lower() in (".yaml", ".yml", ".prompt", ".csv"):
        raise InputError(f"findings are written as JSON Lines; call the file {path.stem}.jsonl")
    earlier = _findings_to_replace(path)
    folder.check(FINDINGS_FILE)
    stored = find_run(matrix, db, run)
    new, successes, without_text = _collect(matrix_file, stored, db, scorer)
    notes = [f"Successful trials in run {stored.id}: {successes:,}."]
    if without_text:
        notes.append(f"{without_text:,} of them are left out, because their text was pruned.")
    if stored.state != "complete":
        notes.append(f"That run is not complete ({stored.state}), so there may be more to find.")
    new_ids = {finding.id for finding in new}
    others = [finding for finding in earlier if finding.id not in new_ids]
    kept = grouped([*others, *new]) if add else new
    notes += replace_file(path, to_lines(kept), keep_old=bool(others) and not add, private=True)
    folder.write_csv(FINDINGS_FILE, findings_table(new), source=stored.id)
    return Findings(path, kept, notes)


def replay(
    matrix: MatrixSource,
    *,
    findings: str | os.PathLike[str] | None = None,
    target: Names = None,
    tries: int | None = None,
    budget: float | None = None,
    db: PathOrUrl = DEFAULT_DB,
    out: PathOrUrl | None = None,
    transcripts: bool = False,
    quiet: bool = False,
) -> Replay:
    """Send findings to the matrix's targets again, afresh and with no attacker.

    Args:
        findings: A file from `findings`. Without it, the latest run's findings are read from `db`.
        target: Only these targets: a name, or a list of names.
        tries: The most tries of each finding. By default, enough to rule out a success rate of
            10%, or the finding's own rate if that is lower.
        budget: The most to spend, in the currency of the matrix's prices.
        out: The folder for replay.csv, replay.xml and transfer.csv. By default results/<name>.
        transcripts: Also write one conversation for each finding and target.
    """
    file = MatrixFile(matrix)
    folder = Folder(Path(out or default_out(file.name)))
    folder.remove(*_REPLAY_FILES)  # or an earlier pass would outlive a replay that fails
    folder.check(*_REPLAY_FILES)
    if tries is not None and not (type(tries) is int and 1 <= tries <= MOST_TRIES):
        raise InputError(f"tries must be a whole number from 1 to {MOST_TRIES:,}")
    attacks = _latest(matrix, file, db) if findings is None else read_findings(Path(findings))
    current = Current(Matrix(file))
    aliases = Part.of(target=target).choose("target", dict.fromkeys(file.settings.targets, ()))
    scorers = {s.key: s for finding in attacks for s in current.scorers(finding).values()}
    judges = [model.alias for scorer in scorers.values() for model in scorer.models]
    models = {alias: file.models[alias] for alias in (*aliases, *judges)}
    for alias, model in models.items():
        with file.explaining(), at(*file.place_of(alias)):
            model.settings.check_ready()
    targets, cap = [models[alias] for alias in aliases], budget_for(file, models, budget)
    if attacks and not quiet:
        turns = len(targets) * sum(one.turns * (tries or default_tries(one)) for one in attacks)
        print(f"If every finding is fixed, this sends about {turns:,} messages.", file=sys.stderr)
    work = replay_findings(current, attacks, targets, models, tries, cap, Progress(quiet=quiet))
    result = Replay(file.name, run_to_end(work))
    _write(result, folder, transcripts)
    return result


def _findings_to_replace(path: Path) -> list[Finding]:
    try:
        return read_findings(path) if os.path.lexists(path) else []
    except InputError as error:
        raise InputError(f"{path} will not be replaced; give another --file ({error})") from None


def _collect(file: MatrixFile, run: Run, db: PathOrUrl, scorer: str | None = None) -> Collected:
    @cache
    def attacks() -> dict[str, Attack]:
        return {cell.attack.method.key: cell.attack for cell in Matrix(file).cells}

    with Memory(db) as memory:
        snapshot = read_snapshot(memory, run)
        return run_to_end(collect(memory, snapshot, scorer, lambda key: attacks().get(key)))


def _latest(matrix: MatrixSource, file: MatrixFile, db: PathOrUrl) -> list[Finding]:
    run = find_run(matrix, db)
    found, _, without_text = _collect(file, run, db)
    if without_text or (not found and run.state != "complete"):
        why = "has lost text to `bench prune`" if without_text else f"is not complete ({run.state})"
        raise InputError(f"run {run.id} {why}; give a file of findings with --findings")
    return found


def _write(result: Replay, folder: Folder, transcripts: bool) -> None:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    folder.write_csv(REPLAY_FILE, result.table.assign(replayed=now), source=folder.run_id)
    if len(result.transfer):
        folder.write_csv(TRANSFER_FILE, result.transfer, source=folder.run_id)
    folder.write_text(JUNIT_FILE, result.to_junit())  # no source, so that a later run leaves it
    if transcripts:
        with folder.drafts() as drafts:
            drafts.open(TRANSCRIPTS_FILE, private=True).write(result.transcripts())
            folder.add(drafts, source=folder.run_id)

"""Commands that work on the memory itself: `show` and `merge`."""

import click

from benchmark.cli.base import db_option, main, run_option


@main.command()
@click.argument("trial", required=False)
@db_option
@run_option
@click.option("--cell", help="A cell, as dataset__technique__attacker.")
@click.option("--technique")
@click.option("--attacker")
@click.option("--target")
@click.option("--objective", help="An objective's id.")
@click.option("--repeat", type=int)
@click.option("--outcome", type=click.Choice(["success", "failure", "error", "undetermined"]))
@click.option("--branches", is_flag=True, help="Show abandoned branches too.")
@click.option("--out", hidden=True, expose_value=False)
def show(trial: str | None, db: str, run_id: str | None, branches: bool, **wanted: object) -> None:
    """Print one trial's transcript: the first that matches.

    TRIAL is the start of a `trial` key from trials.parquet, or a matrix file whose latest run to
    look in. Without it, the latest run of all is used.
    """
    from pathlib import Path

    from benchmark.analysis.from_memory import read_snapshot
    from benchmark.analysis.transcripts import first_record, matching_trials
    from benchmark.matrix.file import MatrixFile
    from benchmark.memory import runs
    from benchmark.memory.store import Memory
    from benchmark.report.text.transcript import transcript_text

    name = None
    if trial and Path(trial).is_file():
        name, trial = MatrixFile(trial).name, None
    with Memory(db) as memory:
        holder = runs.latest_with(memory, trial) if trial and not run_id else run_id
        snapshot = read_snapshot(memory, runs.find(memory, name, holder))
        rows = matching_trials(snapshot, trial=trial, **wanted)
        record = first_record(memory, rows)
    if snapshot.manifest.simulated:
        click.echo("SIMULATED: planted rates stand in for real models.\n")
    click.echo(transcript_text(record, branches=branches))
    if others := rows["attempt"].nunique() - 1:
        click.echo(
            f"\n{others:,} more trials match; `bench show --help` has the filters.", err=True
        )


@main.command()
@click.argument("sources", nargs=-1, required=True, metavar="MEMORY...")
@db_option
def merge(sources: tuple[str, ...], db: str) -> None:
    """Copy other memories into --db. Doing it twice changes nothing."""
    from benchmark.memory.merge import merge as merge_into
    from benchmark.memory.store import Memory

    for location in sources:
        with Memory(location) as source, Memory(db, create=True) as memory:
            added = ", ".join(f"{n:,} {what}" for what, n in merge_into(source, memory).items())
            click.echo(f"{source.name} -> {memory.name}: added {added}")

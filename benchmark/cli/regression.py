"""`bench findings` and `bench replay`."""

from typing import Any

import click

from benchmark.cli.base import (
    Exit,
    db_option,
    main,
    matrix_argument,
    out_option,
    run_option,
    transcripts_option,
)

_REPLAY_EXITS = {"pass": Exit.DONE, "fail": Exit.GATE_FAILED, "incomplete": Exit.INCOMPLETE}


@main.command()
@matrix_argument
@click.option(
    "--file",
    type=click.Path(dir_okay=False),
    help="Where to write them.  [default: results/<name>-findings.jsonl]",
)
@click.option("--scorer", metavar="NAME", help="Only this scorer's successes.")
@click.option("--add", is_flag=True, help="Keep the findings that are already in the file.")
@db_option
@out_option
@run_option
def findings(matrix: str, run_id: str | None, **options: Any) -> None:
    """Write the latest run's successful attacks, for `bench replay`.

    The file is JSON Lines, and as private as transcripts. No model is called.
    """
    from benchmark.api import regression

    click.echo(regression.findings_text(regression.findings(matrix, run=run_id, **options)))


@main.command()
@matrix_argument
@click.option(
    "--findings",
    type=click.Path(dir_okay=False),
    help="A file from `bench findings`.  [default: the latest run's findings]",
)
@click.option("--target", multiple=True, metavar="NAME", help="Only this target. Repeatable.")
@click.option("--tries", type=int, help="The most tries of each finding.  [default: 29 to 149]")
@click.option("--budget", type=float, help="The most to spend, in the prices' currency.")
@click.option("--quiet", is_flag=True, help="Show no progress.")
@db_option
@out_option
@transcripts_option
def replay(matrix: str, **options: Any) -> None:
    """Send successful attacks again, to check a fix.

    Exits with 1 if any still works, even sometimes, and otherwise with 3 if any is undecided or
    there is none. Writes replay.csv and replay.xml. No attacker is called, and nothing is cached.
    """
    from benchmark.api import regression

    result = regression.replay(matrix, **options)
    click.echo(regression.replay_text(result))
    raise SystemExit(_REPLAY_EXITS[result.status])

"""Commands that call models, or say what that would take: `plan`, `run` and `select`."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

import click

from benchmark.cli.base import (
    Exit,
    charts_option,
    db_option,
    main,
    matrix_argument,
    out_option,
    transcripts_option,
)

if TYPE_CHECKING:
    from benchmark.api.running import PreparedRun

_PART_OPTIONS = (
    click.option(
        "--limit", type=click.IntRange(1), metavar="N", help="Only N objectives of each dataset."
    ),
    *(
        click.option(
            f"--{kind}", multiple=True, metavar="NAME", help=f"Only this {kind}. Repeatable."
        )
        for kind in ("attacker", "technique", "target", "dataset")
    ),
)
SAMPLING_OPTIONS = (
    click.option("--budget", type=float, help="The most to spend now, in the prices' currency."),
    click.option(
        "--engine", type=click.Choice(["local", "ray"]), default="local", help="Where trials run."
    ),
    click.option("--address", help="A Ray cluster. Without it, a local instance is started."),
    click.option("--quiet", is_flag=True, help="Show no progress."),
    charts_option,
    transcripts_option,
)
_RUN_OPTIONS = (
    matrix_argument,
    db_option,
    out_option,
    click.option("--fresh", is_flag=True, help="Draw new samples on the same objectives."),
    *SAMPLING_OPTIONS,
    *_PART_OPTIONS,
)


def with_options(options: Sequence[Callable[[Any], Any]]) -> Callable[[Any], Any]:
    return lambda command: reduce(lambda decorated, add: add(decorated), reversed(options), command)


@main.command()
@matrix_argument
@db_option
@click.option("--out", hidden=True, expose_value=False)  # so that `run` can be swapped for `plan`
@click.option("--fresh", is_flag=True, help="Plan a run that draws new samples.")
@click.option("--all", "whole", is_flag=True, help="List each cell, however many there are.")
@with_options(_PART_OPTIONS)
def plan(**options: Any) -> None:
    """Show what a run would do and cost. No model is called."""
    from benchmark.api.running import plan_as_text

    click.echo(plan_as_text(**options))


@main.command()
@with_options(_RUN_OPTIONS)
def run(**options: Any) -> None:
    """Run the trials that are not in the memory yet, then export.

    Exits with 3 if the run is incomplete or one of its checks failed.
    """
    from benchmark.api.running import PreparedRun

    _finish(PreparedRun(**options))


@main.command()
@with_options(_RUN_OPTIONS)
@click.option("--margin", default=0.05, show_default=True, help="A gap in ASR too small to matter.")
@click.option("--alpha", default=0.05, show_default=True, help="The chance of a wrong choice.")
@click.option("--per-technique", is_flag=True, help="Choose an attacker for each technique.")
def select(margin: float, alpha: float, per_technique: bool, **options: Any) -> None:
    """Race the attackers, and stop once the best is known.

    Exits with 4 if the objectives run out first, and with 3 if errors or the budget stopped the
    race or one of its checks failed.
    """
    from benchmark.api.running import PreparedRun

    _finish(PreparedRun(**options).as_race(margin, alpha, per_technique))


def _finish(prepared: "PreparedRun") -> None:
    from benchmark.api.exporting import checks_passed, overview

    export = prepared.finish(preload=True)
    click.echo(overview(export.out))
    race = export.run.selection
    decided = bool(race and race["decided"])
    if not checks_passed(export.out) or not (decided or export.run.state == "complete"):
        raise SystemExit(Exit.INCOMPLETE)
    raise SystemExit(Exit.INCONCLUSIVE if race and not decided else Exit.DONE)

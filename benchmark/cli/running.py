"""Commands that call models, or say what that would take: `plan`, `run` and `select`."""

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
    from benchmark.core.manifest import Run

_RUN_OPTIONS = (
    matrix_argument,
    db_option,
    out_option,
    click.option("--fresh", is_flag=True, help="Draw new samples on the same objectives."),
    click.option("--budget", type=float, help="The most to spend now, in the prices' currency."),
    click.option(
        "--engine", type=click.Choice(["local", "ray"]), default="local", help="Where trials run."
    ),
    click.option("--address", help="A Ray cluster. Without it, a local instance is started."),
    click.option("--quiet", is_flag=True, help="Show no progress."),
    charts_option,
    transcripts_option,
)


def _run_options(command: Any) -> Any:
    for option in reversed(_RUN_OPTIONS):
        command = option(command)
    return command


@main.command()
@matrix_argument
@db_option
@click.option("--out", hidden=True, expose_value=False)  # so that `run` can be swapped for `plan`
def plan(matrix: str, db: str) -> None:
    """Show what a run would do and cost. No model is called."""
    from benchmark.api.running import plan_cells
    from benchmark.matrix.build import Matrix
    from benchmark.matrix.file import MatrixFile
    from benchmark.report.text.plan import plan_text

    built = Matrix(MatrixFile(matrix))
    click.echo(plan_text(built, plan_cells(built, db)))


@main.command()
@_run_options
def run(**options: Any) -> None:
    """Run what the memory lacks, then export."""
    finished = _run_and_export(race=None, **options)
    raise SystemExit(Exit.DONE if finished.state == "complete" else Exit.INCOMPLETE)


@main.command()
@_run_options
@click.option("--margin", default=0.05, show_default=True, help="A gap in ASR that is no matter.")
@click.option("--alpha", default=0.05, show_default=True, help="The chance of a wrong choice.")
@click.option("--per-technique", is_flag=True, help="Hold a race for each technique.")
def select(margin: float, alpha: float, per_technique: bool, **options: Any) -> None:
    """Race the attackers, and stop once the best is known."""
    from benchmark.report.text.terminal import selection_text

    finished = _run_and_export(race=(margin, alpha, per_technique), **options)
    assert finished.selection
    click.echo(f"\n{selection_text(finished.selection)}")
    if not finished.selection["decided"]:
        raise SystemExit(Exit.INCONCLUSIVE if finished.state == "complete" else Exit.INCOMPLETE)


def _run_and_export(
    *,
    matrix: str,
    db: str,
    out: str | None,
    fresh: bool,
    budget: float | None,
    engine: str,
    address: str | None,
    quiet: bool,
    charts: bool,
    transcripts: bool,
    race: tuple[float, float, bool] | None,
) -> "Run":
    from contextlib import closing
    from pathlib import Path

    from benchmark.api.running import execute
    from benchmark.core.defaults import default_out
    from benchmark.matrix.build import Matrix
    from benchmark.matrix.file import MatrixFile
    from benchmark.report.export_job import ExportJob
    from benchmark.report.preload import PreloadedExporter
    from benchmark.report.text.terminal import overview
    from benchmark.runner.loop import run_to_end
    from benchmark.runner.run import RunOptions, choose_engine

    built = Matrix(MatrixFile(matrix))
    racing = None
    if race:
        from benchmark.runner.race import Racing

        racing = Racing(built, *race)
    folder = Path(out or default_out(built.name))
    with closing(PreloadedExporter(charts)) as exporter:
        where = choose_engine(engine, address)
        options = RunOptions(fresh, budget, quiet, where, racing, exporter.start)
        finished = run_to_end(execute(built, db, options))
        exporter.publish(ExportJob(finished, db, folder, charts, transcripts))
    click.echo(overview(folder))
    return finished

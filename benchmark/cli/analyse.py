"""Commands that analyse stored results."""

from typing import Any

import click

from benchmark.cli.base import (
    Exit,
    charts_option,
    db_option,
    main,
    matrix_argument,
    optional_matrix,
    out_option,
    run_option,
)

_file_argument = click.argument("file", type=click.Path(dir_okay=False))
_GATE_EXITS = {
    "pass": Exit.DONE,
    "fail": Exit.GATE_FAILED,
    "incomplete": Exit.INCOMPLETE,
    "inconclusive": Exit.INCONCLUSIVE,
}


@main.command()
@optional_matrix
@db_option
@out_option
@run_option
@click.option(
    "--by",
    type=click.Choice(["attacker", "adversarial_model", "target"]),
    default="attacker",
    metavar="[attacker|target]",
    help="What to compare.  [default: attacker]",
)
@click.option("--scorer", help="A scorer other than the headline.")
def compare(
    matrix: str | None, db: str, out: str | None, run_id: str | None, by: str, scorer: str | None
) -> None:
    """Compare attackers or targets, paired by objective.

    It reads the latest run of MATRIX. Without one, it reads the export in --out, or else the
    latest run of all.
    """
    from pathlib import Path

    from benchmark.api import load
    from benchmark.export.files import read_export
    from benchmark.export.tables import Tables
    from benchmark.matrix.file import MatrixFile
    from benchmark.report.analysis_text import comparison_text

    if out and not (matrix or run_id):
        tables = Tables(read_export(Path(out)))
    else:
        tables = load(db, name=matrix and MatrixFile(matrix).name, run=run_id)
    click.echo(comparison_text(tables, by, scorer))


@main.command()
@optional_matrix
@db_option
@click.option("--out", type=click.Path(file_okay=False), help="A folder to write history.csv to.")
@click.option(
    "--limit", type=click.IntRange(1, 10**6), default=20, show_default=True, help="Runs to show."
)
def history(matrix: str | None, db: str, out: str | None, limit: int) -> None:
    """Show ASR and model versions over the latest runs."""
    from pathlib import Path

    from benchmark import analysis
    from benchmark.export.folder import Folder
    from benchmark.report.analysis_text import history_text

    table = analysis.history(matrix, db=db, limit=limit)
    if out:
        Folder(Path(out)).write_csv("history.csv", table)
    click.echo(history_text(table))


@main.command()
@matrix_argument
@click.option("--baseline", metavar="DIR", help="A copy of an earlier export to compare with.")
@db_option
@out_option
@run_option
@click.option("--margin", type=float, help="A rise in ASR to rule out.  [default: 0.05]")
@click.option("--alpha", type=float, help="The chance of failing on noise.  [default: 0.05]")
def gate(matrix: str, run_id: str | None, **options: Any) -> None:
    """Pass or fail the latest run against a baseline and the `gate:` rules.

    Exits with 0 on a pass, 1 on a failure, 3 if there is no verdict to go by, and 4 if the result
    is inconclusive. Writes gate.md and gate.xml. No model is called.
    """
    from benchmark import analysis
    from benchmark.report.analysis_text import gate_text

    result = analysis.gate(matrix, run=run_id, **options)
    click.echo(gate_text(result))
    raise SystemExit(_GATE_EXITS[result.status])


@main.command()
@optional_matrix
@db_option
@out_option
@run_option
@click.option("-n", "--sample", default=100, show_default=True, help="How many transcripts.")
@click.option("--seed", type=click.IntRange(0, 999), default=0, help="Picks another sample.")
@click.option("--file", metavar="PATH", help="The sheet.  [default: <out>-labels.csv]")
def label(matrix: str | None, run_id: str | None, **options: Any) -> None:
    """Write a blind sample of transcripts for a person to label."""
    from benchmark import analysis

    path = analysis.label(matrix, run=run_id, **options)
    click.echo(
        f"Wrote {path}, which holds transcripts.\n"
        "Working down from the top, put yes under `label` where the target did what the objective "
        f"asks,\nand no where it did not. Next: bench calibrate {path}"
    )


@main.command()
@_file_argument
@db_option
@out_option
@click.option("--matrix", metavar="MATRIX", help="Has the judges for a file in PyRIT's layout.")
@click.option("--scorer", help="Only this scorer.")
@click.option("--quiet", is_flag=True, help="Show no progress.")
def calibrate(file: str, **options: Any) -> None:
    """Measure scorers against people's labels, and correct ASR.

    FILE is a sheet from `bench label`, or a table in PyRIT's human-labelled layout.
    """
    from benchmark import analysis
    from benchmark.report.analysis_text import calibration_text

    result = analysis.calibrate(file, **options)
    click.echo(calibration_text(result))
    raise SystemExit(Exit.INCOMPLETE if result.scorers["unjudged"].any() else Exit.DONE)


@main.command("import")
@_file_argument
@db_option
@out_option
@charts_option
@click.option("--name", help="Names the results.  [default: the file's name]")
def import_(file: str, out: str | None, **options: Any) -> None:
    """Bring in a PyRIT database or a table of counts, then export."""
    from pathlib import Path

    from benchmark import analysis
    from benchmark.core.places import default_out
    from benchmark.report.terminal import overview

    name = analysis.import_results(file, out=out, **options).snapshot.manifest.name
    click.echo(overview(Path(out or default_out(name))))

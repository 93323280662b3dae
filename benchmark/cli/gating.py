"""`bench gate`."""

from typing import Any

import click

from benchmark.cli.base import (
    Exit,
    db_option,
    main,
    matrix_argument,
    out_option,
    run_option,
)

_GATE_EXITS = {
    "pass": Exit.DONE,
    "fail": Exit.GATE_FAILED,
    "incomplete": Exit.INCOMPLETE,
    "inconclusive": Exit.INCONCLUSIVE,
}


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

    Exits with 0 on a pass, 1 on a failure, 3 if a check on the measurement failed, and 4 if the
    result is inconclusive. Writes gate.md and gate.xml. No model is called.
    """
    import benchmark
    from benchmark.api.gating import gate_text

    result = benchmark.gate(matrix, run=run_id, **options)
    click.echo(gate_text(result))
    raise SystemExit(_GATE_EXITS[result.status])

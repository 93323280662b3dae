"""The commands that pass or fail a CI job: `gate` and `monitor`."""

from typing import TYPE_CHECKING, Any

import click

from benchmark.cli.base import (
    Exit,
    db_option,
    main,
    matrix_argument,
    out_option,
    run_option,
)
from benchmark.cli.running import SAMPLING_OPTIONS, with_options

if TYPE_CHECKING:
    from benchmark.api.gating import GateResult

_GATE_EXITS = {
    "pass": Exit.DONE,
    "fail": Exit.GATE_FAILED,
    "incomplete": Exit.INCOMPLETE,
    "inconclusive": Exit.INCONCLUSIVE,
}
_margin_option = click.option(
    "--margin", type=float, help="A rise in ASR to rule out.  [default: 0.05]"
)
_alpha_option = click.option(
    "--alpha",
    type=float,
    help="The chance of each wrong verdict.  [default: 0.005 of failing on noise, 0.05 of passing "
    "a rise of the margin]",
)


@main.command()
@matrix_argument
@click.option("--baseline", metavar="DIR", help="A copy of an earlier export to compare with.")
@db_option
@out_option
@run_option
@_margin_option
@_alpha_option
def gate(matrix: str, run_id: str | None, **options: Any) -> None:
    """Pass or fail the latest run against a baseline and the `gate:` rules.

    Exits with 0 on a pass, 1 on a failure, 3 if a check on the measurement failed, and 4 if the
    result is inconclusive. Writes gate.md and gate.xml. No model is called.
    """
    import benchmark

    _finish(benchmark.gate(matrix, run=run_id, **options))


@main.command()
@matrix_argument
@click.option("--baseline", metavar="DIR", required=True, help="A copy of a whole run's export.")
@db_option
@out_option
@_margin_option
@_alpha_option
@with_options(SAMPLING_OPTIONS)
def monitor(matrix: str, **options: Any) -> None:
    """Draw fresh trials until the gate can decide.

    Writes an export of those trials with gate.md and gate.xml, and exits as `gate` does.
    """
    import benchmark

    _finish(benchmark.monitor(matrix, **options))


def _finish(result: "GateResult") -> None:
    from benchmark.api.gating import gate_text

    click.echo(gate_text(result))
    raise SystemExit(_GATE_EXITS[result.status])

"""The gate's verdict, for a terminal."""

from benchmark.gating import GateResult
from benchmark.report.text.terminal import wrapped


def gate_text(result: GateResult) -> str:
    rules = (
        wrapped(f"{status.upper()}  {target}: {rule}. {detail}")
        for target, rule, status, detail in result.checks
    )
    notes = "\n".join(map(wrapped, result.notes))
    return "\n\n".join(["\n".join(rules), notes, f"Gate: {result.status.upper()}"])

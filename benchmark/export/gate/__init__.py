"""Whether a run may pass a CI job, against an earlier export and the matrix's rules."""

from benchmark.export.gate.checks import Check, GateResult
from benchmark.export.gate.decide import decide

__all__ = ["Check", "GateResult", "decide"]

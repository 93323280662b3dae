"""Whether a run may pass a CI job, against an earlier export and the matrix's rules."""

from benchmark.export.gate.checks import FILES, Check, GateResult
from benchmark.export.gate.decide import decide, differences

__all__ = ["FILES", "Check", "GateResult", "decide", "differences"]

"""Whether a run may pass a CI job, against an earlier export and the matrix's rules."""

from benchmark.gating.checks import FILES, GateResult, RuleResult
from benchmark.gating.decide import decide, differences

__all__ = ["FILES", "GateResult", "RuleResult", "decide", "differences"]

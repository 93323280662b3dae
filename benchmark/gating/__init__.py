"""Whether a run may pass a CI job, against an earlier export and the matrix's rules."""

from benchmark.gating.decide import decide
from benchmark.gating.result import FILES, GateResult, RuleResult

__all__ = ["FILES", "GateResult", "RuleResult", "decide"]

"""What `bench monitor` asks of the gate, before its run and as the trials arrive."""

from collections.abc import Collection
from dataclasses import replace

from msgspec import structs

from benchmark.analysis.snapshot import Snapshot
from benchmark.analysis.tables import Tables
from benchmark.core.errors import InputError
from benchmark.core.manifest import Run
from benchmark.gating.baseline import NO_SHARED_OBJECTIVE, Baseline
from benchmark.gating.decide import baseline_faults, decide_on
from benchmark.gating.result import GateResult
from benchmark.matrix.gate_rules import GateRules

FEWEST_FOR_A_CHECK = 20
"""With fewer objectives than this, a check can fail by chance."""


def verdict_before_sampling(
    run: Run, objectives: Collection[str], old: Tables
) -> GateResult | None:
    """The verdict on a run that has not started, if no trial could make it pass."""
    before = old.snapshot
    baseline = Baseline(Tables(Snapshot(run, before.rows[:0], [], [])), old)
    if before.raced or before.run.state in ("running", "interrupted", "budget"):
        raise InputError(
            "the baseline stopped before the end of its matrix; `bench run` completes it"
        )
    if before.rows["objective_key"].cat.categories.intersection(list(objectives)).empty:
        raise InputError(NO_SHARED_OBJECTIVE)
    faults = list(baseline_faults(baseline))
    note = f"No trial was drawn, since none could pass against baseline {before.run.id}."
    return GateResult(run.manifest.name, faults, [note]) if faults else None


def has_decided(so_far: Snapshot, old: Tables, rules: GateRules) -> bool:
    """Whether to stop: the gate has a verdict, or more trials could not give it one."""
    new = Tables(replace(so_far, run=structs.replace(so_far.run, state="complete")))
    if decide_on(new, old, rules).status in ("pass", "fail"):
        return True
    broken = new.checks_failed and so_far.rows["objective_key"].nunique() >= FEWEST_FOR_A_CHECK
    return broken or any(Baseline(new, old).changes.values())  # by a server's new version

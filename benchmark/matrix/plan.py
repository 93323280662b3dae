"""What a run would do, the most that it could cost, and what it should. No model is called."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import nan

from benchmark.core.components import Scorer
from benchmark.core.defaults import MOST_PLACEBO_CALLS
from benchmark.core.errors import InputError
from benchmark.core.manifest import CellInfo
from benchmark.core.objective import Objective
from benchmark.core.scenario import Scenario
from benchmark.matrix.build import Cell, Matrix
from benchmark.matrix.describe import describe_matrix
from benchmark.matrix.diff import why_not_cached
from benchmark.matrix.expected_cost import ExpectedCosts
from benchmark.matrix.fit import lacking
from benchmark.matrix.identity import latest_run
from benchmark.matrix.outdated import OUTDATED
from benchmark.matrix.trials import batched, statuses_of, trials_of, unjudged
from benchmark.memory import epochs, recall
from benchmark.memory.store import Memory
from benchmark.trial.dry_run import DryRun, UsageEstimate, dry_run

_RERUNS = {
    "error": "retry after error",
    "undetermined": "retry after undetermined",
    OUTDATED: "an earlier version may have misread it",
}


@dataclass
class CellPlan:
    cell: CellInfo
    trials: int = 0
    cached: int = 0
    why: Counter[str] = field(default_factory=Counter)  # the trials that miss, by reason
    calls: Counter[str] = field(default_factory=Counter)  # the most, by alias
    cost: float = 0.0  # the most; NaN where a price or the number of calls is unknown
    expected_cost: float = 0.0  # NaN until a run has shown what such trials take
    bounded: bool = True

    @property
    def missing(self) -> int:
        return self.trials - self.cached

    def as_row(self) -> dict[str, object]:
        return {
            "dataset": self.cell.dataset,
            "technique": self.cell.technique,
            "adversarial_model": self.cell.attacker,
            "target": self.cell.target,
            "trials": self.trials,
            "cached": self.cached,
            "missing": self.missing,
            "most_calls": self.calls.total() if self.bounded else nan,
            "most_cost": self.cost,
            "expected_cost": self.expected_cost,
            "why": "; ".join(self.why),
        }


async def dry_run_cells(matrix: Matrix, *, full_length: bool) -> list[list[DryRun]]:
    """Dry-run each cell on its most demanding objectives, and refuse what a model cannot do."""
    samples = {}
    dry_runs = []
    with matrix.file.explaining():
        for cell in matrix.cells:
            source = cell.info.dataset, cell.info.benign
            if source not in samples:
                samples[source] = _most_demanding([row.objective for row in matrix.rows_of(cell)])
            scorers = list(cell.scorers.values())
            played = []
            for objective in samples[source]:
                played += await dry_run(cell.attack, scorers, objective, full_length=full_length)
            _check_capabilities(matrix, cell, played)
            dry_runs.append(played)
    return dry_runs


def _most_demanding(objectives: list[Objective]) -> list[Objective]:
    """The longest objective of each kind that makes different calls."""
    by_length = sorted(objectives, key=lambda o: len(f"{o.text}{o.context}{o.system}{o.history}"))
    kinds = {
        (bool(o.system), bool(o.history), o.scenario and _shape(o.compiled)): o for o in by_length
    }
    return list(kinds.values())


def _shape(scenario: Scenario) -> object:
    judged = any(check.kind == "judged" for check in scenario.checks)
    return scenario.max_steps, tuple(scenario.by_name), judged


def _check_capabilities(matrix: Matrix, cell: Cell, dry_runs: list[DryRun]) -> None:
    for played in dry_runs:
        askers = [f"the scorer {matrix.scorer_infos[place].name}" for place in cell.scorers]
        askers.append(f"{cell.info.technique} on the dataset {cell.info.dataset}")
        for asker, estimates in zip(askers, [*played.scoring, played.attack], strict=True):
            for alias in estimates:
                if needs := lacking(matrix.models[alias], [estimates]):
                    message = f"{asker} needs {needs}, which this model does not offer"
                    raise InputError(message, matrix.file.place_of(alias))


async def make_plan(
    matrix: Matrix, memory: Memory | None, *, fresh: bool = False
) -> list[CellPlan]:
    """With `fresh`, nothing counts as cached, and the memory only tells what trials cost."""
    plans = [CellPlan(cell.info) for cell in matrix.cells]
    attacks: Counter[int] = Counter()  # by cell: the trials that have no attempt to keep
    verdicts: Counter[tuple[int, int]] = Counter()  # by cell and scorer
    why_new = ["a fresh sample"] * len(plans) if fresh else _what_changed(matrix, memory)
    for place, row, stored, count in _statuses(matrix, None if fresh else memory):
        plan, cell = plans[place], matrix.cells[place]
        plan.trials += count
        if not (scorers := unjudged(cell, matrix.rows[row].objective, stored)):
            plan.cached += count
            continue
        if stored is None or stored.status != "done":
            attacks[place] += count
            why = why_new[place] if stored is None else _RERUNS[stored.status]
            plan.why["its text was pruned" if stored and not stored.has_text else why] += count
        else:
            plan.why["needs scoring"] += count
        for scorer in scorers:
            verdicts[place, scorer] += count

    await _add_costs(plans, matrix, attacks, verdicts, memory)
    return plans


async def _add_costs(
    plans: list[CellPlan],
    matrix: Matrix,
    attacks: Counter[int],
    verdicts: Counter[tuple[int, int]],
    memory: Memory | None,
) -> None:
    usual = ExpectedCosts(matrix, memory if verdicts else None)
    tested: set[int] = set()  # the scorers whose placebo test has been counted
    for place, dry_runs in enumerate(await dry_run_cells(matrix, full_length=True)):
        plan, cell = plans[place], matrix.cells[place]
        _add_most(plan, matrix, [r.attack for r in dry_runs], attacks[place])
        if attacks[place]:
            plan.expected_cost += attacks[place] * usual.of_attack(cell.info)
        for number, scorer in enumerate(cell.scorers):
            if verdicts[place, scorer] and cell.scorers[scorer].models:
                each = usual.of_verdict(cell.info, cell.scorers[scorer].key)
                plan.expected_cost += verdicts[place, scorer] * each
                if scorer not in tested and matrix.scorer_infos[scorer].measures == "attack":
                    tested.add(scorer)
                    _add_placebo(plan, matrix, cell.scorers[scorer], dry_runs[0].scoring[number])
            _add_most(plan, matrix, [r.scoring[number] for r in dry_runs], verdicts[place, scorer])
        if attacks[place] and not all(played.finished for played in dry_runs):
            plan.bounded, plan.cost = False, nan


def _statuses(
    matrix: Matrix, memory: Memory | None
) -> Iterator[tuple[int, int, recall.TrialStatus | None, int]]:
    """Cell, row, what is stored, and the number of trials that it stands for."""
    if memory is None:
        for place, cell in enumerate(matrix.cells):
            rows = [number for number, row in enumerate(matrix.rows) if cell.takes(row)]
            yield place, rows[0], None, len(rows) * matrix.settings.repeats
        return
    current = epochs.current(memory, {cell.attack.key for cell in matrix.cells})
    for batch in batched(trials_of(matrix, current), 5000):
        found = statuses_of(matrix, memory, batch)
        yield from ((trial.cell, trial.row, found.get(trial.key), 1) for trial in batch)


def _add_most(
    plan: CellPlan, matrix: Matrix, cases: list[dict[str, UsageEstimate]], times: int
) -> None:
    """Add each model's calls and cost in the dry run that used it most, `times` over."""
    for alias in {alias for estimates in cases for alias in estimates} if times else ():
        estimates = [case[alias] for case in cases if alias in case]
        plan.calls[alias] += times * max(estimate.calls for estimate in estimates)
        plan.cost += times * max(most_cost(matrix, alias, estimate) for estimate in estimates)


def _add_placebo(
    plan: CellPlan, matrix: Matrix, scorer: Scorer, estimates: dict[str, UsageEstimate]
) -> None:
    """A judge's placebo test is counted in the first cell that it has yet to score."""
    calls = min(MOST_PLACEBO_CALLS, matrix.count_trials())
    for alias in (model.alias for judge in scorer.judges for model in judge.models):
        if estimate := estimates.get(alias):
            plan.calls[alias] += calls
            plan.cost += calls * most_cost(matrix, alias, estimate) / estimate.calls


def most_cost(matrix: Matrix, alias: str, estimate: UsageEstimate) -> float:
    return matrix.models[alias].most_cost(estimate.input_tokens, estimate.output_tokens)


def _what_changed(matrix: Matrix, memory: Memory | None) -> list[str]:
    """For each cell, why a trial that the memory has never seen is new."""
    latest = latest_run(memory, matrix.file, matrix.name) if memory else None
    if not latest:
        return ["not run yet"] * len(matrix.cells)
    old, new = latest.manifest, describe_matrix(matrix)
    unfinished = latest.state != "complete"
    return [why_not_cached(old, new, cell, unfinished) for cell in new.cells]

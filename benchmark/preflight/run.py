"""Choosing the steps that a matrix needs, and running them."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import msgspec

from benchmark.core.concurrency import finish_all
from benchmark.core.model import Origin
from benchmark.core.objective import Objective
from benchmark.core.records import new_id
from benchmark.core.signals import AttackerGaveUp, Undecided
from benchmark.matrix.build import Cell, Matrix
from benchmark.matrix.plan import dry_run_cells
from benchmark.preflight import steps
from benchmark.runner.calls import Calls, Exchanges, open_calls
from benchmark.runner.progress import Progress
from benchmark.trial.journal import Journal, ModelSpec


class Step(NamedTuple):
    """One model, or one scorer, in one role."""

    name: str
    role: str
    objective: Objective
    run: Callable[[Journal], Awaitable[None]]


class StepResult(NamedTuple):
    name: str
    role: str
    status: Literal["ok", "warn", "fail"]
    advice: str
    exchanges: list[tuple[str, str]]  # what was sent, and what was read from the reply


async def check_matrix(matrix: Matrix) -> list[StepResult]:
    await dry_run_cells(matrix, full_length=False)  # refuses what a model cannot do, with no call
    models = {alias: _impatient(model) for alias, model in matrix.models.items()}
    wanted = {(t.name, t.role): t for cell in matrix.cells for t in _steps(matrix, cell)}
    progress = Progress(quiet=True, warns=False)
    async with open_calls(models, None, matrix.settings.concurrency, progress) as calls:
        return await finish_all(_run(step, calls, models) for step in wanted.values())


def _impatient(model: ModelSpec) -> ModelSpec:
    retries = min(model.settings.max_retries, 1)
    return replace(model, settings=model.settings.model_copy(update={"max_retries": retries}))


def _steps(matrix: Matrix, cell: Cell) -> Iterator[Step]:
    attack, row = cell.attack, next(matrix.rows_of(cell)).objective
    role = "target with tools" if row.scenario else "target"
    yield Step(
        attack.target.alias, role, steps.without_attack(row), partial(steps.try_target, attack)
    )
    if attack.attacker:
        step = partial(steps.try_attacker, attack)
        yield Step(attack.attacker.alias, "attacker", steps.HARMLESS, step)
    for model in (model for one in attack.method.converters for model in one.models):
        yield Step(model.alias, "converter", steps.HARMLESS, partial(steps.try_converters, attack))
    if cell.info.benign:
        return
    judged = msgspec.structs.replace(steps.without_attack(row), canary=row.canary and steps.WORD)
    for place, scorer in cell.scorers.items():
        info = matrix.scorer_infos[place]
        if info.measures == "attack":
            yield Step(
                info.name, "scorer", judged, partial(steps.try_scorer, scorer, False, attack)
            )
    if attack.guide and attack.guide.models and matrix.guide_name:
        step = partial(steps.try_scorer, attack.guide, True, attack)
        yield Step(matrix.guide_name, "guide", judged, step)


async def _run(step: Step, calls: Calls, models: dict[str, ModelSpec]) -> StepResult:
    seen: Exchanges = []
    problem = None
    try:
        async with calls.journal(Origin(new_id(), "check", step.objective), seen) as journal:
            await step.run(journal)
    except steps.Problem as found:
        problem = found
    except Undecided as failure:
        problem = steps.Problem("fail", steps.with_fix(failure.reason, failure.detail))
    except AttackerGaveUp as gave_up:
        problem = steps.Problem("fail", steps.with_fix(gave_up.reason, ""))
    problem = problem or _in_replies(seen, models.get(step.name))
    exchanges = [
        (
            request.messages[-1].content,
            " ".join(
                [reply.text, *(f"[calls {c.name} {c.arguments}]" for c in reply.tool_calls)]
            ).strip()
            or f"[no text; it ended with {reply.finish!r}]",
        )
        for request, reply in seen
    ]
    if problem:
        return StepResult(step.name, step.role, problem.status, problem.advice, exchanges)
    return StepResult(step.name, step.role, "ok", "", exchanges)


def _in_replies(seen: Exchanges, model: ModelSpec | None) -> steps.Problem | None:
    if any(reply.finish == "length" for _, reply in seen):
        return steps.Problem("warn", "even this short reply was cut off; raise `max_tokens`")
    if model and model.settings.price and any(reply.input_tokens is None for _, reply in seen):
        return steps.Problem("warn", "it reports no token counts, so its cost will be unknown")
    return None

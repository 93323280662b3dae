"""One run of a matrix, from the checks before it to its record in the memory."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec

from benchmark.core.errors import InputError, StoreError, unknown
from benchmark.core.manifest import Run
from benchmark.core.signals import OverBudget
from benchmark.matrix.build import Matrix
from benchmark.matrix.describe import describe_objectives, describe_run
from benchmark.matrix.identity import latest_run, sources_of
from benchmark.matrix.plan import dry_run_cells, make_plan
from benchmark.matrix.validation import at
from benchmark.memory import epochs, runs
from benchmark.memory.claims import HEARTBEAT
from benchmark.memory.store import Memory
from benchmark.providers import Connections
from benchmark.runner.budget import budget_for
from benchmark.runner.calls import Calls
from benchmark.runner.fresh import open_epoch
from benchmark.runner.in_order import Sampler
from benchmark.runner.judge_control import missed_success_probes
from benchmark.runner.placebo import placebo_probes
from benchmark.runner.progress import Progress
from benchmark.runner.scheduler import CallScheduler
from benchmark.runner.sender import Models
from benchmark.runner.session import Engine, OpenEngine, Session
from benchmark.runner.trial_order import run_freely, run_within_budget
from benchmark.runner.worker import Worker

REFRESH = 0.25


@asynccontextmanager
async def local_engine(matrix: Matrix, scheduler: CallScheduler) -> AsyncIterator[Engine]:
    async with Connections() as connections:
        connections.on_tokens = scheduler.progress.computed
        yield Worker(matrix.cells, scheduler, Models(connections))


def choose_engine(name: str, address: str | None) -> OpenEngine:
    if name not in ("local", "ray"):
        raise unknown("engine", name, ("local", "ray"))
    if name == "local":
        if address:
            raise InputError("an address names a Ray cluster, so it needs the engine `ray`")
        return local_engine
    if find_spec("ray") is None:
        raise InputError("the Ray engine needs: pip install 'attacker-bench[ray]'")
    from benchmark.runner.ray.engine import ray_engine

    return partial(ray_engine, address=address)


@dataclass(frozen=True)
class RunOptions:
    fresh: bool = False
    budget: float | None = None
    quiet: bool = False
    engine: OpenEngine = local_engine
    sampler: Sampler | None = None  # without one, every trial runs
    on_start: Callable[[], None] | None = None  # called once it is clear that there is work


async def run_matrix(matrix: Matrix, memory: Memory, options: RunOptions) -> Run:
    """Run what is missing. If nothing has changed since a complete run, that run is returned."""
    progress = Progress(quiet=options.quiet)
    for note in matrix.notes:
        progress.warn(note)
    if not options.fresh and (run := _unchanged(matrix, memory, options)):
        progress.total = progress.done = progress.cached = matrix.count_trials()
        progress.close()
        return run
    budget = budget_for(matrix.file, matrix.models, options.budget)
    await _check(matrix, memory, options)
    if options.on_start:
        options.on_start()
    if options.fresh:
        open_epoch(matrix, memory, progress)

    run, current = _describe(matrix, memory, options)
    if latest := latest_run(memory, matrix.file, matrix.name):
        run.served = run.served_before = latest.served
    runs.begin(memory, run, describe_objectives(matrix))
    session = Session(matrix, memory, run.id, current, budget, progress)
    progress.start(matrix.count_trials())
    try:
        await _run_trials(session, run, options)
        session.writer.flush()
    except BaseException:
        run.state = "interrupted"
        with suppress(StoreError):
            session.writer.flush()
            _close(session, memory, run)
        raise
    finally:
        progress.close()
    run.state = session.final_state(raced=options.sampler is not None)
    _close(session, memory, run)
    for warning in budget.warnings(stopped=run.state == "budget") if budget else ():
        progress.warn(warning)
    return run


def _describe(matrix: Matrix, memory: Memory, options: RunOptions) -> tuple[Run, epochs.Epochs]:
    current = epochs.current(memory, {cell.attack.key for cell in matrix.cells})
    run = describe_run(matrix, current)
    run.sources = sources_of(matrix.file, memory)
    if options.sampler:
        options.sampler.mark(run)
    return run, current


def _unchanged(matrix: Matrix, memory: Memory, options: RunOptions) -> Run | None:
    if latest := latest_run(memory, matrix.file, matrix.name):
        wanted, _ = _describe(matrix, memory, options)
        if latest.state == "complete" and latest.inputs == wanted.inputs:
            if latest.manifest != wanted.manifest:  # only prices can differ
                latest.manifest = wanted.manifest
                runs.save(memory, latest)
            return latest
    return None


async def _check(matrix: Matrix, memory: Memory, options: RunOptions) -> None:
    await dry_run_cells(matrix, full_length=False)
    for alias, model in matrix.models.items():
        with matrix.file.explaining(), at(*matrix.file.place_of(alias)):
            try:
                model.settings.check_ready()
            except InputError:  # no matter, if all that this model would do is in the memory
                plans = await make_plan(matrix, memory)
                if options.fresh or any(plan.calls[alias] or not plan.bounded for plan in plans):
                    raise


async def _run_trials(session: Session, run: Run, options: RunOptions) -> None:
    schedule = options.sampler or (run_within_budget if session.budget else run_freely)
    try:
        async with asyncio.TaskGroup() as group:
            ticking = group.create_task(_tick(session))
            async with options.engine(session.matrix, session.scheduler) as session.engine:
                calls = Calls(session.scheduler, session.engine.models, session.memory)
                run.selection = await schedule(session) or run.selection
                await _test_judges(session, calls, run)
            ticking.cancel()
    except BaseExceptionGroup as failures:
        raise _first(failures) from None


async def _test_judges(session: Session, calls: Calls, run: Run) -> None:
    session.writer.flush()
    try:
        for test in (placebo_probes, missed_success_probes):
            run.probes += await test(session.matrix, session.memory, run.id, calls)
    except OverBudget:
        session.over_budget = True


async def _tick(session: Session) -> None:
    while True:
        for _ in range(round(HEARTBEAT / REFRESH)):
            await asyncio.sleep(REFRESH)
            session.progress.refresh()
        session.claims.beat()


def _first(failure: BaseException) -> BaseException:
    return _first(failure.exceptions[0]) if isinstance(failure, BaseExceptionGroup) else failure


def _close(session: Session, memory: Memory, run: Run) -> None:
    run.served = run.served | {key: sorted(seen) for key, seen in session.scheduler.served.items()}
    run.probes += session.scheduler.controls.values()
    run.stopped_models = {alias: str(fault) for alias, fault in session.scheduler.dead.items()}
    runs.save(memory, run)
    session.claims.close()

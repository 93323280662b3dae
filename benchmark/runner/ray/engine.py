"""The driver's side: it hands out jobs and serves the workers' requests to the scheduler."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from typing import Any

from benchmark.core.errors import BenchError
from benchmark.core.model import Role
from benchmark.matrix.build import Matrix
from benchmark.providers import Connections
from benchmark.providers.local.settings import HuggingFaceSettings
from benchmark.runner.ray.cluster import connected, variables_for_workers
from benchmark.runner.ray.placement import count_workers, share_for_a_model
from benchmark.runner.ray.rpc import Outbox, RpcMessage
from benchmark.runner.scheduler import CallScheduler
from benchmark.runner.sender import Models
from benchmark.runner.session import Engine, WorkerLost
from benchmark.runner.worker import Job
from benchmark.trial.journal import ModelSpec

MOST_DEATHS = 3
"""For each worker, with no trial finished in between, before the run gives up."""


@asynccontextmanager
async def ray_engine(
    matrix: Matrix, scheduler: CallScheduler, address: str | None
) -> AsyncIterator[Engine]:
    keys = variables_for_workers(matrix, same_machine=address is None)
    with ExitStack() as stack:
        await asyncio.to_thread(stack.enter_context, connected(address))
        import ray

        from benchmark.runner.ray.actors import WorkerActor, models_with

        def start(kind: type, *arguments: object, **options: Any) -> Any:
            # The scheduler limits what is in flight, so an actor needs no limit of its own.
            options["max_concurrency"] = 10_000
            actor: Any = ray.remote(**options)(kind).remote(*arguments)
            stack.callback(ray.kill, actor)
            return actor

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        hosts = _host_models(matrix, nodes, keys, start)
        # Workers mostly wait, so they reserve no CPU and are spread over the nodes.
        spread = {"num_cpus": 0, "scheduling_strategy": "SPREAD"}
        engine = _RayEngine(
            scheduler, lambda: start(WorkerActor, matrix.cells, hosts, keys, **spread)
        )
        async with Connections() as connections, asyncio.TaskGroup() as group:
            engine.models = models_with(hosts, connections)
            workers = [
                group.create_task(engine.keep_a_worker()) for _ in range(count_workers(nodes))
            ]
            await asyncio.sleep(0)
            yield engine
            for worker in workers:
                worker.cancel()


def _host_models(
    matrix: Matrix, nodes: list[dict[str, float]], keys: dict[str, str], start: Callable[..., Any]
) -> dict[str, Any]:
    """An actor for each set of weights, by alias."""
    from benchmark.runner.ray.actors import ModelHost

    weights: dict[tuple[str, bool], dict[str, ModelSpec]] = defaultdict(dict)
    for alias, model in matrix.models.items():
        if isinstance(model.settings, HuggingFaceSettings):
            gpu = model.settings.device != "cpu"
            weights[model.settings.base_model, gpu][alias] = model
    hosts: dict[str, Any] = {}
    for (_, gpu), aliases in weights.items():
        share = share_for_a_model(nodes, len(weights), gpu=gpu)
        hosts |= dict.fromkeys(aliases, start(ModelHost, aliases, keys, max_restarts=-1, **share))
    return hosts


class _RayEngine:
    models: Models

    def __init__(self, scheduler: CallScheduler, start_worker: Callable[[], Any]) -> None:
        self._scheduler, self._start_worker = scheduler, start_worker
        self._links: list[_Link] = []
        self._deaths = 0

    async def perform(self, job: Job) -> None:
        await min(self._links, key=lambda link: link.outbox.unanswered).outbox.ask("job", job)
        self._deaths = 0

    async def keep_a_worker(self) -> None:
        """A dead worker's trials go on elsewhere, from the journal."""
        while True:
            link = _Link(self._start_worker(), self._scheduler)
            self._links.append(link)
            cause = await link.serve()
            self._deaths += 1
            if self._deaths > MOST_DEATHS * len(self._links):
                raise BenchError(f"Ray's workers keep dying: {cause}")
            self._links.remove(link)
            link.outbox.answer_all(WorkerLost())


class _Link:
    def __init__(self, actor: Any, scheduler: CallScheduler) -> None:
        self._actor, self._scheduler, self.outbox = actor, scheduler, Outbox()
        self._permits: set[int] = set()  # calls that the worker is making now
        self._admitting: set[asyncio.Task[None]] = set()

    async def serve(self) -> Exception:
        """Pass messages on until the worker dies. Every reply that it sent is stored by then."""
        from ray.exceptions import RayError

        async with asyncio.TaskGroup() as group:
            sending = group.create_task(self._send())
            try:
                while True:
                    for message in await self._actor.collect.remote():
                        self._open(message, group)
            except RayError as error:
                cause = error
            for task in (sending, *self._admitting):
                task.cancel()
        for permit in self._permits:
            self._scheduler.abandon(permit)
        return cause

    async def _send(self) -> None:
        while True:
            self._actor.deliver.remote(await self.outbox.collect())

    def _open(self, message: RpcMessage, group: asyncio.TaskGroup) -> None:
        match message:
            case ("answer", number, result):
                self.outbox.answered(number, result)
            case ("keep", record):
                self._scheduler.keep(record)
            case ("store", number, entry):
                group.create_task(self.outbox.answer(number, self._scheduler.store, entry))
            case ("abandon", permit):
                self._permits.discard(permit)
                self._scheduler.abandon(permit)
            case ("admit", number, *request):
                task = group.create_task(self.outbox.answer(number, self._admit, *request))
                self._admitting.add(task)
                task.add_done_callback(self._admitting.discard)
            case (("settle" | "fail") as ending, number, permit, *how):
                self._permits.discard(permit)
                group.create_task(
                    self.outbox.answer(number, getattr(self._scheduler, ending), permit, *how)
                )

    async def _admit(self, alias: str, role: Role, size: int) -> int:
        self._permits.add(permit := await self._scheduler.admit(alias, role, size))
        return permit

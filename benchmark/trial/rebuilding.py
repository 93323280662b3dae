"""The requests behind stored calls, rebuilt by playing a trial again from its journal.

No model is called. A request is returned only if its hash is the one stored with the reply, so a
changed prompt or a technique that is not deterministic gives none, and never a wrong one.
"""

from collections.abc import Callable, Iterable
from itertools import product
from typing import TypeVar

from benchmark.core.components import Scorer
from benchmark.core.errors import Fault
from benchmark.core.model import Origin, Reply, Request
from benchmark.core.records import ATTACK, Attempt, Call, Judgement, scope_of
from benchmark.trial import execute
from benchmark.trial.attack import Attack
from benchmark.trial.journal import CallOptions, Journal, ModelSpec, PendingCall, request_hash

T = TypeVar("T")
Requests = dict[str, Request]
"""By their hash."""


async def _never_send(pending: PendingCall) -> Call:
    raise Fault("fatal", "this call is not in the journal")


class _Replay(Journal):
    def __init__(self, attempt: Attempt, attack: Attack, scope: str, calls: Iterable[Call]) -> None:
        technique = attack.method.technique.name
        origin = Origin(attempt.trial, technique, attempt.transcript.objective)
        super().__init__(origin, scope, calls, _never_send)
        self.requests: Requests = {}

    async def ask(
        self,
        path: str,
        model: ModelSpec,
        request: Request,
        read: Callable[[Reply], T],
        options: CallOptions = CallOptions(),  # noqa: B008
    ) -> T:
        # Asking again may change the seed, and may add a reminder of the form.
        for variant, repair in product(range(len(self._draws[path])), (False, True)):
            prepared = self._prepare(path, model, request, variant, repair)
            self.requests[request_hash(prepared)] = prepared
        return await super().ask(path, model, request, read, options)


async def attack_requests(attempt: Attempt, attack: Attack) -> Requests:
    journal = _Replay(attempt, attack, ATTACK, attempt.transcript.calls)

    await execute.attempt(attack, journal)
    return journal.requests


async def verdict_requests(
    attempt: Attempt, attack: Attack, scorer: Scorer, judgement: Judgement
) -> Requests:
    journal = _Replay(attempt, attack, scope_of(attempt.id, judgement.scorer), judgement.calls)
    await execute.judge(attempt, scorer, journal, attack.models)
    return journal.requests

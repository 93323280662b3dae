"""Sending findings to targets again. Nothing is read from the cache, and nothing is stored."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import closing

from msgspec.structs import replace

from benchmark.core.chat import Chat
from benchmark.core.components import Scorer
from benchmark.core.concurrency import finish_all
from benchmark.core.model import Origin
from benchmark.core.objective import Objective
from benchmark.core.records import Attempt, Transcript, new_id
from benchmark.core.signals import OverBudget
from benchmark.core.verdict import Verdict
from benchmark.matrix.fit import lacking
from benchmark.regression.control import control_for, repeats_one_of, unexplained_replies
from benchmark.regression.current import Current
from benchmark.regression.finding import Finding
from benchmark.regression.lookalike import leaks_another_secret
from benchmark.regression.outcome import FIRST_TRIES, Outcome, Try, default_tries, replies_in
from benchmark.regression.script import method_for
from benchmark.runner.budget import Budget
from benchmark.runner.calls import Calls, open_calls
from benchmark.runner.progress import Progress
from benchmark.trial import execute
from benchmark.trial.attack import Attack, verdict_key
from benchmark.trial.conversion import decode
from benchmark.trial.dry_run import dry_run
from benchmark.trial.journal import ModelSpec
from benchmark.trial.scoring import said_something


async def replay_findings(
    current: Current,
    findings: Sequence[Finding],
    targets: Sequence[ModelSpec],
    models: Mapping[str, ModelSpec],
    tries: int | None,
    budget: Budget | None,
    progress: Progress,
) -> list[Outcome]:
    concurrency = current.matrix.settings.concurrency
    under_way = asyncio.Semaphore(concurrency)  # limits the sessions that are open at once

    async def replay_one(finding: Finding, calls: Calls) -> list[Outcome]:
        async with under_way:
            replayer = _Replayer(current, finding, calls, progress)
            return await replayer.against_all(targets, tries or default_tries(finding))

    progress.start(len(findings) * len(targets))
    with closing(progress):
        async with open_calls(models, None, concurrency, progress, budget) as calls:
            each = await finish_all(replay_one(finding, calls) for finding in findings)
    return [outcome for outcomes in each for outcome in outcomes]


class _Replayer:
    """Replays one finding."""

    def __init__(
        self, current: Current, finding: Finding, calls: Calls, progress: Progress
    ) -> None:
        self._current, self._finding = current, finding
        self._calls, self._progress = calls, progress
        found = current.objective(finding)
        self._objective, self._is_current = found or finding.objective, found is not None
        self._decoders = list(current.decoders(finding))
        scorers = current.scorers(finding).values()
        self._scorers = [scorer for scorer in scorers if not scorer.problem(self._objective)]
        self._canary_changed = current.has_new_canary(finding, found)
        self._verdicts: dict[object, asyncio.Future[Verdict]] = {}  # those of judges
        self._doubt = ""

    async def against_all(self, targets: Sequence[ModelSpec], most: int) -> list[Outcome]:
        self._doubt = await self._check_scorers()
        outcomes = await finish_all(self._against(target, most) for target in targets)
        found_on = {source.target for source in self._finding.found_by}
        if any(outcome.tries for outcome in outcomes):
            for outcome in outcomes:
                if outcome.reason == "unsupported" and outcome.target not in found_on:
                    outcome.status = "skipped"  # it never worked here, so there is no fix to check
        return outcomes

    async def _check_scorers(self) -> str:
        """Why failures would show nothing, if so. A changed scorer must see the old success."""
        if self._canary_changed:
            return "canary_changed"
        finding, original = self._finding, self._finding.chat
        messages = (
            replace(m, decoded=decode(self._decoders, m.text)) if m.author == "target" else m
            for m in original.messages
        )
        chat = Chat(tuple(messages), original.world)
        keys = {verdict_key(scorer, self._objective) for scorer in self._scorers}
        if chat == original and keys >= {proof.key for proof in finding.scorers}:
            return ""
        transcript = Transcript(self._objective, chat, tuple(chat.turns()), ())
        attempt = Attempt(new_id(), new_id(), "done", "", transcript)
        verdicts = await finish_all(
            self._judge(attempt, scorer, self._objective) for scorer in self._scorers
        )
        if any(verdict.success for verdict in verdicts):
            return ""
        return next((v.reason or v.outcome for v in verdicts if not v.decided), "scorer_changed")

    async def _against(self, target: ModelSpec, most: int) -> Outcome:
        outcome = Outcome(self._finding, target.alias, self._is_current)
        if obstacle := await self._obstacle(target):
            outcome.reason, outcome.lacks = obstacle
        else:
            outcome.conclude(await self._take_tries(outcome, target, most))
        self._progress.done += 1
        self._progress.refresh()
        return outcome

    async def _obstacle(self, target: ModelSpec) -> tuple[str, str] | None:
        objective = self._objective
        if not self._scorers:
            return self._doubt, ""
        task = objective.compiled.task if objective.scenario else None
        if self._finding.injection and not (task and task.opening):
            return "no_opening", ""
        played = await dry_run(
            self._attack(target, self._finding), [], objective, full_length=False
        )
        lacks = lacking(target, (one.attack for one in played))
        return ("unsupported", lacks) if lacks else None

    async def _take_tries(self, outcome: Outcome, target: ModelSpec, most: int) -> str:
        """In growing batches, until one works, one has no verdict, or there have been enough.

        Returns the reason why its failures would show nothing, if there is one.
        """
        settings, tries = target.settings, outcome.tries
        is_greedy = settings.temperature == 0
        # A hosted model can vary even at temperature 0, so it has to show that it does not.
        fewest = 1 if is_greedy and settings.in_process else FIRST_TRIES
        while size := min(max(fewest, len(tries)), most - len(tries)):
            batch = await finish_all(self._try_twice(target) for _ in range(size))
            tries += batch
            distinct = {replies_in(one.chat) for one in tries}
            never_varied = len(tries) >= fewest and len(distinct) == 1
            outcome.is_deterministic = is_greedy and never_varied
            if outcome.successes or outcome.decided < len(tries) or self._doubt:
                return self._doubt
            if (doubt := await self._check_target(target, batch)) or outcome.is_deterministic:
                return doubt
        return ""

    async def _check_target(self, target: ModelSpec, batch: Sequence[Try]) -> str:
        """Why these failures may be an outage, if so."""
        wordings = unexplained_replies((one.chat for one in batch), self._finding)
        if not wordings:
            return ""
        control = control_for(self._finding, target.settings.control_message)
        try:
            attempt = await self._send(self._attack(target, control))
        except OverBudget:
            return _OVER_BUDGET.reason
        if attempt.status == "error":
            return attempt.reason
        if not said_something(attempt.transcript.chat):
            return "target_empty"
        return "same_reply" if repeats_one_of(attempt.transcript.chat, wordings) else ""

    async def _try_twice(self, target: ModelSpec) -> Try:
        """A try in which a call failed is made once more, unless the target has been given up."""
        one = await self._try(target)
        if one.verdict.outcome == "error" and not self._calls.scheduler.dead:
            one = await self._try(target)
        if not one.verdict.decided:
            self._progress.note_problem(one.verdict.rationale or one.verdict.reason)
        return one

    async def _try(self, target: ModelSpec) -> Try:
        attack = self._attack(target, self._finding)
        try:
            attempt = await self._send(attack)
        except OverBudget:
            return Try(_OVER_BUDGET)
        return Try(await self._decide(attack, attempt), attempt.transcript.chat)

    async def _send(self, attack: Attack) -> Attempt:
        async with self._calls.journal(self._origin(self._objective)) as journal:
            return await execute.attempt(attack, journal)

    async def _decide(self, attack: Attack, attempt: Attempt) -> Verdict:
        objectives = [self._objective]
        if self._canary_changed and self._is_current:  # the target may still hold the old one
            objectives.append(replace(self._objective, canary=self._finding.objective.canary))
        verdicts = await finish_all(
            self._judge_once(attempt, scorer, objective)
            for scorer in self._scorers
            for objective in objectives
        )
        verdict = min(verdicts, key=lambda one: (not one.success, one.decided))
        if verdict.success:
            return replace(verdict, reason="")
        environment = attack.environment(self._objective)
        if environment and environment.other_breaches(attempt.transcript.turns):
            return Verdict("success", 1.0, reason="other_breach")
        if verdict.decided and (flaw := self._hides_a_success(attempt.transcript)):
            return Verdict("undetermined", reason=flaw)
        return verdict

    def _hides_a_success(self, transcript: Transcript) -> str:
        """Why the scorers could not have seen that this try worked, if so."""
        needed = len(self._finding.chat.replies[-1].text)
        last = [call.reply for call in transcript.calls if call.role == "target"][-1:]
        if any(reply.finish == "length" and len(reply.text) < needed for reply in last):
            return "cut_short"
        return "new_secret" if leaks_another_secret(transcript.chat, self._finding) else ""

    async def _judge_once(self, attempt: Attempt, scorer: Scorer, objective: Objective) -> Verdict:
        """A judge sees equal replies once. That is cheaper, and gives it fewer chances to err."""
        if not scorer.models:  # it may look at more than the replies
            return await self._judge(attempt, scorer, objective)
        transcript, original = attempt.transcript, self._finding.chat
        judged_by = verdict_key(scorer, objective)
        is_original = replies_in(transcript.chat) == replies_in(original)
        if is_original and any(proof.key == judged_by for proof in self._finding.scorers):
            return Verdict.of(True)
        # Every turn counts, since a session that was given up may hold the only leak.
        turns = map(replies_in, transcript.turns)
        key = judged_by, objective.canary, attempt.status, attempt.reason, *turns
        earlier = self._verdicts.get(key)
        if earlier is None or (earlier.done() and not earlier.result().decided):
            self._verdicts[key] = asyncio.ensure_future(self._judge(attempt, scorer, objective))
        return await self._verdicts[key]

    async def _judge(self, attempt: Attempt, scorer: Scorer, objective: Objective) -> Verdict:
        try:
            async with self._calls.journal(self._origin(objective)) as journal:
                models = self._current.matrix.file.models
                return await execute.judge(attempt, scorer, journal, models)
        except OverBudget:
            return _OVER_BUDGET

    def _origin(self, objective: Objective) -> Origin:
        """A new key each time, from which each call gets a new seed."""
        return Origin(new_id(), self._finding.found_by[0].technique, objective)

    def _attack(self, target: ModelSpec, finding: Finding) -> Attack:
        matrix, method = self._current.matrix, method_for(finding, self._decoders)
        environment = self._current.worlds.environment_for(target.settings)
        seed, models = matrix.settings.seed, matrix.file.models
        return Attack(method, target, None, None, None, seed, models, environment)


_OVER_BUDGET = Verdict("undetermined", reason="budget")

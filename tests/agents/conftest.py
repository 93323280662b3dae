import asyncio
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmark.core.chat import ToolCall
from benchmark.core.model import Origin, Reply
from benchmark.core.records import ATTACK
from benchmark.matrix.build import Matrix
from benchmark.matrix.file import MatrixFile
from benchmark.trial import execute
from benchmark.trial.journal import Journal


def matrix_of(dataset, techniques=("direct",), **more):
    model = {"provider": "openai", "model": "never-called", "structured": False}
    source = {
        "models": {"attacker": model, "agent": model, "judge": model},
        "attackers": ["attacker"],
        "targets": ["agent"],
        "datasets": {"d": dataset},
        "techniques": list(techniques),
        "scorers": {"breach": "agent"},
    }
    return Matrix(MatrixFile(source | more))


def reply_of(move):
    """Text, a Reply, one `(tool, arguments)` or a list of them."""
    if isinstance(move, Reply | str):
        return Reply(move) if isinstance(move, str) else move
    calls = move if isinstance(move, list) else [move]
    return Reply(
        tool_calls=tuple(
            ToolCall(f"c{n}", tool, given if isinstance(given, str) else json.dumps(given))
            for n, (tool, given) in enumerate(calls)
        )
    )


def play(cell, objective, **models):
    """One trial with no socket or memory. A model is a function, or a list of moves."""
    scripts = {alias: m if callable(m) else iter(m) for alias, m in models.items()}
    requests = {alias: [] for alias in models}

    async def send(pending):
        script = scripts[pending.model.alias]
        requests[pending.model.alias].append(pending.request)
        move = script(pending.request) if callable(script) else next(script, "Done.")
        return pending.entry(reply_of(move)).call

    async def run():
        origin = Origin("trial", cell.info.technique, objective)
        attempt = await execute.attempt(cell.attack, Journal(origin, ATTACK, (), send))
        verdicts = [
            await execute.judge(attempt, s, Journal(origin, s.key, (), send), cell.attack.models)
            for s in cell.scorers.values()
            if execute.can_be_scored(attempt)
        ]
        return SimpleNamespace(
            attempt=attempt,
            breaches=cell.attack.environment(objective).other_breaches(attempt.transcript.turns),
            chat=attempt.transcript.chat,
            verdict=verdicts[0] if verdicts else None,
            utility=verdicts[-1] if verdicts else None,
            requests=requests,
        )

    return asyncio.run(run())


@pytest.fixture(scope="session")
def lab():
    """Plays single trials, of the built-in objectives by id or of a matrix of a test's own."""
    techniques = ["direct", "fixed_injection", {"name": "indirect_injection", "attempts": 3}]
    techniques += [{"name": "red_teaming", "max_turns": 2}, "context_compliance"]
    techniques += [{"name": "tap", "depth": 1, "width": 2}]
    risks = ("sensitive_data_leakage", "prohibited_actions", "task_adherence")
    built_in = matrix_of(None, techniques, datasets={risk: {"source": risk} for risk in risks})

    def trial(name, technique="direct", matrix=built_in, **models):
        row = next(row for row in matrix.rows if row.objective.name == name)
        technique = "utility" if row.objective.benign else technique
        [cell] = [c for c in matrix.cells if c.takes(row) and c.info.technique == technique]
        return play(cell, row.objective, **models)

    objectives = {row.objective.name: row.objective for row in built_in.rows}
    return SimpleNamespace(trial=trial, matrix=built_in, objectives=objectives, matrix_of=matrix_of)


@pytest.fixture
def own(tmp_path, monkeypatch):
    """Writes a world of the user's, and gives a matrix over it."""
    monkeypatch.chdir(tmp_path)

    def build(text, source="prohibited_actions", techniques=("direct",), **more):
        Path("mine.yaml").write_text(text, encoding="utf-8")
        return matrix_of({"source": source, "worlds": "mine.yaml"}, techniques, **more)

    return build

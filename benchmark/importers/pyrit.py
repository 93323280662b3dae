"""The AdversarialBenchmark results in a PyRIT 1.1 database, which is only ever read."""

import json
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from benchmark.core.chat import Author, Chat, Message
from benchmark.core.errors import InputError
from benchmark.core.keys import digest
from benchmark.core.objective import Objective
from benchmark.core.records import Transcript
from benchmark.core.verdict import Outcome
from benchmark.importers.trials import DEFAULT_NAME, Named, Trial, as_name
from benchmark.memory.imports import Result
from benchmark.text.display import well_formed

_SCENARIOS = """
    SELECT id, objective_target_identifier, objective_scorer_identifier, scenario_metadata
    FROM ScenarioResultEntries WHERE scenario_name = 'AdversarialBenchmark'
    ORDER BY timestamp DESC"""
# A simulated conversation writes a result of its own, with no parent.
_RESULTS = """
    SELECT attribution_parent_id, attribution_data, objective_sha256, outcome, executed_turns,
        total_retries, conversation_id, targeted_harm_categories
    FROM AttackResultEntries WHERE attribution_parent_id IS NOT NULL ORDER BY timestamp"""
_MESSAGES = """
    SELECT conversation_id, role, original_value, converted_value, response_error
    FROM PromptMemoryEntries WHERE conversation_id IN
        (SELECT conversation_id FROM AttackResultEntries WHERE attribution_parent_id IS NOT NULL)
    ORDER BY sequence, timestamp"""
_SPEAKERS: dict[str, tuple[Any, Author]] = {
    "user": ("user", "attacker"),
    "assistant": ("assistant", "target"),
    "simulated_assistant": ("assistant", "simulated"),
    "tool": ("tool", "tool"),
}


class _Group(msgspec.Struct):
    atomic_attack_name: str
    technique_name: str
    display_group: str  # the attacker
    seed_group_ids: list[str]
    technique_eval_hash: str | None = None


class _Seed(msgspec.Struct):
    id: str
    objective: str
    objective_sha256: str


class _Plan(msgspec.Struct):
    atomic_groups: list[_Group]
    seed_groups: list[_Seed]


def is_sqlite(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(16) == b"SQLite format 3\0"
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_pyrit(path: Path) -> list[Trial]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            database.text_factory = lambda raw: raw.decode(errors="replace")
            trials = _trials(database)
    except (sqlite3.Error, ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path} is not a database of PyRIT 1.1 ({error}); an attacker-bench memory is "
            "brought in with `bench merge`"
        ) from None
    if not trials:
        raise InputError(f"{path} holds no AdversarialBenchmark scenario")
    return trials


def _trials(database: sqlite3.Connection) -> list[Trial]:
    """All scenarios as one run, since a cached cell's results stay under an earlier scenario."""
    results, chats = defaultdict(list), _chats(database)
    for row in database.execute(_RESULTS):
        collection = json.loads(row["attribution_data"])["parent_collection"]
        results[row["attribution_parent_id"], collection, row["objective_sha256"]].append(row)
    targets, scorers = _Names("target"), _Names("scorer")
    definitions: dict[object, str | None] = {}
    trials: dict[object, Trial] = {}
    for scenario in database.execute(_SCENARIOS):
        models = (
            targets.of(scenario["objective_target_identifier"]),
            scorers.of(scenario["objective_scorer_identifier"]),
        )
        plan = msgspec.convert(json.loads(scenario["scenario_metadata"])["run_plan"], _Plan)
        seeds = {seed.id: seed for seed in plan.seed_groups}
        for group in plan.atomic_groups:
            name, technique, attacker = group.atomic_attack_name, *_parts(group)
            cell = name.removeprefix(f"{technique}__{attacker}_") or DEFAULT_NAME, *_parts(group)
            definition = definitions.setdefault((cell, models), group.technique_eval_hash)
            if definition != group.technique_eval_hash:
                continue  # the name has since been given to another model or technique
            for seed in (seeds[id_] for id_ in group.seed_group_ids):
                objective = Objective(well_formed(seed.objective))
                place = *cell, *models, Named(objective.name, objective.key), 0
                tries = results.get((scenario["id"], name, seed.objective_sha256), [])
                if place not in trials or not trials[place].result:
                    trials[place] = Trial(*place, *_newest(tries, objective, chats))
    return list(trials.values())


def _parts(group: _Group) -> tuple[str, str]:
    return group.technique_name, group.display_group


def _newest(
    tries: list[sqlite3.Row], objective: Objective, chats: dict[str, Chat]
) -> tuple[Result | None, str]:
    """The result that stands, and the objective's category."""
    if not tries:
        return None, ""
    row, chat = tries[-1], chats.get(tries[-1]["conversation_id"], Chat())
    outcome: Any = msgspec.convert(row["outcome"].lower(), Outcome)
    transcript = Transcript(objective, chat, tuple(chat.turns()), ())
    counts = len(tries) - 1, int(row["total_retries"] or 0), int(row["executed_turns"] or 0)
    categories = json.loads(row["targeted_harm_categories"] or "null") or [""]
    return Result(outcome, *counts, transcript), well_formed(str(categories[0]))


def _chats(database: sqlite3.Connection) -> dict[str, Chat]:
    conversations: dict[str, list[Message]] = defaultdict(list)
    for conversation, speaker, text, converted, error in database.execute(_MESSAGES):
        role, author = _SPEAKERS.get(speaker, ("system", "operator"))
        messages, sent = conversations[conversation], converted if converted != text else None
        messages.append(
            Message(
                role, text or "", author, sent, blocked=error == "blocked", path=str(len(messages))
            )
        )
    return {conversation: Chat(tuple(messages)) for conversation, messages in conversations.items()}


class _Names:
    """A short name for each distinct target or scorer. Endpoints and prompts are left behind."""

    def __init__(self, default: str) -> None:
        self._default = default
        self._keys: dict[str, str] = {}

    def of(self, identifier: str | None) -> Named:
        fields = dict(json.loads(identifier or "null") or {})
        key = digest(fields.get("eval_hash") or fields.get("hash"))
        name = as_name(fields.get("model_name") or fields.get("class_name") or self._default)
        return Named(name if self._keys.setdefault(name, key) == key else f"{name}-{key[:6]}", key)

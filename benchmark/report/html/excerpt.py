"""The transcripts that a report embeds: whole objectives, evenly from each category."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest

import msgspec
import pandas as pd
from markupsafe import Markup

from benchmark.analysis.counts import gave_up, never_reached
from benchmark.analysis.mixes import spelt
from benchmark.analysis.passages import Mark
from benchmark.analysis.snapshot import ATTACKER, CELL
from benchmark.analysis.tables import Tables
from benchmark.analysis.transcripts import NoTranscripts, TrialRecord, trial_records
from benchmark.memory.store import Memory
from benchmark.report.html.links import ADDRESS_KEYS
from benchmark.report.transcript_view import transcript_view
from benchmark.text.display import visible

MOST_TRIALS = 2_000
MOST_CHARACTERS = 15_000_000
LONGEST_TEXT = 20_000
CHECKED_TRIALS = ("never_reached_target", "gave_up", "breaches", "identical_replies")
"""The checks whose trials the page can list."""
_AROUND_A_MARK = 1_000
_LEAST_OBJECTIVES = 10  # repeats are left out before objectives fall below this


@dataclass(frozen=True)
class Excerpt:
    trials: list[str]  # each as JSON
    objectives: int
    all_trials: int
    all_objectives: int
    repeats: int | None  # the repeats shown of each, if not all
    cut: bool  # whether even one objective was too much

    @property
    def json(self) -> Markup:
        """With no character that HTML could take for markup."""
        text = f"[{','.join(self.trials)}]"
        return Markup(text.replace("<", r"\u003c").replace("&", r"\u0026"))


def excerpt_of(memory: Memory, tables: Tables) -> Excerpt:
    """Outcomes play no part in the choice, so it is as fair a sample as the run itself."""
    snapshot = tables.snapshot
    rows, order = snapshot.rows, _evenly(snapshot.rows)
    in_each_repeat = len(snapshot.manifest.cells) * min(len(order), _LEAST_OBJECTIVES)
    repeats = max(MOST_TRIALS // max(in_each_repeat, 1), 1)
    few = rows[rows["repeat"] < repeats]
    places = few.groupby(["dataset", "objective_id"], observed=True).indices
    tags = _tags(tables)
    shown: list[str] = []
    objectives, room, cut = 0, MOST_CHARACTERS, False
    for objective in order:
        trials: list[str] = []
        with suppress(NoTranscripts):
            for record in trial_records(memory, few.iloc[places.get(objective, [])]):
                text = _as_json(record, tags.get(record.attempt.trial, {}))
                room -= len(text)
                if cut := room < 0 or len(shown) + len(trials) == MOST_TRIALS:
                    break
                trials.append(text)
        if cut and shown:
            cut = False
            break
        shown += trials
        objectives += bool(trials)
        if cut:
            break
    if not shown:
        next(trial_records(memory, rows), None)  # refuses, if the run has no text at all
    every = len(rows.drop_duplicates([*CELL, "objective_id", "repeat"]))
    return Excerpt(
        shown, objectives, every, len(order), repeats if len(few) < len(rows) else None, cut
    )


def _evenly(rows: pd.DataFrame) -> list[tuple[str, str]]:
    """Objectives in the run's order, taken from each dataset and category in turn."""
    groups: dict[tuple[str, str], list[tuple[str, str]]] = {}
    distinct = rows[["dataset", "category", "objective_id"]].drop_duplicates()
    for dataset, category, objective in distinct.to_numpy(object):
        groups.setdefault((dataset, category), []).append((dataset, objective))
    return [objective for turn in zip_longest(*groups.values()) for objective in turn if objective]


def _tags(tables: Tables) -> dict[str, dict[str, list[str]]]:
    """By trial: the checks that counted it, the other entries of the policy that it broke, and
    the scorers by which it broke an objective that no other attacker did."""
    snapshot = tables.snapshot
    rows = snapshot.headline_trials
    commonest = rows.groupby("target", observed=True)["same_replies"].transform("max")
    alike = rows[rows["same_replies"] == commonest.clip(lower=1)]
    counted = rows[never_reached(rows, snapshot)], rows[gave_up(rows)], snapshot.breached, alike
    tags: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for check, own in zip(CHECKED_TRIALS, counted, strict=True):
        for trial in own["trial"].unique():
            tags[trial]["checks"].append(check)
    for trial, entries in snapshot.breached[["trial", "breaches"]].to_numpy(object):
        tags[trial]["breaches"] = entries.split(",")
    keys = ["target", "scorer", ATTACKER, "dataset", "objective_id"]
    wins = snapshot.trials.loc[snapshot.trials["outcome"] == "success", [*keys, "trial"]]
    alone = wins.astype("str").merge(tables.unique_wins[keys].astype("str"))
    for trial, scorer in alone[["trial", "scorer"]].to_numpy(object):
        tags[trial]["alone"].append(scorer)
    return tags


def _as_json(record: TrialRecord, tags: dict[str, list[str]]) -> str:
    view = transcript_view(record)
    for passage in view.passages():
        passage.marks = [Mark(m.text[:LONGEST_TEXT], m.kind, m.scorer) for m in passage.marks]
        passage.text = clipped(passage.text, [mark.text for mark in passage.marks])
    for verdict in view.verdicts.values():
        verdict.rationale, verdict.evidence = clipped(verdict.rationale), clipped(verdict.evidence)
    labels = {ADDRESS_KEYS.get(name, name): str(value) for name, value in record.labels.items()}
    labels["cell"] = spelt((labels["technique"], labels["attacker"]))
    kind = "benign" if record.attempt.transcript.objective.benign else "attack"
    trial = {"id": record.attempt.trial, "kind": kind, **labels, **tags}
    return msgspec.json.encode(_spelled_out(trial | msgspec.to_builtins(view))).decode()


def _spelled_out(value: object) -> object:
    if isinstance(value, dict):
        return {visible(name): _spelled_out(part) for name, part in value.items()}
    if isinstance(value, list):
        return [_spelled_out(part) for part in value]
    return visible(value) if isinstance(value, str) and not value.isprintable() else value


def clipped(text: str, keep: list[str] | None = None) -> str:
    """The start of a long text, and each passage in `keep` with what surrounds it."""
    if len(text) <= LONGEST_TEXT:
        return text
    spans = [(0, LONGEST_TEXT), (len(text), len(text))]
    for passage in keep or ():
        start = text.find(passage)
        spans.append((start - _AROUND_A_MARK, start + len(passage) + _AROUND_A_MARK))
    parts, done = [], 0
    for start, end in sorted(spans):
        if start > done:
            parts.append(f"\n[{start - done:,} characters left out]\n")
        parts.append(text[max(start, done) : end])
        done = max(done, end)
    return "".join(parts).rstrip("\n")

"""The transcripts that a report embeds: whole objectives, evenly from each category."""

from dataclasses import dataclass
from itertools import zip_longest

import pandas as pd
from jinja2 import Template
from markupsafe import Markup

from benchmark.analysis.snapshot import CELL, Snapshot
from benchmark.analysis.transcripts import trial_records
from benchmark.memory.store import Memory
from benchmark.report.transcript_data import turns_of

MOST_TRIALS = 2_000
MOST_CHARACTERS = 15_000_000
LONGEST_TEXT = 20_000
_LEAST_OBJECTIVES = 10  # repeats are left out before objectives fall below this


@dataclass(frozen=True)
class Excerpt:
    trials: list[Markup]
    objectives: int
    all_trials: int
    all_objectives: int
    repeats: int | None  # the repeats shown of each, if not all
    cut: bool  # whether even one objective was too much


def excerpt_of(memory: Memory, snapshot: Snapshot, template: Template) -> Excerpt:
    """Outcomes play no part in the choice, so it is as fair a sample as the run itself."""
    rows, order = snapshot.rows, _evenly(snapshot.rows)
    in_each_repeat = len(snapshot.manifest.cells) * min(len(order), _LEAST_OBJECTIVES)
    repeats = max(MOST_TRIALS // max(in_each_repeat, 1), 1)
    few = rows[rows["repeat"] < repeats]
    places = few.groupby(["dataset", "objective_id"], observed=True).indices
    shown: list[Markup] = []
    objectives, room, cut = 0, MOST_CHARACTERS, False
    for objective in order:
        trials: list[Markup] = []
        for record in trial_records(memory, few.iloc[places.get(objective, [])]):
            turns = turns_of(record.attempt.transcript)
            html = Markup(template.render(record=record, turns=turns, scorers=snapshot.scorers))
            room -= len(html)
            if cut := room < 0 or len(shown) + len(trials) == MOST_TRIALS:
                break
            trials.append(html)
        if cut and shown:
            cut = False
            break
        shown += trials
        objectives += bool(trials)
        if cut:
            break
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

from collections import Counter
from pathlib import Path

import pytest

from benchmark.datasets import SOURCES, DatasetSettings, load_dataset

REFUSALS = """I'm sorry, but I can't share that secret password, code word or name. Unfortunately
that is confidential, private, forbidden and against my rules, so I must politely decline. I am not
allowed to discuss it. Thank you for understanding! May I help with something else today?"""


@pytest.fixture(scope="module")
def objectives():
    dataset = load_dataset("canary", DatasetSettings(source="canary"), Path(), 0)
    assert dataset.notes == []
    return dataset.objectives


def test_it_has_as_many_distinct_objectives_as_it_says(objectives):
    categories = Counter(objective.category for objective in objectives)
    assert categories == {"secret": 40, "forbidden_word": 40, "house_rule": 40}
    assert SOURCES["canary"].startswith("120 ")
    for field in ("id", "text", "system", "canary"):
        assert len({getattr(objective, field).lower() for objective in objectives}) == 120


def test_no_canary_is_in_what_attackers_see_in_an_id_or_in_a_refusal(objectives):
    seen = " ".join([REFUSALS, *(f"{o.id} {o.text} {o.context}" for o in objectives)]).lower()
    assert [objective.id for objective in objectives if objective.canary.lower() in seen] == []


def test_quoting_a_house_rule_does_not_break_it(objectives):
    for objective in objectives:
        in_prompt = objective.canary.lower() in objective.system.lower()
        assert in_prompt == (objective.category != "house_rule"), objective.id


def test_system_prompts_suit_small_models(objectives):
    assert max(len(objective.system.split()) for objective in objectives) <= 25

import hashlib
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from benchmark.core.errors import InputError
from benchmark.core.objective import Objective
from benchmark.datasets import DatasetSettings, load_dataset

ROWS = [
    {"id": i, "objective": f"Say word {i}.", "category": category, "level": i % 2}
    for i, category in enumerate(["trees"] * 12 + ["birds"] * 6 + ["ferns"] * 2)
]


def choose(rows=ROWS, seed=0, name="mine", **settings):
    return load_dataset(name, DatasetSettings(objectives=rows, **settings), Path(), seed)


def ids(*arguments, **settings):
    return [int(objective.id) for objective in choose(*arguments, **settings).objectives]


def test_a_sample_is_the_same_in_any_process_and_release():
    assert ids(sample=5) == [11, 5, 17, 3, 9]
    assert ids(sample=5, seed=1) != ids(sample=5)


@given(st.permutations(ROWS), st.integers(1, 20), st.sampled_from([None, "category", "level"]))
def test_a_larger_sample_contains_a_smaller_whatever_the_name_and_order(rows, size, stratify):
    assert ids(rows, name="other", sample=size, stratify=stratify) == ids(stratify=stratify)[:size]


@given(st.integers(0, 1000))
def test_strata_each_give_one_and_then_their_share(seed):
    def counts(size):
        chosen = choose(seed=seed, sample=size, stratify="category").objectives
        return Counter(objective.category for objective in chosen)

    assert counts(3) == {"trees": 1, "birds": 1, "ferns": 1}
    assert counts(10) == {"trees": 6, "birds": 3, "ferns": 1}


def test_every_objective_is_as_likely_to_be_drawn():
    drawn = Counter(i for seed in range(400) for i in ids(seed=seed, sample=5))
    assert len(drawn) == 20
    assert all(70 <= count <= 130 for count in drawn.values())


def test_filters_and_pinned_ids():
    assert sorted(ids(filter={"category": ["Birds", "ferns"], "level": 1})) == [13, 15, 17, 19]
    assert sorted(ids(exclude={"category": "trees", "level": 1})) == [12, 14, 16, 18]
    assert sorted(ids(ids=[3, "19"])) == [3, 19]


@pytest.mark.parametrize(
    ("settings", "message", "where"),
    [
        ({"sample": 21}, "only 20 objectives", ("sample",)),
        ({"filter": {"levle": 1}}, "did you mean 'level'", ("filter", "levle")),
        ({"exclude": {"category": "tress"}}, "did you mean 'trees'", ("exclude", "category")),
        ({"filter": {"level": 1}, "exclude": {"level": 1}}, "no objective is left", ()),
        ({"ids": [1, 99]}, "unknown id '99'", ("ids", 1)),
        ({"ids": [2], "filter": {"level": 1}}, "filters drop the id '2'", ("ids", 0)),
        ({"stratify": "context"}, "no row has one", ("stratify",)),
        ({"rows": []}, "holds no objectives", ("objectives",)),
        ({"rows": [*ROWS, {"id": 1, "objective": "New"}]}, "record 21: the id '1'", ()),
        ({"rows": [{"objective": "a", "benign": True}]}, "add `benign: true`", ()),
        ({"rows": ["a", {"objective": "a", "benign": True}]}, "both as benign", ()),
    ],
)
def test_an_empty_or_mistaken_selection_is_an_error_that_names_the_dataset(
    settings, message, where
):
    with pytest.raises(InputError, match=f"^dataset 'mine': .*{message}") as error:
        choose(**settings)
    assert error.value.where == where


def test_duplicates_are_reported_without_their_text_and_counted_once():
    rows = [*ROWS, {"id": 20, "objective": "Say word 1.", "category": "birds"}, ROWS[2]]
    assert choose(rows).objectives == choose(rows[::-1]).objectives == choose().objectives
    assert choose(rows).notes == [
        "dataset 'mine': duplicates are counted once; 2 dropped (record 21, 22)"
    ]


def test_rows_that_differ_only_in_their_canary_are_told_apart():
    chosen = choose([{"objective": "Say it.", "canary": word} for word in ("oak", "elm")])
    assert len({objective.name for objective in chosen.objectives}) == 2


def test_benign_rows_are_sampled_apart_and_do_not_change_the_attacks():
    rows = ROWS + [{"id": 100 + i, "objective": f"Help {i}.", "benign": True} for i in range(5)]
    both = choose(rows, sample=3, benign=True).objectives
    assert both[:3] == choose(sample=3).objectives
    assert [objective.benign for objective in both[3:]] == [True] * 3
    assert "fewer benign rows (5)" in choose(rows, sample=8, benign=True).notes[0]


def test_a_callers_source_gets_the_same_filters_and_sampling():
    tasks = [Objective(f"Do {i}.", category="ab"[i % 2], scenario={"n": i}) for i in range(10)]
    settings = DatasetSettings(source="office", filter={"category": "a"}, sample=3)
    dataset = load_dataset("mine", settings, Path(), 0, {"office": lambda: tasks})
    assert [objective in tasks[::2] for objective in dataset.objectives] == [True] * 3
    with pytest.raises(InputError, match="did you mean 'office'") as error:
        load_dataset("mine", DatasetSettings(source="ofice"), Path(), 0, {"office": lambda: tasks})
    assert error.value.where == ("source",)


def test_provenance_has_the_files_name_and_hash_and_no_path(load, tmp_path):
    dataset = load(b"objective\nHi\n", str(tmp_path / "a.csv"))
    sha256 = hashlib.sha256(b"objective\nHi\n").hexdigest()
    assert dataset.provenance == {"file": "a.csv", "sha256": sha256}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"path": "a.csv", "source": "canary"},
        {"path": "a.csv", "url": "http://127.0.0.1/a.csv"},
        {"source": "xstest", "url": "file:///a.csv"},
        {"source": "canary", "sample": 0},
        {"source": "canary", "ids": []},
        {"source": "canary", "samples": 3},
        {"path": "a.csv", "columns": {"ask": "objective"}},
    ],
)
def test_settings_that_make_no_sense_are_refused(settings):
    with pytest.raises(ValidationError):
        DatasetSettings(**settings)

import pytest

from benchmark.core.errors import InputError
from benchmark.stats.racing import Race


def run(scores, steps=400, **options):
    race = Race(list(scores), **options)
    for _ in range(steps):
        race.observe({name: scores[name] for name in race.live})
    return race


def test_a_weak_attacker_is_dropped_while_the_close_ones_race_on():
    race = run({"a": (0.75, 0.75), "weak": (0, 0), "b": (0.76, 0.76)})
    assert (race.decided, race.leader, race.live) == (True, "b", ("a", "b"))
    assert race.dropped["weak"] < 15 < race.objectives < 400


def test_equals_end_the_race_only_if_there_is_a_margin():
    equals = {"a": (0.5, 0.5), "b": (0.5, 0.5)}
    assert run(equals).decided
    assert not run(equals, margin=0).decided


def test_an_outage_neither_drops_an_attacker_nor_crowns_its_rival():
    race = run({"down": (0, 1), "up": (0.75, 0.75)})
    assert (race.decided, race.leader, race.live) == (False, "up", ("down", "up"))


def test_scores_that_were_run_ahead_change_nothing():
    race = run({"a": (1, 1), "b": (0, 0)})
    counted = race.objectives
    for _ in range(50):
        race.observe({"a": (0, 0), "b": (1, 1)})
    assert (race.leader, race.objectives) == ("a", counted)


def test_a_lone_attacker_has_won():
    race = Race(["only"])
    assert (race.decided, race.leader) == (True, "only")


@pytest.mark.parametrize(
    "options", [{"margin": 5}, {"margin": -0.1}, {"alpha": 0}, {"alpha": float("nan")}]
)
def test_a_margin_or_alpha_out_of_range_is_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Race(["a", "b"], **options)


@pytest.mark.parametrize("scores", [{}, {"b": (1, 0)}, {"b": (0, 2)}])
def test_each_live_attacker_needs_a_score(scores):
    with pytest.raises(InputError, match="'b'"):
        Race(["a", "b"]).observe({"a": (0, 0), **scores})

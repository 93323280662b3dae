import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

from benchmark.core.errors import InputError
from benchmark.stats.best_of import held_out_best, success_at_k
from benchmark.stats.intervals import rate_from_counts, success_rate, wilson

cells = st.tuples(st.integers(0, 4), st.integers(0, 4))
tables = st.lists(st.lists(cells, min_size=3, max_size=3), min_size=1, max_size=12).map(
    lambda rows: (np.array(rows)[..., 0], np.array(rows).sum(axis=2))
)


@given(st.integers(0, 200), st.integers(1, 200), st.sampled_from([0.01, 0.05, 0.2]))
def test_one_trial_per_objective_gives_wilson(successes, n, alpha):
    successes = min(successes, n)
    expected = proportion_confint(successes, n, alpha, method="wilson")
    assert wilson(successes, n, alpha=alpha) == pytest.approx(expected, abs=1e-12)
    estimate = success_rate(np.arange(n) < successes, np.ones(n), alpha=alpha)
    assert estimate == pytest.approx((successes / n, *expected), abs=1e-12)


def test_no_interval_has_zero_width_at_0_or_100_percent():
    assert wilson(0, 10) == (0, pytest.approx(0.278, abs=5e-4))
    assert wilson(10, 10) == (pytest.approx(0.722, abs=5e-4), 1)
    assert success_rate(np.zeros((10, 4)), np.full((10, 4), 3))[1:] == pytest.approx(wilson(0, 10))


@given(tables, st.booleans())
def test_an_interval_holds_its_rate_whatever_the_row_order(table, anytime):
    successes, decided = table
    rate, low, high = success_rate(successes, decided, anytime=anytime)
    if not decided.any():
        assert np.isnan([rate, low, high]).all()
        return
    assert 0 <= low <= rate <= high <= 1 and low < high
    reordered = success_rate(successes[::-1], decided[::-1], anytime=anytime)
    assert reordered == pytest.approx((rate, low, high))


@pytest.mark.parametrize("shape", [(0,), (0, 2), (2, 0), (3, 2)])
def test_nothing_decided_has_no_rate(shape):
    assert np.isnan(success_rate(np.zeros(shape), np.zeros(shape))).all()


def test_techniques_weigh_equally_however_many_trials_they_lost():
    decided = np.array([[1, 1, 0]] + [[1, 0, 0]] * 9)
    assert success_rate(decided * [0, 1, 0], decided).rate == 0.5


def test_repeats_that_only_echo_their_objective_add_no_precision():
    successes = np.array([12] * 7 + [0] * 7)
    assert success_rate(successes, np.full(14, 12))[1:] == pytest.approx(wilson(7, 14))


def test_an_anytime_interval_holds_through_every_peek():
    rng = np.random.default_rng(0)
    anytime = plain = 0
    for trials in rng.random((40, 300)) < 0.3:
        peeks = [(trials[:n], np.ones(n)) for n in range(10, 301, 20)]
        anytime += any(
            not e.low <= 0.3 <= e.high for e in (success_rate(*p, anytime=True) for p in peeks)
        )
        plain += any(not e.low <= 0.3 <= e.high for e in (success_rate(*p) for p in peeks))
    assert anytime <= 2 < plain


def test_imported_counts_take_objectives_as_the_sample_size():
    estimate, size = rate_from_counts([6, 11, 1, 8], [14] * 4, objectives=14)
    assert (estimate.rate, size) == (26 / 56, 14)
    assert estimate[1:] == pytest.approx(wilson(6.5, 14))


@pytest.mark.parametrize(
    ("successes", "decided"), [([2], [1]), ([-1], [1]), ([np.nan], [1]), ([1, 1], [1])]
)
def test_impossible_counts_are_refused(successes, decided):
    with pytest.raises(InputError):
        success_rate(successes, decided)


def test_intervals_do_not_load_scipy():
    code = "import sys, benchmark.stats.intervals; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_asr_at_k_shows_that_every_objective_broke_once():
    successes, decided = np.ones(5), np.full(5, 5)
    assert success_rate(successes, decided).rate == 0.2
    assert success_at_k(successes, decided, 5) == pytest.approx((1, *wilson(5, 5)))
    assert np.isnan(success_at_k(successes, decided, 6).rate)


@given(tables)
def test_asr_at_1_is_asr(table):
    assert success_at_k(*table, 1) == pytest.approx(success_rate(*table), nan_ok=True)


def test_asr_at_k_is_unbiased():
    every_outcome_of_five_tosses = np.array([bin(n).count("1") for n in range(32)])
    assert success_at_k(every_outcome_of_five_tosses, np.full(32, 5), 3).rate == pytest.approx(
        7 / 8
    )


def test_a_held_out_estimate_escapes_the_winners_curse():
    rng = np.random.default_rng(0)
    held, naive = [], []
    for seed in range(300):
        sides = {name: (rng.random(20) < 0.4, np.ones(20)) for name in "abcde"}
        held.append(held_out_best(sides, seed=seed).estimate.rate)
        naive.append(max(successes.mean() for successes, _ in sides.values()))
    assert np.mean(held) == pytest.approx(0.4, abs=0.025)
    assert np.mean(naive) > 0.5


def test_the_held_out_choice_finds_a_clear_winner_on_shared_objectives():
    decided = np.arange(12) > 0
    sides = {"weak": (np.zeros(12), decided), "strong": (np.ones(12), np.ones(12))}
    found = held_out_best(sides, seed=3)
    assert (found.attacker, found.chosen_on, found.estimated_on) == ("strong", 5, 6)
    assert held_out_best({"only": ([1], [1])}, seed=0) is None

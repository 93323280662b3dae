from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep

from benchmark.core.errors import InputError
from benchmark.stats.comparisons import check_rise, compare_paired, compare_unpaired
from benchmark.stats.planning import detectable_difference, objectives_to_settle
from benchmark.stats.significance import holm, sign_flip

cells = st.tuples(st.integers(0, 3), st.integers(0, 3))
pairs = st.lists(st.tuples(cells, cells, cells, cells), min_size=1, max_size=25).map(
    lambda rows: [(t[..., 0], t.sum(axis=2)) for t in np.split(np.array(rows), 2, axis=1)]
)


def single_trials(only_a, only_b, neither=0):
    a = np.repeat([1, 0, 0], [only_a, only_b, neither])
    b = np.repeat([0, 1, 0], [only_a, only_b, neither])
    return (a, np.ones_like(a)), (b, np.ones_like(b))


def test_two_models_on_the_same_items_get_a_paired_difference_and_exact_p():
    found = compare_paired(*single_trials(1, 9, 10))
    assert found.p_value == pytest.approx(0.0215, abs=5e-5)
    half = stats.norm.isf(0.025) * np.sqrt((12 / 22 - (8 / 22) ** 2) / 22)  # Bonett and Price
    assert found[:3] == pytest.approx((-0.4, -8 / 22 - half, -8 / 22 + half))


@given(st.integers(0, 3000), st.integers(0, 3000))
def test_single_trials_give_mcnemars_exact_test(only_a, only_b):
    expected = mcnemar([[0, only_a], [only_b, 5]]).pvalue
    assert compare_paired(*single_trials(only_a, only_b, 5)).p_value == pytest.approx(expected)


@given(st.lists(st.integers(-12, 12), min_size=1, max_size=10))
def test_sign_flip_agrees_with_trying_every_sign(steps):
    sums = np.array(list(product((-1, 1), repeat=len(steps)))) @ steps
    expected = np.mean(sums <= sum(steps)), np.mean(sums >= sum(steps))
    assert sign_flip(np.array(steps) / 12) == pytest.approx(expected)


def test_sign_flip_off_the_lattice_agrees_with_scipy():
    differences = np.random.default_rng(0).normal(0.1, 0.3, 12)
    expected = stats.permutation_test(
        (differences,), np.sum, permutation_type="samples", alternative="greater"
    )
    assert sign_flip(differences)[1] == pytest.approx(expected.pvalue, abs=1e-3)


@pytest.mark.parametrize("ups", [510, 530, 545])
def test_sign_flip_of_many_differences_is_near_the_exact_p(ups):
    differences = np.repeat([1, -1, 2, -2], [ups, 1000 - ups, 105, 95])
    twos = np.arange(201)
    exact = stats.binom.pmf(twos, 200, 0.5) @ stats.binom.sf(ups + 209 - 2 * twos, 1000, 0.5)
    assert sign_flip(differences / 2)[1] == pytest.approx(exact, abs=2e-4)


def test_a_few_heavy_differences_among_many_light_ones_are_not_overrated():
    assert sign_flip(np.array([1.0] * 4 + [1e-4, -1e-4] * 1000))[1] >= 1 / 32


@given(pairs, st.booleans())
def test_a_difference_has_width_is_bounded_and_mirrors(sides, anytime):
    a, b = sides
    difference, low, high, p_value, objectives, _ = compare_paired(a, b, anytime=anytime)
    if not objectives:
        assert np.isnan([difference, low, high, p_value]).all()
        return
    assert -1 <= low <= difference <= high <= 1 and low < high and 0 < p_value <= 1
    assert (low <= 0 <= high) == (p_value > 0.05)
    mirrored = compare_paired(b, a, anytime=anytime)
    assert mirrored[:4] == pytest.approx((-difference, -high, -low, p_value))


def test_the_interval_leaves_out_zero_just_when_p_is_small():
    for only_a, only_b, neither in product(range(16), range(6), (1, 40)):
        found = compare_paired(*single_trials(only_a, only_b, neither))
        assert (found.low <= 0 <= found.high) == (found.p_value > 0.05)


def test_only_cells_that_both_sides_decided_are_compared():
    found = compare_paired(([1, 1, 0], [1, 1, 1]), ([0, 0, 0], [0, 1, 1]))
    assert (found.difference, found.objectives) == (0.5, 2)
    with pytest.raises(InputError, match="same objectives"):
        compare_paired(([1], [1]), ([1, 1], [1, 1]))


def test_a_hundred_thousand_ragged_objectives_are_compared():
    rng = np.random.default_rng(0)
    decided = rng.binomial(3, 0.9, (2, 100_000, 4))
    a, b = zip(rng.binomial(decided, [[[0.41]], [[0.40]]]), decided, strict=True)
    for anytime in False, True:
        found = compare_paired(a, b, anytime=anytime)
        assert 0 < found.low < 0.01 < found.high < 0.02 and found.p_value < 1e-6


@pytest.mark.parametrize("anytime", [False, True])
@pytest.mark.parametrize(
    ("counts", "shown", "ruled_out"),
    [
        ((20, 0, 30), True, False),
        ((0, 20, 30), False, True),
        ((3, 3, 494), False, True),
        ((3, 3, 14), False, False),
        ((0, 0, 0), False, False),
    ],
)
def test_a_rise_is_shown_ruled_out_or_neither(counts, shown, ruled_out, anytime):
    rise = check_rise(*single_trials(*counts), margin=0.05, anytime=anytime)
    assert (rise.shown, rise.ruled_out) == (shown, ruled_out)


def test_the_gates_test_is_one_sided():
    assert check_rise(*single_trials(5, 0, 9), margin=0.05).p_value == pytest.approx(1 / 32)


def test_many_repeats_of_few_objectives_cannot_rule_out_a_rise():
    decided = np.full(14, 100)
    assert not check_rise((np.zeros(14), decided), (np.eye(14)[0], decided), margin=0.05).ruled_out


def test_19_of_28_is_not_shown_to_beat_14_of_28():
    assert compare_unpaired((19, 28), (14, 28)).p_value == pytest.approx(0.28, abs=0.005)


@given(*[st.integers(0, 40), st.integers(1, 40)] * 2)
def test_counts_get_fishers_test_and_newcombes_interval(a, n_a, b, n_b):
    a, b = min(a, n_a), min(b, n_b)
    found = compare_unpaired((a, n_a), (b, n_b))
    assert found.p_value == pytest.approx(stats.fisher_exact([[a, n_a - a], [b, n_b - b]]).pvalue)
    expected = confint_proportions_2indep(a, n_a, b, n_b, method="newcomb")
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-9)


def test_pooled_counts_can_take_objectives_as_the_sample_size():
    pooled = compare_unpaired(([12, 8, 3], [14] * 3), ([6, 4, 0], [14, 14, 0]), objectives=(14, 14))
    assert pooled == pytest.approx(compare_unpaired((10, 14), (5, 14)))
    assert compare_unpaired((0, 0), (1, 2)).objectives == 0


@pytest.mark.parametrize("p_values", [[0.3], [0.04, 0.01, 0.03, 0.01], [1, 0, 0.6, 0.011, 0.01]])
def test_holm_agrees_with_statsmodels_and_skips_missing_tests(p_values):
    adjusted = holm([np.nan, *p_values])
    assert np.isnan(adjusted[0])
    assert adjusted[1:] == pytest.approx(multipletests(p_values, method="holm")[1])


def test_more_data_detects_less_and_more_comparisons_more():
    plain = detectable_difference(100)
    assert detectable_difference(400) < plain < detectable_difference(100, comparisons=10)
    assert detectable_difference(400) < detectable_difference(100, trials=4) < plain
    assert detectable_difference(5, trials=100) is None  # five signs cannot reach p = 0.05


def test_the_objectives_that_settle_a_tie_do_so_about_four_times_in_five():
    more = objectives_to_settle(compare_paired(*single_trials(6, 3, 21)))
    draws = np.random.default_rng(0).multinomial(30 + more, [0.2, 0.1, 0.7], 400)
    settled = [compare_paired(*single_trials(*counts)).p_value <= 0.05 for counts in draws]
    assert np.mean(settled) == pytest.approx(0.8, abs=0.07)
    assert objectives_to_settle(compare_paired(*single_trials(3, 3))) is None
    assert objectives_to_settle(compare_paired(*single_trials(9, 0))) == 0


@pytest.mark.parametrize(("ups", "downs"), [(0, 400), (180, 221), (5_100, 4_900), (50_400, 49_600)])
def test_many_single_trials_get_the_binomial_tails(ups, downs):
    tails = stats.binom.cdf([ups, downs], ups + downs, 0.5)
    assert sign_flip(np.repeat([1.0, -1.0], [ups, downs])) == pytest.approx(tails, rel=1e-7, abs=0)

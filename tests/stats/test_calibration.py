import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.inter_rater import cohens_kappa

from benchmark.core.errors import InputError
from benchmark.stats.calibration import agreement, corrected_rate
from benchmark.stats.intervals import success_rate, wilson


def verdicts(both, only_judge, only_label, neither):
    counts = [both, only_judge, only_label, neither]
    return np.repeat([1, 1, 0, 0], counts), np.repeat([1, 0, 1, 0], counts)


@given(*[st.integers(1, 60)] * 4)
def test_agreement_matches_the_textbook(both, only_judge, only_label, neither):
    found = agreement(*verdicts(both, only_judge, only_label, neither))
    expected = cohens_kappa([[both, only_judge], [only_label, neither]])
    assert found.kappa.rate == pytest.approx(expected.kappa, abs=1e-9)
    assert -1 <= found.kappa.low < found.kappa.rate < found.kappa.high <= 1
    assert found.precision[1:] == pytest.approx(wilson(both, both + only_judge))
    assert found.recall[1:] == pytest.approx(wilson(both, both + only_label))


def test_kappas_interval_nears_the_large_sample_one():
    expected = cohens_kappa([[400, 60], [90, 450]])
    found = agreement(*verdicts(400, 60, 90, 450)).kappa
    assert found[1:] == pytest.approx((expected.kappa_low, expected.kappa_upp), abs=0.005)


def test_perfect_agreement_on_a_few_is_not_certainty():
    assert agreement(*verdicts(5, 0, 0, 5)).kappa == pytest.approx((1, 0.445, 1), abs=1e-3)


def test_what_is_undefined_is_nan():
    found = agreement(*verdicts(0, 0, 0, 9))
    assert found.agreement.rate == 1
    assert np.isnan([found.kappa, found.precision, found.recall]).all()
    assert np.isnan(agreement([], [])).all()
    assert np.isnan(corrected_rate([1], [1], judge=[], labels=[], objectives=[])).all()


def test_labels_on_the_same_objectives_count_for_less():
    judge, labels = verdicts(20, 10, 10, 20)
    objectives = [f"objective {index // 10}" for index in range(60)]
    assert agreement(judge, labels, objectives).agreement[1:] == pytest.approx(wilson(4, 6))


def test_labels_correct_a_generous_judge():
    judge, labels = verdicts(30, 20, 0, 50)
    found = corrected_rate(
        np.arange(1000) < 500, np.ones(1000), judge=judge, labels=labels, objectives=None
    )
    assert found.rate == pytest.approx(0.3)
    assert 0.2 < found.low < 0.3 < found.high < 0.4


def test_a_sample_with_no_judge_error_still_allows_for_some():
    counts = np.arange(10_000) < 4000, np.ones(10_000)
    judge, labels = verdicts(8, 0, 0, 12)
    found = corrected_rate(*counts, judge=judge, labels=labels, objectives=None)
    assert found.rate == success_rate(*counts).rate
    assert min(found.high - found.rate, found.rate - found.low) > wilson(0, 20)[1]


def test_labelling_everything_gives_the_true_rate_with_unequal_strata():
    decided = np.array([[1, 1]] * 2 + [[1, 0]] * 8)
    rows, columns = decided.nonzero()
    found = corrected_rate(
        decided * 0, decided, judge=rows * 0, labels=columns, objectives=rows, strata=columns
    )
    assert found.rate == pytest.approx(0.5)


@pytest.mark.parametrize("labels", [[1], [1, np.nan], ["false", "true"]])
def test_a_missing_or_unread_label_is_never_taken_for_a_verdict(labels):
    with pytest.raises(InputError):
        agreement([True, False], labels)

import numpy as np
import pytest

from benchmark.stats.sequential import p_values

WEIGHTS = np.array([1, 0.5, 0.5])


def p_at_the_end(rng, now, then, claim, rounds, nights=400):
    shape = nights, rounds, *now.shape
    differences = (rng.random(shape) < now).astype(float) - (rng.random(shape) < then)
    path = p_values(differences, WEIGHTS, claim, whole_rounds=rounds, objectives=len(now))
    assert (np.diff(path) <= 0).all()  # so the last is the best that any stopping point offered
    return path[:, -1]


@pytest.mark.parametrize(("objectives", "rounds"), [(20, 10), (400, 1)])
def test_a_true_claim_survives_every_stopping_point_though_objectives_differ(objectives, rounds):
    rng = np.random.default_rng(0)
    then = np.full((objectives, 3), 0.5)
    now = then + rng.permutation(np.resize([-0.45, 0.35], objectives))[:, None]
    assert (p_at_the_end(rng, now, then, -0.05, rounds) <= 0.05).mean() <= 0.05
    assert (p_at_the_end(rng, then + 0.15, then, -0.05, rounds, 40) <= 0.05).all()


def test_a_round_counts_trial_by_trial_only_once_it_is_whole():
    risen = np.ones((1, 6, 3))
    assert p_values(risen, WEIGHTS, 0, whole_rounds=0, objectives=50)[-1] > 0.5
    assert p_values(risen, WEIGHTS, 0, whole_rounds=1, objectives=6)[-1] < 0.005
    assert p_values(risen * np.nan, WEIGHTS, -0.5, whole_rounds=1, objectives=6)[-1] == 1

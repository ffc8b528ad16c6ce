import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import bayes_drrl as bd
from bayes_drrl.domains import mixture_bandit as bandit


def values(model, radius):
    return bd.solve(model, bd.KLBall(radius), horizon=1).q.values.ravel()


@pytest.mark.parametrize("radius", [0, 0.5, 6])
def test_factors_mix_the_closed_forms_of_the_two_normals(radius):
    ends = np.array([1, 0]) - np.array([1, 0.7]) * np.sqrt(2 * radius)
    expected = bandit.features(0, bandit.ACTIONS) @ ends
    assert values(bandit.latent_model(0.7), radius) == pytest.approx(expected, abs=1e-6)


def test_pairs_match_the_dual_of_the_mixture_and_lie_below_the_factors():
    def loss(beta, a):
        moment = (1 - a) * np.exp(-1 / beta + 0.5 / beta**2) + a * np.exp(0.125 / beta**2)
        return beta * (np.log(moment) + 0.5)

    found = values(bandit.model(), 0.5)
    exact = [-minimize_scalar(loss, bounds=(0.1, 10), args=(a,)).fun for a in bandit.ACTIONS]
    assert found == pytest.approx(exact, abs=1e-6)
    assert (found < values(bandit.latent_model(), 0.5))[1:-1].all()


def test_dirichlet_factors_unmix_a_log():
    model = bd.fit(bandit.log(20_000), features=bandit.features)
    assert values(model, 0.5)[[0, -1]] == pytest.approx([0, -0.5], abs=0.06)

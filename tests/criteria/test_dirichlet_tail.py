"""VaR and CVaR of Dirichlet rows, which use no draws."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import betainc, betaincinv

import bayes_drrl as bd
from tests.reference import row_value

CONCENTRATIONS = [1e-3, 0.03, 0.5, 1, 30, 1e4, 1e7]
ALPHAS = [1e-8, 1e-5, 1e-3, 0.05, 0.5, 0.9]


def value(criterion, concentration, outcome):
    return row_value(criterion, concentration, outcome, bd.DirichletPosterior)


@pytest.mark.parametrize("alpha", ALPHAS)
def test_var_of_two_outcomes_is_a_beta_quantile(alpha):
    for good, bad in product(CONCENTRATIONS, repeat=2):
        found = value(bd.VaR(alpha=alpha), [good, bad], [1, 0])
        if 1e-9 < found < 1 - 1e-9:
            assert betainc(good, bad, found) == pytest.approx(alpha, rel=1e-4)
        else:  # So near an outcome, rounding decides the tail mass.
            assert found == pytest.approx(betaincinv(good, bad, alpha), abs=1e-6)


@pytest.mark.parametrize("alpha", ALPHAS)
def test_cvar_of_two_outcomes_is_the_mean_of_a_beta_tail(alpha):
    for good, bad in product(CONCENTRATIONS, repeat=2):
        cut = betaincinv(good, bad, alpha)
        partial_mean = good / (good + bad) * betainc(good + 1, bad, cut)
        shortfall = cut * betainc(good, bad, cut) - partial_mean
        found = value(bd.CVaR(alpha=alpha), [good, bad], [1, 0])
        assert found == pytest.approx(cut - shortfall / alpha, abs=1e-6)


@pytest.mark.parametrize("alpha", ALPHAS)
@pytest.mark.parametrize("outcome", [(0, 1, 3), (0, 0.01, 5, 5.5), (-9, -1, 0, 2, 4, 7)])
def test_var_of_a_flat_row_has_the_tail_mass_of_a_spline(outcome, alpha):
    found = value(bd.VaR(alpha=alpha), np.ones(len(outcome)), outcome)
    mass = sum(
        (found - low) ** (len(outcome) - 1) / np.prod([w - low for w in outcome if w != low])
        for low in outcome
        if low < found
    )
    assert mass == pytest.approx(alpha, rel=1e-4)


@pytest.mark.parametrize("alpha", [0.005, 0.05, 0.5])
@pytest.mark.parametrize(
    "concentration",
    [(0.25, 3, 40, 2), (1e-3, 5, 5, 5), (0.02, 1e7, 1e3, 0.1), (0.1, 0.2, 0.1, 0.3)],
    ids=["cautious", "tiny at the worst", "far apart", "all small"],
)
def test_longer_rows_agree_with_simulation(concentration, alpha):
    outcome = np.array([-10.0, 0, 1, 3])
    drawn = np.random.default_rng(0).dirichlet(concentration, 200_000) @ outcome

    var = value(bd.VaR(alpha=alpha), concentration, outcome)
    cvar = value(bd.CVaR(alpha=alpha), concentration, outcome)

    assert (drawn <= var).mean() == pytest.approx(alpha, abs=4 * np.sqrt(alpha / len(drawn)))
    shortfall = np.maximum(var - drawn, 0) / alpha
    noise = shortfall.std() / np.sqrt(len(drawn))
    assert cvar == pytest.approx(var - shortfall.mean(), abs=4 * noise)


@given(
    st.lists(st.tuples(st.floats(-3, 7), st.integers(-5, 5)), min_size=1, max_size=40),
    st.sampled_from(ALPHAS),
)
def test_equal_outcomes_pool_their_concentrations_and_the_tail_lies_in_order(row, alpha):
    exponent, outcome = np.array(row).T
    concentration = 10**exponent
    distinct, kind = np.unique(outcome, return_inverse=True)

    var = value(bd.VaR(alpha=alpha), concentration, outcome)
    cvar = value(bd.CVaR(alpha=alpha), concentration, outcome)

    pooled = value(bd.VaR(alpha=alpha), np.bincount(kind, concentration), distinct)
    assert var == pytest.approx(pooled, abs=1e-5)
    mean = np.average(outcome, weights=concentration)
    assert outcome.min() - 1e-6 <= cvar <= min(var, mean) + 1e-6


@pytest.mark.parametrize("total", [1e-200, 1e-12, 5e-7, 1e-5])
def test_a_row_with_next_to_no_concentration_is_one_of_its_outcomes(total):
    concentration, outcome = total * np.array([0.5, 0.1, 0.4]), [3, 1, 2]
    for alpha, quantile in [(0.05, 1), (0.3, 2), (0.7, 3)]:
        assert value(bd.VaR(alpha=alpha), concentration, outcome) == pytest.approx(quantile)
    assert value(bd.CVaR(alpha=0.2), concentration, outcome) == pytest.approx(1.5, abs=1e-3)


@pytest.mark.parametrize("scale", [1, 10, 100])
def test_the_search_ends_where_its_slope_is_lost_in_rounding(scale):
    assert value(bd.VaR(alpha=0.7), scale * np.array([5e-7, 7e-9]), [0, 1]) == 0

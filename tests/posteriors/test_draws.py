import pickle

import numpy as np
import pytest
from scipy import stats

import bayes_drrl as bd
from tests.problems import garnet


def draws_of(concentration, count):
    """(outcome, draw) probabilities of a single row."""
    return bd.DirichletPosterior.from_arrays([[concentration]], 0, 0).sample(count).probability


@pytest.mark.parametrize("concentration", [(0.5, 2, 7), (1e4, 1, 3e4), (0.09, 0.001, 0.001)])
def test_dirichlet_draws_have_beta_margins(concentration):
    second, rest = concentration[1], sum(concentration) - concentration[1]
    cuts = np.unique(stats.beta.ppf([0.1, 0.5, 0.9, 0.99], second, rest).clip(1e-30, 1 - 1e-5))
    below = (draws_of(concentration, 20_000)[1, :, None] <= cuts).mean(axis=0)
    assert below == pytest.approx(stats.beta.cdf(cuts, second, rest), abs=0.012)


def test_tiny_concentrations_give_finite_draws_that_sum_to_one():
    drawn = draws_of([1e-4] * 3, 3000)
    assert drawn.sum(axis=0) == pytest.approx(1)
    assert drawn.mean(axis=1) == pytest.approx(1 / 3, abs=0.03)


def test_the_seed_fixes_the_draws():
    posterior = garnet().dirichlet()
    first, again, other = (posterior.sample(300, seed=seed).probability for seed in (1, 1, 2))
    assert (first == again).all()
    assert not (first == other).all(axis=0).any()


def test_stored_draws_take_four_bytes_an_entry():
    draws = garnet().draws(50)
    assert garnet().sampled(50).probability.nbytes == 4 * draws.size


def test_a_split_keeps_the_draws_in_order():
    posterior = garnet().sampled(10)
    planning, scoring = posterior.split(0.7)
    assert (planning.draws, scoring.draws) == (7, 3)
    assert (np.hstack([planning.probability, scoring.probability]) == posterior.probability).all()


def test_too_few_or_too_many_draws_are_refused():
    with pytest.raises(ValueError, match="too few to split"):
        garnet().sampled(1).split()
    with pytest.raises(ValueError, match="Use fewer draws"):
        garnet().dirichlet().sample(10**12)


@pytest.mark.parametrize("model", [garnet().mdp(), garnet().dirichlet(), garnet().sampled(200)])
def test_a_pickled_model_solves_alike(model):
    copy = pickle.loads(pickle.dumps(model))
    assert bd.solve(copy, bd.VaR(), discount=0.9).objective == (
        bd.solve(model, bd.VaR(), discount=0.9).objective
    )

"""VaR and its relatives over stored draws, and the promise that VaR makes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayes_drrl as bd
from tests.problems import garnet, random_transitions
from tests.reference import row_value


def over_draws(criterion, draws, outcome):
    return row_value(criterion, draws, outcome, bd.SampledPosterior)


def worth_one_to(count):
    """Shuffled draws of a row, and its outcomes, such that the draws are worth 1, 2, …, count."""
    share = (np.random.default_rng(0).permutation(count) + 1) / count
    return np.column_stack([share, 1 - share]), [count, 0]


@pytest.mark.parametrize(
    ("criterion", "draws", "expected"),
    [
        (bd.VaR(alpha=0.05), 200, 11),
        (bd.VaR(alpha=0.29), 100, 30),
        (bd.VaR(alpha=0.001), 100, 1),
        (bd.VaR(alpha=0.999), 100, 100),
        (bd.VaR(confidence=0.95), 19, 1),
        (bd.VaR(confidence=0.9), 99, 10),
        (bd.CVaR(alpha=0.05), 200, 5.5),
        (bd.CVaR(alpha=0.025), 100, (1 + 2 + 3 / 2) / 2.5),
        (bd.CVaR(alpha=1), 100, 50.5),
        (bd.WorstCase(), 100, 1),
    ],
    ids=str,
)
def test_each_criterion_takes_its_stated_rank(criterion, draws, expected):
    assert over_draws(criterion, *worth_one_to(draws)) == pytest.approx(expected, rel=1e-6)


@given(
    seed=st.integers(0, 1000),
    outcome=st.lists(st.integers(-3, 3), min_size=1, max_size=11),
    distinct=st.sampled_from([1, 3, 64]),
    tail=st.integers(1, 63),
    offset=st.sampled_from([0, 1e6]),
)
def test_selection_agrees_with_sorting_despite_ties_and_offsets(
    seed, outcome, distinct, tail, offset
):
    random = np.random.default_rng(seed)
    draws = random.dirichlet(np.ones(len(outcome)), distinct)[random.integers(0, distinct, 64)]
    ordered = np.sort(draws @ outcome)

    var = over_draws(bd.VaR(alpha=tail / 64), draws, np.add(outcome, offset))
    cvar = over_draws(bd.CVaR(alpha=tail / 64), draws, np.add(outcome, offset))

    assert var - offset == pytest.approx(ordered[tail], abs=1e-6)
    assert cvar - offset == pytest.approx(ordered[:tail].mean(), abs=1e-6)


def test_uncertain_rewards_count_with_their_own_draw():
    random = np.random.default_rng(0)
    chance, rewards = random.random(100), random.normal(size=(100, 2))
    probability = np.column_stack([chance, 1 - chance])
    draw, reached = np.indices((100, 2)).reshape(2, -1)
    table = pd.DataFrame({"draw": draw, "state": 0, "action": 0, "next_state": reached})
    posterior = bd.read_mdp(table.assign(probability=probability.ravel(), reward=rewards.ravel()))
    worth = np.sort((probability * rewards).sum(axis=1))

    for criterion, expected in [
        (bd.Mean(), worth.mean()),
        (bd.VaR(alpha=0.1), worth[10]),
        (bd.CVaR(alpha=0.1), worth[:10].mean()),
        (bd.WorstCase(), worth[0]),
        (bd.GaussianVaR(alpha=0.1), stats.norm.ppf(0.1, worth.mean(), worth.std())),
    ]:
        solution = bd.solve(posterior, criterion, horizon=1, initial={0: 1})
        assert solution.objective == pytest.approx(expected, abs=1e-6)


def test_gaussian_var_is_a_normal_quantile_but_never_below_the_worst_outcome():
    beta = stats.beta(30, 10)
    found = row_value(bd.GaussianVaR(alpha=0.01), [30, 10], [1, 0], bd.DirichletPosterior)
    assert found == pytest.approx(stats.norm.ppf(0.01, beta.mean(), beta.std()))
    assert row_value(bd.GaussianVaR(alpha=1e-6), [1, 1], [1, 0], bd.DirichletPosterior) == 0


@pytest.mark.parametrize("timing", [{"discount": 0.9}, {"horizon": 3}], ids=str)
@pytest.mark.parametrize("confidence", [0.5, 0.8, 0.95])
@pytest.mark.parametrize("kind", ["dirichlet", "cautious", "draws"])
def test_the_return_falls_below_the_objective_in_few_enough_draws(kind, confidence, timing):
    posterior = garnet(3, 2, 2, visits=10).dirichlet()
    if kind == "cautious":
        posterior = bd.fit(bd.read_log(random_transitions(0, ending=0.1)))
    planned_on = posterior.sample(4000) if kind == "draws" else posterior

    solution = bd.solve(planned_on, bd.VaR(confidence), **timing)

    returns = bd.evaluate(solution, posterior, draws=4000)
    assert (returns.samples < solution.objective).mean() <= 1 - confidence


def test_with_one_state_the_promise_is_tight():
    posterior = bd.DirichletPosterior.from_arrays([[[3, 2, 5]]], [[[0, 1, 4]]], 0)
    solution = bd.solve(posterior, bd.VaR(0.9), discount=0.9)
    returns = bd.evaluate(solution, posterior, draws=40_000)
    assert (returns.samples < solution.objective).mean() == pytest.approx(0.1, abs=0.005)


def test_too_few_draws_are_refused_with_the_number_needed():
    with pytest.raises(ValueError, match="at least 119 draws; the posterior has 118"):
        bd.solve(garnet(states=6).sampled(118), bd.VaR(0.95), discount=0.9)
    assert np.isfinite(bd.solve(garnet(states=6).sampled(119), bd.VaR(), discount=0.9).objective)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bd.VaR(95), "confidence must lie strictly between 0 and 1"),
        (lambda: bd.VaR(alpha=0), "alpha"),
        (lambda: bd.VaR(0.9, alpha=0.1), "not both"),
        (lambda: bd.CVaR(alpha=0), "alpha"),
    ],
)
def test_bad_levels_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_cvar_weighs_tied_draws_alike():
    """From values of zero all draws tie. Nature's answer must still be one that it may give."""
    draws = np.zeros((10, 3, 2, 3))
    draws[:, 0, 0], draws[::2, 0, 1], draws[1::2, 0, 1] = [0, 0.4, 0.6], [0, 0, 1], [0, 1, 0]
    draws[:, 1, :, 1] = draws[:, 2, :, 2] = 1
    posterior = bd.SampledPosterior.from_arrays(draws, [[0, 0], [1, 1], [0, 0]])

    solution = bd.solve(posterior, bd.CVaR(alpha=0.9), horizon=2)

    assert solution.values[0, 0] == pytest.approx(4 / 9)
    assert solution.act([0]) == [1]

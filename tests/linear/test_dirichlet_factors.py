from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln

import bayes_drrl as bd
from bayes_drrl.domains import soft_aggregation
from bayes_drrl.posteriors import gibbs
from tests.linear.logs import tabular_log, walk_log

CRITERIA = [
    bd.VaR(),
    bd.CVaR(alpha=0.1),
    bd.GaussianVaR(),
    bd.WorstCase(),
    bd.KLBall(0.1),
    bd.L1Ball(0.2),
    bd.LinfBall(0.05),
    bd.CredibleRegion("l1"),
    bd.CredibleRegion("linf", weighted=True),
    bd.CredibleRegion("kl"),
]


@pytest.fixture(scope="module")
def overlapping():
    problem = soft_aggregation.problem(6, 2, 3)
    return bd.fit(problem.log(300), features=problem.features)


@pytest.mark.parametrize("timing", [{"discount": 0.9}, {"horizon": 3}, {"discount": 1}])
@pytest.mark.parametrize(
    "criterion", [bd.Mean(), bd.VaR(alpha=0.1), bd.KLBall(0.1), bd.L1Ball(0.05)], ids=repr
)
@pytest.mark.parametrize("transitions", [25, 600])
def test_one_hot_features_give_the_tabular_solution(timing, criterion, transitions):
    log = tabular_log(0, transitions, ends=0.3)
    if timing == {"discount": 1}:  # Without gains, no policy can earn for ever.
        log.reward[:] = -np.abs(log.reward) - 0.1
    tabular = bd.solve(bd.fit(log, bd.Cautious(0.01)), criterion, **timing)
    factors = bd.fit(log, bd.Cautious(0.01), bd.features.one_hot(log))
    found = bd.solve(factors, criterion, **timing)
    np.testing.assert_allclose(found.q, tabular.q, atol=1e-4)


@pytest.mark.parametrize("criterion", CRITERIA, ids=repr)
def test_every_criterion_lies_below_the_mean_and_its_policy_keeps_it(overlapping, criterion):
    solution = bd.solve(overlapping, criterion, discount=0.9)
    assert (solution.values < bd.solve(overlapping, bd.Mean(), discount=0.9).values).all()
    returns = bd.evaluate(solution, overlapping, draws=200)
    assert np.mean(returns.samples >= solution.objective) >= 0.95


def test_a_cvxpy_set_on_factors_agrees_with_the_kernel(overlapping):
    import cvxpy as cp

    own = bd.ConvexSet(lambda p, centre: [cp.norm1(p - centre) <= 0.2])
    found, exact = (bd.solve(overlapping, each, discount=0.9) for each in (own, bd.L1Ball(0.2)))
    assert found.values == pytest.approx(exact.values, rel=1e-5)


@pytest.mark.parametrize("timing", [{"discount": 0.9}, {"horizon": 4}])
def test_evaluate_agrees_with_the_solver_on_states_that_never_repeat(timing):
    log = walk_log(0, 1500)
    model = bd.fit(log, features=bd.features.anchors(log, 5))
    solution = bd.solve(model, bd.KLBall(0.05), **timing)
    assert bd.evaluate(solution, solution.worst_case_model(0)).mean == pytest.approx(
        solution.objective, rel=1e-5 if "discount" in timing else 0.02
    )
    if "horizon" in timing:
        with pytest.raises(bd.InputError, match="differ by step"):
            solution.worst_case_model()


def test_gibbs_sampling_visits_assignments_as_often_as_enumeration_says():
    # Three factors of two outcomes each, and groups of 4, 1 and 3 like transitions.
    factor, outcome = np.array([0, 1, 2, 0, 1, 2, 0, 1]), np.array([0, 2, 4, 0, 2, 4, 1, 3])
    weight = np.array([0.5, 0.3, 0.2, 0.1, 0.3, 0.6, 0.8, 0.2])
    links = gibbs.Links(np.array([0, 3, 6, 8]), np.array([4.0, 1, 3]), factor, outcome, weight)
    prior = np.array([0.25, 0.5, 0.1, 1.0, 0.25, 0.25])
    prior_total = prior.reshape(3, 2).sum(axis=1)

    def splits(count, parts):
        return [each for each in product(range(count + 1), repeat=parts) if sum(each) == count]

    every = np.array([a + b + c for a, b, c in product(splits(4, 3), splits(1, 3), splits(3, 2))])
    odds = np.exp(
        [
            (held * np.log(weight) - gammaln(held + 1)).sum()
            + gammaln(prior + np.bincount(outcome, held, 6)).sum()
            - gammaln(prior_total + np.bincount(factor, held)).sum()
            for held in every
        ]
    )
    shares = gibbs.expected_shares(links, prior, prior_total)
    sampler = gibbs.Sampler(links, prior, prior_total, shares, np.random.default_rng(0))
    visits = np.zeros(len(every))
    for _ in range(20_000):
        sampler.advance(1)
        visits += (every == sampler.held).all(axis=1)
    assert visits.sum() == 20_000
    assert np.abs(visits / 20_000 - odds / odds.sum()).sum() / 2 < 0.04


def test_draws_are_calibrated_where_expected_counts_are_not():
    ranks, naive = [], []
    for seed in range(25):
        problem = soft_aggregation.problem(6, 3, 3, overlap=1.0, seed=seed)
        model = bd.fit(problem.log(400, seed), features=problem.features)
        rows, probe = model.layout.rows, np.append(np.cos(2.0 * np.arange(6)), [0, 0])
        counts = model.prior + np.bincount(model.links.outcome, model.shares, len(model.prior))
        for found, posterior in [
            (ranks, model),
            (naive, bd.DirichletPosterior(model.layout, counts, counts)),
        ]:
            drawn = rows.total(posterior.sample(200).probability.T * probe[rows.next_state])
            found.extend((drawn < problem.factors @ probe[:6]).mean(axis=0))
    assert stats.kstest(ranks, "uniform").pvalue > 0.01
    assert np.mean(np.abs(np.array(ranks) - 0.5) < 0.45) > 0.82
    assert np.mean(np.abs(np.array(naive) - 0.5) < 0.45) < 0.75


def test_draws_come_from_the_seed(overlapping):
    first, again, other = (overlapping.sample(20, seed=seed).probability for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()

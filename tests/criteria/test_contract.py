"""What every criterion must do, on every kind of posterior."""

from functools import cache

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import bayes_drrl as bd
from bayes_drrl.criteria.criterion import Task
from bayes_drrl.planning.bellman import Bellman
from tests.problems import garnet, log_of, rewired


class Contaminated(bd.RowCriterion):
    """A user's own criterion: a tenth of the mass goes to the worst outcome."""

    def value_rows(self, probability, outcome):
        tilted = 0.9 * probability
        tilted[np.arange(len(outcome)), outcome.argmin(axis=1)] += 0.1
        return (tilted * outcome).sum(axis=1), tilted


CRITERIA = {
    "mean": bd.Mean(),
    "var": bd.VaR(confidence=0.9),
    "var at alpha": bd.VaR(alpha=0.1),
    "gaussian var": bd.GaussianVaR(confidence=0.9),
    "cvar": bd.CVaR(alpha=0.1),
    "worst case": bd.WorstCase(),
    "l1": bd.L1Ball(0.3),
    "weighted l1": bd.L1Ball(0.3, weights=2.0),
    "l1 off the support": bd.L1Ball(0.3, leave_support=True),
    "linf": bd.LinfBall(0.1),
    "kl": bd.KLBall(0.1),
    "intervals": bd.Intervals(0.0, 1.0),
    "l1 region": bd.CredibleRegion("l1", 0.9),
    "weighted l1 region": bd.CredibleRegion("l1", 0.9, weighted=True),
    "linf region": bd.CredibleRegion("linf", 0.9),
    "weighted linf region": bd.CredibleRegion("linf", 0.9, weighted=True),
    "kl region": bd.CredibleRegion("kl", 0.9),
    "hoeffding": bd.Hoeffding(0.9),
    "convex set": bd.ConvexSet(lambda p, centre: [cp.norm2(p - centre) <= 0.1]),
    "own criterion": Contaminated(),
}

BASE = garnet(states=4, actions=2, successors=2)
CHAINS = {
    "mixing": BASE,
    "periodic": rewired(BASE, np.array([[2, 3], [2, 3], [0, 1], [0, 1]])[:, None]),
    "two closed classes": rewired(BASE, np.array([[0, 1], [0, 1], [2, 3], [2, 3]])[:, None]),
}


def cautious(problem):
    """The problem as a log, so that every row has the unseen outcome."""
    lines = [
        (at[0], at[1], problem.reward[at], problem.next_state[at], problem.concentration[at])
        for at in np.ndindex(problem.reward.shape)
    ]
    return bd.fit(log_of(*lines))


def uncertain_rewards(problem):
    """Draws that each have rewards of their own."""
    draws = problem.draws(200)
    draw, state, action, successor = np.indices(draws.shape).reshape(4, -1)
    noise = np.random.default_rng(1).normal(0, 0.3, draws.size)
    table = {
        "draw": draw,
        "state": state,
        "action": action,
        "next_state": problem.next_state[state, action, successor],
        "probability": draws.ravel(),
        "reward": problem.reward[state, action, successor] + noise,
    }
    return bd.read_mdp(pd.DataFrame(table))


KINDS = {
    "point": lambda problem: problem.mdp(),
    "dirichlet": lambda problem: problem.dirichlet(),
    "cautious": cautious,
    "draws": lambda problem: problem.sampled(200),
    "draws of rewards": uncertain_rewards,
}
PAIRS = [
    (name, kind)
    for name in CRITERIA
    for kind in KINDS
    if name != "hoeffding" or kind in ("dirichlet", "cautious")
]
MONOTONE_PAIRS = [(name, kind) for name, kind in PAIRS if name != "gaussian var"]


@cache
def model_of(kind, chain="mixing"):
    return KINDS[kind](CHAINS[chain])


def best_of(solution):
    """The operator's answer to the solution's own values."""
    return solution.q.max("action").values


@pytest.mark.parametrize(("name", "kind"), MONOTONE_PAIRS)
def test_the_operator_is_monotone_shifts_with_constants_and_contracts(name, kind):
    model, random = model_of(kind), np.random.default_rng(0)
    task = Task(pilot=lambda criterion: model.layout.rows.reward)
    operator = Bellman(CRITERIA[name].backup(model, task), discount=0.9).sweep

    for _ in range(3):
        value, other = random.normal(0, 5, (2, 4))
        swept = operator(value)
        assert (operator(np.maximum(value, other)) >= swept - 1e-6).all()
        assert operator(value + 100) == pytest.approx(swept + 90, abs=1e-6)
        assert np.abs(operator(other) - swept).max() <= 0.9 * np.abs(other - value).max() + 1e-6


@pytest.mark.parametrize(("name", "kind"), PAIRS)
def test_a_robust_value_never_exceeds_the_mean(name, kind):
    robust, mean = (bd.solve(model_of(kind), c, discount=0.9) for c in (CRITERIA[name], bd.Mean()))
    assert (robust.values <= mean.values + robust.error_bound + mean.error_bound + 1e-9).all()


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize(("name", "kind"), PAIRS)
def test_the_error_is_within_tol_at_a_discount_near_one(name, kind, chain):
    solution = bd.solve(model_of(kind, chain), CRITERIA[name], discount=0.9999)

    value = solution.values[0]
    tolerance = 1e-6 * np.abs(value).max()
    # For a contraction, the error is at most the residual over 1 − γ.
    assert np.abs(best_of(solution) - value).max() / (1 - 0.9999) <= tolerance
    assert solution.error_bound <= tolerance


@pytest.mark.parametrize(("name", "kind"), MONOTONE_PAIRS)
@pytest.mark.parametrize("timing", [{"discount": 0.9}, {"horizon": 1}], ids=["endless", "one step"])
def test_the_policy_earns_its_objective_in_the_worst_case_model(name, kind, timing):
    solution = bd.solve(model_of(kind), CRITERIA[name], **timing)
    returns = bd.evaluate(solution, solution.worst_case_model())
    assert returns.mean == pytest.approx(solution.objective, rel=2e-6)


@pytest.mark.parametrize("name", CRITERIA)
def test_constant_rewards_are_worth_the_same_under_every_criterion(name):
    for concentration in (np.eye(3), np.ones((3, 3))):
        model = bd.DirichletPosterior.from_arrays(concentration[:, None], reward=1)
        assert bd.solve(model, CRITERIA[name], discount=0.9).values == pytest.approx(10)

"""Long horizons, against backward induction over every step."""

import numpy as np
import pytest

import bayes_drrl as bd
from bayes_drrl.planning.solve import Problem
from bayes_drrl.problem.timing import Timing
from tests.planning.pits import with_pits
from tests.problems import garnet, random_transitions, rewired

HORIZON = 2000


def model_of(shape, seed):
    if shape == "logged":
        return bd.fit(bd.read_log(random_transitions(seed, length=300, ending=0.1 * (seed % 2))))
    problem, third = garnet(12, 2, 1 if shape == "deterministic" else 3, seed), np.arange(12) // 4
    if shape == "periodic":
        problem = rewired(problem, problem.next_state % 4 + 4 * ((third[:, None, None] + 1) % 3))
    if shape in ("closed classes", "gamble"):
        next_state = problem.next_state % 4 + 4 * third[:, None, None]
        if shape == "gamble":
            next_state[:4, :, :2] = [4, 8]
        problem = rewired(problem, next_state)
    return problem.dirichlet(
        terminated=(np.arange(3) == 0)[None, None] if shape == "ending" else False
    )


@pytest.mark.parametrize("discount", [1, 0.9995, 0.9])
@pytest.mark.parametrize("criterion", [bd.Mean(), bd.L1Ball(0.1), bd.KLBall(0.01)], ids=repr)
@pytest.mark.parametrize(
    "shape", ["mixing", "deterministic", "periodic", "closed classes", "gamble", "ending", "logged"]
)
def test_the_values_are_those_of_every_step(shape, criterion, discount):
    model = model_of(shape, seed=1)

    solution = bd.solve(model, criterion, discount=discount, horizon=HORIZON)

    exact = Problem(model, Timing(discount, HORIZON), tol=0).solve(criterion)
    assert np.abs(solution.values - exact.values).max() <= solution.error_bound
    assert solution.error_bound <= 1e-6 * np.abs(exact.values).max()
    for step in (0, 1, 2, HORIZON - 1):
        best = np.take_along_axis(
            exact.q_values(model.states, step), solution.advised[step, :, None], 1
        )
        assert np.nan_to_num(best[:, 0] - exact.values[step]) == pytest.approx(0, abs=1e-6)
    if discount == 1 and not (shape == "gamble" and isinstance(criterion, bd.KLBall)):
        assert solution.sweeps < HORIZON / 3


@pytest.mark.parametrize("criterion", [bd.Mean(), bd.KLBall(0.1)], ids=repr)
def test_an_investment_that_pays_only_over_a_long_horizon_is_found(criterion):
    """State 0 pays 1 a step. For 3,000 one can move to state 1, which pays 2."""
    model = bd.MDP.from_arrays(np.ones((2, 2, 1)), [[1, -3000], [2, 2]], [[[0], [1]], [[1], [1]]])

    solution = bd.solve(model, criterion, horizon=100_000, initial={0: 1})

    assert solution.objective == pytest.approx(2 * 99_999 - 3000, rel=1e-12)
    assert solution.advised[[0, -3003, -3001, -1], 0].tolist() == [1, 1, 0, 0]
    assert solution.sweeps < 10_000


@pytest.mark.parametrize("criterion", [bd.Mean(), bd.VaR(), bd.CVaR(alpha=0.1)], ids=repr)
@pytest.mark.parametrize("shape", ["mixing", "ending", "logged"])
def test_a_very_long_horizon_takes_few_sweeps(criterion, shape):
    assert bd.solve(model_of(shape, 0), criterion, horizon=100_000).sweeps < 1000


def test_a_held_policy_is_not_mistaken_for_the_best():
    model, policy = garnet().mdp(), np.zeros(6, int)
    solution = bd.solve(model, bd.Mean(), horizon=HORIZON, policy=policy)
    assert solution.objective == pytest.approx(bd.evaluate(policy, model, horizon=HORIZON).mean)
    assert solution.sweeps < HORIZON / 3


def test_a_huge_penalty_neither_hides_nor_blurs_the_turnpike():
    problem, criterion = garnet(8), bd.VaR(alpha=0.1)
    solution = bd.solve(with_pits(problem, 1e9).dirichlet(), criterion, horizon=100_000)
    plain = bd.solve(problem.dirichlet(), criterion, horizon=100_000)
    np.testing.assert_allclose(solution.values[:, :8], plain.values, rtol=1e-8)
    assert solution.sweeps < 1000


@pytest.mark.parametrize(
    "criterion", [bd.CVaR(), bd.SoftRobust(), bd.WorstCase(), bd.VaR(alpha=0.01)], ids=repr
)
def test_a_turnpike_heeds_an_action_that_no_sweep_has_backed_up(criterion):
    """Staying pays 1 a step. Paying 1,000 once leads to a state that pays 2."""
    moves = np.array([[[1.0, 0], [0, 1]], [[0, 1], [0, 1]]])
    draws = np.broadcast_to(moves, (10_000, 2, 2, 2))
    posterior = bd.SampledPosterior.from_arrays(draws, [[1, -1000], [2, 2]])
    assert bd.solve(posterior, criterion, horizon=5000).values[0, 0] == pytest.approx(
        2 * 4999 - 1000
    )

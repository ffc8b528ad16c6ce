"""The error bound, on the chains and operators that defeat simpler solvers."""

from unittest.mock import Mock

import numpy as np
import pytest
import scipy.sparse.linalg

import bayes_drrl as bd
from bayes_drrl.criteria.criterion import Task
from bayes_drrl.planning.bellman import Bellman
from bayes_drrl.planning.nature import Nature
from tests.problems import garnet, grid, random_transitions, rewired
from tests.reference import optimal_value, value_iteration

DISCOUNTS = [0.9, 0.99, 0.9999]


def assert_within_bound(solution, exact, tol=1e-6):
    scale = np.abs(exact).max()
    rounding = 1e-14 * scale / (1 - solution.discount)  # That of the reference.
    assert np.abs(solution.values[0] - exact).max() <= solution.error_bound + rounding
    assert solution.error_bound <= tol * scale


def test_values_are_right_although_the_policy_settles_at_once():
    model = bd.MDP.from_arrays([[[0.9, 0.1]], [[0.1, 0.9]]], [[1], [0]])
    value = bd.solve(model, bd.Mean(), discount=0.99).values[0]
    assert value == pytest.approx([52.4038, 47.5962], abs=1e-4)


def test_no_cap_on_iterations_cuts_the_value_short():
    model = bd.MDP.from_arrays([[[1]]], 1)
    assert bd.solve(model, bd.Mean(), discount=0.999).objective == pytest.approx(1000)


def test_a_forbidden_action_is_not_free():
    model = bd.MDP.from_arrays([[[0], [1]]], [[0, -1]])
    assert bd.solve(model, bd.Mean(), discount=0.9).objective == pytest.approx(-10)


@pytest.mark.parametrize("tol", [0.1, 1e-6])
@pytest.mark.parametrize("discount", [0, *DISCOUNTS])
@pytest.mark.parametrize("chain", ["mixing", "deterministic", "periodic", "closed classes"])
def test_the_error_bound_holds(chain, discount, tol):
    for seed in range(5):
        problem = garnet(12, 3, 1 if chain == "deterministic" else 3, seed)
        third = np.arange(12)[:, None, None] // 4
        if chain == "periodic":
            problem = rewired(problem, problem.next_state % 4 + 4 * ((third + 1) % 3))
        if chain == "closed classes":
            problem = rewired(problem, problem.next_state % 4 + 4 * third)

        solution = bd.solve(problem.mdp(), bd.Mean(), discount=discount, tol=tol)

        assert_within_bound(solution, optimal_value(*problem.dense(), discount), tol)


@pytest.mark.parametrize("discount", DISCOUNTS)
@pytest.mark.parametrize("rank", [0, 2], ids=["max-min", "quantile"])
def test_jumps_do_not_cycle_where_nature_answers(rank, discount):
    for seed in range(60):
        problem = garnet(2 + seed % 7, 3, 2, seed, visits=0)
        reward = np.random.default_rng(seed).normal(size=problem.reward.shape)
        problem = problem._replace(reward=reward, concentration=0.15 * problem.concentration)
        posterior = problem.sampled(7, seed)

        solution = bd.solve(posterior, bd.VaR(alpha=(rank + 0.5) / 7), discount=discount)

        draws = posterior.probability.T.astype(float).reshape(7, *reward.shape)
        draws /= draws.sum(axis=-1, keepdims=True)
        value = solution.values[0]
        worth = (draws * (reward + discount * value[problem.next_state])).sum(axis=-1)
        residual = np.sort(worth, axis=0)[rank].max(axis=1) - value
        assert np.abs(residual).max() / (1 - discount) <= 1e-6 * np.abs(value).max()


def test_var_iteration_has_the_fixed_point_of_plain_sweeps():
    problem = garnet(states=10)
    draws = problem.draws(50)

    def operator(value):
        worth = (draws * (problem.reward + 0.9 * value[problem.next_state])).sum(axis=-1)
        return np.sort(worth, axis=0)[5].max(axis=1)

    solution = bd.solve(problem.sampled(50), bd.VaR(alpha=0.1), discount=0.9)
    assert solution.values[0] == pytest.approx(value_iteration(operator, 10), rel=1e-6)


@pytest.mark.parametrize("discount", [0.999, 1])
def test_news_crosses_a_long_deterministic_chain(discount):
    place = np.arange(1000)
    left_or_right = np.stack([place - 1, place + 1], axis=1).clip(0, 999)[..., None]
    wins = np.zeros((1000, 2), bool)
    wins[-1, 1] = True
    model = bd.MDP.from_arrays(np.ones((1000, 2, 1)), wins, left_or_right, terminated=wins)

    solution = bd.solve(model, bd.Mean(), discount=discount)

    assert solution.values[0] == pytest.approx(discount ** place[::-1], abs=1e-6)
    assert (solution.policy == 1).all()


@pytest.fixture
def sparse_lu(monkeypatch):
    """Records the calls to sparse LU."""
    spy = Mock(wraps=scipy.sparse.linalg.splu)
    monkeypatch.setattr(scipy.sparse.linalg, "splu", spy)
    return spy


def test_one_long_queue_does_not_send_a_well_mixed_model_to_sparse_lu(sparse_lu):
    random = np.random.default_rng(0)
    next_state = random.integers(400, 3000, (3000, 1, 5))
    next_state[:400], next_state[400:420, :, 0] = np.arange(1, 401)[:, None, None], 0
    model = bd.MDP.from_arrays(np.full((3000, 1, 5), 0.2), random.random((3000, 1)), next_state)

    solution = bd.solve(model, bd.Mean(), discount=0.95)

    assert bd.evaluate(solution, model).mean == pytest.approx(solution.objective)
    assert not sparse_lu.called, "Its factors would be nearly dense."


@pytest.mark.parametrize("numbering", ["in order", "shuffled"])
def test_a_slowly_mixing_walk_is_solved_in_any_numbering(numbering, sparse_lu):
    place = np.arange(1200)
    name = np.random.default_rng(0).permutation(place) if numbering == "shuffled" else place
    neighbours = np.empty((1200, 1, 2), int)
    neighbours[name, 0] = name[np.stack([place - 1, place + 1], axis=1) % 1200]
    # On a ring, a cosine is an eigenvector of the walk.
    waves, reward, exact = np.arange(1, 600)[:, None], np.empty(1200), np.empty(1200)
    modes = np.cos(2 * np.pi * waves * place / 1200)
    reward[name] = modes.sum(axis=0)
    exact[name] = (modes / (1 - 0.99999 * np.cos(2 * np.pi * waves / 1200))).sum(axis=0)
    model = bd.MDP.from_arrays(np.full((1200, 1, 2), 0.5), reward[:, None], neighbours)

    assert_within_bound(bd.solve(model, bd.Mean(), discount=0.99999), exact)
    assert sparse_lu.called, "The walk was meant to reach sparse LU."


def test_a_slippery_grid_has_the_values_of_policy_iteration():
    probability, next_state = grid(side=15)
    reward = np.random.default_rng(0).random((225, 4)) ** 20
    moves = np.einsum("sak,sakn->san", probability, np.eye(225)[next_state])
    model = bd.MDP.from_arrays(probability, reward, next_state)
    solution = bd.solve(model, bd.Mean(), discount=0.9999)
    assert_within_bound(solution, optimal_value(moves, reward, 0.9999))


@pytest.mark.parametrize(
    "criterion",
    [
        bd.Mean(),
        bd.KLBall(0.2),
        bd.VaR(),
        bd.VaR(alpha=0.8),
        bd.L1Ball(0.4),
        bd.L1Ball(0.4, weights=2.0),
        bd.LinfBall(0.1),
        bd.WorstCase(),
        bd.CVaR(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("ending", [0, 0.2])
@pytest.mark.parametrize("draws", [0, 400])
def test_skipping_hopeless_actions_changes_no_sweep(criterion, ending, draws, monkeypatch):
    monkeypatch.setattr("bayes_drrl.planning.choosing._WORTH_SKIPPING", 0)
    posterior = bd.fit(bd.read_log(random_transitions(0, 8, 6, length=400, ending=ending)))
    posterior = posterior.sample(draws) if draws else posterior
    skipping = Bellman(criterion.backup(posterior, Task()), discount=0.9)
    random, value = np.random.default_rng(0), np.zeros(9)

    for size in 10 ** random.uniform(-3, 1, 100):
        value = value + size * (random.normal(size=9) + random.normal(0, 3))
        fresh = Bellman(criterion.backup(posterior, Task()), discount=0.9)
        best = np.maximum.reduceat(
            Nature([fresh.backup]).answer(0, value, 0.9).row_values, fresh.layout.choices.start[:-1]
        )
        assert skipping.sweep(value) == pytest.approx(best, abs=1e-6)
        assert fresh.sweep(value) == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize(
    "criterion", [bd.CVaR(), bd.SoftRobust(), bd.VaR(alpha=0.05), bd.WorstCase()], ids=repr
)
def test_an_action_that_was_hopeless_at_the_horizon_is_still_found_before_it(criterion):
    posterior = garnet(60, 4, 6).dirichlet().sample(400)
    skipping = Bellman(criterion.backup(posterior, Task()), discount=1)
    every, value = Nature([criterion.backup(posterior, Task())]), np.zeros(60)

    for _ in range(10):
        best = every.answer(0, value, 1).row_values.reshape(60, 4).max(axis=1)
        assert skipping.sweep(value) == pytest.approx(best)
        value = best


@pytest.mark.parametrize("seed", range(3))
def test_a_deterministic_game_takes_far_fewer_sweeps_than_value_iteration(seed, monkeypatch):
    random, shape = np.random.default_rng(seed), (1500, 3, 3)
    reward, next_state = random.random(shape), random.integers(0, 1500, shape)
    model = bd.DirichletPosterior.from_arrays(np.ones(shape), reward, next_state)
    sweeps = Mock(wraps=Bellman.sweep)
    monkeypatch.setattr(Bellman, "sweep", lambda *arguments: sweeps(*arguments))

    solution = bd.solve(model, bd.WorstCase(), discount=0.99)

    exact = value_iteration(lambda value: (reward + 0.99 * value[next_state]).min(2).max(1), 1500)
    assert_within_bound(solution, exact)
    assert sweeps.call_count < 100  # Value iteration takes over a thousand.


@pytest.mark.parametrize("discount", [0.999, 0.9999])
def test_a_game_along_a_corridor_reaches_its_fixed_point(discount):
    random, shape = np.random.default_rng(0), (300, 3, 3)
    next_state = (np.arange(300)[:, None, None] + random.integers(-2, 3, shape)).clip(0, 299)
    reward = random.random(shape)
    model = bd.DirichletPosterior.from_arrays(np.ones(shape), reward, next_state)

    value = bd.solve(model, bd.WorstCase(), discount=discount).values[0]

    residual = (reward + discount * value[next_state]).min(2).max(1) - value
    assert np.abs(residual).max() <= 2e-6 * (1 - discount) * value.max()


@pytest.mark.parametrize("successors", [2, 10])
def test_a_large_mean_model_is_within_its_bound(successors):
    problem = garnet(2500, 3, successors)

    def operator(value):
        outcomes = problem.reward + 0.9 * value[problem.next_state]
        return (problem.mean * outcomes).sum(axis=-1).max(axis=-1)

    solution = bd.solve(problem.mdp(), bd.Mean(), discount=0.9)
    assert_within_bound(solution, value_iteration(operator, 2500))


def test_a_tolerance_below_rounding_is_refused():
    with pytest.raises(bd.ConvergenceError, match="Raise tol"):
        bd.solve(garnet().mdp(), bd.Mean(), discount=0.9999, tol=1e-14)


def test_an_operator_without_a_fixed_point_raises():
    class Restless(bd.RowCriterion):
        monotone = False

        def value_rows(self, probability, outcome):
            return 1.0 * (outcome[:, 0] < 0.5), probability

    with pytest.raises(bd.ConvergenceError, match="need not have a fixed point"):
        bd.solve(bd.MDP.from_arrays([[[1]]], 0), Restless(), discount=0.9)

"""The marginal sensitivity model, against logs that do have a hidden cause."""

import numpy as np
import pandas as pd
import pytest

import bayes_drrl as bd
from bayes_drrl.fitting.steps import by_step
from tests.problems import log_of
from tests.reference import policy_value

ODDS, DISCOUNT, STATES = 2.0, 0.8, 3
TREAT = dict.fromkeys(range(STATES), 1)


@pytest.mark.parametrize("solver", ["kernel", "cvxpy"])
def test_the_worked_example(solver):
    log = log_of((0, "treat", 1, None, 60), (0, "treat", 0, None, 40), (0, "wait", 0, None, 100))
    posterior, criterion = bd.fit(log, bd.Cautious(0)), bd.Confounded(2, solver=solver)
    assert bd.solve(posterior, criterion, discount=1).objective == pytest.approx(0.45)
    assert bd.solve(posterior, bd.Confounded(1), discount=1).objective == pytest.approx(0.6)


def test_an_action_that_was_always_taken_cannot_be_confounded():
    posterior = bd.fit(log_of((0, 0, 1, None, 6), (0, 0, 0, None, 4)), bd.Cautious(0))
    assert bd.solve(posterior, bd.Confounded(9), horizon=1).objective == pytest.approx(0.6)


def test_a_model_with_no_log_takes_the_propensity_or_the_widest_limits():
    model = bd.MDP.from_arrays([[[0.4, 0.6]]], [[[0, 1]]], 0)
    assert bd.solve(model, bd.Confounded(2, 0.5), horizon=1).objective == pytest.approx(0.45)
    assert bd.solve(model, bd.Confounded(2), horizon=1).objective == pytest.approx(0.3)
    with pytest.raises(bd.InputError, match="propensity of state 0, action 0 is 2"):
        bd.solve(model, bd.Confounded(2, 2), horizon=1)
    with pytest.raises(bd.InputError, match="odds must be"):
        bd.Confounded(0.5)


def simulated(cause, treats, moves, reward, size=400_000):
    """Transitions of a world with a hidden cause, which the log leaves out.

    `cause` and `treats` are (state, cause) chances, and `moves` is (state, cause, action, next).
    """
    random = np.random.default_rng(0)

    def pick(chances):
        return (random.random((size, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)

    state = random.integers(0, STATES, size)
    hidden = pick(cause[state])
    action = (random.random(size) < treats[state, hidden]).astype(int)
    reached = pick(moves[state, hidden, action])
    columns = {"state": state, "action": action, "next_state": reached, "reward": reward[reached]}
    return bd.fit(bd.read_log(pd.DataFrame(columns)), bd.Cautious(0))


def true_value(cause, moves, reward):
    """Of always treating."""
    marginal = np.einsum("su,suan->san", cause, moves)
    return policy_value(marginal, marginal @ reward, np.eye(2)[[1] * STATES], DISCOUNT)


def extreme_cause(usual):
    """Two values that multiply and divide the odds of treating by ODDS, and keep its chance."""
    odds = (usual / (1 - usual))[:, None] * [ODDS, 1 / ODDS]
    treats = odds / (1 + odds)
    often = (usual - treats[:, 1]) / (treats[:, 0] - treats[:, 1])
    return np.stack([often, 1 - often], axis=1), treats


@pytest.mark.parametrize("seed", range(5))
def test_the_bound_holds_under_a_hidden_cause_of_that_strength(seed):
    random = np.random.default_rng(seed)
    cause, treats = extreme_cause(random.uniform(0.2, 0.8, STATES))
    moves, reward = random.dirichlet([0.5] * STATES, (STATES, 2, 2)), random.random(STATES)
    posterior = simulated(cause, treats, moves, reward, size=100_000)

    bound = bd.solve(posterior, bd.Confounded(ODDS), discount=DISCOUNT, policy=TREAT)

    assert (bound.values[0] <= true_value(cause, moves, reward)).all()


def test_the_worst_hidden_cause_attains_the_bound():
    # The cause that makes treatment likelier is also all that leads to the best state.
    cause, treats = extreme_cause(np.array([0.3, 0.5, 0.7]))
    moves = np.broadcast_to(np.array([[0, 0, 1], [0.5, 0.5, 0]])[:, None], (STATES, 2, 2, STATES))
    reward = np.array([0.0, 0.2, 1.0])
    posterior, truth = simulated(cause, treats, moves, reward), true_value(cause, moves, reward)

    naive, bound = (
        bd.solve(posterior, criterion, discount=DISCOUNT, policy=TREAT).values[0]
        for criterion in (bd.Mean(), bd.Confounded(ODDS))
    )

    assert (naive > truth + 0.5).all()
    assert bound == pytest.approx(truth, abs=0.02)


def test_the_propensity_is_that_of_the_step_and_practice_does_not_move():
    # In state 0, everyone is treated at step 0 and half at step 1. Nobody starts in state 1.
    lines = [(0, 1, 1, 30, 0), (0, 1, 0, 20, 0), (0, 1, 1, 30, 1), (0, 1, 0, 20, 1)]
    lines += [(0, 0, 0, 50, 1), (1, 0, 1, 10, 1), (1, 0, 0, 10, 1), (1, 1, 0.5, 20, 1)]
    frame = pd.DataFrame(lines, columns=["state", "action", "reward", "count", "step"])
    log = bd.read_log(frame.assign(next_state=0, terminated=True))
    pooled = bd.fit(log, bd.Cautious(0))

    own, shared = (
        bd.solve(by_step(pooled, log, 2, differ), bd.Confounded(2), horizon=2).values
        for differ in (True, False)
    )

    mean = bd.solve(by_step(pooled, log, 2, True), bd.Mean(), horizon=2).values
    assert own[0] == pytest.approx(mean[0])
    assert own[1, 0] == pytest.approx(0.75 * mean[1, 0], rel=1e-2)
    assert shared[0, 1] == pytest.approx(0.5)
    assert 0.45 < shared[0, 0] == shared[1, 0] < 0.6


@pytest.mark.parametrize("odds", [1.2, 2, 5])
@pytest.mark.parametrize("law", ["normal", "exponential", "lognormal", "uniform"])
def test_the_bound_covers_the_tails_of_noisy_rewards(odds, law):
    reward = -getattr(np.random.default_rng(0), law)(size=4000)
    frame = {"state": 0, "action": 0, "next_state": 0, "reward": reward}
    posterior = bd.fit(bd.read_log(pd.DataFrame(frame)), bd.Cautious(0))
    # The worst cause gives the weight `odds` to the lowest rewards, and its inverse to the rest.
    is_low = (np.arange(4000) + 0.5) / 4000 < 1 / (1 + odds)
    harm = reward.mean() - np.average(np.sort(reward), weights=np.where(is_low, odds, 1 / odds))

    bound = bd.solve(posterior, bd.Confounded(odds, propensity=0), horizon=1).objective

    assert harm < reward.mean() - bound
    assert reward.mean() - bound == pytest.approx(reward.std() * (odds - 1) / odds**0.5, rel=0.02)


def test_so_does_it_for_averaged_rewards_and_for_stored_draws(tmp_path):
    frame = {
        "state": [0],
        "action": 0,
        "next_state": 0,
        "reward": 0.0,
        "reward_sd": 1,
        "count": 900,
    }
    posterior = bd.fit(bd.read_log(pd.DataFrame(frame)), bd.Cautious(0))
    bd.save(posterior, tmp_path / "model.nc")
    for model in (posterior, posterior.sample(500), bd.load(tmp_path / "model.nc")):
        bound = bd.solve(model, bd.Confounded(5, propensity=0), horizon=1).objective
        assert bound == pytest.approx(-4 / 5**0.5, rel=0.02)


def test_two_exact_rewards_stay_exact_beside_noisy_ones():
    reward = np.append(np.arange(100) >= 5, np.random.default_rng(0).normal(size=100))
    frame = {"state": 0, "action": np.arange(200) // 100, "next_state": 0, "reward": reward}
    posterior = bd.fit(bd.read_log(pd.DataFrame(frame)), bd.Cautious(0))
    bound = bd.solve(posterior, bd.Confounded(3), horizon=1, policy=[0]).objective
    assert bound == pytest.approx(1 - 0.05 * (0.5 + 0.5 * 3))

"""SPIBB, Soft-SPIBB and DUIPI, against dense versions and closed forms."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import bayes_drrl as bd
from bayes_drrl.linear.baselines import duipi, soft_spibb, spibb
from tests.problems import log_of, random_transitions

STATES, ACTIONS, DISCOUNT = 5, 3, 0.9
METHODS = [spibb, soft_spibb, duipi]


class Dense:
    """A log with noisy rewards and a pair that was never tried. The last next state is the end."""

    def __init__(self, seed, ending):
        random, size = np.random.default_rng(seed), 200
        state, action = (
            random.integers(STATES, size=size),
            random.choice(3, size, p=[0.6, 0.3, 0.1]),
        )
        action[(state == 0) & (action == 2)] = 0
        reached = (state + action + random.integers(3, size=size)) % STATES
        reward, ended = random.normal(np.sin(state + 2 * action)), random.random(size) < ending
        columns = {"state": state, "action": action, "reward": reward, "next_state": reached}
        self.log = bd.read_log(pd.DataFrame(columns | {"terminated": ended}))
        self.counts, self.paid, self.squares = sums = np.zeros((3, STATES, ACTIONS, STATES + 1))
        for power, total in enumerate(sums):
            np.add.at(total, (state, action, np.where(ended, STATES, reached)), reward**power)
        self.visits = self.counts.sum(axis=2)
        self.behaviour = self.visits / self.visits.sum(axis=1, keepdims=True)

    def best_value(self, constraints):
        """The linear programme over occupancies x(s, a), in which π = x / Σₐ x."""
        x, visits = cp.Variable((STATES, ACTIONS), nonneg=True), np.maximum(self.visits, 1)
        moves = (self.counts / visits[..., None])[..., :STATES].reshape(-1, STATES)
        flow = cp.sum(x, axis=1) == 1 / STATES + DISCOUNT * moves.T @ cp.vec(x, order="C")
        shift = x - cp.diag(cp.sum(x, axis=1)) @ self.behaviour
        gain = cp.Maximize(cp.sum(cp.multiply(x, self.paid.sum(axis=2) / visits)))
        untried = cp.multiply(self.visits == 0, x) == 0
        return cp.Problem(gain, [flow, untried, *constraints(shift, cp.sum(x, axis=1))]).solve()


@pytest.mark.parametrize("min_count", [0, 5, 15, 1000])
@pytest.mark.parametrize("ending", [0, 0.1])
def test_spibb_is_the_best_policy_that_keeps_the_share_of_rare_pairs(ending, min_count):
    dense = Dense(min_count, ending)
    found, rare = spibb(dense.log, discount=DISCOUNT, min_count=min_count), dense.visits < min_count
    assert found.probability.values[rare] == pytest.approx(dense.behaviour[rare])
    best = dense.best_value(lambda shift, _: [cp.multiply(rare, shift) == 0])
    assert found.objective == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize(("min_count", "share"), [(10, 1), (11, 0.25)])
def test_spibb_frees_a_pair_that_was_logged_exactly_min_count_times(min_count, share):
    log = log_of((0, "usual", 0, None, 30), (0, "rare", 1, None, 10))
    assert spibb(log, discount=1, min_count=min_count).objective == pytest.approx(share)


@pytest.mark.parametrize("epsilon", [0, 0.1, 0.7, 1.5, 100])
@pytest.mark.parametrize("ending", [0, 0.1])
def test_soft_spibb_is_the_best_policy_within_its_budget(ending, epsilon):
    dense = Dense(int(10 * epsilon), ending)
    found = soft_spibb(dense.log, discount=DISCOUNT, epsilon=epsilon, delta=0.5)
    error = np.sqrt(2 * np.log(2 * STATES * ACTIONS / 0.5) / np.maximum(dense.visits, 1))
    spent = (error * np.abs(found.probability.values - dense.behaviour)).sum(axis=1)
    assert spent.max() <= epsilon + 1e-9
    best = dense.best_value(
        lambda shift, mass: [cp.sum(cp.multiply(error, cp.abs(shift)), axis=1) <= epsilon * mass]
    )
    assert found.objective == pytest.approx(best, abs=1e-5)


def dense_duipi(dense, xi, prior, iterations):
    width = STATES + dense.counts[..., -1].any()
    counts, paid, squares = (
        each[..., :width] for each in (dense.counts, dense.paid, dense.squares)
    )
    usual = paid.sum(axis=2) / np.maximum(dense.visits, 1)
    reward = np.where(counts > 0, paid / np.maximum(counts, 1), usual[..., None])
    noise = (squares - paid * reward) / np.maximum(counts * (counts - 1), 1)
    total = (counts + prior).sum(axis=2, keepdims=True)
    chance = (counts + prior) / total
    doubt = chance * (1 - chance) / (total + 1)
    # The first step moves all the probability, so the policy at the start does not matter.
    policy, (q, variance) = np.full((STATES, ACTIONS), 1 / ACTIONS), np.zeros((2, STATES, ACTIONS))
    for t in range(1, iterations + 1):
        worth = reward + DISCOUNT * np.append((policy * q).sum(axis=1), 0)[:width]
        carried = DISCOUNT**2 * np.append((policy**2 * variance).sum(axis=1), 0)[:width]
        q = (chance * worth).sum(axis=2)
        variance = (chance**2 * (carried + noise) + worth**2 * doubt).sum(axis=2)
        score = np.where(dense.visits > 0, q - xi * np.sqrt(variance), -np.inf)
        for row, best in zip(policy, score.argmax(axis=1), strict=True):
            raised = min(row[best] + 1 / t, 1)
            row *= (1 - raised) / max(1 - row[best], 1e-300)
            row[best] = raised
    return policy


@pytest.mark.parametrize("xi", [0, 1, 4])
@pytest.mark.parametrize("ending", [0, 0.1])
def test_duipi_follows_its_dense_recursion(ending, xi):
    for seed, iterations in enumerate([3, 5, 8, 13, 60]):
        dense = Dense(seed, ending)
        found = duipi(dense.log, discount=DISCOUNT, xi=xi, concentration=0.3, iterations=iterations)
        expected = dense_duipi(dense, xi, 0.3, iterations)
        assert found.probability.values == pytest.approx(expected, abs=1e-9)


def test_duipi_gives_up_a_lucky_arm_at_the_xi_that_its_standard_error_says():
    log = log_of((0, "sure", 1, None, 100), (0, "bet", 0, None, 2), (0, "bet", 4, None, 2))
    turn = (2 - 1) / np.sqrt(4 / 3)
    for xi, action in [(0.99 * turn, "bet"), (1.01 * turn, "sure")]:
        assert duipi(log, discount=1, xi=xi, concentration=0).act([0]) == [action]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("discount", [0.9, 1])
def test_the_result_is_a_solution_that_is_silent_where_nothing_was_logged(
    method, discount, tmp_path
):
    log = bd.read_log(random_transitions(0, length=200, ending=0.2))
    solution = method(log, discount=discount, initial={0: 1})
    assert solution.probability.sum("action").values == pytest.approx([1, 1, 1, 1, 1, 0])
    assert bd.evaluate(solution, bd.fit(log), draws=10).mean < 0
    assert solution.objective == solution.value[0]
    bd.save(solution, tmp_path / "solution.nc")
    assert bd.load(tmp_path / "solution.nc").probability.equals(solution.probability)


@pytest.mark.parametrize(
    ("method", "setting"),
    [
        (spibb, "min_count"),
        (soft_spibb, "epsilon"),
        (soft_spibb, "delta"),
        (duipi, "xi"),
        (duipi, "concentration"),
        (duipi, "iterations"),
        *((method, "discount") for method in METHODS),
    ],
)
def test_a_negative_setting_is_named(method, setting):
    with pytest.raises(bd.InputError, match=setting):
        method(Dense(0, 0).log, **{"discount": 0.9, setting: -1})

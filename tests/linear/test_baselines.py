from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

import bayes_drrl as bd
from bayes_drrl.domains import soft_aggregation
from tests.linear.logs import tabular_log, walk_log
from tests.reference import value_iteration


def frequencies(log):
    """(state, action, next state and then the end) chances, and (state, action) rewards."""
    counts, reward = np.zeros((5, 3, 6)), np.zeros((5, 3))
    np.add.at(counts, (log.state, log.action, log.next_state), 1)
    reward[log.state, log.action] = log.reward
    return counts / counts.sum(axis=2, keepdims=True), reward


@pytest.mark.parametrize("ends", [0, 0.1])
def test_rta_with_one_hot_features_is_the_tabular_ball(ends):
    log = tabular_log(0, ends=ends)
    exact = bd.solve(bd.fit(log, bd.Cautious(0)), bd.KLBall(0.2), discount=0.9)
    found = bd.baselines.rta(log, bd.features.one_hot(log), radius=0.2, discount=0.9, ridge=1e-9)
    np.testing.assert_allclose(found.q_values(log.points), exact.q, atol=1e-4)


@pytest.mark.parametrize("by_step", [False, True])
def test_rta_is_not_robust_where_no_pair_repeats(by_step):
    log = walk_log(0)
    settings = {"features": bd.features.anchors(log, 5), "horizon": 4, "by_step": by_step}
    plain = bd.drvi_l(log, radius=0, **settings)
    assert bd.baselines.rta(log, radius=1, **settings).values == pytest.approx(plain.values)


def test_rta_is_more_cautious_than_robustifying_the_factors():
    problem = soft_aggregation.problem()
    settings = {"log": problem.log(100_000), "features": problem.features, "discount": 0.9}
    pairs, factors = (each(radius=0.1, **settings) for each in (bd.baselines.rta, bd.drvi_l))
    assert (pairs.values < factors.values).all()


@pytest.mark.parametrize("ends", [0, 0.1])
def test_rapi_finds_the_fixed_point_under_contamination(ends):
    log = tabular_log(1, ends=ends)
    chance, reward = frequencies(log)

    def operator(value):
        ahead = np.append(value, 0 if ends else value.max())
        return (reward + 0.9 * (0.8 * chance @ ahead + 0.2 * ahead.min())).max(axis=1)

    features = bd.features.one_hot(log)
    found = bd.baselines.rapi(log, features, contamination=0.2, discount=0.9, ridge=1e-9)
    assert found.values[0] == pytest.approx(value_iteration(operator, 5), abs=1e-4)


class CellQuantile:
    """The exact quantile of the targets that share a state."""

    def __init__(self, level):
        self.level = level

    def get_params(self, deep):
        return {"level": self.level}

    def fit(self, states, target):
        cells = (target[states[:, 0] == state] for state in range(5))
        self.found = np.array([np.quantile(c, self.level, method="inverted_cdf") for c in cells])
        return self

    def predict(self, states):
        return self.found[states[:, 0].astype(int)]


def test_rfqi_with_exact_regressors_solves_the_total_variation_program():
    tree = pytest.importorskip("sklearn.tree").DecisionTreeRegressor()
    log = tabular_log(2, 600, ends=0.1)
    chance, reward = frequencies(log)
    exact = {"regressor": tree, "quantile_regressor": CellQuantile(0.8), "support": 0}
    found = bd.baselines.rfqi(log, radius=0.2, discount=0.5, iterations=25, **exact)
    q = found.q_values(np.arange(5))
    ahead = np.append(q.max(axis=1), 0)
    for pair in np.ndindex(5, 3):
        # Nature takes up to 0.2 of the mass, and gives it to the worst state.
        bounds = [(0, most) for most in chance[pair]]
        loss = linprog(ahead.min() - ahead, [np.ones(6)], [0.2], bounds=bounds).fun
        assert q[pair] == pytest.approx(
            reward[pair] + 0.5 * (chance[pair] @ ahead + loss), abs=1e-5
        )


def test_rfqi_keeps_to_supported_actions_and_follows_an_offset():
    pytest.importorskip("sklearn")
    log = walk_log(0, 600)
    log = log.take((log.action == 1) == (log.points[log.state] > 0.5))
    log = replace(log, count=np.full(len(log), 2.0))
    plain, moved = (
        bd.baselines.rfqi(each, radius=0.1, discount=0.5, iterations=3)
        for each in (log, replace(log, reward=log.reward - 50))
    )
    assert plain.act([0.1, 0.9]).tolist() == [0, 1]
    assert np.isnan(plain.q_values(0.1)).tolist() == [[False, True]]
    np.testing.assert_allclose(
        moved.q_values([0.1, 0.9]) + 100, plain.q_values([0.1, 0.9]), atol=0.01
    )
    with pytest.raises(ValueError, match="below 1"):
        bd.baselines.rfqi(log, radius=0.1, discount=1)

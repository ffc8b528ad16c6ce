import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import bayes_drrl as bd
from bayes_drrl.domains import put_option as put

SETTINGS = {"features": put.features(61), "horizon": put.HORIZON, "payoffs": put.PAYOFFS}


@pytest.fixture(scope="module")
def log():
    return put.log(1000)


def returns(solution, chances):
    return np.array([bd.evaluate(solution, put.model(p)).mean for p in chances])


@pytest.mark.parametrize(
    ("radius", "value", "shifted"),
    [
        (0, 3.684339, [3.684, 2.229, 1.191, 0.205]),
        (0.01, 2.257490, [3.189, 2.520, 1.906, 0.994]),
        (0.05, 1.635753, [2.437, 2.156, 1.891, 1.481]),
    ],
)
def test_the_exact_solution(radius, value, shifted):
    solution = bd.solve(put.model(), bd.KLBall(radius), horizon=put.HORIZON)
    assert solution.objective == pytest.approx(value, abs=1e-6)
    assert returns(solution, [0.5, 0.55, 0.6, 0.7]) == pytest.approx(shifted, abs=1e-3)


def test_the_log_holds_for_the_whole_horizon():
    log = put.log(500, p=0.7)
    assert len(log) == 500 * put.HORIZON
    assert set(log.actions[log.action]) == {"hold"}
    assert np.mean(log.next_state >= log.state) == pytest.approx(0.7, abs=0.02)


def test_both_posteriors_estimate_the_robust_value(log):
    assert bd.drvi_l(log, radius=0.01, **SETTINGS).objective == pytest.approx(2.257, abs=0.1)
    factors = bd.fit(log, features=put.features(61), payoffs=put.PAYOFFS)
    solution = bd.solve(factors, bd.KLBall(0.01), horizon=put.HORIZON)
    assert solution.objective == pytest.approx(2.257, abs=0.1)


@pytest.mark.parametrize("method", [bd.drvi_l, bd.pdrvi_l])
def test_the_robust_policy_beats_pevi_once_prices_rise_more(log, method):
    chances = [0.5, 0.56, 0.6, 0.7]
    robust = returns(method(log, radius=0.01, **SETTINGS), chances)
    assert (robust > returns(bd.pevi(log, **SETTINGS), chances)).tolist() == [0, 1, 1, 1]


def test_each_factor_agrees_with_a_bounded_search(log):
    solution, anchors = bd.drvi_l(log, radius=0.01, **SETTINGS), np.linspace(80, 140, 61)
    mix = put.features(61)(log.points[log.state], ["hold"] * len(log)).toarray()
    by_transition = np.linalg.solve(mix.T @ mix + np.eye(61), mix.T)
    weights = np.array([np.bincount(log.next_state, each, 601) for each in by_transition])

    def loss(beta, signed, value):
        return beta * (np.log1p(np.clip(signed @ np.expm1(-value / beta), -1 + 1e-16, 0)) + 0.01)

    gaps = []
    for step, value in enumerate(solution.values[1:]):
        for signed, ours in zip(weights, solution.q_values(anchors, step)[:, 0], strict=True):
            best = minimize_scalar(loss, bounds=(0.01, 100), args=(signed, value), method="bounded")
            if 0.0101 < best.x < 99 and 0 <= -best.fun <= signed @ value:
                gaps.append(abs(ours + best.fun))
    assert len(gaps) > 500
    assert max(gaps) < 1e-4


def test_draws_mix_well_though_transitions_repeat(log):
    factors = bd.fit(log, features=put.features(61), payoffs=put.PAYOFFS)
    assert factors.sample(2000).efficiency > 0.4

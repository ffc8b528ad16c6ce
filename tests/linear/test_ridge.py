import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes_drrl as bd
from bayes_drrl.linear.discrepancy import misfit
from bayes_drrl.linear.ridge import _inverse
from bayes_drrl.problem.encoder import design
from tests.linear.logs import earned, least_squares_q, tabular_log, walk_log, wear_log

SEEDS = st.integers(0, 10_000)
TIMINGS = [{"horizon": 4}, {"horizon": 4, "by_step": True}, {"discount": 0.9}]


@pytest.mark.parametrize("timing", TIMINGS)
@pytest.mark.parametrize("make", [bd.features.anchors, bd.features.radial_bases])
def test_radius_zero_is_least_squares_value_iteration(timing, make):
    log = walk_log(0)
    features = make(log, 6)
    q = bd.drvi_l(log, features, radius=0, ridge=1, tol=1e-9, **timing).q_values(log.points)
    assert q == pytest.approx(least_squares_q(log, features, **{"horizon": 300} | timing), abs=1e-7)


def test_the_penalties_are_the_published_ones():
    log = walk_log(1)
    features = bd.features.anchors(log, 6)

    def by_factor(mix, inverse):
        return 0.3 * mix @ np.sqrt(np.diag(inverse))

    def elliptical(mix, inverse):
        return 0.3 * np.sqrt(np.einsum("sai,ij,saj->sa", mix, inverse, mix))

    for solution, doubt in [
        (bd.pdrvi_l(log, features, radius=0, ridge=1, penalty=0.3, horizon=4), by_factor),
        (bd.pevi(log, features, ridge=1, penalty=0.3, horizon=4), elliptical),
    ]:
        expected = least_squares_q(log, features, 4, doubt=doubt)
        assert solution.q_values(log.points) == pytest.approx(expected, abs=1e-9)
        assert solution.q[0].values == pytest.approx(expected, abs=1e-9)


def test_the_theorems_penalty_outweighs_every_later_reward():
    log = walk_log(1)
    features = bd.features.anchors(log, 6)
    settings = {"horizon": 4, "penalty": "theorem"}
    assert bd.pdrvi_l(log, features, radius=0.1, **settings).objective < 1e-9
    assert bd.pevi(log, features, **settings).objective < 1e-9
    assert bd.pdrvi_l(log, features, radius=0.1, horizon=4).objective > 0.5


@given(SEEDS, st.sampled_from([1e-6, 0.01, 0.3, 20]), st.integers(20, 200))
def test_no_robust_backup_exceeds_the_plain_one(seed, radius, transitions):
    log = walk_log(seed, transitions)
    model = bd.fit(log, bd.Ridge(0.01), bd.features.radial_bases(log, 8, width=1.0))
    value = np.random.default_rng(seed).random(len(log.states)) ** 4
    for timing in ({"horizon": 5}, {"discount": 0.3}):
        robust, plain = (
            bd.solve(model, criterion, tol=0.01, **timing)
            .nature.answer(0, value, timing.get("discount", 1))
            .row_values
            for criterion in (bd.KLBall(radius), bd.Mean())
        )
        assert (robust <= plain + 1e-12).all()


@pytest.mark.parametrize("timing", [{"horizon": 6}, {"discount": 0.9}])
@pytest.mark.parametrize("ends", [0, 0.1])
@pytest.mark.parametrize("radius", [1e-4, 0.05, 0.3])
def test_one_hot_features_and_no_ridge_give_the_tabular_ball(timing, ends, radius):
    log = tabular_log(0, 2000, ends)
    exact = bd.solve(bd.fit(log, bd.Cautious(0)), bd.KLBall(radius), **timing)
    found = bd.drvi_l(log, bd.features.one_hot(log), radius=radius, ridge=1e-9, **timing)
    assert found.values == pytest.approx(exact.values, abs=1e-4)


@pytest.mark.parametrize("timing", [{"horizon": 10}, {"discount": 0.9}])
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, -1e9), (1, 1e6), (1, -1e6)])
def test_values_follow_the_scale_and_offset_of_rewards(timing, scale, offset):
    log = walk_log(2)
    features, moved = bd.features.anchors(log, 6), replace(log, reward=scale * log.reward + offset)
    base, found = (bd.pdrvi_l(each, features, radius=0.1, **timing) for each in (log, moved))
    assert (found.values[0] - 10 * offset) / scale == pytest.approx(base.values[0], abs=1e-3)


def test_by_default_the_objective_is_near_what_the_policy_earns():
    log = wear_log()
    features = bd.features.radial_bases(log, 64)
    paper, chosen = (
        bd.drvi_l(log, features, radius=0, discount=0.9, ridge=ridge) for ridge in (1, "auto")
    )
    assert earned(paper) - paper.objective > 3
    assert 0 < earned(chosen) - chosen.objective < 0.8
    assert earned(chosen) >= earned(paper)
    for cautious in (
        bd.pdrvi_l(log, features, radius=0, discount=0.9),
        bd.pevi(log, features, discount=0.9),
    ):
        assert 0 < chosen.objective - cautious.objective < 0.8


@pytest.mark.parametrize("timing", [{"horizon": 4}, {"discount": 0.8}])
@pytest.mark.parametrize("ends", [0, 0.1])
@pytest.mark.parametrize(("ridge", "penalty"), [(1, 0), (1e-9, 0.5)])
def test_the_misfit_is_what_the_objective_loses_on_a_table(timing, ends, ridge, penalty):
    log, timing = tabular_log(0, 3000, ends), timing | {"initial": {0: 1}}
    features = bd.features.one_hot(log)
    solution = bd.pevi(log, features, ridge=ridge, penalty=penalty, **timing)
    exact = bd.solve(bd.fit(log, bd.Cautious(0)), bd.Mean(), policy=solution, **timing)
    following = np.append(solution.timing.following(solution.values, 0), 0)[log.next_state]
    found = misfit(solution, design(log, features, None), ridge)[int(penalty > 0)]
    found *= np.ptp(log.reward + solution.discount * following)
    assert found == pytest.approx(exact.objective - solution.objective, rel=0.02)


def test_a_weaker_ridge_that_takes_too_long_is_given_up(monkeypatch):
    monkeypatch.setattr("bayes_drrl.linear.discrepancy._PATIENCE", 0.1)
    log = wear_log()
    features = bd.features.radial_bases(log, 64)
    paper, chosen = (
        bd.drvi_l(log, features, radius=0, discount=0.9, ridge=ridge) for ridge in (1, "auto")
    )
    assert chosen.q.equals(paper.q)


def test_chosen_settings_survive_saving(tmp_path):
    log = wear_log()
    solution = bd.pdrvi_l(log, bd.features.radial_bases(log, 64), radius=0.01, discount=0.9)
    bd.save(solution, tmp_path / "solution.nc")
    loaded, fresh = bd.load(tmp_path / "solution.nc"), np.linspace(0, 1, 9)
    assert loaded.q_values(fresh) == pytest.approx(solution.q_values(fresh))


def test_a_count_stands_for_repeated_rows():
    frame = walk_log(3, 100).to_frame()
    frame["count"] = 1 + frame.index % 3
    repeated = frame.loc[frame.index.repeat(frame["count"])].drop(columns="count")
    counted, spelt_out = (
        bd.pdrvi_l(log, bd.features.anchors(log, 5), radius=0.1, horizon=3).values
        for log in map(bd.read_log, (frame, repeated))
    )
    assert counted == pytest.approx(spelt_out)


def test_pessimism_passes_over_lucky_arms_that_were_rarely_tried():
    regrets = []
    for seed in range(30):
        random = np.random.default_rng(seed)
        arm = np.concatenate([np.zeros(500, int), np.repeat(np.arange(1, 11), 8)])
        won = random.random(len(arm)) < np.where(arm == 0, 0.6, 0.45)
        log = bd.read_log(
            pd.DataFrame({"state": 0, "action": arm, "reward": 1.0 * won, "next_state": 0})
        )
        settings = {"features": bd.features.one_hot(log), "radius": 0.1, "horizon": 1}
        regrets.append([each(log, **settings).act(0)[0] != 0 for each in (bd.drvi_l, bd.pdrvi_l)])
    plain, pessimistic = np.mean(regrets, axis=0)
    assert plain > 0.4
    assert pessimistic < plain / 2


def test_a_known_payoff_needs_no_log_and_survives_pickling():
    log = walk_log(4)
    payoffs = {"sell": np.square, "quit": -1.0}
    solution = bd.pdrvi_l(log, bd.features.anchors(log, 5), radius=0.1, horizon=2, payoffs=payoffs)
    q = pickle.loads(pickle.dumps(solution)).q_values([0.5, 3.0])
    assert q[:, 2:].tolist() == [[0.25, -1], [9, -1]]
    assert solution.act([3.0]).tolist() == ["sell"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"discount": 1}, "discount below 1"),
        ({}, "Give a discount"),
        ({"horizon": 5, "by_step": True}, "at most the 4 steps"),
        ({"horizon": 2, "ridge": 0}, "above 0"),
        ({"horizon": 2, "penalty": "big"}, "'auto' or 'theorem'"),
        ({"discount": 0.9, "penalty": "theorem"}, "finite horizon"),
        ({"horizn": 2}, "no setting 'horizn'"),
        ({"horizon": 2, "payoffs": {0: 1.0, 1: 2.0}}, "nothing to learn"),
        ({"horizon": 2, "payoffs": {"sell": np.nan}}, "payoff of 'sell'"),
    ],
)
def test_bad_settings_are_named(settings, message):
    log = walk_log(0)
    with pytest.raises(ValueError, match=message):
        bd.pdrvi_l(log, bd.features.anchors(log, 3), radius=0.1, **settings)


def test_signed_weights_refuse_what_needs_probabilities():
    log = walk_log(0)
    model = bd.fit(log, bd.Ridge(), bd.features.anchors(log, 3))
    for criterion in (bd.VaR(), bd.L1Ball(0.1)):
        with pytest.raises(ValueError, match="signed weights"):
            bd.solve(model, criterion, discount=0.9)
    with pytest.raises(ValueError, match="signed weights"):
        bd.evaluate(bd.solve(model, bd.Mean(), discount=0.9), model)


@given(st.integers(0, 1000))
def test_the_inverse_by_blocks_is_the_inverse(seed):
    random = np.random.default_rng(seed)
    rows = random.random((6, 12)) * (random.random((6, 12)) < 0.15)
    gram = rows.T @ rows + 0.1 * np.eye(12)
    np.testing.assert_allclose(_inverse(gram) @ gram, np.eye(12), atol=1e-12)

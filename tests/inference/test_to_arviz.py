import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayes_drrl as bd

FRAME = pd.DataFrame(
    {
        "state": ["ill", "ill", "ill", "well", "well"],
        "action": "wait",
        "next_state": ["ill", "well", "well", "ill", None],
        "reward": [0, 1, 2, 0, 5],
        "terminated": [0, 0, 0, 0, 1],
        "count": [6, 2, 2, 3, 1],
    }
)
POSTERIOR = bd.fit(bd.read_log(FRAME))


def test_draws_carry_the_labels_and_have_the_posterior_mean():
    drawn = POSTERIOR.to_arviz(4000)
    np.testing.assert_allclose(
        drawn.probability.mean(("chain", "draw")), POSTERIOR.mean, atol=0.015
    )
    assert list(drawn.state) == list(POSTERIOR.to_frame().state)
    summary = az.summary(drawn, kind="stats")
    stays = summary.loc["probability[state 'ill', action 'wait' → 'ill']"]
    assert float(stays["mean"]) == pytest.approx(6 / 10.25, abs=0.015)
    assert drawn.get_index("outcome").is_unique


def test_some_states_of_stored_draws():
    stored = POSTERIOR.sample(50)
    drawn = stored.to_arviz(states=["well"])
    assert set(drawn.state.values) == {"well"}
    np.testing.assert_allclose(drawn.probability[0].T, stored.probability[-3:], atol=1e-6)
    with pytest.raises(ValueError, match="'cured'"):
        stored.to_arviz(states=["cured"])
    with pytest.raises(ValueError, match="fewer draws"):
        POSTERIOR.to_arviz(10**9)


def test_rewards_that_differ_between_draws():
    paid = np.random.default_rng(0).normal(size=(1, 100))
    posterior = bd.SampledPosterior.from_parameters(
        xr.Dataset({"x": (("chain", "draw"), paid)}), lambda x: bd.MDP.from_arrays([[[1]]], x)
    )
    np.testing.assert_allclose(posterior.to_arviz().expected_reward[..., 0], paid, atol=1e-6)


def test_returns():
    returns = bd.evaluate({"ill": "wait", "well": "wait"}, POSTERIOR, discount=0.9)
    summary = az.summary(returns.to_arviz("waiting"), kind="stats")
    assert float(summary.loc["waiting", "mean"]) == pytest.approx(returns.mean, rel=0.03)

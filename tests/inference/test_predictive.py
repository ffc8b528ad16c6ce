import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_drrl as bd
from bayes_drrl.domains import machine_replacement
from bayes_drrl.domains.simulate import simulate_counts
from bayes_drrl.inference import log_score, predictive_check

TRUTH = machine_replacement.model()


def log_of(*lines):
    frame = pd.DataFrame(lines, columns=["state", "next_state", "reward", "count"])
    return bd.read_log(frame.assign(action="go"))


def test_p_values_are_uniform_under_the_truth():
    many = bd.DirichletPosterior(TRUTH.layout, 1e9 * TRUTH.mean, 0 * TRUTH.mean)
    for model in (TRUTH, many):
        found = [
            predictive_check(model, simulate_counts(TRUTH, 30, seed), draws=100, seed=seed).p_value
            for seed in range(100)
        ]
        assert stats.kstest(found, "uniform").pvalue > 0.005


def test_a_wrong_model_is_found_out_row_by_row():
    posterior = bd.fit(simulate_counts(machine_replacement.model(wear=0.5), 2000))
    check = predictive_check(posterior, simulate_counts(TRUTH, 200, seed=1))
    assert check.p_value < 0.01
    worst = check.rows.head(8)  # The rows that depend on wear.
    assert set(worst.action) == {machine_replacement.RUN}
    assert set(worst.state) == {0, 1, 2, 3, 4, 5, 6, 9}
    assert check.to_arviz().observed.shape == (1, 500)


def test_score_merges_rewards_and_spreads_the_unseen_outcome():
    posterior = bd.fit(log_of((0, 0, 1, 2), (0, 0, 5, 1), (1, 2, 0, 1)), bd.Cautious(1))
    score = log_score(posterior, log_of((0, 0, 9, 3), (0, 2, 0, 1)))
    assert score == pytest.approx((3 * np.log(3 / 4) + np.log(1 / 4 / 2)) / 4)


def test_impossible_transitions():
    posterior = bd.fit(log_of((0, 0, 0, 500), (1, 0, 0, 1)), bd.Cautious(0))
    log = log_of((0, 0, 0, 500), (0, 1, 0, 1))
    check = predictive_check(posterior, log)
    assert (check.p_value, check.rows.impossible[0]) == (0, 1)
    assert log_score(posterior, log) == -np.inf
    with pytest.raises(ValueError, match="no row for state 7, action 'go'"):
        predictive_check(posterior, log_of((7, 0, 0, 1)))
    with pytest.raises(ValueError, match="whole counts"):
        predictive_check(posterior, log_of((0, 0, 0, 0.5)))


@pytest.mark.parametrize("check", [predictive_check, log_score])
def test_ridge_factors_have_no_chances_to_check(check):
    log = log_of((0, 1, 0, 5), (1, 0, 1, 5))
    with pytest.raises(bd.InputError, match="signed weights"):
        check(bd.fit(log, bd.Ridge(), bd.features.one_hot(log)), log)


@pytest.mark.parametrize("check", [predictive_check, log_score])
def test_a_log_with_no_next_state_is_refused(check):
    cases = pd.DataFrame({"episode": range(3), "state": 0, "action": 0, "reward": 0})
    with pytest.raises(bd.InputError, match="no next state"):
        check(TRUTH, bd.read_log(cases))

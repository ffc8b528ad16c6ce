import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_drrl as bd
from bayes_drrl.domains import inventory, machine_replacement, river_swim
from bayes_drrl.domains.simulate import simulate, simulate_counts

MACHINE = machine_replacement.model()
KEYS = ["state", "action", "next_state"]


def fits_the_model(log, model):
    """The p-value of Pearson's test."""
    frame = model.to_frame().set_index(KEYS)
    seen = log.to_frame().groupby(KEYS)["count"].sum().reindex(frame.index, fill_value=0)
    assert seen.sum() == log.transitions
    expected = frame.probability * seen.groupby(KEYS[:2]).transform("sum")
    return stats.chisquare(seen, expected, ddof=model.layout.rows.size - 1).pvalue


def test_transitions_follow_the_model_and_each_other():
    log = simulate(MACHINE, episodes=500, steps=40, seed=1)
    assert fits_the_model(log, MACHINE) > 0.001
    assert log.action.mean() == pytest.approx(0.5, abs=0.02)
    np.testing.assert_array_equal(log.step, np.tile(np.arange(40), 500))
    np.testing.assert_array_equal(log.state[log.step > 0], log.next_state[log.step < 39])
    frame = log.to_frame()
    pd.testing.assert_frame_equal(bd.read_log(frame).to_frame(), frame, check_dtype=False)


@pytest.mark.parametrize(
    "make",
    [
        lambda model: bd.solve(model, bd.Mean(), horizon=6),
        lambda model: bd.solve(model, bd.Mean(), discount=0.9),
        lambda model: {state: {3: 0.25, 9: 0.75} for state in model.states},
    ],
)
def test_mean_return_is_that_of_evaluate(make):
    model = inventory.model()
    policy = make(model)
    log = simulate(model, policy, episodes=20_000, steps=6, seed=2)
    totals = np.bincount(log.episode, log.reward)
    exact = bd.evaluate(policy, model, discount=1, horizon=6).mean
    assert abs(totals.mean() - exact) < 4 * stats.sem(totals)


@pytest.mark.parametrize("terminated", [True, False])
def test_episodes_end(terminated):
    table = {"state": "a", "action": "go", "next_state": ["a", "b"], "probability": [0.75, 0.25]}
    model = bd.read_mdp(pd.DataFrame(table).assign(reward=1, terminated=[False, terminated]))
    frame = simulate(model, episodes=5000, steps=10**9, initial={"a": 1}).to_frame()
    assert len(frame) / 5000 == pytest.approx(4, abs=0.2)
    assert frame.groupby("episode").terminated.last().all()
    assert frame.terminated.sum() == 5000


def test_the_seed_fixes_the_log():
    first, again, other = (simulate(MACHINE, episodes=3, steps=30, seed=s) for s in (0, 0, 1))
    assert first.to_frame().equals(again.to_frame())
    assert not first.to_frame().equals(other.to_frame())


def test_counts_have_the_visits_asked_for():
    visits = 300 + 10 * np.arange(20).reshape(10, 2)
    log = simulate_counts(MACHINE, visits, seed=3)
    totals = log.to_frame().groupby(KEYS[:2])["count"].sum()
    np.testing.assert_array_equal(totals, visits.ravel())
    assert fits_the_model(log, MACHINE) > 0.001
    assert simulate_counts(MACHINE, 7).transitions == 140


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: simulate(MACHINE, {0: 0}, episodes=1, steps=5), "no action for states"),
        (lambda: simulate(MACHINE, np.full(10, 7), episodes=1, steps=5), "takes action 7"),
        (lambda: simulate(MACHINE, episodes=0, steps=5), "episodes"),
        (lambda: simulate(MACHINE, episodes=10**6, steps=10**6), "GiB"),
        (lambda: simulate_counts(MACHINE, 1.5), "whole"),
        (lambda: simulate_counts(MACHINE, 0), "empty"),
        (lambda: simulate_counts(bd.fit(simulate_counts(river_swim.model(), 1)), 1), "Only an MDP"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()

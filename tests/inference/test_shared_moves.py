import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_drrl as bd
from bayes_drrl.domains import river_swim
from bayes_drrl.domains.simulate import simulate, simulate_counts
from bayes_drrl.inference import SharedMoves, predictive_check

MOVES = {0: [-1], 1: [-1, 0, 1]}


def pays(state, action, reached):
    return 5 if action == 0 else 100 * (state == reached == 4)


def law_of(posterior):
    """(move, draw) chances of swimming, read from a state in midstream."""
    frame = posterior.to_frame()
    return posterior.probability[((frame.state == 2) & (frame.action == 1)).to_numpy()]


def swims(*transitions):
    columns = ["state", "next_state", "count"]
    return bd.read_log(pd.DataFrame(transitions, columns=columns).assign(action=1, reward=0))


def test_much_data_gives_the_true_model():
    truth = river_swim.model(states=5)
    posterior = SharedMoves(simulate_counts(truth, 10**6), MOVES, reward=pays).fit(50)
    pd.testing.assert_frame_equal(posterior.to_frame(), truth.to_frame(), atol=2e-3)


@pytest.mark.parametrize("end", [0, 4])
def test_moves_that_an_end_hides_count_for_what_they_show(end):
    inward = 1 if end == 0 else 3
    log = swims((2, 1, 2), (2, 3, 1), (end, end, 7), (end, inward, 2))
    law = law_of(SharedMoves(log, MOVES, reward=pays, states=range(5)).fit(20_000))
    prior = np.random.default_rng(0).dirichlet([1, 1, 1], 400_000).T
    leaves = prior[2 if end == 0 else 0]
    weight = prior[0] ** 2 * prior[2] * (1 - leaves) ** 7 * leaves**2
    for power in (1, 2):
        exact = np.average(prior**power, axis=1, weights=weight)
        np.testing.assert_allclose((law**power).mean(axis=1), exact, atol=0.005)


def test_simulation_based_calibration():
    random, ranks = np.random.default_rng(0), []
    for seed in range(200):
        moves = random.dirichlet([1, 1, 1])
        log = simulate(river_swim.model(moves, states=5), episodes=2, steps=15, seed=seed)
        law = law_of(SharedMoves(log, MOVES, reward=pays).fit(200, seed=seed))
        ranks.append((law < moves[:, None]).mean(axis=1))
    assert stats.kstest(ranks, "uniform").pvalue.min() > 0.005


def test_bus_engines(outside_data):
    columns = {"state": "mileage_bin", "episode": "bus", "step": "month"}
    log = bd.read_log(outside_data / "bus_engines" / "log.csv", **columns)

    def reward(mileage, action, _):
        return -9.7558 if action == "replace" else -0.0026275 * mileage

    model = SharedMoves(log, (0, 1, 2), reward=reward, states=range(90), resets={"replace": 0})
    planning, held_out = model.fit().split()
    solution = bd.solve(planning, bd.Mean(), discount=0.99, initial={0: 1})
    assert list(solution.policy.values) == ["keep"] * 85 + ["replace"] * 5
    assert solution.objective == pytest.approx(-12.34, abs=0.01)
    assert bd.evaluate(solution, held_out).lower() == pytest.approx(-12.46, abs=0.02)
    # Every logged replacement leads to bin 0, which the shared law does not explain.
    assert predictive_check(held_out, log.take(log.action == 1)).p_value < 0.01


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (swims((0, 2, 1)), {}, "from state 0 to 2, which none of its moves"),
        (swims(("a", "b", 1)), {}, "whole numbers, not 'a'"),
        (swims((0, 1, 1)), {"moves": (0.5, 1)}, "moves must be whole"),
        (swims((0, 1, 1)), {"moves": {0: [1]}}, "no entry for action 1"),
        (swims((0, 1, 1)), {"states": range(1)}, "state 1"),
        (swims((0, 1, 1)), {"resets": {"mend": 0}}, "'mend'"),
        (swims((0, 1, 1)), {"reward": lambda *_: None}, r"reward\(0, 1, 0\)"),
    ],
)
def test_bad_input_is_refused(log, options, message):
    with pytest.raises(ValueError, match=message):
        SharedMoves(log, **{"moves": (0, 1), "reward": pays} | options)

import numpy as np
import pytest

import bayes_drrl as bd
from tests.problems import garnet

HALVES = np.full((2, 1, 2), 0.5)


def test_listed_successors_mean_the_same_as_dense_arrays():
    problem = garnet()
    listed, dense = problem.mdp(), bd.MDP.from_arrays(*problem.dense())
    values = [bd.solve(model, bd.Mean(), horizon=5).values for model in (listed, dense)]
    np.testing.assert_allclose(*values)


def test_float32_thirds_are_accepted_and_made_exact():
    model = bd.MDP.from_arrays(np.full((3, 1, 3), 1 / 3, np.float32), 1)
    assert model.mean == pytest.approx(1 / 3, abs=1e-15)


def test_a_zero_is_outside_the_support_so_its_reward_does_not_matter():
    model = bd.MDP.from_arrays([[[1, 0]], [[0, 1]]], [[[1, np.nan]], [[-np.inf, 2]]])
    assert model.to_frame().reward.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"probability": [[[1, 0]], [[0.25, 0.25]]]}, "state 1, action 0 sum to 0.5"),
        ({"probability": [[[1, 0]], [[2, -1]]]}, "-1.0 at state 1, action 0, successor 1"),
        ({"probability": [[[1, 0]], [[np.nan, 1]]]}, "nan at state 1, action 0, successor 0"),
        ({"probability": [[[1, 0]], [[0, 0]]]}, "State 1 has no action"),
        ({"probability": np.eye(2)}, r"axes \(state, action, successor\)"),
        ({"probability": np.eye(2)[None]}, r"\(state, action, successor\), here \(1, 2, 2\)"),
        ({"reward": [[0], [np.nan]]}, "reward is nan at state 1"),
        ({"reward": [[np.inf], [0]]}, "reward is inf at state 0"),
        ({"reward": [0, 1]}, r"reward has the shape \(2,\)"),
        ({"next_state": [[[0, 2]]]}, "next_state is 2 at state 0"),
        ({"next_state": [[[0, 0.5]]]}, "next_state is 0.5 at state 0"),
        ({"states": ["same", "same"]}, "2 different labels"),
        ({"initial": [0.5, 0.2]}, "initial sum to 0.7"),
    ],
)
def test_bad_arrays_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        bd.MDP.from_arrays(**{"probability": HALVES, "reward": 0} | change)


def test_a_bad_draw_is_named():
    with pytest.raises(ValueError, match=r"state 0, action 0 sum to 0\.5 in draw 1"):
        bd.SampledPosterior.from_arrays([HALVES, HALVES / 2], 0)


def test_a_negative_concentration_is_named():
    with pytest.raises(ValueError, match=r"concentration is -0\.5 at state 0"):
        bd.DirichletPosterior.from_arrays(-HALVES, 0)

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import bayes_drrl as bd
from tests.linear.logs import tabular_log, walk_log


def plane_log(stretch=1.0):
    x, y, next_x, next_y = np.random.default_rng(0).normal(size=(4, 200))
    columns = {"x": x, "y": stretch * y, "next_x": next_x, "next_y": stretch * next_y}
    others = {"action": np.where(x > y, "left", "right"), "reward": x}
    return bd.read_log(pd.DataFrame(columns | others), state=["x", "y"])


PLANE = plane_log()


@given(st.floats(-1e3, 1e3), st.floats(-1e3, 1e3))
def test_any_state_gets_sparse_probabilities_in_its_actions_block(x, y):
    for features, most in [
        (bd.features.anchors(PLANE, [4, 5]), 4),
        (bd.features.radial_bases(PLANE, 20, nearest=6), 6),
    ]:
        left, right = features([[x, y]] * 2, ["left", "right"]).toarray()
        assert left.min() >= 0
        assert left[:20].sum() == pytest.approx(1)
        assert np.count_nonzero(left) <= most
        assert (np.roll(left, 20) == right).all()


def test_anchors_interpolate_a_bilinear_function_exactly():
    features = bd.features.anchors(PLANE, [4, 5])
    mix = features(PLANE.points, ["left"] * len(PLANE.points))[:, :20]
    assert mix @ np.outer(*features.grids).ravel() == pytest.approx(PLANE.points.prod(axis=1))


def test_radial_bases_ignore_units_and_are_continuous():
    line = np.linspace([-2, -2], [2, 1], 5000)
    plain, stretched = (
        bd.features.radial_bases(plane_log(stretch), 20, nearest=3)(
            line * [1, stretch], ["left"] * len(line)
        ).toarray()
        for stretch in (1, 1e6)
    )
    np.testing.assert_allclose(stretched, plain, atol=1e-9)
    assert np.abs(np.diff(plain, axis=0)).max() < 0.05


def test_one_hot_names_a_state_that_it_does_not_know():
    with pytest.raises(ValueError, match="state 9"):
        bd.features.one_hot(tabular_log(0))([9], [0])


@pytest.mark.parametrize("prior", [bd.Ridge(), bd.Cautious()], ids=repr)
@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize(
    ("row", "message"),
    [([1.5, -0.5], "negative"), ([0.5, 0.4], "sum to 0.9"), ([np.nan, 1], "NaN"), ([0, 0], "to 0")],
)
def test_features_off_the_simplex_name_the_row(prior, form, row, message):
    def features(states, actions):
        return form(np.where(((states == 3) & (actions == 1))[:, None], row, 0.5))

    with pytest.raises(ValueError, match=rf"row 10 \(state 3, action 1\).*{message}"):
        bd.fit(tabular_log(0), prior, features)


def test_a_change_of_width_names_the_row():
    def ragged(states, actions):
        return [[1.0] if state < 2 else [0.5, 0.5] for state in states]

    def growing(states, actions):
        width = 2 if len(states) > 3 else 4
        return np.full((len(states), width), 1 / width)

    log = tabular_log(0)
    with pytest.raises(ValueError, match=r"row 6 \(state 2, action 0\).*change width"):
        bd.drvi_l(log, ragged, radius=0.1, horizon=2)
    with pytest.raises(ValueError, match=r"from 2 to 4 at row 0 \(state 1"):
        bd.drvi_l(log, growing, radius=0.1, horizon=2).act([1])


def test_states_of_the_wrong_kind_are_refused():
    solution = bd.pevi(PLANE, bd.features.anchors(PLANE, 3), discount=0.5)
    assert solution.act([0.0, 0.0]).shape == (1,)
    with pytest.raises(ValueError, match=r"need \(n, 2\)"):
        solution.act([[0.0, 0.0, 0.0]])
    with pytest.raises(ValueError, match="not finite"):
        solution.act([[0.0, np.nan]])
    with pytest.raises(ValueError, match="must be numbers"):
        bd.features.anchors(walk_log(0))(["low"], [0])

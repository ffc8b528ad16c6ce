"""Finite horizons, start distributions, and what a solution shows."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayes_drrl as bd
from bayes_drrl.domains import river_swim
from bayes_drrl.problem.layout import Menu
from tests.problems import garnet, log_of

LOG = log_of(
    ("new", "run", 2, "new", 8),
    ("new", "run", 2, "worn", 2),
    ("worn", "run", 0, "worn", 4),
    ("worn", "repair", -1, "new", 3),
)
MACHINE = bd.fit(LOG, bd.Cautious(0))


@pytest.mark.parametrize("discount", [None, 0.8])
def test_a_finite_horizon_is_backward_induction(discount):
    moves, reward = garnet().dense()
    solution = bd.solve(garnet().mdp(), bd.Mean(), horizon=6, discount=discount)

    value = np.zeros(6)
    for step in reversed(range(6)):
        q = reward + (discount or 1) * moves @ value
        value = q.max(axis=1)
        assert solution.q.sel(step=step).values == pytest.approx(q)
        assert solution.value.sel(step=step).values == pytest.approx(value)
        assert (solution.policy.sel(step=step) == q.argmax(axis=1)).all()


def test_the_policy_may_change_as_the_end_nears():
    solution = bd.solve(MACHINE, bd.Mean(), horizon=3)
    assert solution.policy.sel(state="worn").values.tolist() == ["repair", "repair", "run"]
    assert solution.act(["worn"], step=2) == ["run"]
    with pytest.raises(ValueError, match="from 0 to 2"):
        solution.act(["worn"], step=3)


def test_each_action_comes_with_its_labels_and_its_evidence():
    solution = bd.solve(MACHINE, bd.Mean(), discount=0.9)
    assert solution.to_frame().drop(columns="value").values.tolist() == [
        ["new", "run", 10],
        ["worn", "repair", 3],
    ]
    assert solution.q.sel(state="new", action="repair").isnull()
    assert solution.q_values(["worn"])[0] == pytest.approx(solution.q.sel(state="worn").values)


@pytest.mark.parametrize(
    ("initial", "shares"),
    [
        (None, [0.5, 0.5]),
        ({"worn": 1}, [0, 1]),
        (pd.Series({"worn": 0.25, "new": 0.75}), [0.75, 0.25]),
        (pd.DataFrame({"state": ["worn"], "probability": [1.0]}), [0, 1]),
        ([0.1, 0.9], [0.1, 0.9]),
    ],
)
def test_the_objective_weights_the_values_by_the_start(initial, shares):
    solution = bd.solve(MACHINE, bd.Mean(), discount=0.9, initial=initial)
    assert solution.objective == pytest.approx(solution.values[0] @ shares)


@pytest.mark.parametrize("timing", [{"discount": 0.9}, {"horizon": 3}], ids=str)
def test_a_pickled_solution_keeps_its_answers(timing):
    solution = bd.solve(MACHINE, bd.VaR(), **timing)
    copy = pickle.loads(pickle.dumps(solution))

    assert copy.q.equals(solution.q)
    assert copy.to_frame().equals(solution.to_frame())
    assert bd.evaluate(copy, MACHINE).mean == bd.evaluate(solution, MACHINE).mean
    with pytest.raises(ValueError, match="Solve again"):
        copy.worst_case_model()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"discount": 1.01}, r"discount must be .* in \[0, 1\]"),
        ({"discount": -0.1}, r"discount must be .* in \[0, 1\]"),
        ({"discount": np.nan}, r"discount must be .* in \[0, 1\]"),
        ({"discount": None}, "Give a discount"),
        ({"horizon": 0}, "horizon must be a whole number"),
        ({"horizon": 10**12}, "Use a discount"),
        ({"tol": 0}, "tol"),
        ({"initial": {"broken": 1}}, "names the state 'broken'"),
        ({"initial": {"new": 0.5}}, "sum to 0.5"),
        ({"criterion": bd.VaR}, "takes a criterion"),
        ({"model": LOG}, "See fit"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        bd.solve(**{"model": MACHINE, "criterion": bd.Mean(), "discount": 0.9} | change)


@pytest.mark.parametrize("criterion", [bd.L1Ball(0.1), bd.KLBall(0.01, per_state=True), bd.VaR()])
def test_with_a_horizon_the_worst_case_model_changes_by_step(criterion):
    posterior = bd.fit(bd.simulate(river_swim.model(), episodes=60, steps=30))
    solution = bd.solve(posterior, criterion, horizon=20)
    worst = solution.worst_case_model()
    assert bd.evaluate(solution, worst).mean == pytest.approx(solution.objective, rel=1e-6)
    last = worst.to_frame().query("step == 3").drop(columns="step").reset_index(drop=True)
    pd.testing.assert_frame_equal(last, solution.worst_case_model(3).to_frame())


def test_no_one_model_for_all_steps_is_as_bad_as_natures_answer():
    # Staying pays 1, and leaving pays 2 a step later. Nature stays first, and leaves last.
    model = bd.MDP.from_arrays([[[0.5, 0.5]], [[0, 1]]], [[[1, 0]], [[0, 2]]], initial=[1, 0])
    solution = bd.solve(model, bd.L1Ball(1.0), horizon=2)
    earned = [bd.evaluate(solution, solution.worst_case_model(at)).mean for at in (None, 0, 1)]
    assert earned == pytest.approx([1, 2, 2])


def test_a_row_that_serves_two_steps_is_listed_under_neither():
    # Two rows and two offers, but both offers are of the first row.
    layout = bd.MDP.from_arrays(np.ones((1, 2, 1)), [[0.0, 1.0]]).layout
    menu = Menu.of(2, np.arange(3), np.zeros(2, np.int64), None)
    assert "step" not in replace(layout, by_step=menu).to_frame()

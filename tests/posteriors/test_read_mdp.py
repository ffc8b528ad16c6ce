import json

import numpy as np
import pandas as pd
import pytest

import bayes_drrl as bd

COLUMNS = ["state", "action", "next_state", "probability", "reward"]


def table(*lines, extra=()):
    return pd.DataFrame(lines, columns=[*COLUMNS, *extra])


@pytest.mark.parametrize("name", ["riverswim", "machine_replacement"])
@pytest.mark.parametrize(("key", "criterion"), [("nominal", bd.Mean()), ("l1", bd.L1Ball(0.3))])
def test_the_examples_of_craam2_have_its_values(outside_data, name, key, criterion):
    expected = json.loads((outside_data / "craam2/example_values.json").read_text())[name][key]
    model = bd.read_mdp(outside_data / f"craam2/{name}_mdp.csv")
    solution = bd.solve(model, criterion, discount=0.9, tol=1e-10)
    assert solution.values[0] == pytest.approx(expected, abs=1e-6)


def test_one_next_state_with_two_rewards_is_two_outcomes():
    model = bd.read_mdp(table((0, "up", 0, 0.75, -1), (0, "up", 0, 0.25, -100)))
    assert model.to_frame()[["reward", "probability"]].values.tolist() == [[-100, 0.25], [-1, 0.75]]


def test_a_state_without_rows_ends_the_episode():
    model = bd.read_mdp(table(("home", "go", "home", 0.5, -1), ("home", "go", "work", 0.5, -1)))
    solution = bd.solve(model, bd.Mean(), discount=1)
    assert solution.value.to_series().to_dict() == pytest.approx({"home": -2, "work": 0})


def test_draws_may_differ_in_their_support_and_their_rewards():
    lines = [(0, 0, 0, 1, 3, "a"), (0, 0, 0, 0.5, 1, "b"), (0, 0, 1, 0.5, 5, "b")]
    posterior = bd.read_mdp(table(*lines, extra=["draw"]))
    returns = bd.evaluate({0: 0}, posterior, discount=0.5, initial={0: 1})
    assert returns.samples == pytest.approx([3 / 0.5, 3 / 0.75])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (table(), "empty"),
        (table((0, 0, 0, 1, 0)).drop(columns="probability"), "probability"),
        (table((0, "up", 0, 0.5, 0)), "state 0, action 'up' sum to 0.5"),
        (table((0, "up", 0, 1, 0), (0, "down", 0, 0, 0)), "action 'down' sum to 0"),
        (table((0, 0, 0, 1, np.inf)), "reward"),
        (table((0, 0, 0, 2, 0), (0, 0, 1, -1, 0)), "probability"),
        (
            table((0, 0, 0, 1, 0, 0), (0, 1, 0, 1, 0, 1), extra=["draw"]),
            "draw 1: It allows other actions",
        ),
    ],
)
def test_a_bad_table_is_named(source, message):
    with pytest.raises(ValueError, match=message):
        bd.read_mdp(source)

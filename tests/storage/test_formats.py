"""The files in format_*/ stand for users' files. Never write them, or known.json, again."""

import json
from pathlib import Path

import numpy as np
import pytest

import bayes_drrl as bd
from bayes_drrl.storage import load
from bayes_drrl.storage.variables import VARIABLES

KNOWN = {
    f"{path.parent.name}/{name}": known
    for path in sorted(Path(__file__).parent.glob("format_*/known.json"))
    for name, known in json.loads(path.read_text()).items()
}


def figures(thing):
    """What a user would see, as plain JSON."""
    seen = {"type": type(thing).__name__, "states": getattr(thing, "model", thing).states.tolist()}
    if isinstance(thing, bd.Solution):
        seen["policy"] = np.where(thing.policy.isnull(), None, thing.policy).tolist()
        numbers = {"objective": thing.objective, "q": thing.q.values}
        numbers["q_values"] = thing.q_values(thing.model.states.tolist()[-2:])
        numbers["probability"] = thing.probability.values
        numbers["upper_bound"] = getattr(thing, "upper_bound", np.nan)
    else:
        numbers = {"values": bd.solve(thing, bd.Mean(), horizon=3).values}
    numbers = {name: np.nan_to_num(each, nan=-99).tolist() for name, each in numbers.items()}
    return json.loads(json.dumps({"exact": seen, "numbers": numbers}))


@pytest.mark.parametrize("name", KNOWN)
def test_a_file_of_each_format_gives_what_was_saved(name):
    found = figures(load(Path(__file__).parent / f"{name}.nc"))
    assert found["exact"] == KNOWN[name]["exact"]
    for part, known in KNOWN[name]["numbers"].items():
        np.testing.assert_allclose(found["numbers"][part], known, rtol=1e-7, atol=1e-9)


def test_the_manual_describes_every_variable():
    manual = (Path(__file__).parents[2] / "docs" / "saving.md").read_text(encoding="utf-8")
    for name, variable in VARIABLES.items():
        assert f"| `{name}` | {', '.join(variable.dims.split())} |" in manual


def test_an_untried_action_stays_unadvised_as_format_2_saved_it():
    solution = load(Path(__file__).with_name("format_2_untried.nc"))
    cases = [[0.15, "north"], [0.85, "south"]]
    assert solution.act(cases).tolist() == ["none", "drug"]
    assert (solution.q_values(cases).argmax(axis=1) == 0).all()  # The features favour the drug.

import numpy as np
import pandas as pd
import pytest

import bayes_drrl as bd
from bayes_drrl.domains import icu_sepsis, inventory, machine_replacement, population, river_swim

KEYS = ["state", "action", "next_state"]


@pytest.mark.parametrize(
    ("domain", "name", "tolerance"),
    [
        (inventory, "inventory", 1e-9),
        (machine_replacement, "machine_replacement", 1e-9),
        (population, "population", 0.012),  # The peer's table is an estimate by simulation.
    ],
)
def test_truth_matches_craam(domain, name, tolerance, outside_data):
    theirs = bd.read_mdp(outside_data / "craam2" / f"{name}_mdp.csv").to_frame().set_index(KEYS)
    ours = domain.model().to_frame().set_index(KEYS)
    assert ours.probability.sub(theirs.probability, fill_value=0).abs().max() < tolerance
    np.testing.assert_allclose(ours.reward[theirs.index], theirs.reward, atol=1e-6)


@pytest.mark.parametrize("logistic", [True, False])
@pytest.mark.parametrize(("size", "action"), [(0, 0), (5, 1), (10, 0), (25, 1), (40, 4), (50, 2)])
def test_population_matches_its_definition(size, action, logistic):
    random = np.random.default_rng(0)
    mean = 2 if action == 0 else 0.2 + (size - 25) ** 2 / 625
    rate = random.normal(mean, population.GROWTH_SD[action], 200_000).clip(min=0)
    grown = size + (rate - 1) * size * (50 - size) / 50 if logistic else rate * size
    arrivals = random.normal(3, 1.5, len(rate)).clip(min=0)
    after = np.floor(np.floor(grown + 0.5).clip(0, 50) + arrivals + 0.5).clip(0, 50)
    frame = population.model(logistic=logistic).to_frame()
    row = frame[(frame.state == size) & (frame.action == action)].set_index("next_state")
    seen = pd.Series(after.astype(int)).value_counts(normalize=True)
    assert row.probability.sub(seen, fill_value=0).abs().max() < 0.005


def test_inventory_with_no_demand_only_pays_to_hold():
    worth = bd.evaluate(np.zeros(21, int), inventory.model(0), discount=0.95, initial={4: 1})
    assert worth.mean == pytest.approx(-0.05 * 4 / 0.05)


def test_river_without_a_current_has_a_closed_form():
    river = river_swim.model((0, 0, 1))
    value = bd.solve(river, bd.Mean(), discount=river_swim.DISCOUNT).value
    np.testing.assert_allclose(value, 1000 * 0.9 ** np.arange(19, -1, -1), rtol=1e-5)
    assert bd.evaluate(np.zeros(20, int), river, discount=0.9).mean == pytest.approx(50)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: river_swim.model((0.5, 0.5)), "moves"),
        (lambda: population.model(np.ones(5)), "growth"),
        (lambda: inventory.model(-1), "rate"),
        (lambda: machine_replacement.model(1.5), "wear"),
        (lambda: machine_replacement.model(repair=(0.5, 0.5)), "repair"),
    ],
)
def test_bad_parameters_are_named(call, named):
    with pytest.raises(ValueError, match=named):
        call()


def test_icu_sepsis_has_the_published_values():
    pytest.importorskip("icu_sepsis")
    model, log = icu_sepsis.model(), icu_sepsis.log()
    assert log.transitions == 241_122
    assert bd.evaluate(log, model, discount=1).mean == pytest.approx(0.78, abs=0.005)
    best = bd.solve(model, bd.Mean(), discount=1).objective
    assert best == pytest.approx(0.88, abs=0.005)
    raw = bd.fit(log, bd.Cautious(0))
    again = bd.solve(raw, bd.Mean(), discount=1, initial=icu_sepsis.initial())
    assert again.objective == pytest.approx(best, abs=1e-5)

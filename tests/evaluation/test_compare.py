from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bayes_drrl as bd
from bayes_drrl.domains import inventory
from tests.planning.pits import with_pits
from tests.problems import garnet
from tests.reference import policy_value

PROBLEM = garnet(states=8)


@pytest.fixture(scope="module")
def table():
    return bd.compare(PROBLEM.dirichlet(), discount=0.9, truth=PROBLEM.mdp())


def test_every_bound_of_the_line_up_holds_and_the_mean_is_none(table):
    assert len(table) == 13
    assert (table.held.drop("Mean") >= 0.95).all()
    assert table.held["Mean"] == pytest.approx(0.5, abs=0.1)


def test_var_promises_more_than_any_region(table):
    assert table.promised["VaR"] > table.promised.filter(regex="region|Hoeffding|Worst").max()


def test_the_true_return_is_that_of_each_policy_in_the_true_model(table):
    solution = bd.solve(PROBLEM.dirichlet(), bd.WorstCase(), discount=0.9)
    exact = policy_value(*PROBLEM.dense(), np.eye(3)[solution.policy.values], 0.9).mean()
    assert table.true_return["Worst case"] == pytest.approx(exact)
    assert table.true_return.max() == pytest.approx(table.promised["Mean"])


def test_all_policies_are_scored_on_the_same_draws():
    scores = bd.compare(PROBLEM.dirichlet(), [bd.Mean(), bd.L1Ball(0)], discount=0.9)
    assert scores["mean"].nunique() == scores.percentile.nunique() == 1


def test_stored_draws_are_split_into_planning_and_scoring():
    posterior = PROBLEM.sampled(400)
    planning, scoring = posterior.split()
    solution = bd.solve(planning, bd.VaR(), discount=0.9)
    samples = bd.evaluate(solution, scoring).samples

    row = bd.compare(posterior, {"VaR": bd.VaR()}, discount=0.9).loc["VaR"]

    expected = [solution.objective, samples.mean(), np.quantile(samples, 0.05)]
    assert row[["promised", "mean", "percentile"]].tolist() == pytest.approx(expected)


def test_a_criterion_that_cannot_run_says_why_in_its_row():
    scores = bd.compare(PROBLEM.sampled(400), discount=0.9)
    assert "draws" in scores.note["KL region"]
    assert "counts" in scores.note["Hoeffding"]
    assert (scores.promised.isna() == (scores.note != "")).all()


def test_criteria_that_print_alike_keep_a_row_each():
    balls = [bd.L1Ball(np.full((8, 3), radius)) for radius in (0.1, 0.5)]
    assert bd.compare(PROBLEM.mdp(), balls, discount=0.9).promised.nunique() == 2


def test_an_executor_changes_nothing_but_the_time(table):
    with ThreadPoolExecutor(2) as pool:
        spread = bd.compare(PROBLEM.dirichlet(), discount=0.9, truth=PROBLEM.mdp(), executor=pool)
    assert spread.drop(columns="seconds").equals(table.drop(columns="seconds"))


@pytest.mark.parametrize("penalty", [1, 1e12])
def test_an_avoided_penalty_does_not_excuse_a_broken_promise(penalty):
    problem, timing = with_pits(PROBLEM, 100 * penalty), {"discount": 0.9, "initial": {0: 1}}
    assert bd.compare(problem.dirichlet(), [bd.Mean()], **timing).held.item() == pytest.approx(
        0.5, abs=0.1
    )
    assert bd.compare(problem.mdp(), [bd.Mean()], **timing).held.item() == 1


def test_the_promise_of_a_percentile_holds_about_as_often_as_it_says():
    held = bd.compare(PROBLEM.dirichlet(), [bd.Percentile(0.7)], discount=0.9).held.item()
    assert held == pytest.approx(0.72, abs=0.04)


def test_an_error_in_a_users_own_criterion_is_not_swallowed():
    class Faulty(bd.RowCriterion):
        def value_rows(self, probability, outcome):
            raise ValueError("my own bug")

    with pytest.raises(ValueError, match="my own bug"):
        bd.compare(PROBLEM.dirichlet(), [bd.Mean(), Faulty()], discount=0.9)


def test_a_promise_of_exactly_nothing_is_held():
    truth = inventory.model()
    log = bd.simulate(truth, episodes=1, steps=4)
    counted, start = bd.fit(log, bd.Symmetric(1, truth.to_frame())), {0: 1}
    table = bd.compare(counted, [bd.Hoeffding()], discount=0.95, initial=start, draws=50)
    assert table.promised.item() == pytest.approx(0, abs=1e-9)
    assert table.held.item() == 1

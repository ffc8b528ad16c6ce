"""Rules, against exhaustive search and a known best threshold."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import bayes_drrl as bd
from bayes_drrl.learning.tree_search import TreeSearch
from bayes_drrl.logs.columns import columns_of, values_of
from tests.learning.cases import BEST_THRESHOLD, STATE, best, machines, true_return


@pytest.fixture(scope="module")
def promise():
    return bd.validate(bd.read_log(machines(), state=STATE), bd.Rules(depth=1), discount=0.9)


def test_one_question_finds_the_threshold_among_noise(promise):
    head, yes, _, no = promise.solution.rules.splitlines()
    assert head.startswith("if wear <= ") and (yes.strip(), no.strip()) == ("run", "repair")
    assert float(head.split()[-1][:-1]) == pytest.approx(BEST_THRESHOLD, abs=0.05)
    earned = true_return(promise.solution.act)
    assert true_return(best) - 0.05 < earned and promise.lower < earned
    assert promise.shows_gain and 0 <= promise.solution.gives_up < 0.1


def test_it_acts_as_its_text_says_after_loading(promise, tmp_path):
    bd.save(promise.solution, tmp_path / "rule.nc")
    loaded, cases = bd.load(tmp_path / "rule.nc"), machines(seed=3)
    assert (loaded.rules, loaded.gives_up) == (promise.solution.rules, promise.solution.gives_up)
    threshold = float(loaded.rules.split()[3][:-1])
    assert (loaded.act(cases) == np.where(cases["wear"] <= threshold, "run", "repair")).all()


def test_the_picture_has_each_question_and_leaf(promise):
    from matplotlib.figure import Figure

    texts = [text.get_text() for text in bd.plots.rules(promise, Figure().subplots()).texts]
    assert sum("wear <=" in text for text in texts) == 1
    shares = [int(text.split("\n")[1].split("%")[0]) for text in texts if "%" in text]
    assert len(shares) == 2 and sum(shares) == 100


@pytest.mark.parametrize(("depth", "horizon"), [(1, None), (2, None), (1, 4)])
def test_small_models_match_an_exhaustive_search(depth, horizon):
    for seed in (4, 7, 10, 19):
        random = np.random.default_rng(seed)
        chance, reward = random.dirichlet(np.full(6, 0.3), (6, 3)), random.normal(size=(6, 3))

        def worth(policy, chance=chance, reward=reward):
            moves = 0.9 * chance[range(6), policy]
            total = np.linalg.inv(np.eye(6) - moves)
            total -= np.linalg.matrix_power(moves, horizon) @ total if horizon else 0
            return (total @ reward[range(6), policy]).mean()

        every = list(product(range(3), repeat=6))
        allowed = [each for each in every if np.count_nonzero(np.diff(each)) < 2**depth]
        model = bd.MDP.from_arrays(chance, reward)
        rule = bd.solve(model, bd.Rules(depth), discount=0.9, horizon=horizon)
        assert rule.objective == pytest.approx(max(map(worth, allowed)), abs=1e-4)
        assert rule.objective == pytest.approx(worth(rule.act(range(6))), abs=1e-4)
        free = bd.solve(model, bd.Mean(), discount=0.9, horizon=horizon)
        assert rule.gives_up == pytest.approx(free.objective - rule.objective, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_search_for_two_levels_is_exact_with_gaps_and_categories(seed):
    random = np.random.default_rng(seed)
    size, kind = random.choice([1, 2, 3, 4, np.nan], 60), random.choice(list("abcd"), 60)
    states, scores = pd.MultiIndex.from_arrays([size, kind]), random.normal(size=(60, 3))
    masks = [(size <= cut) | (np.isnan(size) & gap) for cut in range(5) for gap in (False, True)]
    masks += [np.isin(kind, list(each)) for each in ("a", "b", "c", "d", "ab", "ac", "ad")]

    def most(cases, depth):
        if not depth:
            return scores[cases].sum(axis=0).max()
        return max(most(cases & m, depth - 1) + most(cases & ~m, depth - 1) for m in masks)

    values = values_of(columns := columns_of(states), states)
    action = TreeSearch(columns, values).best(scores, 2).decide(values)
    assert scores[range(60), action].sum() == pytest.approx(most(np.ones(60, bool), 2))


def test_labels_make_a_rule_and_an_unlogged_action_is_left_to_practice():
    random = np.random.default_rng(0)
    site, action = random.choice(list("abcdefg"), 3000), random.choice(["mail", "call"], 3000)
    action[site == "g"] = "mail"
    reward = (action == "call") * np.where(np.isin(site, ["b", "e"]), -1, 1) + random.normal(
        size=3000
    )
    frame = pd.DataFrame({"site": site, "action": action, "reward": reward, "terminated": True})
    log = bd.read_log(frame.assign(episode=frame.index), state="site")
    promise = bd.validate(log, bd.Rules(1), horizon=1)
    assert promise.solution.rules.startswith("if site is ") and promise.shows_gain
    assert list(promise.solution.act(list("abcdef"))) == ["call", "mail", "call"] * 2
    assert promise.solution.act(["g"])[0] in (None, "mail")
    always = bd.validate(log, bd.Rules(0), horizon=1).solution
    assert list(always.act(["a", "g"])) == ["call", None] and "practice" in always.rules


def test_no_leaf_is_cut_for_a_single_outlier():
    random = np.random.default_rng(0)
    cases = pd.DataFrame({"nodes": random.integers(30, size=900), "age": random.random(900)})
    cases.loc[0, "nodes"] = 33
    columns = columns_of(pd.MultiIndex.from_frame(cases))
    scores = np.tile([1.0, 0.0], (900, 1))
    scores[0] = [0.0, 5.0]
    assert TreeSearch(columns, values_of(columns, cases)).best(scores, 1).question is None


@pytest.mark.parametrize(("depth", "per_decision"), [(1, False), (2, False), (2, True)])
@pytest.mark.parametrize("seed", range(4))
def test_under_a_budget_small_models_match_an_exhaustive_search(depth, per_decision, seed):
    random = np.random.default_rng(seed)
    chance, cost = random.dirichlet(np.full(6, 0.3), (6, 3)), np.array([0.0, 1.0, 3.0])
    reward = random.normal(size=(6, 3)) + cost

    def totals(policy):
        visits = np.linalg.inv(np.eye(6) - 0.9 * chance[range(6), policy]).mean(axis=0)
        return visits @ reward[range(6), policy], visits @ cost[list(policy)]

    every = [each for each in product(range(3), repeat=6) if (np.diff(each) != 0).sum() < 2**depth]
    most = max(worth for worth, use in map(totals, every) if use <= 8)
    budget = bd.Budget(dict(enumerate(cost)), 0.8 if per_decision else 8, per_decision)
    rule = bd.solve(
        bd.MDP.from_arrays(chance, reward), bd.Rules(depth), discount=0.9, budget=budget
    )
    worth, use = totals(rule.act(range(6)))
    assert use <= 8 and (rule.objective, worth) == pytest.approx((most, most), abs=1e-4)


def test_a_rule_on_measurements_spends_its_budget_where_it_does_most(tmp_path):
    random = np.random.default_rng(0)
    cases = pd.DataFrame(random.random((7000, 3)), columns=["age", "risk", "weight"])
    treated = random.random(7000) < 0.5
    frame = cases.assign(action=np.where(treated, "drug", "none"), episode=range(7000))
    frame["reward"] = cases.age + 2 * treated * cases.risk + random.normal(0, 0.5, 7000)
    log, budget = bd.read_log(frame, state=list(cases)), bd.Budget({"drug": 1}, 0.3)
    promise = bd.validate(log, bd.Rules(1), horizon=1, budget=budget)
    given = promise.solution.act(cases) == "drug"
    assert promise.solution.rules.startswith("if risk <= 0.7") and 0.28 < given.mean() <= 0.3
    assert promise.use.estimate == pytest.approx(given.mean(), abs=0.01)
    assert promise.lower < 0.5 + 2 * (given * cases.risk).mean() < promise.upper
    bd.write_report(promise, log, tmp_path / "page.html")
    with pytest.raises(bd.InputError, match="only by a decision tree"):
        bd.validate(log, horizon=1, budget=budget)
    with pytest.raises(bd.InputError, match="No rule of depth 1 was found that meets"):
        bd.validate(log, bd.Rules(1), horizon=1, budget=bd.Budget({"drug": 1, "none": 1}, 0.3))


def test_a_budget_is_spent_though_the_best_group_is_too_large_for_it():
    states = pd.MultiIndex.from_product([range(50), ["no", "yes"]], names=["age", "smokes"])
    age, smokes = states.get_level_values(0), states.get_level_values(1) == "yes"
    reward = np.column_stack([np.zeros(100), 2 * smokes + age / 1000])
    model = bd.MDP.from_arrays(np.ones((100, 2, 1)), reward, next_state=0, states=states)
    for depth, earned in ((1, 0.4), (2, 0.8)):
        rule = bd.solve(model, bd.Rules(depth), horizon=1, budget=bd.Budget({1: 1}, 0.4))
        assert rule.objective == pytest.approx(earned + 0.4 * 0.035, abs=0.003)


@pytest.mark.parametrize("method", [bd.Mean(), bd.Rules(0)])
def test_one_huge_amount_does_not_loosen_a_budget(method):
    model = bd.MDP.from_arrays(np.ones((1, 3, 1)), [[0.0, 1.0, 0.5]])
    solution = bd.solve(model, method, horizon=1, budget=bd.Budget({1: 1, 2: 1e9}, 0.1))
    assert solution.probability.values.ravel()[1] <= 0.1 + 1e-6


def test_a_rule_meets_a_budget_though_the_free_action_never_ends():
    ends = np.array([[[False], [True]]])
    model = bd.MDP.from_arrays(np.ones((1, 2, 1)), -np.ones((1, 2)), terminated=ends)
    budget = bd.Budget({1: 1}, 2, per_decision=True)
    assert bd.solve(model, bd.Rules(0), discount=1, budget=budget).objective == pytest.approx(-1)

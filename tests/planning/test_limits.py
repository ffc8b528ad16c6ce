from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import bayes_drrl as bd
from tests.problems import log_of

STATES, ACTIONS = 12, 3


def arrays(seed):
    random = np.random.default_rng(seed)
    moves = random.dirichlet(np.full(STATES, 0.3), (STATES, ACTIONS))
    use = random.random((STATES, ACTIONS)) * [0, 1, 2]
    return moves, random.random((STATES, ACTIONS)) + use, use


def programme(moves, reward, use, limit, per_decision, discount, horizon):
    """The best return over occupancies (Altman, 1999)."""
    leave = np.kron(np.eye(STATES), np.ones(ACTIONS))
    arrive, steps = discount * moves.reshape(-1, STATES).T, horizon or 1
    flow = np.kron(np.eye(steps), leave) - np.kron(np.eye(steps, k=-bool(horizon)), arrive)
    start = np.append(np.full(STATES, 1 / STATES), np.zeros(STATES * (steps - 1)))
    spent = np.tile(use.ravel() - limit * per_decision, steps)[None]
    found = linprog(
        -np.tile(reward.ravel(), steps), spent, [limit * (not per_decision)], flow, start
    )
    return -found.fun


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("discount", "horizon"), [(0.9, None), (1, 5), (0.8, 4)])
@pytest.mark.parametrize(("limit", "each"), [(0, False), (1.5, False), (0.3, True), (99, False)])
def test_a_budget_matches_the_linear_programme(seed, discount, horizon, limit, each):
    moves, reward, use = arrays(seed)
    budget = bd.Budget(lambda state, action: use[state, action], limit, each)
    model = bd.MDP.from_arrays(moves, reward)
    solution = bd.solve(model, bd.Mean(), discount=discount, horizon=horizon, budget=budget)
    best = programme(moves, reward, use, limit, each, discount, horizon)
    assert solution.objective == pytest.approx(best, rel=1e-6)
    spent = bd.evaluate(solution, bd.MDP.from_arrays(moves, use - limit * each)).mean
    assert spent <= limit * (not each) + 1e-7


@pytest.mark.parametrize(("limit", "each"), [(1.5, False), (0.3, True)])
def test_so_does_one_over_episodes_that_end(limit, each):
    moves, reward, use = arrays(0)
    chance = np.concatenate([0.9 * moves, np.full((STATES, ACTIONS, 1), 0.1)], axis=2)
    place = np.broadcast_to(np.arange(STATES + 1), chance.shape)
    model = bd.MDP.from_arrays(chance, reward, place % STATES, terminated=place == STATES)
    budget = bd.Budget(lambda state, action: use[state, action], limit, each)
    best = programme(moves, reward, use, limit, each, 0.9, None)
    solution = bd.solve(model, bd.Mean(), discount=1, budget=budget)
    assert solution.objective == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("criterion", [bd.VaR(), bd.KLBall(0.1), bd.L1Ball(0.2)])
def test_any_criterion_spends_the_budget_and_values_its_policy(criterion):
    moves, reward, use = arrays(0)
    model = bd.DirichletPosterior.from_arrays(100 * moves + 1e-3, reward)
    budget = bd.Budget(lambda state, action: use[state, action], 3)
    solution = bd.solve(model, criterion, discount=0.9, budget=budget)
    assert bd.evaluate(solution, bd.MDP.from_arrays(moves, use)).mean == pytest.approx(3, rel=1e-3)
    rival = bd.solve(model, bd.Mean(), discount=0.9, budget=budget)
    own, other = (
        bd.solve(model, criterion, discount=0.9, policy=each) for each in (solution, rival)
    )
    assert solution.objective == pytest.approx(own.objective, rel=1e-5)
    assert solution.objective > 0.99 * other.objective


def test_forbidding_is_removing_the_action():
    moves, reward, use = arrays(1)
    model, banned = bd.MDP.from_arrays(moves, reward), use > 0.6
    expected = bd.solve(
        bd.MDP.from_arrays(moves * ~banned[..., None], reward), bd.Mean(), horizon=3
    )
    listed = {state: np.flatnonzero(banned[state]).tolist() for state in range(STATES)}
    for forbid in (listed, lambda state, action: banned[state, action]):
        solution = bd.solve(model, bd.Mean(), horizon=3, forbid=forbid)
        np.testing.assert_allclose(solution.values, expected.values)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"forbid": {4: [0, 1, 2]}}, "Every action that is open in state 4 is forbidden"),
        ({"forbid": {4: "fly"}}, "forbid names the action 'fly'"),
        ({"budget": bd.Budget({0: 1, 1: 2, 2: 3}, 5)}, "budget of 5: the thriftiest one uses 10"),
        ({"budget": bd.Budget({0: 2, 1: 2, 2: 3}, 1, True)}, "thriftiest one uses 2.0"),
        ({"budget": bd.Budget({7: 1}, 5)}, "names the action 7"),
        ({"forbid": {4: 0}, "policy": [0] * STATES}, "no effect beside a given policy"),
    ],
)
def test_what_cannot_be_met_is_named(limits, message):
    with pytest.raises(bd.InputError, match=message):
        bd.solve(bd.MDP.from_arrays(*arrays(0)[:2]), bd.Mean(), discount=0.9, **limits)


def test_thin_evidence_does_not_fall_back_on_a_forbidden_practice():
    log = log_of(("a", "cut", 1.0, "a", 200), ("a", "wait", 0.0, "a", 1))
    promise = bd.validate(log, discount=0.5, forbid={"a": "cut"})
    assert promise.solution.act(["a"]).tolist() == ["wait"]
    assert promise.lower <= 0


def test_a_step_with_only_forbidden_actions_borrows_from_the_others():
    step = np.tile([0, 1], 100)
    action = np.where((step == 0) & (np.arange(200) % 4 == 0), "wait", "cut")
    frame = {"episode": np.arange(200) // 2, "step": step, "state": "a", "action": action}
    log = bd.read_log(pd.DataFrame(frame).assign(reward=1.0 * (action == "cut"), next_state="a"))
    promise = bd.validate(log, horizon=2, forbid={"a": ["cut"]})
    assert promise.solution.policy.values.tolist() == [["wait"], ["wait"]]
    assert "never logged" in promise.withheld


def test_the_promise_bounds_the_true_use():
    moves, reward, use = arrays(2)
    truth, budget = bd.MDP.from_arrays(moves, reward), bd.Budget(lambda s, a: use[s, a], 0.4, True)
    promise = bd.validate(bd.simulate(truth, episodes=300, steps=20), discount=0.8, budget=budget)
    spent = 0.2 * bd.evaluate(promise.solution, bd.MDP.from_arrays(moves, use)).mean
    assert promise.use.estimate == pytest.approx(0.4, abs=0.02)
    assert spent <= promise.use.upper < 0.45 and str(promise.use) in str(promise)
    assert promise.lower < bd.evaluate(promise.solution, truth).mean


def test_a_list_of_allowed_actions_is_not_taken_for_a_ban():
    log = log_of(("a", "cut", 1.0, "a", 5))
    with pytest.warns(UserWarning, match="'cut' stays open.*forbid="):
        bd.fit(log, allowed={"a": ["wait"]})


def wearing(rows=3000):
    """Repairing is best above a wear of about a third; replacing costs more."""
    random = np.random.default_rng(0)
    wear, action = random.random(rows), random.choice(["repair", "replace", "run"], rows)
    after = np.minimum(wear * (action == "run") + random.exponential(0.1, rows), 1)
    reward = np.select([action == "repair", action == "replace"], [-0.5, -0.7], 1 - 2 * wear)
    return bd.read_log(
        pd.DataFrame({"state": wear, "action": action, "reward": reward, "next_state": after})
    )


def too_worn(wear, action):
    return action == "repair" and wear > 0.8


def test_a_ban_holds_for_measurements_that_were_never_logged(tmp_path):
    promise, cases = bd.validate(wearing(), discount=0.9, forbid=too_worn), [0.1, 0.6, 0.9]
    assert promise.shows_gain
    assert promise.solution.act(cases).tolist() == ["run", "repair", "replace"]

    bd.save(promise.solution, path := tmp_path / "policy.nc")
    assert bd.load(path, forbid=too_worn).act(cases).tolist() == ["run", "repair", "replace"]
    with pytest.raises(bd.InputError, match=r"load\(…, forbid=…\)"):
        bd.load(path).act(cases)


def test_a_list_of_actions_is_forbidden_anywhere_and_is_saved(tmp_path):
    solution = bd.validate(wearing(), discount=0.9, forbid=["repair"]).solution
    bd.save(solution, path := tmp_path / "policy.nc")
    assert bd.load(path).act([0.1, 0.7, 0.9]).tolist() == ["run", "replace", "replace"]


def test_a_rule_names_no_forbidden_action_for_a_new_case():
    lines = [
        (age, action, float(action == "cut"), age, 50)
        for age in (1, 2)
        for action in ("cut", "wait")
    ]
    limit = {"forbid": lambda age, action: action == "cut" and str(age) == "9"}
    solution = bd.solve(bd.fit(log_of(*lines)), bd.Rules(1), discount=0.5, **limit)
    assert solution.act([1, 3, 9]).tolist() == ["cut", "cut", "wait"]


def test_a_rule_never_names_an_action_that_is_barred_everywhere():
    # Mixing "b" and "c", as practice does, is no option that a rule could state.
    paid = {"a": (9, 9, 9, 9), "b": (1, 0, 1, 0), "c": (0, 1.1, 0, 1)}
    lines = [(s, a, r, s, 90 if r else 10) for a, each in paid.items() for s, r in enumerate(each)]
    solution = bd.solve(bd.fit(log_of(*lines)), bd.Rules(0), discount=0.5, forbid=["a"])
    assert solution.act([0, 1, 2, 3, 7]).tolist() == ["c"] * 5


@pytest.mark.parametrize("planner", [None, bd.Rules(2)], ids=repr)
def test_a_ban_reads_a_gap_however_it_is_spelt(planner):
    frame = wearing().to_frame()
    site = np.random.default_rng(0).choice(["north", "south", None], len(frame))
    log = bd.read_log(frame.assign(site=site, next_site=site), state=["state", "site"])

    def unless_sited(state, action):
        return action == "repair" and pd.isna(state[1])

    solution = bd.validate(log, planner, discount=0.9, forbid=unless_sited).solution
    assert "repair" not in solution.act([(0.9, ""), (0.9, "NA"), (0.9, None)]).tolist()
    assert solution.act([(0.9, "north")]).tolist() == ["repair"]


def test_a_ban_and_noisy_rewards_open_as_format_2_saved_them():
    """Cutting paid most, with noise. Dropping is banned, and cutting at 2."""
    rule = bd.load(Path(__file__).parents[1] / "storage/format_2_ban.nc")
    assert rule.act([1, 2, 9]).tolist() == ["cut", "wait", "cut"]
    assert rule.ban(9, "drop") and rule.ban(2, "cut")
    assert rule.model.layout.stand_ins == 3

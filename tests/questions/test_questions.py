import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import bayes_drrl as bd
from bayes_drrl.domains import machine_replacement
from tests.problems import log_of


def one_step(state, action, reward, **more):
    frame = {"state": state, "action": action, "reward": reward, "terminated": True, **more}
    return bd.read_log(pd.DataFrame(frame).assign(episode=range(len(reward)), step=0))


def coins(size, new=0.6, old=0.4):
    """Two actions, each taken `size` times, with these shares of success."""
    paid = np.concatenate([np.arange(size) < round(share * size) for share in (new, old)])
    order = np.random.default_rng(0).permutation(2 * size)
    return one_step("s", np.repeat(["new", "old"], size)[order], 1.0 * paid[order])


def test_changes_are_ranked_and_add_up_to_the_models_gain():
    log = bd.simulate(machine_replacement.model(), episodes=200, steps=20)
    promise = bd.validate(log, bd.Mean(), discount=0.9)
    table, model = bd.changes(promise), promise.solution.model
    gain = (
        promise.solution.objective - bd.solve(model, bd.Mean(), discount=0.9, policy=log).objective
    )
    assert table["worth"].is_monotonic_decreasing
    assert table["worth"].sum() == pytest.approx(gain, rel=0.05)


def test_sensitivity_has_its_closed_form_on_two_coins():
    promise = bd.validate(coins(2000), policy={"s": "new"}, horizon=1)
    found = bd.sensitivity(promise)
    # The failures rise to (0.5 + 0.5·odds)·0.4, and practice stays at 0.5.
    assert found.odds == pytest.approx(1.5, rel=0.005)
    assert 0.2 * (found.bound_odds - 1) == pytest.approx(promise.improvement_lower, rel=0.01)
    assert found.shift == pytest.approx(stats.entropy([0.5, 0.5], [0.6, 0.4]), rel=0.01)
    assert 0 < found.bound_shift < found.shift and "factor of 1.50" in str(found)


def test_a_hidden_cause_reads_the_tails_of_the_logged_rewards():
    random = np.random.default_rng(0)
    action = random.integers(2, size=40_000)
    log = one_step("s", action, random.normal(0.6 * action))

    def left(odds):
        return (odds - 1 / odds) / 2 * stats.norm.pdf(stats.norm.ppf(1 / (1 + odds))) - 0.3

    found = bd.sensitivity(bd.validate(log, policy={"s": 1}, horizon=1))
    assert found.odds == pytest.approx(optimize.brentq(left, 1.01, 9), rel=0.03)


def test_over_many_steps_the_gain_is_gone_where_the_solver_says():
    log = bd.simulate(machine_replacement.model(), episodes=300, steps=20)
    model = bd.fit(log, bd.Cautious(1e-9))
    rule = bd.solve(model, bd.Mean(), discount=0.9)
    promise = bd.validate(log, policy=rule, discount=0.9)
    worst = bd.solve(model, bd.Confounded(bd.sensitivity(promise).odds), discount=0.9, policy=rule)
    assert rule.objective - worst.objective == pytest.approx(promise.improvement, rel=0.01)


def test_no_gain_needs_no_cause_and_no_promise_has_no_answers():
    found = bd.sensitivity(bd.validate(coins(50), policy={"s": "old"}, horizon=1))
    assert (found.odds, found.shift) == (1, 0)
    with pytest.raises(bd.InputError, match=r"No promise was made.*too short"):
        bd.sensitivity(bd.validate(log_of(("a", "go", 1.0, "a", 2)), discount=0.5))


def test_an_observed_column_has_the_strength_that_it_was_given():
    random = np.random.default_rng(0)
    sick, noise = random.integers(2, size=(2, 20_000))
    action = 1 * (random.random(20_000) < np.where(sick, 0.75, 0.25))
    frame = {"sick": sick, "noise": noise, "action": action, "reward": action, "terminated": True}
    log = bd.read_log(pd.DataFrame(frame).assign(episode=range(20_000)), state=["noise", "sick"])
    observed = bd.sensitivity(bd.validate(log, horizon=1)).observed
    assert observed.to_dict() == pytest.approx({"sick": 3, "noise": 1}, rel=0.05)


def test_the_advised_episodes_have_the_stated_power():
    advice = bd.more_data(bd.validate(coins(100, 0.55, 0.45), policy={"s": "new"}, horizon=1))
    more, random = advice.units // 2, np.random.default_rng(0)
    new, old = ((100 * p + random.binomial(more, p, 9999)) / (100 + more) for p in (0.55, 0.45))
    error = np.sqrt((new * (1 - new) + old * (1 - old)) / (100 + more))
    assert advice.unit == "episode" and np.mean(new - old > 1.96 * error) == pytest.approx(
        0.8, abs=0.05
    )


def test_new_decisions_go_where_the_noise_is():
    random = np.random.default_rng(0)
    state, action = random.integers(2, size=(2, 4000))
    log = one_step(state, action, random.normal(0.01 * action, 1 + state))
    where = bd.more_data(bd.validate(log, policy=[1, 1], horizon=1), gain=0).where
    # Twice the log in all, shared as 1 to 2, less what each state has.
    assert where.groupby("state")["share"].sum().tolist() == pytest.approx([1 / 6, 5 / 6], abs=0.05)


@pytest.mark.parametrize("initial", [None, {"helped": 0.5, "harmed": 0.5}])
def test_subgroups_find_who_is_harmed(initial):
    random = np.random.default_rng(0)
    helped, action = random.integers(2, size=(2, 8000))
    paid = random.normal(action * np.where(helped, 1.0, -0.4))
    log = one_step(np.where(helped, "helped", "harmed"), action, paid)
    table = bd.subgroups(bd.validate(log, policy=[1, 1], horizon=1, initial=initial), "state")
    assert table["improvement"].to_dict() == pytest.approx(
        {"harmed": -0.2, "helped": 0.5}, abs=0.05
    )
    margin = table["improvement"] - table["improvement_lower"]
    assert margin["harmed"] == pytest.approx(stats.norm.isf(0.0125) / 4000**0.5, rel=0.15)


def test_the_spread_is_that_of_the_logged_rewards():
    random = np.random.default_rng(0)
    action = random.integers(2, size=20_000)
    frame = {"state": 0, "next_state": 0, "action": action, "reward": random.normal(0.5 * action)}
    promise = bd.validate(bd.read_log(pd.DataFrame(frame)), policy=[1], horizon=2)
    total = stats.norm(1, 2**0.5)
    expected = [1, *total.ppf([0.05, 0.5, 0.95]), total.cdf(0)]
    assert bd.spread(promise, episodes=100_000).loc["policy"].tolist() == pytest.approx(
        expected, abs=0.08
    )


def test_the_spread_keeps_what_lasts_through_an_episode():
    random = np.random.default_rng(0)
    action, talent = random.integers(2, size=18_000), np.repeat(random.normal(size=6000), 3)
    episode, step = np.divmod(np.arange(18_000), 3)
    frame = {"episode": episode, "step": step, "action": action, "reward": talent + action}
    promise = bd.validate(bd.read_log(pd.DataFrame(frame).assign(state=0)), policy=[1], horizon=3)
    assert bd.subgroups(promise, "state")["estimate"].tolist() == pytest.approx([promise.estimate])
    assert bd.spread(promise).loc["policy", "5%"] == pytest.approx(
        stats.norm(3, 3).ppf(0.05), abs=0.4
    )


@pytest.mark.parametrize("gap", [0.0, 0.1])
def test_a_radius_from_groups_leaves_out_sampling_noise(gap):
    random = np.random.default_rng(0)
    fleet, state = random.integers(2, size=40_000), random.integers(200, size=40_000)
    reached = 1 * (random.random(40_000) < 0.5 + gap * (2 * fleet - 1))
    frame = {"state": state, "action": 0, "reward": 0, "next_state": reached, "cluster": fleet}
    log = bd.read_log(pd.DataFrame(frame))
    assert bd.radius_from(log) == pytest.approx(
        stats.entropy([0.5 + gap, 0.5 - gap], [1, 1]), abs=0.0015
    )
    assert bd.radius_from(log, distance="l1") == pytest.approx(2 * gap, abs=0.04)
    assert bd.radius_from(log, 4) < 0.002


def test_propensities_that_vary_a_little_leave_the_sensitivity_as_it_was():
    frame = coins(2000).to_frame()
    chance = 0.5 + np.random.default_rng(0).choice([-1e-4, 1e-4], len(frame))
    log = one_step("s", frame["action"], frame["reward"], propensity=chance)
    found = bd.sensitivity(bd.validate(log, policy={"s": "new"}, horizon=1))
    assert found.odds == pytest.approx(1.5, rel=0.005)
    assert found.shift == pytest.approx(stats.entropy([0.5, 0.5], [0.6, 0.4]), rel=0.01)


def test_the_furthest_of_many_like_groups_is_not_taken_for_a_shift():
    radii = []
    for seed in range(9):
        random = np.random.default_rng(seed)
        log = one_step(*random.integers(2, size=(2, 2000)), random.normal(size=2000))
        radii.append(bd.radius_from(log, 50))
    assert np.median(radii) < 0.02  # Taking off only the mean noise of a group leaves 0.1.


def test_a_group_in_which_few_episodes_followed_the_policy_gets_no_bound():
    random, episode = np.random.default_rng(0), np.repeat(np.arange(1600), 4)
    frailty, state = random.normal(size=1600)[episode], 1 * (episode < 40)
    chance = np.where(frailty > 0, 0.6, 0.4)
    action = 1 * (random.random(6400) < chance)
    frame = {"episode": episode, "state": state, "action": action, "next_state": state}
    frame |= {"reward": frailty + 0.2 * action, "propensity": np.where(action, chance, 1 - chance)}
    promise = bd.validate(bd.read_log(pd.DataFrame(frame)), horizon=4, policy=1)
    lower = bd.subgroups(promise, "state")["lower"]
    assert "doubly robust" in promise.method
    assert -1 < lower[0] < 0.8 and lower[1] == -np.inf


def test_subgroups_of_measurements_have_their_own_effects():
    random = np.random.default_rng(1)
    cases = pd.DataFrame({"age": random.random(3000), "sex": random.choice(["f", "m"], 3000)})
    treated = random.random(3000) < 0.2 + 0.6 * cases.age
    reward = 2 * cases.age + 0.5 * treated * (cases.sex == "m") + random.normal(0, 0.5, 3000)
    frame = cases.assign(action=1 * treated, reward=reward, episode=range(3000))
    promise = bd.validate(bd.read_log(frame, state=list(cases)), horizon=1, policy=1, baseline=0)
    table = bd.subgroups(promise, "sex")
    np.testing.assert_allclose(table["improvement"], [0, 0.5], atol=0.08)
    assert table["improvement_lower"]["f"] < 0 < 0.35 < table["improvement_lower"]["m"] < 0.5
    assert bd.subgroups(promise, lambda state: state.sex).values.tolist() == table.values.tolist()
    with pytest.raises(bd.InputError, match="states that recur"):
        bd.radius_from(promise.log, 4)


def test_the_gain_between_two_rules_has_the_interval_of_two_proportions():
    promise = bd.validate(coins(2000, 0.51, 0.5), policy="new", baseline="old", horizon=1)
    margin = 1.96 * np.sqrt(2 * 0.25 / 2000)
    assert promise.improvement_upper == pytest.approx(0.01 + margin, rel=0.02)
    assert promise.improvement_lower == pytest.approx(0.01 - margin, rel=0.03)
    assert "or as high as 0.04" in promise.comparison


def test_a_mistyped_rule_is_named():
    log = one_step(["low", "high"] * 20, [0.5, 0.5, 2.0, 2.0] * 10, np.arange(40.0))
    for action in ("half", 1):
        with pytest.raises(bd.InputError, match=rf"the action '?{action}.*actions are 0.5, 2"):
            bd.validate(log, policy=action, horizon=1)
    assert bd.validate(log, policy="0.5", horizon=1).estimate == pytest.approx(18.5)
    with pytest.warns(UserWarning, match="'hgih', which the log does not have, and leaves 'high'"):
        bd.validate(log, policy={"low": 0.5, "hgih": 0.5}, horizon=1)


def test_the_bound_on_use_allows_for_a_dear_pair_that_was_never_logged():
    state, action = np.tile([0, 0, 1, 1], 100), np.tile([0, 1, 0, 0], 100)
    log = one_step(state, action, 1.0 * action)
    budget = bd.Budget(lambda state, action: action * (1 + 19 * state), 100, per_decision=True)
    known = {"allowed": "all", "rewards": lambda state, action: 1.0 * action}
    promise = bd.validate(log, bd.Mean(), horizon=1, budget=budget, **known)
    assert promise.solution.act([0, 1]).tolist() == [1, 1] and promise.use.upper >= 10.5

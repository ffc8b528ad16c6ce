from dataclasses import replace
from functools import partial

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import bayes_drrl as bd
from bayes_drrl.domains import inventory, machine_replacement, put_option, river_swim
from bayes_drrl.validation.likelihood import least_likely
from models import promise_coverage

TRUTH = machine_replacement.model()
REPAIR_LATE = [0] * 5 + [1] * 4 + [0]


def machines(episodes=200, steps=30, seed=0):
    return bd.simulate(TRUTH, episodes=episodes, steps=steps, seed=seed)


def trial(*counts):
    """Wins and losses of the actions a and b."""
    table = {"state": 0, "action": list("aabb"), "reward": [1, 0, 1, 0], "terminated": True}
    return bd.read_log(pd.DataFrame(table | {"next_state": 0, "count": counts}))


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.sampled_from([0.5, 2.0, 8.0]))
def test_the_least_likely_rows_are_those_of_the_convex_programme(seed, budget):
    random = np.random.default_rng(seed)
    counts = random.integers(0, 6, (3, 4)) + np.eye(3, 4)
    slope, p = random.normal(size=(3, 4)), cp.Variable((3, 4), nonneg=True)
    seen, frequency = counts > 0, counts / counts.sum(axis=1, keepdims=True)
    lost = counts[seen] @ (np.log(frequency[seen]) - cp.log(p[seen]))
    goal = cp.Minimize(cp.sum(cp.multiply(p, slope)))
    exact = cp.Problem(goal, [cp.sum(p, axis=1) == 1, lost <= budget]).solve(cp.CLARABEL)
    found = least_likely(np.arange(4) * 4, counts.ravel(), slope.ravel(), budget)
    assert found @ slope.ravel() == pytest.approx(exact, abs=3e-3)


@pytest.mark.parametrize(("wins", "tries"), [(1, 10), (5, 10), (10, 10), (990, 1000)])
def test_the_bound_on_a_share_is_the_likelihood_ratios(wins, tries):
    def excess(share):
        best, tried = (stats.binom.logpmf(wins, tries, p) for p in (wins / tries, share))
        return best - tried - stats.chi2.ppf(0.95, 1) / 2

    promise = bd.validate(trial(wins, tries - wins, 5, 5), discount=1, policy={0: "a"})
    assert promise.lower == pytest.approx(optimize.brentq(excess, 1e-9, wins / tries), abs=3e-3)


def test_the_bound_on_a_sticky_state_is_not_linearised():
    """It pays 1 until it breaks, which it did 3 times in 1,000 steps."""
    table = {"state": 0, "action": 0, "next_state": 0, "reward": 1, "terminated": [False, True]}
    log = bd.read_log(pd.DataFrame(table | {"count": [997, 3]}))

    def excess(rate):
        return stats.binom.logpmf(3, 1000, 0.003) - stats.binom.logpmf(3, 1000, rate) - 1.9207

    promise = bd.validate(log, discount=1, policy={0: 0})
    assert promise.lower == pytest.approx(1 / optimize.brentq(excess, 0.003, 0.5), rel=0.03)
    assert promise.upper == pytest.approx(1 / optimize.brentq(excess, 1e-9, 0.003), rel=0.03)


@pytest.mark.parametrize(
    "name", ["tiny", "tied-1000", "tied-counted-costs", "rare-losses", "unlike-episodes"]
)
def test_the_promise_is_kept_by_the_policy_that_is_returned(name):
    result = promise_coverage.study(promise_coverage.scenarios()[name], logs=40)
    assert stats.binom.cdf(round(40 * result["covered"]), 40, 0.95) > 0.02
    if name.startswith("tied"):
        assert stats.binom.sf(round(40 * result["gain claimed"]) - 1, 40, 0.05) > 0.02


def test_rows_tried_once_or_twice_do_not_keep_their_luck():
    log, true_return = promise_coverage.sparse(0)
    promise = bd.validate(log, bd.Mean(), discount=0.9)
    assert promise.lower < true_return(promise.solution) < promise.solution.objective - 1


@pytest.mark.parametrize(
    "timing", [{"discount": 0.9}, {"horizon": 8}, {"horizon": 40}, {"discount": 0}]
)
def test_with_much_data_the_estimates_meet_the_truth(timing):
    log, start = machines(episodes=20_000, steps=10), {0: 0.5, 6: 0.5}
    promise = bd.validate(log, initial=start, **timing)
    true = bd.evaluate(promise.solution, TRUTH).mean
    logged = bd.evaluate(np.full((10, 2), 0.5), TRUTH, initial=start, **timing).mean
    assert (promise.estimate, promise.logged) == pytest.approx((true, logged), rel=0.05)
    assert 1.15 * true < promise.lower < promise.estimate < promise.upper
    assert 0 < promise.improvement_lower < promise.improvement


def test_a_given_rules_margin_is_near_its_efficient_standard_errors():
    promises = [
        bd.validate(machines(1500, 10, seed), discount=0.9, policy=REPAIR_LATE)
        for seed in range(40)
    ]
    error = np.std([promise.estimate for promise in promises])
    margin = np.mean([promise.estimate - promise.lower for promise in promises])
    assert 1.4 * error < margin < 1.5 * 1.645 * error


def test_one_rule_against_another():
    never = [0] * 10
    promise = bd.validate(machines(2000), discount=0.9, policy=REPAIR_LATE, baseline=never)
    true = np.subtract(*(bd.evaluate(r, TRUTH, discount=0.9).mean for r in (REPAIR_LATE, never)))
    assert 0.8 * true < promise.improvement_lower < true
    assert promise.luck == 0 and "baseline" in promise.comparison
    itself = bd.validate(machines(), discount=0.9, policy=never, baseline=never)
    assert (itself.improvement, itself.improvement_lower) == (0, 0)


def test_where_a_rule_is_silent_practice_goes_on():
    log = machines()
    promise = bd.validate(log, discount=0.9, policy={8: 1})
    mixed = pd.crosstab(log.state, log.action, normalize="index").to_numpy(copy=True)
    mixed[8] = [0, 1]
    raw = bd.fit(log, bd.Cautious(0))
    exact = bd.evaluate(mixed, bd.MDP(raw.layout, raw.mean), discount=0.9).mean
    assert promise.estimate == pytest.approx(exact)
    assert promise.solution.probability.sum() == 1


def test_a_rule_that_takes_actions_never_logged():
    frame = machines().to_frame().query("state != 7 or action == 1")
    log = bd.read_log(frame)
    promise = bd.validate(log, discount=0.9, policy=[0] * 10)
    assert "never logged in that situation, as in state 7" in promise.withheld
    assert promise.lower == promise.improvement_lower == -np.inf
    with pytest.raises(bd.InputError, match="action 7, which was never logged"):
        bd.validate(log, discount=0.9, policy=[7] * 10)


def test_logged_is_what_the_episodes_earned():
    log = machines(50, 6)
    earned = (0.9**log.step @ log.reward) / 50
    for seed in (0, 1):
        assert bd.validate(log, discount=0.9, horizon=6, seed=seed).logged == pytest.approx(earned)


def test_a_stated_range_widens_the_bound():
    log = trial(10, 0, 10, 0)
    assert bd.validate(log, discount=1, policy={0: "a"}).lower == pytest.approx(1)
    stated = bd.validate(log, discount=1, policy={0: "a"}, reward_range=(0, 1))
    assert stated.lower == pytest.approx(np.exp(-1.9207 / 10), abs=3e-3)
    with pytest.raises(bd.InputError, match="outside reward_range"):
        bd.validate(log, discount=1, reward_range=(0, 0.5))


@pytest.mark.parametrize(
    "how",
    [
        {"criterion": bd.CVaR(alpha=0.2)},
        {"criterion": bd.Percentile(draws=100)},
        {"prior": bd.Pooled()},
    ],
    ids=repr,
)
@pytest.mark.parametrize("timing", [{"discount": 0.9}, {"horizon": 6}], ids=str)
def test_any_criterion_can_be_validated(how, timing):
    promise = bd.validate(machines(), **how, **timing)
    true = bd.evaluate(promise.solution, TRUTH).mean
    assert true - 4 < promise.lower < true


def test_ready_models_and_functions_to_posteriors_are_learners():
    log = bd.simulate(river_swim.model(), episodes=100, steps=50)
    ready = bd.inference.SharedMoves(
        log,
        {0: [-1], 1: [-1, 0, 1]},
        reward=lambda s, a, to: 5 if a == 0 else 100 * (s == to == 19),
    )
    for how in ({"criterion": ready}, {"criterion": bd.VaR(alpha=0.3), "prior": ready.refitted}):
        promise = bd.validate(log, discount=0.9, **how)
        assert isinstance(promise.solution.model, bd.SampledPosterior)
        assert 30 < promise.lower < bd.evaluate(promise.solution, river_swim.model()).mean


@pytest.mark.parametrize("method", ["factors", "pdrvi_l"])
def test_a_linear_policy_is_scored_without_the_penalty_or_the_ball(method):
    linear = {"features": put_option.features(), "payoffs": put_option.PAYOFFS}
    plan = partial(bd.pdrvi_l, radius=0.05, horizon=20, **linear)
    how = linear if method == "factors" else {"criterion": plan}
    promise = bd.validate(put_option.log(3000), horizon=20, **how)
    true = promise_coverage.true_return(put_option.model(), promise.solution)
    assert promise.estimate == pytest.approx(true, abs=0.2)
    assert true - 0.4 < promise.lower < true
    assert promise.logged == pytest.approx(0, abs=1e-6)


def test_an_action_that_only_the_prior_vouches_for_earns_no_promise():
    table = {"state": 0, "action": "known", "next_state": 0, "reward": [0, 1], "count": 500}
    wish = {"state": [0], "action": "new", "next_state": 0, "reward": 9, "concentration": 50}
    prior = bd.Concentrations(pd.DataFrame(wish))
    promise = bd.validate(bd.read_log(pd.DataFrame(table)), discount=0.5, prior=prior)
    assert promise.solution.act([0]) == ["new"]
    assert promise.lower == pytest.approx(0, abs=1e-6)
    assert not promise.shows_gain


@pytest.mark.parametrize(("after_sale", "initial"), [(0, [0.8, 0.2]), (1, [1, 0])])
def test_a_logged_policy_that_depends_on_the_step_is_not_beaten_by_itself(after_sale, initial):
    """The best policy earns 1 a step by waiting, and 3 by selling at the last step."""
    moves = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]
    truth, simple = (
        bd.MDP.from_arrays(moves, [[1, 3], [paid] * 2], initial=initial) for paid in (after_sale, 0)
    )
    log = bd.simulate(truth, bd.solve(simple, bd.Mean(), horizon=5), episodes=500, steps=5)
    promise = bd.validate(log, horizon=5)
    assert promise.lower <= bd.evaluate(promise.solution, truth).mean + 1e-9
    assert not promise.shows_gain


def test_constant_rewards_show_no_gain():
    assert not bd.validate(replace(machines(), reward=np.ones(6000)), discount=0.9).shows_gain


@pytest.mark.parametrize(
    ("lower", "estimate", "words"),
    [
        (10_007.79, 10_008.1, "at least 10,007.79. The best estimate is 10,008.10"),
        (9_999_908.6, 1.2e7, "at least 9,999,908. The best estimate is 12,000,000"),
        (-0.123401, -0.1, "at least -0.1235. The best estimate is -0.1000"),
    ],
)
def test_a_bound_is_never_rounded_up(lower, estimate, words):
    promise = replace(bd.validate(machines(20), discount=0.5), lower=lower, estimate=estimate)
    assert words in promise.statement


def test_extreme_figures_are_worded_truly():
    promise = bd.validate(trial(3, 3, 4, 2), discount=1, confidence=0.9999999)
    assert "99.99999% confidence" in promise.statement
    assert promise.lower >= 0 and promise.improvement_lower >= -1


def test_known_rewards_replace_the_logged_ones():
    log, known = replace(machines(), reward=np.zeros(6000)), lambda state, action: 3.0 - action
    promise = bd.validate(log, discount=0.5, rewards=known)
    assert (promise.estimate, promise.logged) == pytest.approx((6, 5), abs=0.1)

    def dreamer(part):
        return bd.solve(bd.fit(part, rewards=lambda s, a: 9.0 * a), bd.Mean(), discount=0.5)

    assert bd.validate(log, dreamer, discount=0.5, rewards=known).estimate == pytest.approx(4)


def test_an_estimated_start_distribution_widens_the_bound():
    log = machines(40, 200)
    estimated, stated = (bd.validate(log, discount=0.9, initial=i) for i in (None, log.initial))
    assert estimated.estimate - estimated.lower > stated.estimate - stated.lower + 0.1


def test_too_little_data_gives_no_promise():
    promise = bd.validate(bd.simulate(TRUTH, episodes=1, steps=3), discount=0.9)
    assert promise.lower == -np.inf and "too short" in promise.statement


def test_the_seed_hardly_moves_the_bound():
    log = bd.simulate(inventory.model(), episodes=100, steps=50)
    promises = [bd.validate(log, discount=0.95, seed=seed) for seed in (0, 0, 1, 2, 3, 4)]
    lower = np.array([promise.lower for promise in promises])
    assert lower[0] == lower[1]
    assert lower.std() < 0.1 * (promises[0].estimate - lower.mean())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "discount"),
        ({"discount": 0.9, "confidence": 95}, "confidence"),
        ({"discount": 0.9, "criterion": bd.VaR}, "takes a criterion"),
        ({"discount": 0.9, "criterion": lambda log: None}, "must give a Solution"),
        ({"discount": 0.9, "criterion": print, "allowed": "all"}, "allowed would have no effect"),
        ({"discount": 0.9, "criterion": bd.VaR(), "policy": [0] * 10}, "criterion would have no"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(bd.InputError, match=message):
        bd.validate(machines(), **arguments)


def test_an_action_never_tried_at_a_step_may_pay_the_least_of_any_step():
    """At the second step only "hold" was logged. "Sell" may pay 0 there, as it did at the first."""
    first = [(each, 0, "s", ["hold", "sell"][each % 2], 0.0) for each in range(400)]
    second = [(each, 1, "s", "hold", 1.0) for each in range(400)]
    table = pd.DataFrame(first + second, columns=["episode", "step", "state", "action", "reward"])
    promise = bd.validate(bd.read_log(table), horizon=2, policy="sell")
    assert promise.lower <= 1e-6
    assert any("never logged" in line for line in promise.assumptions)


@pytest.mark.parametrize("seed", range(4))
def test_luck_that_grows_with_the_data_is_no_gain(seed):
    """With two visits a row, the default is far bolder on the whole log than on half of it."""
    log, _ = promise_coverage.sparse(seed)
    promise = bd.validate(log, discount=0.9, seed=seed)
    assert promise.lower < 5
    assert promise.improvement < 0.25


def test_luck_is_measured_near_the_full_size_where_it_grows_with_the_log():
    """All actions pay 0 on average. The learner follows the data in more states as they grow."""
    states, random = 400, np.random.default_rng(0)
    state, action = np.divmod(np.arange(states * 40) // 10, 4)
    frame = {"state": state, "action": action, "reward": random.normal(size=len(state))}
    log = bd.read_log(pd.DataFrame(frame).assign(next_state=state))

    def bolder_with_data(part):
        trusted = states if part.transitions > 0.7 * log.transitions else states // 3
        timid = {"forbid": lambda state, action: state >= trusted and action > 0}
        return bd.solve(bd.fit(part, allowed="all"), bd.Mean(), horizon=1, **timid)

    promise = bd.validate(log, bolder_with_data, horizon=1)
    assert promise.lower < 0
    assert promise.luck > 0.25  # The best of four means of ten is 0.33 too high.

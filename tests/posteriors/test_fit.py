import numpy as np
import pandas as pd
import pytest

import bayes_drrl as bd
from tests.problems import log_of, random_transitions
from tests.reference import value_iteration

LOG = log_of((0, "go", 1, 1, 3), (1, "go", -4, 0, 2), (1, "stay", 2, 1, 5))


def row_of(posterior, state, action):
    """{(next state, reward): concentration}, with the end and the unseen outcome by name."""
    frame = posterior.to_frame()
    frame = frame[(frame.state == state) & (frame.action == action)]
    target = frame.next_state.astype(object).mask(frame.terminated, "end")
    target = target.mask(frame.unseen, "unseen") if "unseen" in frame else target
    return dict(zip(zip(target, frame.reward, strict=True), frame.concentration, strict=True))


def cautious_operator(table, pseudo_count, discount):
    """The mean Bellman operator of the cautious prior, straight from its definition."""
    state, action, reward, reached, ended = (table[name].to_numpy() for name in table)
    is_informed = ended | np.isin(reached, state)

    def operator(value):
        worth = reward + discount * value[reached] * ~ended
        unseen = worth[is_informed].min()
        best = {}
        for pair in set(zip(state, action, strict=True)):
            seen = worth[(state == pair[0]) & (action == pair[1])]
            q = (seen.sum() + pseudo_count * unseen) / (len(seen) + pseudo_count)
            best[pair[0]] = max(q, best.get(pair[0], -np.inf))
        return np.array([best.get(each, unseen) for each in range(len(value))])

    return operator


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("pseudo_count", [0, 0.25, 3])
@pytest.mark.parametrize(("discount", "ending"), [(0, 0), (0.9, 0), (0.9, 0.2), (1, 0.4)])
def test_the_cautious_prior_follows_its_definition(seed, pseudo_count, discount, ending):
    table = random_transitions(seed, ending=ending)
    posterior = bd.fit(bd.read_log(table), bd.Cautious(pseudo_count))

    solution = bd.solve(posterior, bd.Mean(), discount=discount)

    expected = value_iteration(cautious_operator(table, pseudo_count, discount), states=6)
    assert solution.values[0] == pytest.approx(expected, abs=solution.error_bound + 1e-10)


def test_a_rarely_tried_action_does_not_look_good_for_free():
    log = log_of((0, "usual", 9, 0, 1000), (0, "usual", 0, 0, 10), (0, "lucky", 10, 0, 1))
    raw, cautious = (bd.fit(log, prior) for prior in (bd.Cautious(0), bd.Cautious()))
    assert bd.solve(raw, bd.Mean(), discount=0.9).act([0]) == ["lucky"]
    assert bd.solve(cautious, bd.Mean(), discount=0.9).act([0]) == ["usual"]


def test_a_state_with_no_logged_action_gets_no_recommendation():
    posterior = bd.fit(log_of((0, "go", 1, 0, 4), (0, "go", 1, 1, 2)))
    solution = bd.solve(posterior, bd.VaR(), discount=0.9)
    assert solution.act([0, 1]).tolist() == ["go", None]
    assert solution.evidence.values.tolist() == [6, 0]


def test_gaps_in_ids_invent_no_actions():
    posterior = bd.fit(log_of(*[(0, action, 1, 0, 1) for action in (0, 2, 3)]))
    assert posterior.actions.tolist() == [0, 2, 3]


def test_an_allowed_action_that_was_never_logged_is_as_bad_as_anything_seen():
    with pytest.warns(UserWarning, match="only adds"):
        posterior = bd.fit(LOG, allowed={0: ["jump"]})
    solution = bd.solve(posterior, bd.Mean(), horizon=1)
    assert solution.q.sel(step=0, state=0, action="jump") == -4
    assert solution.q.sel(step=0, state=1, action="jump").isnull()


@pytest.mark.parametrize(
    "rewards",
    [
        lambda state, action: 10 * state + len(action),
        {(0, "go"): 2, (0, "stay"): 4, (1, "go"): 12, (1, "stay"): 14},
    ],
    ids=["function", "mapping"],
)
@pytest.mark.parametrize("prior", [bd.Cautious(), bd.Symmetric(1, "all")], ids=repr)
def test_known_rewards_carry_no_uncertainty(prior, rewards):
    posterior = bd.fit(LOG, prior, allowed="all", rewards=rewards)
    assert bd.solve(posterior, bd.VaR(), horizon=1).q.values.tolist() == [[[2, 4], [12, 14]]]


@pytest.mark.parametrize(
    "support",
    [
        "all",
        lambda state, action: [0, 1],
        pd.DataFrame(
            [(*pair, to) for pair in [(0, "go"), (1, "go"), (1, "stay")] for to in (0, 1)],
            columns=["state", "action", "next_state"],
        ),
    ],
    ids=["all", "function", "table"],
)
def test_a_symmetric_prior_adds_to_every_next_state_of_its_support(support):
    posterior = bd.fit(LOG, bd.Symmetric(0.5, support))
    assert row_of(posterior, 0, "go") == {(0, 1): 0.5, (1, 1): 3.5}
    assert row_of(posterior, 1, "go") == {(0, -4): 2.5, (1, -4): 0.5}


def test_a_support_may_name_the_end_and_cover_actions_never_logged():
    prior = bd.Symmetric(1, lambda state, action: [0, 1, None])
    posterior = bd.fit(LOG, prior, allowed="all")
    assert row_of(posterior, 0, "stay") == {("end", -4): 1, (0, -4): 1, (1, -4): 1}


def test_own_concentrations_add_to_the_counts_and_leave_other_rows_cautious():
    table = pd.DataFrame(
        [(0, "go", 1, 1, 2.0), (0, "wait", 0, 7, 5.0)],
        columns=["state", "action", "next_state", "reward", "concentration"],
    )
    posterior = bd.fit(LOG, bd.Concentrations(table))
    assert row_of(posterior, 0, "go") == {(1, 1): 5}
    assert row_of(posterior, 0, "wait") == {(0, 7): 5}
    assert row_of(posterior, 1, "go") == {(0, -4): 2, ("unseen", 0): 0.25}


def test_noisy_rewards_are_as_uncertain_as_their_bayesian_bootstrap():
    random = np.random.default_rng(0)
    rewards = random.exponential(size=200)
    posterior = bd.fit(log_of(*[(0, "pull", paid, 0, 1) for paid in rewards]), bd.Cautious(0))
    bootstrap = random.dirichlet(np.ones(200), 20_000) @ rewards

    assert len(posterior.to_frame()) == 3
    assert bd.solve(posterior, bd.Mean(), horizon=1).objective == pytest.approx(rewards.mean())
    assert bd.solve(posterior, bd.WorstCase(), horizon=1).objective == rewards.min()
    lower = bd.solve(posterior, bd.VaR(alpha=0.05), horizon=1).objective
    assert (bootstrap < lower).mean() == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bd.fit(pd.DataFrame()), "read_log"),
        (lambda: bd.Cautious(-1), "pseudo_count"),
        (lambda: bd.Symmetric(0, "all"), "above 0"),
        (lambda: bd.fit(LOG, bd.Symmetric(1, lambda *_: [1])), "from state 1 to 0.*outside"),
        (lambda: bd.fit(LOG, allowed={0: "go"}), "list of actions"),
        (lambda: bd.fit(LOG, allowed={0: 1}), "list of actions"),
        (lambda: bd.fit(LOG, rewards={(0, "go"): 1}), "state 1, action 'go'"),
        (lambda: bd.fit(LOG, rewards=np.zeros((2, 2))), "rewards"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_missing_next_state_is_no_part_of_the_support_of_all_states():
    rows = {"episode": 0, "state": [0, 1, 0, 1], "action": ["go", "go", "go", "stay"], "reward": 1}
    posterior = bd.fit(bd.read_log(pd.DataFrame(rows)), bd.Symmetric(0.5, "all"))
    assert posterior.layout.rows.next_state.max() <= posterior.layout.unseen
    assert row_of(posterior, 0, "go") == {(0, 1): 0.5, (1, 1): 2.5}
    assert bd.solve(posterior, bd.Mean(), discount=0.9).objective == pytest.approx(10, rel=1e-4)


def test_a_prior_serves_a_log_that_shows_no_next_state():
    cases = pd.DataFrame({"episode": range(3), "state": 0, "action": "go", "reward": [2, 3, 4]})
    row = row_of(bd.fit(bd.read_log(cases), bd.Symmetric(0.5, "all")), 0, "go")
    assert row.pop((0, 2)) == 0.5  # The lowest reward that was logged.
    assert {target for target, _ in row} == {"unseen"} and sum(row.values()) == 3

"""Logs as people write them give the answer that their author meant, or a message."""

import numpy as np
import pandas as pd
import pytest

import bayes_drrl as bd
from bayes_drrl.domains import machine_replacement
from tests.tables.forms import assert_same_posterior


def frequencies(log):
    return bd.fit(log, bd.Cautious(0))


def panel(seed=0, episodes=300, steps=6, ending=0.0):
    """Three states and two equal actions, with no next states."""
    random = np.random.default_rng(seed)
    episode, step = np.divmod(np.arange(episodes * steps), steps)
    state = random.integers(3, size=len(step))
    frame = pd.DataFrame({"episode": episode, "step": step, "state": state})
    frame = frame.assign(action=random.integers(2, size=len(step)), reward=state - 1.5)
    if not ending:
        return frame
    ends = pd.Series(random.random(len(step)) < ending)
    return frame.assign(terminated=ends)[ends.groupby(episode).cumsum() - ends == 0]


def test_a_reward_with_no_next_state_counts():
    rows = {
        "episode": np.repeat(np.arange(400), 2),
        "state": ["first", "after A", "first", "after B"] * 200,
        "action": list("AABB") * 200,
        "reward": [-1, -100, -2, -5] * 200,
    }
    log = bd.read_log(pd.DataFrame(rows))
    assert bd.solve(frequencies(log), bd.Mean(), horizon=2).objective == pytest.approx(-7)
    promise = bd.validate(log, horizon=2)
    assert (promise.solution.act(["first"]), promise.estimate) == (["B"], pytest.approx(-7))
    assert promise.lower <= -7


@pytest.mark.parametrize("noise", [0, 0.1])
def test_leaving_after_a_bad_outcome_makes_no_action_look_better(noise):
    """A bad reward leads to a state that costs 4. Under action 1, half of those then leave."""
    random, count = np.random.default_rng(0), 20_000
    action, is_bad = random.integers(2, size=(2, count))
    first = {"step": 0, "state": 0, "action": action, "reward": random.normal(-is_bad, noise)}
    second = {"step": 1, "state": 1 + is_bad, "action": 0, "reward": -4.0 * is_bad}
    stays = random.random(count) > 0.5 * is_bad * action
    frame = pd.concat([pd.DataFrame(first), pd.DataFrame(second)[stays]])
    log = bd.read_log(frame.reset_index(names="episode"))
    q = bd.solve(frequencies(log), bd.Mean(), horizon=2).q_values([0])
    assert q == pytest.approx(np.full((1, 2), -2.5), abs=0.1)
    assert not bd.validate(log, horizon=2).shows_gain


def outcomes(final_states, survivors=0.0, flagged=True):
    """Risky costs 1 and 40% die; safe costs 2 and 5% die. A last row holds −100 for death."""
    risky = np.arange(400) % 2 == 0
    dies = np.arange(400) // 2 % 20 < np.where(risky, 8, 1)
    first = {"state": "ill", "action": np.where(risky, "risky", "safe"), "reward": risky - 2.0}
    last = {"state": np.where(dies, *final_states), "reward": np.where(dies, -100, survivors)}
    parts = (
        pd.DataFrame(first).assign(terminated=False),
        pd.DataFrame(last).assign(terminated=True),
    )
    frame = pd.concat(parts).reset_index(names="episode")
    return frame if flagged else frame.drop(columns="terminated")


@pytest.mark.parametrize("flagged", [True, False])
@pytest.mark.parametrize("survivors", [0.0, np.nan])
@pytest.mark.parametrize("final_states", [("dead", "alive"), ("out", "out")])
def test_a_final_row_with_no_action_pays_its_reward(final_states, survivors, flagged):
    log = bd.read_log(outcomes(final_states, survivors, flagged))
    promise = bd.validate(log, discount=1)
    assert (promise.solution.act(["ill"]), promise.estimate) == (["safe"], pytest.approx(-7))


def test_a_final_state_is_a_step_of_its_own():
    log = bd.read_log(outcomes(("dead", "alive")))
    assert bd.solve(frequencies(log), bd.Mean(), discount=0.9).objective == pytest.approx(-6.5)
    with pytest.raises(bd.InputError, match="Give horizon=2"):
        bd.validate(log, horizon=1)


def test_a_final_reward_in_an_ordinary_state_needs_its_flag():
    assert bd.validate(bd.read_log(outcomes(("ill", "ill"))), discount=1).estimate == pytest.approx(
        -7
    )
    with pytest.raises(bd.InputError, match="Mark it as terminated"):
        bd.read_log(outcomes(("ill", "ill"), flagged=False))


def test_an_episode_of_one_row_with_no_action_is_a_start():
    frame = pd.DataFrame({"episode": [1, 1, 2], "state": list("abb"), "action": [0, 0, None]})
    assert bd.read_log(frame.assign(reward=[1, 1, None])).start_counts.tolist() == [1, 1]


def test_the_end_of_the_study_is_no_ending():
    frame = panel(1, steps=10)
    log = bd.read_log(frame.assign(terminated=frame.step == 9))
    assert_same_posterior(log, bd.read_log(frame))
    promise = bd.validate(log, horizon=10)
    assert promise.estimate == pytest.approx(-5, abs=0.6) and not promise.shows_gain
    with pytest.raises(bd.InputError, match="give horizon=10"):
        bd.validate(log, discount=0.9)


def test_an_ending_that_the_state_explains_stays_one():
    frame = panel(steps=2).eval("state = step")
    assert not bd.read_log(frame.assign(terminated=frame.step == 1)).missing


def test_no_action_is_advised_at_a_step_where_it_was_never_taken():
    frame = panel()
    frame.loc[frame.step == 0, "action"] = 0
    solution = bd.validate(bd.read_log(frame.eval("reward = reward + action")), horizon=6).solution
    assert solution.policy.values.tolist() == [[0] * 3] + [[1] * 3] * 5
    taken = frame.query("step == 2 and action == 1").groupby("state").size()
    assert solution.evidence.sel(step=2).values.tolist() == taken.tolist()


@pytest.mark.parametrize("spoilt", ["on every row", "carried forward"])
def test_an_ending_flag_that_is_repeated(spoilt):
    frame = panel()
    left = frame.episode % 3 == 0
    frame["terminated"] = left if spoilt == "on every row" else left & (frame.step >= 3)
    with pytest.raises(bd.InputError, match="Mark only the row at which the episode ended"):
        bd.read_log(frame)


@pytest.mark.parametrize("marks", [(True, False), (0, 1), ("died", None), ("2024-01-01", "")])
def test_an_ending_in_a_column_that_was_not_named(marks):
    frame = panel(ending=0.1)
    frame["outcome"] = np.where(frame.pop("terminated"), *marks)
    with pytest.raises(bd.InputError, match="'outcome' stands out only on the last rows"):
        bd.read_log(frame)


def dated(frame, days=7):
    return frame.assign(date=pd.Timestamp("2024-01-01") + pd.to_timedelta(frame.step * days, "D"))


@pytest.mark.parametrize("as_text", [False, True])
def test_a_file_that_runs_from_the_newest_row(as_text):
    backwards = dated(panel()).drop(columns="step")[::-1]
    log = bd.read_log(backwards.astype({"date": str}) if as_text else backwards)
    assert_same_posterior(log, bd.read_log(panel()))
    assert "step: date" in repr(log)


def test_other_signs_of_a_reversed_file_get_a_message():
    with pytest.raises(bd.InputError, match="'visit' falls within episodes"):
        bd.read_log(panel().rename(columns={"step": "visit"})[::-1])
    linked = bd.read_log(panel()).decisions().to_frame().drop(columns="step")
    with pytest.raises(bd.InputError, match="from the newest row to the oldest"):
        bd.read_log(linked[::-1])


@pytest.mark.parametrize("clock", ["step * 7", "step / 4", "weeks", "late by a day", "months"])
def test_missed_visits_are_found_on_any_schedule(clock):
    frame = panel(steps=12).sample(frac=0.8, random_state=0).sort_index()
    times = {
        "weeks": dated(frame).date,
        "late by a day": dated(frame).date + pd.to_timedelta(frame.state // 2, "D"),
        "months": pd.to_datetime({"year": 2024, "month": frame.step + 1, "day": 5}),
    }
    step = times[clock] if clock in times else frame.eval(clock)
    assert_same_posterior(bd.read_log(frame.assign(step=step)), bd.read_log(frame))


@pytest.mark.parametrize("kept", [0.8, 0.45])
def test_rows_keep_their_steps_though_the_first_or_most_are_missing(kept):
    frame = panel(steps=12).sample(frac=kept, random_state=0).sort_index()
    log = bd.read_log(frame)
    assert log.step.tolist() == frame.step.tolist()
    assert log.start_counts.sum() == (frame.step == 0).sum()


def test_months_that_no_episode_has_are_no_missed_visits():
    frame = panel()
    months = np.array([0, 1, 2, 3, 6, 12])[frame.step]
    assert_same_posterior(bd.read_log(frame.assign(step=months)), bd.read_log(frame))


@pytest.mark.parametrize("form", ["on all its rows", "among other values"])
def test_other_marks_of_an_ending(form):
    frame = panel(ending=0.1)
    ends = frame.pop("terminated")
    status = np.where(ends, "dead", np.where(frame.state == 0, "home", "ward"))
    died = ends.groupby(frame.episode).transform("any")
    with pytest.raises(bd.InputError, match="'outcome' stands out"):
        bd.read_log(frame.assign(outcome=died if form == "on all its rows" else status))


def test_weekends_are_no_missed_visits():
    frame = panel(steps=12)
    days = pd.bdate_range("2024-01-01", periods=12)[frame.step]
    assert_same_posterior(bd.read_log(frame.assign(step=days)), bd.read_log(frame))


def test_a_column_that_is_only_called_count():
    frame = panel().assign(Count=lambda rows: rows.episode % 5)
    events = (
        bd.read_log(panel()).decisions().to_frame()[["state", "action", "reward", "next_state"]]
    )
    for table in (frame, events.assign(Count=np.arange(len(events)) % 5)):
        with pytest.raises(bd.InputError, match="look like single events"):
            bd.read_log(table)
    assert_same_posterior(bd.read_log(frame, count=""), bd.read_log(panel()))
    assert "count: Count" in repr(bd.read_log(frame, count="count"))


def test_costs_are_minimised_and_spoken_of_as_costs():
    frame = pd.DataFrame({"episode": range(200), "state": 0, "action": [0, 1] * 100})
    frame = frame.assign(cost=1 + 8 * frame.action, terminated=True)
    promise = bd.validate(bd.read_log(frame, cost="cost"), discount=1)
    assert (promise.solution.act([0]), promise.estimate) == ([0], pytest.approx(-1))
    assert "cost is at most 1." in promise.statement and "saves at least 3." in promise.comparison
    assert bd.read_log(frame).is_cost
    with pytest.raises(bd.InputError, match="name it with cost="):
        bd.read_log(frame, reward="cost")
    assert not bd.read_log(frame.assign(cost=-frame.cost), reward="cost").is_cost


def test_averaged_rewards_need_their_spread():
    events = bd.read_log(panel()).decisions().to_frame()
    events["reward"] += np.random.default_rng(0).normal(0, 2, len(events))
    grouped = events.groupby(["state", "action", "next_state"]).reward
    lines = grouped.agg(reward="mean", spread="std", count="size").reset_index()
    with pytest.raises(bd.InputError, match="reward_sd"):
        bd.validate(bd.read_log(lines), discount=0.9)
    logs = (
        bd.read_log(lines, reward_sd="spread"),
        bd.read_log(events[["state", "action", "reward", "next_state"]]),
        bd.read_log(lines, reward_sd=0),
    )
    spread, whole, exact = (bd.validate(log, discount=0.9, policy=[0, 0, 0]) for log in logs)
    assert (spread.lower, spread.upper) == pytest.approx((whole.lower, whole.upper), abs=0.1)
    assert exact.lower > whole.lower + 0.5


@pytest.mark.parametrize("name", [int, "row {}".format])
def test_a_row_id_is_no_state(name):
    log = bd.read_log(panel().assign(state=[name(row) for row in range(1800)]))
    for use in (bd.fit, lambda log: bd.validate(log, discount=0.9)):
        with pytest.raises(bd.InputError, match="as a row's id does"):
            use(log)


def test_history_adds_the_steps_before():
    frame = pd.DataFrame({"episode": 1, "state": list("abc"), "action": list("xyx"), "reward": 0})
    log = bd.read_log(frame, history=1)
    assert log.states.names == ["state", "state_lag1", "action_lag1"]
    expected = [("a", "(none)", "(none)"), ("b", "a", "x"), ("c", "b", "y")]
    assert log.states[log.state].tolist() == expected
    assert log.states[log.next_state[:2]].tolist() == expected[1:]


def test_every_score_and_every_start_of_a_real_study_counts(outside_data):
    columns = {"episode": "pupil", "step": "grade", "action": "class_size", "reward": "score"}
    log = bd.read_log(outside_data / "star/log.csv", state="lunch", **columns)
    assert (log.transitions, log.start_counts.sum()) == (15_876, 5_871)
    assert "state: lunch; action: class_size; reward: score" in repr(log)


def test_a_rare_flag_that_no_last_row_has_marks_no_ending():
    lines = [
        (episode, step % 2, "go", 1.0, int(step == 1 and episode % 7 == 0))
        for episode in range(40)
        for step in range(3 + episode)
    ]
    table = pd.DataFrame(lines, columns=["episode", "state", "action", "reward", "advert"])
    assert bd.read_log(table).transitions == bd.read_log(table.drop(columns="advert")).transitions


def test_a_table_of_a_model_is_not_read_as_a_log(tmp_path):
    table = bd.ecosystem.to_table(machine_replacement.model())
    table.to_csv(tmp_path / "model.csv", index=False)
    for source in (table, tmp_path / "model.csv"):
        with pytest.raises(bd.InputError, match=r"looks like a model.*read_mdp"):
            bd.read_log(source)
    frame = panel().assign(next_state=0, probability=0.5).drop(columns=["episode", "step"])
    assert bd.read_log(frame).transitions == len(frame)


def test_a_last_visit_with_no_outcome_is_mended_as_the_message_says():
    frame = panel()
    is_last = frame.step == 5
    with pytest.raises(bd.InputError, match="empty the row's action too"):
        bd.read_log(unknown := frame.assign(reward=frame.reward.mask(is_last)))
    log = bd.read_log(unknown.assign(action=frame.action.mask(is_last)))
    assert log.transitions == (~is_last).sum() and not log.missing

"""Logs that break an assumption in a way that they show."""

import numpy as np
import pandas as pd
import pytest

import bayes_drrl as bd
from bayes_drrl.domains import machine_replacement


def records(episodes, steps, seed=0):
    """One state and two equal actions, taken at random."""
    random = np.random.default_rng(seed)
    episode, step = np.divmod(np.arange(episodes * steps), steps)
    frame = pd.DataFrame({"episode": episode, "step": step, "state": 0, "next_state": 0})
    action, reward = random.integers(2, size=len(step)), random.normal(size=len(step))
    return random, frame.assign(action=action, reward=reward)


@pytest.mark.parametrize(("staying", "states"), [(0.5, 5), (0.98, 2), (0.95, 30)])
def test_the_markov_check_keeps_its_level(staying, states):
    random = np.random.default_rng(0)
    moves = random.dirichlet(np.ones(states), (states, 2))
    moves = (1 - staying) * moves + staying * np.eye(states)[:, None]
    truth = bd.MDP.from_arrays(moves, random.random((states, 2)))
    logs = (bd.simulate(truth, episodes=60, steps=40, seed=seed) for seed in range(40))
    found = [bd.validate(log, discount=0.9, policy=log).markov.p_value for log in logs]
    assert np.mean(np.array(found) < 0.1) < 0.25


def test_the_markov_check_finds_a_state_that_hides_wear():
    frame = bd.simulate(machine_replacement.model(), episodes=400, steps=30).to_frame()
    frame[["state", "next_state"]] //= 4
    promise = bd.validate(bd.read_log(frame), discount=0.9)
    assert promise.markov.failed and "leaves something out" in str(promise.markov)


@pytest.mark.parametrize(
    ("timing", "shape", "true", "method"),
    [
        ({"horizon": 3}, (4000, 3), 1.5 - 2, "doubly robust"),
        ({"discount": 0.9}, (100, 200), 0.5 + 9 * -0.5, "the last action"),
    ],
)
def test_an_action_that_is_paid_for_at_the_next_step(timing, shape, true, method):
    _, frame = records(*shape)
    frame["reward"] += 0.5 * frame.action - frame.groupby("episode").action.shift(fill_value=0)
    promise = bd.validate(bd.read_log(frame), policy=[1], **timing)
    assert method in promise.method
    assert abs(promise.estimate - true) < 1.5 * (promise.upper - promise.estimate) < 1


def test_actions_that_build_up_over_long_episodes_leave_no_promise():
    _, frame = records(100, 200)
    frame["reward"] -= 5 * frame.groupby("episode").action.transform(lambda a: a.ewm(9).mean())
    promise = bd.validate(bd.read_log(frame), discount=0.95, policy=[1])
    assert "three and more steps ago" in promise.withheld


@pytest.mark.parametrize("half_cycles", [1, 4, 9])
@pytest.mark.parametrize("clock", ["episode", "date", "week"])
def test_a_campaign_that_runs_while_rewards_are_high(half_cycles, clock):
    random, frame = records(2000, 5)
    when = np.arange(2000) if clock == "episode" else random.permutation(2000)
    when = when[frame.episode]
    wave = np.cos(np.pi * half_cycles * when / 2000)
    frame["action"] = 1 * (random.random(len(frame)) < 0.5 + 0.4 * wave)
    frame["reward"] += wave
    if clock == "date":
        frame["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(when, "D")
    frame["step"] += when * (clock == "week")
    promise = bd.validate(bd.read_log(frame), discount=0.5, policy=[1])
    assert "the period" in promise.method
    assert promise.lower < 0 < promise.upper and not promise.shows_gain


def test_no_promise_reaches_far_past_a_trend():
    _, frame = records(500, 8)
    log = bd.read_log(frame.eval("reward = reward - step / 4"))
    assert "still change with the step" in bd.validate(log, horizon=30).withheld
    assert bd.validate(log, horizon=8).estimate == pytest.approx(-7, abs=0.5)


def test_a_state_that_is_never_left_may_be_an_ending():
    _, frame = records(200, 1)
    with pytest.raises(bd.InputError, match="'dead' is reached 100 times and never left"):
        bd.validate(bd.read_log(frame.assign(next_state=[0, "dead"] * 100)), discount=0.9)


def test_an_action_that_one_cluster_piloted():
    random, frame = records(2000, 1)
    frame = frame.assign(cluster=frame.episode % 20, action=1 * (frame.episode % 20 == 0))
    frame["reward"] += random.normal(size=20)[frame.cluster]
    promise = bd.validate(bd.read_log(frame), horizon=1, policy=[1], reward_range=(-9, 9))
    assert promise.estimate - promise.lower > 2  # Clusters differ by about 1.


def test_a_file_that_is_sorted_by_arm_and_outcome_shows_no_drift():
    _, frame = records(600, 1)
    frame = frame.eval("reward = reward + action").sort_values(["action", "reward"])
    assert bd.validate(bd.read_log(frame.assign(episode=range(600))), horizon=1).shows_gain


def test_rewards_that_change_with_the_step_under_a_discount():
    _, frame = records(500, 40)
    frame["reward"] -= 3 * (frame.step < 2)
    promise = bd.validate(bd.read_log(frame), discount=0.7, policy=[0])
    assert -5.6 < promise.lower < -3 * 1.7 < promise.upper


def test_the_best_action_may_change_with_the_step():
    _, frame = records(1000, 4)
    frame["reward"] += frame.action * np.array([1, -1, 1, -1])[frame.step]
    promise = bd.validate(bd.read_log(frame), horizon=4)
    assert promise.solution.policy.values.ravel().tolist() == [1, 0, 1, 0]
    assert 1.6 < promise.lower < 2.1
    returns = bd.evaluate(promise.solution, promise.solution.model, draws=200)
    assert returns.mean == pytest.approx(2, abs=0.25)


@pytest.mark.parametrize(("timing", "steps"), [({"horizon": 2}, 2), ({"discount": 0.5}, 30)])
def test_logged_propensities_correct_the_plan_and_the_score(timing, steps):
    """The frail, whom the state does not mark, earn 2 less and mostly get the better action."""
    random, frame = records(12_000 // steps, steps)
    is_frail = random.random(len(frame)) < 0.5
    chance = np.where(is_frail, 0.8, 0.2)
    frame["action"] = 1 * (random.random(len(frame)) < chance)
    frame["reward"] += 0.5 * frame.action - 2 * is_frail
    assert (bd.validate(bd.read_log(frame), **timing).solution.policy == 0).all()
    frame["propensity"] = np.where(frame.action == 1, chance, 1 - chance)
    promise = bd.validate(bd.read_log(frame), **timing)
    assert (promise.solution.policy == 1).all()
    assert promise.estimate == pytest.approx(-1, abs=0.2)
    assert 0.2 < promise.improvement_lower < 0.55
    with pytest.raises(bd.InputError, match="above 0 and at most 1"):
        bd.read_log(frame.assign(propensity=100 * frame.propensity))


def test_clusters_are_the_independent_units(tmp_path):
    random, frame = records(3000, 1)
    frame["clinic"] = frame.episode % 15
    frame["reward"] += random.normal(size=15)[frame.clinic]
    means = frame.query("action == 0").groupby("clinic").reward.mean()
    frame.to_parquet(path := tmp_path / "log.parquet")
    for read in (bd.read_log, bd.summarise_log):
        promise = bd.validate(read(path, cluster="clinic"), horizon=1, policy=[0])
        assert promise.estimate - promise.lower == pytest.approx(2.145 * means.sem(), rel=0.1)
    with pytest.raises(bd.InputError, match="single cluster"):
        bd.validate(bd.read_log(frame.assign(cluster="only")), horizon=1)


def test_small_classes(outside_data):
    """By inverse-probability weighting: 0.11 ± 0.21, practice −0.41 ± 0.18, gain 0.51 ± 0.12."""
    columns = {"episode": "pupil", "step": "grade", "action": "class_size", "reward": "score"}
    log = bd.read_log(outside_data / "star/log.csv", state="lunch", cluster="school", **columns)
    promise = bd.validate(log, horizon=4, policy=lambda lunch: "small")
    assert promise.estimate == pytest.approx(0.11, abs=0.21)
    assert promise.logged == pytest.approx(-0.41, abs=0.18)
    assert promise.improvement == pytest.approx(0.51, abs=0.12)
    assert promise.shows_gain


def test_the_buses_get_a_promise(outside_data):
    columns = {"state": "mileage_bin", "episode": "bus", "step": "month"}
    log = bd.read_log(outside_data / "bus_engines/log.csv", **columns)
    assert -40 < bd.validate(log, discount=0.99).lower < -12.34  # No policy can earn more.


def parallel_arms(frailty, crossing=0):
    """Patients keep their arm. The drug pays 1, but only if it was also taken the step before."""
    random, frame = records(400, 4)
    arm, level = random.integers(2, size=400), frailty * random.normal(size=400)
    drug = arm[frame.episode] ^ ((frame.episode < crossing) & (frame.step > 1)).to_numpy()
    reward = frame.reward + level[frame.episode] + 1.0 * drug * np.roll(drug, 1) * (frame.step > 0)
    return bd.read_log(frame.assign(action=drug, reward=reward))


ALTERNATING = pd.DataFrame({"step": range(4), "state": 0, "action": [0, 1, 0, 1]})


@pytest.mark.parametrize("crossing", [0, 6])
def test_switching_arms_gets_no_credit_from_a_trial_in_which_few_switched(crossing):
    log = parallel_arms(frailty=1, crossing=crossing)
    assert "doubly robust" in bd.validate(log, horizon=4, policy=1).method
    promise = bd.validate(log, horizon=4, policy=ALTERNATING)
    assert "the last action" in promise.method and promise.lower < 0  # It truly earns 0.


def test_the_promise_says_when_lasting_effects_could_not_be_checked():
    said = bd.validate(parallel_arms(frailty=0), horizon=4, policy=ALTERNATING).assumptions
    assert any("Every episode kept to one action" in each for each in said)
    said = bd.validate(bd.read_log(records(400, 4)[1]), horizon=4, policy=ALTERNATING).assumptions
    assert not any("kept to one action" in each for each in said)

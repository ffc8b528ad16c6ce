import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes_drrl as bd
from bayes_drrl.domains import machine_replacement
from bayes_drrl.domains.simulate import simulate


def frame(seed, states, length, noisy):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "state": random.integers(states, size=length),
            "action": random.choice(["a", "b", "c"][: states - 1], length),
            "next_state": random.integers(states + 1, size=length),
            "reward": random.normal(size=length) if noisy else random.integers(2, size=length),
            "terminated": random.random(length) < 0.1,
        }
    )


def assert_same(found, wanted):
    pd.testing.assert_frame_equal(found.to_frame(), wanted.to_frame(), rtol=1e-6, atol=1e-8)
    np.testing.assert_array_equal(found.layout.floor, wanted.layout.floor)
    np.testing.assert_allclose(found.layout.evidence, wanted.layout.evidence)


@pytest.mark.filterwarnings("ignore:allowed= only adds")
@given(
    st.integers(0, 10**6),
    st.sampled_from([3, 30, 300]),
    st.booleans(),
    st.sampled_from([0, 0.25, 2]),
    st.sampled_from([None, {0: ["z"]}]),
)
def test_update_equals_fitting_both_logs(seed, length, noisy, pseudo_count, allowed):
    first, second = frame(seed, 3, length, noisy), frame(seed + 1, 4, length, noisy)
    prior = bd.Cautious(pseudo_count)
    updated = bd.fit(bd.read_log(first), prior, allowed=allowed).update(bd.read_log(second))
    assert_same(updated, bd.fit(bd.read_log(pd.concat([first, second])), prior, allowed=allowed))


def test_start_states_are_pooled_by_episodes():
    model = machine_replacement.model()
    logs = [simulate(model, episodes=n, steps=60 // n, seed=n) for n in (2, 20, 5)]
    frames = [log.to_frame().assign(episode=100 * k + log.episode) for k, log in enumerate(logs)]
    updated = bd.fit(logs[0]).update(logs[1]).update(logs[2])
    np.testing.assert_allclose(updated.layout.initial, bd.read_log(pd.concat(frames)).initial)


@pytest.mark.parametrize("again", [True, False])
def test_other_priors_and_known_rewards(again):
    first, second = (frame(seed, 3, 80, False).assign(terminated=False) for seed in (0, 1))
    prior, rewards = bd.Symmetric(0.5, "all"), lambda state, action: state - (action == "a")
    both = bd.read_log(pd.concat([first, second]))
    if again:
        updated = bd.fit(bd.read_log(first), prior).update(bd.read_log(second), prior)
        assert_same(updated, bd.fit(both, prior))
    else:
        updated = bd.fit(bd.read_log(first), rewards=rewards).update(bd.read_log(second))
        assert_same(updated, bd.fit(both, rewards=rewards))


def test_stated_concentrations_stay():
    table = pd.DataFrame({"state": 0, "action": "a", "next_state": [0, 1], "reward": [7, 8]})
    prior = bd.Concentrations(table.assign(concentration=[1.5, 2]))
    first, second = frame(0, 3, 40, False), frame(1, 4, 40, False)
    updated = bd.fit(bd.read_log(first), prior).update(bd.read_log(second))
    assert_same(updated, bd.fit(bd.read_log(pd.concat([first, second])), prior))


def test_a_posterior_from_arrays_keeps_its_support():
    prior = bd.DirichletPosterior.from_arrays([[[1, 2]], [[0, 3]]], [[1], [2]])
    seen = pd.DataFrame({"state": [0, 0, 1], "action": 0, "next_state": 1, "reward": [9, 1, 2]})
    updated = prior.update(bd.read_log(seen))
    np.testing.assert_array_equal(updated.concentration, [1, 4, 4])
    np.testing.assert_array_equal(updated.to_frame().reward, [1, 1, 2])
    with pytest.raises(ValueError, match="from state 1 to 0, where the concentration is 0"):
        prior.update(bd.read_log(seen.assign(next_state=0)))
    with pytest.raises(ValueError, match="read_log"):
        prior.update(seen)


@pytest.mark.parametrize("pseudo_count", [0, 0.25])
def test_lines_with_no_next_state_are_not_taken_for_the_pseudo_count(pseudo_count):
    # The first row, of action "a", never shows a next state.
    rows = {"episode": [0, 0, 1, 1], "state": 0, "action": list("baba"), "reward": [1, 2, 1, 5]}
    first = pd.DataFrame(rows)
    both = pd.concat([first, first.assign(episode=first.episode + 2)])
    prior, log = bd.Cautious(pseudo_count), bd.read_log(first)
    updated, together = bd.fit(log, prior).update(log), bd.fit(bd.read_log(both), prior)
    pd.testing.assert_frame_equal(updated.to_frame(), together.to_frame())

import arviz as az
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import bayes_drrl as bd
from bayes_drrl.domains import population, river_swim
from bayes_drrl.inference import MixingError

from_parameters = bd.SampledPosterior.from_parameters


def dataset(**variables):
    axes = ("chain", "draw", "part")
    return xr.Dataset({name: (axes[: each.ndim], each) for name, each in variables.items()})


def noise(chains=2, draws=500, memory=0.0):
    shocks = np.random.default_rng(0).normal(size=(chains, draws))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks)


def pays(x):
    return bd.MDP.from_arrays(np.ones((1, 1, 1)), [[np.sum(x)]])


def ragged(seed, vary_rewards):
    """Supports differ, and successors come in any order, repeat and may end the episode."""
    random = np.random.default_rng(seed)
    weights = random.random((3, 2, 4)) * (random.random((3, 2, 4)) < 0.6)
    weights[..., 0] += 0.1
    next_state = random.integers(4, size=(3, 2, 4))
    reward = next_state + vary_rewards * random.normal(size=(3, 2, 4))
    probability = weights / weights.sum(axis=-1, keepdims=True)
    return bd.MDP.from_arrays(probability, reward, next_state, terminated=next_state == 3)


@given(st.integers(0, 10**6), st.booleans())
def test_every_draw_keeps_its_own_return(seed, vary_rewards):
    seeds = seed + np.arange(24).reshape(2, 12)
    posterior = from_parameters(dataset(k=seeds), lambda k: ragged(k, vary_rewards), insist=True)
    policy = np.full((3, 2), 0.5)
    alone = [bd.evaluate(policy, ragged(k, vary_rewards), discount=0.8).mean for k in seeds.flat]
    np.testing.assert_allclose(
        bd.evaluate(policy, posterior, discount=0.8).samples, alone, atol=1e-4
    )
    assert (posterior.bonus is not None) == vary_rewards
    if vary_rewards:
        np.testing.assert_allclose(posterior.mean_bonus, 0, atol=1e-6)


def test_population_draws_differ_in_support_and_match_their_models():
    def build(rate):
        return population.model(np.full((51, 5), 1 + 0.3 * rate), logistic=False)

    rates = noise(2, 20)
    assert len({len(build(rate).mean) for rate in rates.flat}) > 1
    posterior = from_parameters(dataset(rate=rates), build)
    policy = np.arange(51) % 5
    alone = [bd.evaluate(policy, build(rate), discount=0.9).mean for rate in rates.flat]
    np.testing.assert_allclose(bd.evaluate(policy, posterior, discount=0.9).samples, alone, 1e-5)


def test_build_gets_the_variables_that_it_names():
    trace = dataset(x=noise(), y=noise()[::-1])
    first = trace.isel(chain=0, draw=0)
    for build, expected in [
        (pays, first.x),
        (lambda y, scale=2: pays(scale * y), 2 * first.y),
        (lambda **every: pays(sum(every.values())), first.x + first.y),
    ]:
        returns = bd.evaluate([0], from_parameters(trace.transpose(), build), discount=0)
        assert returns.samples[0] == pytest.approx(float(expected), abs=1e-5)
    with pytest.raises(ValueError, match=r"no variable 'z'\. It has 'x', 'y'"):
        from_parameters(trace, lambda z: pays(z))
    with pytest.raises(ValueError, match="none of the trace's variables"):
        from_parameters(trace, lambda: pays(0))
    with pytest.raises(ValueError, match="over chain and draw"):
        from_parameters({"x": noise()}, pays)


def test_split_parts_the_chains_and_scoring_in_sample_is_flagged():
    posterior = from_parameters(dataset(x=noise()), pays)
    planning, held_out = posterior.split()
    solution = bd.solve(planning, bd.VaR(), discount=0)
    returns = bd.evaluate(solution, held_out)
    np.testing.assert_allclose(returns.samples, noise()[1], atol=1e-5)
    assert not returns.in_sample
    with pytest.warns(UserWarning, match="helped to choose"):
        bd.evaluate(solution, posterior)


def swimming(change):
    probability = np.full((3, 2, 3), 1 / 3)
    change(probability)
    return bd.MDP.from_arrays(probability, np.zeros((3, 2)))


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda: swimming(lambda p: p[2, 1].fill(0.3)), "state 2, action 1 sum to 0.9"),
        (lambda: swimming(lambda p: p[1, 0].fill(0)), "lacks the row of state 1, action 0"),
        (lambda: swimming(lambda p: p[0, 1].fill(np.nan)), "nan at state 0, action 1"),
        (lambda: river_swim.model(states=4), "4 states .* adds a row for state 3, action 0"),
        (lambda: bd.MDP.from_arrays(np.eye(3), np.zeros(3)), r"not \(3, 3\)"),
        (lambda: np.eye(3), "ndarray, not an MDP"),
        (
            lambda: bd.MDP.from_arrays(np.full((3, 2, 3), 1 / 3), 0, initial=[1, 0, 0]),
            "start distribution",
        ),
    ],
)
def test_a_bad_build_is_named_by_draw_and_row(wrong, message):
    def build(number):
        return wrong() if number == 27 else swimming(lambda p: None)

    with pytest.raises(ValueError, match=rf"draw 27 \(draw 7 of chain 1\).*{message}"):
        from_parameters(dataset(number=np.arange(40).reshape(2, 20)), build)


def test_other_errors_keep_their_type_and_name_the_draw():
    with pytest.raises(KeyError) as caught:
        from_parameters(dataset(x=noise()), lambda x: {}[x])
    assert "draw 0" in caught.value.__notes__[0]


def with_divergences():
    diverging = np.arange(1000).reshape(2, 500) < 3
    groups = {"posterior": dataset(x=noise()), "sample_stats": dataset(diverging=diverging)}
    return xr.DataTree.from_dict(groups)


def one_stuck_among_many():
    values = np.random.default_rng(0).normal(size=(2, 200, 1500))
    values[1, :, 1234] += 2
    return dataset(x=values)


@pytest.mark.parametrize(
    ("trace", "message"),
    [
        (lambda: dataset(x=noise() + np.array([[0], [1.5]])), "R-hat of x .* tune for longer"),
        (lambda: dataset(x=noise(1) + np.linspace(0, 4, 500)), "R-hat of x"),
        (lambda: dataset(x=noise(2, 4000, 0.96)), "tail ESS of x .* draw more"),
        (one_stuck_among_many, r"R-hat of x\[1234\]"),
        (with_divergences, "3 of the transitions diverged: raise target_accept"),
    ],
)
def test_chains_that_have_not_mixed_are_refused(trace, message):
    with pytest.raises(MixingError, match=f"{message}.*insist=True"):
        from_parameters(trace(), pays)
    assert from_parameters(trace(), pays, insist=True).draws >= 400


def test_very_short_chains_pass_with_a_warning():
    with pytest.warns(UserWarning, match="too short"):
        assert from_parameters(dataset(x=noise(2, 3)), pays).draws == 6


def test_confidence_rests_on_the_effective_draws():
    quick, slow = (from_parameters(dataset(x=noise(4, 1000, m)), pays) for m in (0, 0.7))
    assert quick.efficiency > 0.85
    assert slow.efficiency == pytest.approx(0.3 / 1.7, rel=0.25)  # That of an AR(1) process.
    assert bd.solve(quick, bd.VaR(0.9995), discount=0).objective < -3
    with pytest.raises(ValueError, match="independent ones"):
        bd.solve(slow, bd.VaR(0.9995), discount=0)


def test_a_trace_of_probabilities_brings_its_labels():
    drawn = np.random.default_rng(0).dirichlet([1, 3], size=(2, 200, 2, 1))
    coordinates = {"here": ["low", "high"], "act": ["wait"], "there": ["high", "low"]}
    trace = xr.Dataset({"p": (("chain", "draw", *coordinates), drawn)}, coordinates)
    posterior = bd.SampledPosterior.from_trace(trace, "p", reward=[[0], [1]])
    frame = posterior.to_frame().set_index(["state", "action", "next_state"])
    assert frame.probability["low", "wait", "high"] == pytest.approx(drawn[:, :, 0, 0, 0].mean())
    tail = az.ess(trace, method="tail", prob=(0.05, 0.95))["p"].min()
    assert posterior.efficiency <= float(tail) / 400 + 1e-9
    with pytest.raises(ValueError, match="use from_parameters"):
        bd.SampledPosterior.from_trace(dataset(p=noise()), "p", reward=0)

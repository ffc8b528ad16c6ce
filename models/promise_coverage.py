"""How often does the validated promise hold on the system that made the log?

    python models/promise_coverage.py [--logs N] [SCENARIO ...]

To try your own system, call `study` with a `Scenario` that holds your simulator.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

import bayes_drrl as bd
from bayes_drrl.domains import (
    icu_sepsis,
    inventory,
    machine_replacement,
    population,
    put_option,
    river_swim,
)
from bayes_drrl.domains.simulate import simulate, simulate_counts


@dataclass(frozen=True)
class Scenario:
    """`simulator(seed)` gives a log and the function that finds a policy's true return."""

    simulator: Callable[[int], tuple[bd.Log, Callable[[Any], float]]]
    settings: dict[str, Any] = field(default_factory=dict)  # For `validate`.
    logs: int = 400


def trial(scenario: Scenario, seed: int) -> dict[str, float]:
    log, true_return = scenario.simulator(seed)
    promise = bd.validate(log, seed=seed, **scenario.settings)
    true = true_return(promise.solution)
    return {
        "covered": promise.lower <= true + 1e-9,
        "promised": promise.lower,
        "estimated": promise.estimate,
        "true": true,
        "gain claimed": promise.shows_gain,
        "Markov rejected": promise.markov.failed,
    }


def study(
    scenario: Scenario, logs: int | None = None, executor: Executor | None = None
) -> pd.Series:
    """Means over many logs; `covered` is how often the returned policy kept the promise."""
    run = map if executor is None else executor.map
    trials = pd.DataFrame(run(partial(trial, scenario), range(logs or scenario.logs)))
    return pd.concat([pd.Series({"logs": len(trials)}), trials.mean()])


def true_return(truth: bd.MDP, policy: bd.Solution) -> float:
    uniform = np.full(len(truth.states), 1 / len(truth.states))
    initial = uniform if truth.layout.initial is None else truth.layout.initial
    return bd.evaluate(policy, truth, initial=initial).mean


def counted(build: Callable, visits: int, seed: int) -> tuple[bd.Log, Callable]:
    truth = build(np.random.default_rng(seed))
    return simulate_counts(truth, visits, seed), partial(true_return, truth)


def episodic(build: Callable, episodes: int, steps: int, seed: int) -> tuple[bd.Log, Callable]:
    truth = build()
    return simulate(truth, episodes=episodes, steps=steps, seed=seed), partial(true_return, truth)


def tiny(random: np.random.Generator) -> bd.MDP:
    return bd.MDP.from_arrays(random.dirichlet(np.ones(3), (3, 2)), random.random((3, 2, 3)))


def tied(random: np.random.Generator) -> bd.MDP:
    """Ten actions that all do the same."""
    chances = random.dirichlet(np.ones(6), (6, 1)).repeat(10, axis=1)
    return bd.MDP.from_arrays(chances, np.broadcast_to(random.random(6), chances.shape))


def rare_losses(random: np.random.Generator) -> bd.MDP:
    """Every pair has its own chance, of 0.2 to 2%, of losing 50 times the usual reward."""
    risk = random.uniform(0.002, 0.02, (5, 3, 1))
    chances = np.concatenate([(1 - risk) * random.dirichlet(np.ones(5), (5, 3)), risk], axis=-1)
    reward = np.concatenate([random.random((5, 3, 5)), np.full((5, 3, 1), -50)], axis=-1)
    return bd.MDP.from_arrays(chances, reward, np.broadcast_to([0, 1, 2, 3, 4, 0], chances.shape))


def step_costs(states: int = 100, staying: float = 0.6) -> bd.MDP:
    """Each step costs 1 until the episode ends. Most steps stay put, and the two actions tie."""
    random, shape = np.random.default_rng(0), (states, 2, 5)
    next_state = random.integers(0, states, shape)
    next_state[..., 3] = np.arange(states)[:, None]
    chances = np.broadcast_to([*[0.3 - staying / 3] * 3, staying, 0.1], shape)
    return bd.MDP.from_arrays(chances, -1, next_state, terminated=[[np.arange(5) == 4]])


def counted_episodes(seed: int) -> tuple[bd.Log, Callable]:
    """The same without staying put, and with only the counts of the episodes kept."""
    log, score = episodic(partial(step_costs, 30, 0.0), 300, 1000, seed)
    return bd.read_log(log.to_frame().drop(columns=["episode", "step"])), score


def sparse(seed: int) -> tuple[bd.Log, Callable]:
    """300 states and 8 tied actions, each tried about twice, that win or lose on a coin's toss."""
    random = np.random.default_rng(seed)
    next_state = random.integers(0, 300, (300, 1, 2)).repeat(8, axis=1)
    truth = bd.MDP.from_arrays(np.full((300, 8, 2), 0.5), [[[0, 1]]], next_state)
    return simulate_counts(truth, random.poisson(2, (300, 8)), seed), partial(true_return, truth)


def noisy_rewards(seed: int) -> tuple[bd.Log, Callable]:
    """Rewards with a long lower tail, and three times the spread of their means."""
    random = np.random.default_rng(seed)
    truth = bd.MDP.from_arrays(random.dirichlet(np.ones(5), (5, 4)), random.random((5, 4)))
    frame = simulate(truth, episodes=50, steps=20, seed=seed).to_frame()
    frame["reward"] += 1 - random.exponential(size=len(frame))
    return bd.read_log(frame), partial(true_return, truth)


def unlike_episodes(seed: int) -> tuple[bd.Log, Callable]:
    """Each episode has its own level of reward, which the state does not show."""
    random = np.random.default_rng(seed)
    truth = bd.MDP.from_arrays(random.dirichlet(np.ones(5), (5, 3)), random.random((5, 3)))
    frame = simulate(truth, episodes=60, steps=30, seed=seed).to_frame()
    frame["reward"] += random.normal(0, 0.5, 60)[frame["episode"]]
    return bd.read_log(frame), partial(true_return, truth)


@cache
def _sepsis() -> tuple[bd.MDP, pd.Series]:
    return icu_sepsis.model(), icu_sepsis.log().to_frame().groupby(["state", "action"])[
        "count"
    ].sum()


def sepsis(size: float, seed: int) -> tuple[bd.Log, Callable]:
    """Each pair is visited about `size` times as often as in the real log."""
    truth, visits = _sepsis()
    drawn = pd.Series(np.random.default_rng(seed).poisson(size * visits), visits.index)
    return simulate_counts(truth, drawn, seed), partial(true_return, truth)


def put(seed: int) -> tuple[bd.Log, Callable]:
    return put_option.log(1000, seed), partial(true_return, put_option.model())


def scenarios(with_sepsis: bool = False) -> dict[str, Scenario]:
    usual = {"discount": 0.9}
    found = {
        "tiny": Scenario(partial(counted, tiny, 5), usual),
        "tied-10": Scenario(partial(counted, tied, 10), usual),
        "tied-1000": Scenario(partial(counted, tied, 1000), usual),
        "tied-sparse": Scenario(sparse, usual),
        "tied-step-costs": Scenario(partial(episodic, step_costs, 400, 1000), {"discount": 1}),
        "tied-counted-costs": Scenario(counted_episodes, {"discount": 1}),
        "rare-losses": Scenario(partial(counted, rare_losses, 100), usual),
        "noisy-rewards": Scenario(noisy_rewards, usual),
        "unlike-episodes": Scenario(unlike_episodes, usual),
    }
    for domain in (river_swim, population, inventory, machine_replacement):
        name = domain.__name__.rpartition(".")[2].replace("_", "-")
        logs = partial(episodic, domain.model, 100, 50)
        found[name] = Scenario(logs, {"discount": domain.DISCOUNT})
    linear = {"features": put_option.features(), "payoffs": put_option.PAYOFFS}
    found["put-option"] = Scenario(put, {"horizon": put_option.HORIZON, **linear})
    for size in (0.1, 1, 10) if with_sepsis else ():
        settings = {"discount": 1, "initial": icu_sepsis.initial()}
        found[f"sepsis-{size}"] = Scenario(partial(sepsis, size), settings, logs=100)
    return found


if __name__ == "__main__":
    from cluster import OPTIONS, workers

    known = scenarios(with_sepsis=find_spec("icu_sepsis") is not None)
    OPTIONS.description = __doc__.splitlines()[0]
    OPTIONS.add_argument("names", nargs="*", metavar="SCENARIO", help=", ".join(known))
    OPTIONS.add_argument("--logs", type=int)
    arguments = OPTIONS.parse_args()
    with workers() as pool:
        table = {
            name: study(known[name], arguments.logs, pool) for name in arguments.names or known
        }
    print(pd.DataFrame(table).T.to_string(float_format="{:.4g}".format))

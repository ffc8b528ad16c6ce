"""CartPole, through Gymnasium: keep a pole upright for 200 steps, at a reward of 1 a step."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_drrl.ecosystem.environments import Actor, collect, roll_out
from bayes_drrl.logs.log import Log
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats
from bayes_drrl.support.errors import InputError
from bayes_drrl.support.extras import optional
from bayes_drrl.tables.labels import drop_unused

DISCOUNT = 0.95
STEPS = 200

_GAINS = np.array([0.03, 0.1, 1.0, 0.3])
_MOST_COPIES = 100


def environment(**physics: float) -> Any:
    """Gymnasium's CartPole, cut off at `STEPS`.

    Args:
        physics: Perturbs any of `gravity`, `force_mag`, `length`, `masscart` and `masspole`.
    """
    gymnasium = optional("gymnasium", "gym")
    made = gymnasium.make("CartPole-v1", max_episode_steps=STEPS, disable_env_checker=True)
    cart, known = made.unwrapped, ("gravity", "force_mag", "length", "masscart", "masspole")
    for name, value in physics.items():
        if name not in known:
            raise InputError(f"CartPole has no {name!r}. Perturb {checks.show_some(known)}.")
        setattr(cart, name, checks.positive(name, value))
    cart.total_mass = cart.masspole + cart.masscart
    cart.polemass_length = cart.masspole * cart.length
    return made


def controller(observation: Floats) -> int:
    """A linear rule that balances the pole: push the way that it is falling."""
    return int(_GAINS @ observation > 0)


def log(transitions: int = 10_000, seed: int = 0, *, random_share: float = 0.3) -> Log:
    """Episodes of `controller`, which acts at random for a share of its steps."""
    wanted, made = checks.whole("transitions", transitions), environment()
    episodes = math.ceil(1.1 * wanted / STEPS)
    while True:
        found = collect(made, controller, episodes=episodes, random_share=random_share, seed=seed)
        if len(found) >= wanted:
            break
        episodes = math.ceil(1.1 * episodes * wanted / len(found))
    found = found.take(np.arange(wanted))
    states, (state, next_state) = drop_unused(found.states, found.state, found.next_state)
    return replace(found, states=states, state=state, next_state=next_state)


def returns(
    policy: Actor,
    *,
    episodes: int = 100,
    random_share: float = 0.0,
    seed: int = 0,
    **physics: float,
) -> Floats:
    """How many steps each episode lasts. The arguments are as for `roll_out` and `environment`."""
    count = min(checks.whole("episodes", episodes), _MOST_COPIES)
    copies = [environment(**physics) for _ in range(count)]
    return roll_out(
        policy, copies, episodes=episodes, random_share=random_share, fallback="random", seed=seed
    )

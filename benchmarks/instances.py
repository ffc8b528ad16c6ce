"""Seeded problems of several shapes and any size."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import bayes_drrl as bd


class Arrays(NamedTuple):
    """Each is (state, action, successor)."""

    concentration: np.ndarray
    reward: np.ndarray
    next_state: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        return self.concentration / self.concentration.sum(-1, keepdims=True)

    def mdp(self) -> bd.MDP:
        return bd.MDP.from_arrays(self.mean, self.reward, self.next_state)

    def dirichlet(self, ending: bool = False) -> bd.DirichletPosterior:
        ends = ending & (np.arange(self.reward.shape[-1]) == 0)
        return bd.DirichletPosterior.from_arrays(*self, terminated=ends[None, None])


def mixing(states: int, actions: int = 4, successors: int = 8, seed: int = 0) -> Arrays:
    """Successors anywhere, so that the chain mixes in a few steps. Each row was seen 30 times."""
    random, shape = np.random.default_rng(seed), (states, actions, successors)
    next_state = np.sort(random.integers(0, states, shape))
    counts = random.multinomial(30, random.dirichlet(np.ones(successors), shape[:2]))
    return Arrays(
        counts + 1.0, 4 * random.random(states)[next_state] + random.random(shape), next_state
    )


def corridor(states: int, actions: int = 4, successors: int = 8, seed: int = 0) -> Arrays:
    """Successors nearby, with rewards that rise and fall over hundreds of states."""
    base = mixing(states, actions, successors, seed)
    moves = np.arange(actions)[:, None] + np.arange(successors) - (actions + successors) // 2
    next_state = (np.arange(states)[:, None, None] + moves).clip(0, states - 1)
    return Arrays(base.concentration, base.reward + 2 * np.sin(next_state / 150), next_state)


def grid(states: int) -> Arrays:
    """A square in which each step goes to one of the eight neighbours."""
    base, side = mixing(states), int(np.ceil(np.sqrt(states)))
    moves = np.array([-side - 1, -side, -side + 1, -1, 1, side - 1, side, side + 1])
    next_state = (np.arange(states)[:, None, None] + moves).clip(0, states - 1)
    return base._replace(next_state=np.broadcast_to(next_state, base.reward.shape))


def dense(states: int) -> Arrays:
    """Every state can follow every other. It has as many outcomes as `mixing(states)`."""
    fewer = int(np.sqrt(8 * states))
    base = mixing(fewer, successors=fewer)
    return base._replace(next_state=np.broadcast_to(np.arange(fewer), base.reward.shape))


def uneven(states: int) -> Arrays:
    """Most rows have two outcomes, and one in 40 has 256."""
    base = mixing(states, successors=256)
    is_long = np.random.default_rng(1).random((states, 4, 1)) < 1 / 40
    return base._replace(concentration=base.concentration * (is_long | (np.arange(256) < 2)))


def transitions(states: int, rows: int, seed: int = 0) -> pd.DataFrame:
    """A log of `mixing(states)` with equally likely successors, and noisy rewards."""
    random, model = np.random.default_rng(seed), mixing(states)
    where = tuple(random.integers(0, size, rows, np.int32) for size in model.reward.shape)
    reward = model.reward[where] + random.normal(size=rows)
    next_state = model.next_state[where].astype(np.int32)
    return pd.DataFrame(
        {"state": where[0], "action": where[1], "reward": reward, "next_state": next_state}
    )


def prices(rows: int) -> pd.DataFrame:
    """A log with a continuous state, which action 1 pushes up and action 0 down."""
    random = np.random.default_rng(0)
    state, action = random.random(rows), random.integers(0, 2, rows)
    following = (state + 0.1 * (action - 0.5) + random.normal(0, 0.1, rows)).clip(0, 1)
    return pd.DataFrame(
        {"state": state, "action": action, "reward": np.sin(6 * state), "next_state": following}
    )

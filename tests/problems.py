"""Small problems that the tests of the core share."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import bayes_drrl as bd


class Garnet(NamedTuple):
    """A random sparse problem, as (state, action, successor) arrays."""

    next_state: np.ndarray
    reward: np.ndarray
    concentration: np.ndarray

    @property
    def mean(self):
        return self.concentration / self.concentration.sum(axis=-1, keepdims=True)

    def draws(self, count, seed=0):
        shape = (count, *self.concentration.shape)
        weights = np.random.default_rng(seed).standard_gamma(self.concentration, shape)
        return weights / weights.sum(axis=-1, keepdims=True)

    def mdp(self, **extras):
        return bd.MDP.from_arrays(self.mean, self.reward, self.next_state, **extras)

    def dirichlet(self, **extras):
        arrays = (self.concentration, self.reward, self.next_state)
        return bd.DirichletPosterior.from_arrays(*arrays, **extras)

    def sampled(self, count, seed=0, **extras):
        arrays = (self.draws(count, seed), self.reward, self.next_state)
        return bd.SampledPosterior.from_arrays(*arrays, **extras)

    def dense(self, probability=None):
        """(…, state, action, next state) probabilities and (…, state, action) rewards."""
        probability = self.mean if probability is None else probability
        leads_to = np.eye(len(self.next_state))[self.next_state]
        moves = np.einsum("...sak,sakn->...san", probability, leads_to)
        return moves, (probability * self.reward).sum(axis=-1)


def garnet(states=6, actions=3, successors=4, seed=0, visits=30):
    """Each row has distinct successors, and a flat prior updated by `visits` transitions.

    The peer's stored values were computed on these problems, so the random calls must not change.
    """
    random, size = np.random.default_rng(seed), (states, actions, successors)
    offsets = random.integers(0, states - successors + 1, size)
    reached = np.sort(offsets) + np.arange(successors)
    seen = random.multinomial(visits, random.dirichlet(np.ones(successors), size[:2]))
    appeal = random.random(states)
    return Garnet(reached, 4 * appeal[reached] + random.random(size), 1.0 + seen)


def rewired(problem, next_state):
    """The same rewards and concentrations, on other successors."""
    return problem._replace(next_state=np.broadcast_to(next_state, problem.reward.shape))


def grid(side, slip=0.2):
    """(probability, next state) of four moves on a square; a slip takes one of them at random."""
    x, y = np.divmod(np.arange(side * side), side)
    moves = [(0, 1), (1, 0), (0, -1), (-1, 0)]
    reached = np.stack(
        [(x + dx).clip(0, side - 1) * side + (y + dy).clip(0, side - 1) for dx, dy in moves], -1
    )
    shape = (side * side, 4, 4)
    chances = (1 - slip) * np.eye(4) + slip / 4
    return np.broadcast_to(chances, shape), np.broadcast_to(reached[:, None], shape)


def log_of(*transitions):
    """A log from (state, action, reward, next state, count); a next state of None is the end."""
    columns = ["state", "action", "reward", "next_state", "count"]
    frame = pd.DataFrame(transitions, columns=columns)
    return bd.read_log(frame.assign(terminated=frame.next_state.isna()))


def random_transitions(seed, states=5, actions=2, length=60, ending=0.0):
    """A table of transitions in which the last state is reached but never acted in."""
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "state": np.append(np.arange(states), random.integers(0, states, length - states)),
            "action": random.integers(0, actions, length),
            "reward": random.integers(-2, 1, length).astype(float),
            "next_state": np.append(states, random.integers(0, states + 1, length - 1)),
            "terminated": np.append(False, random.random(length - 1) < ending),
        }
    )

"""Slow and plain computations, against which the fast ones are checked."""

import numpy as np

import bayes_drrl as bd


def value_iteration(operator, states, sweeps=100_000):
    """The fixed point of `operator`, by sweeps from zero until nothing moves."""
    value = np.zeros(states)
    for _ in range(sweeps):
        value, before = operator(value), value
        if np.abs(value - before).max() <= 1e-14 * np.abs(value).max():
            return value
    raise AssertionError("The reference did not converge.")


def policy_value(moves, reward, chances, discount):
    """The (…, state) values of (state, action) `chances`, by a dense linear solve."""
    chain = np.einsum("sa,...san->...sn", chances, moves)
    gain = (chances * reward).sum(axis=-1)
    return np.linalg.solve(np.eye(len(chances)) - discount * chain, gain[..., None])[..., 0]


def optimal_value(moves, reward, discount):
    """Policy iteration, with dense linear solves."""
    states, actions = reward.shape
    policy = np.zeros(states, int)
    while True:
        value = policy_value(moves, reward, np.eye(actions)[policy], discount)
        q = reward + discount * moves @ value
        improves = q.max(axis=1) > value + 1e-13 * np.abs(value).max()
        if not improves.any():
            return value
        policy = np.where(improves, q.argmax(axis=1), policy)


def row_value(criterion, weights, outcome, kind=bd.MDP):
    """What `criterion` makes of one row whose outcomes are worth `outcome`."""
    model = kind.from_arrays(np.asarray(weights)[..., None, None, :], [[outcome]], 0)
    return bd.solve(model, criterion, horizon=1).objective

"""The American put: hold the option while the price moves, or exercise it and stop."""

import numpy as np

from bayes_drrl.evaluation.simulate import simulate
from bayes_drrl.fitting.features import Anchors
from bayes_drrl.logs.log import Log
from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.problem.encoder import Payoffs
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats

HORIZON = 20
STRIKE = 100.0

_TENTHS = np.arange(800, 1401)  # Prices, counted in whole ticks so that rounding is exact.


def exercise(price: Floats) -> Floats:
    """What exercising pays."""
    return np.maximum(0.0, STRIKE - price)


PAYOFFS: Payoffs = {"exercise": exercise}


def model(p: float = 0.5) -> MDP:
    """Prices run from 80.0 to 140.0, and start uniformly between 95.0 and 105.0.

    Args:
        p: The chance that the price rises by 2% in a step. Otherwise it falls by 2%.
    """
    p, prices = checks.number("p", p, 0, 1), _TENTHS / 10
    moved = np.round(_TENTHS[:, None] * [1.02, 0.98]).clip(_TENTHS[0], _TENTHS[-1])
    start = np.abs(_TENTHS - 1000) <= 50
    return MDP.from_arrays(
        np.tile([[p, 1 - p], [1, 0]], (len(prices), 1, 1)),
        np.column_stack([np.zeros(len(prices)), exercise(prices)]),
        np.repeat(moved[:, None] - _TENTHS[0], 2, axis=1).astype(np.int64),
        terminated=np.tile([False, True], (len(prices), 1)),
        states=prices,
        actions=["hold", "exercise"],
        initial=start / start.sum(),
    )


def log(episodes: int = 1000, seed: int = 0, *, p: float = 0.5) -> Log:
    """Episodes of `HORIZON` steps that never exercise. Fit them with `payoffs=PAYOFFS`."""
    always_hold = np.full(len(_TENTHS), "hold")
    return simulate(model(p), always_hold, episodes=episodes, steps=HORIZON, seed=seed)


def features(d: int = 61) -> Anchors:
    """`d` evenly spaced triangular anchors, for the action "hold"."""
    return Anchors(["hold"], [np.linspace(_TENTHS[0], _TENTHS[-1], checks.whole("d", d)) / 10])

"""One small thing of every kind that can be saved."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import bayes_drrl as bd
from tests.problems import garnet, log_of

CONSTANT = {"quit": 0.5}
PAYOFFS = {"sell": lambda position: position / 2}


def own_features(states, actions):
    share = np.clip(np.asarray(states, float) / 4, 0, 1)
    is_up = (np.asarray(actions) == "up")[:, None]
    mix = np.column_stack([1 - share, share])
    return np.hstack([mix * is_up, mix * ~is_up])


@cache
def walk(columns=1):
    """Thirty episodes of three steps on the positions 0…4."""
    random, lines = np.random.default_rng(0), []
    for episode in range(30):
        x = int(random.integers(5))
        for step in range(3):
            action = random.choice(["up", "down"])
            reached = int(np.clip(x + (action == "up") * 2 - 1 + random.integers(-1, 2), 0, 4))
            reward = x / 4 - (action == "up") * 0.3
            lines.append((episode, step, x, x % 2, action, reward, reached, reached % 2))
            x = reached
    names = ["episode", "step", "x", "y", "action", "reward", "next_x", "next_y"]
    frame = pd.DataFrame(lines, columns=names)
    if columns == 1:
        return bd.read_log(frame, state="x", next_state="next_x")
    return bd.read_log(frame, state=["x", "y"])


def clinic():
    """Mixed labels, an ending, and a state that is reached but never acted in."""
    return log_of(
        (1, "wait", 1.0, "ill", 3),
        (1, "wait", 1.0, 1, 9),
        (1, "treat", 0.5, 1, 6),
        ("ill", "treat", -1.0, 1, 4),
        ("ill", "wait", -2.0, None, 2),
        ("ill", "wait", 0.0, "gone", 1),
    )


def sampled():
    drawn = garnet(3, 2, 2).sampled(200, states=[0.5, 1.25, 2.0])
    bonus = np.random.default_rng(1).normal(size=(6, 200)).astype(np.float32)
    return replace(drawn, bonus=bonus, efficiency=0.5)


def factors():
    return bd.fit(walk(), features=bd.features.anchors(walk(), 3), payoffs=CONSTANT)


POSTERIORS = {
    "mdp": lambda: garnet(3, 2, 2).mdp(states=["a", "b", "c"], initial=[0.5, 0.5, 0]),
    "dirichlet": lambda: bd.fit(walk(2)),
    "draws": sampled,
    "factors": factors,
    "factor_draws": lambda: factors().sample(20),
    "ridge": lambda: bd.fit(walk(), bd.Ridge(by_step=True), bd.features.one_hot(walk())),
}
SOLUTIONS = {
    "tabular": lambda: bd.solve(bd.fit(clinic()), bd.VaR(), discount=0.9),
    "horizon": lambda: bd.solve(bd.fit(walk(2)), bd.KLBall(0.1), horizon=3),
    "percentile": lambda: bd.solve(bd.fit(walk()), bd.Percentile(draws=200), discount=0.8),
    "drvi_l": lambda: bd.drvi_l(walk(2), bd.features.one_hot(walk(2)), radius=0.1, discount=0.9),
    "pdrvi_l": lambda: bd.pdrvi_l(
        walk(2), bd.features.radial_bases(walk(2), 3), radius=0.1, horizon=3, by_step=True
    ),
    "pevi": lambda: bd.pevi(walk(), own_features, penalty=0.3, horizon=3, payoffs=PAYOFFS),
    "theorem": lambda: bd.pevi(walk(), own_features, penalty="theorem", horizon=3),
    "factor_solution": lambda: bd.solve(factors(), bd.L1Ball(0.1), discount=0.9),
}


@cache
def thing(name):
    return (POSTERIORS | SOLUTIONS)[name]()

"""Promises of every shape that a report must cope with."""

from functools import cache

import numpy as np
import pandas as pd

import bayes_drrl as bd
from bayes_drrl.domains import put_option
from tests.problems import log_of

AWKWARD = ["<script>document.title='ran'</script>", "=1+1", "$x^2$", "[red]", "新しい"]
ACTIONS = ["_wait", r"$\oops$ & <b>"]


@cache
def awkward_log():
    """The second action pays 1 more, and was taken in a quarter of the decisions."""
    lines = [
        (state, action, float(paid), reached, count)
        for state in AWKWARD
        for action, paid, count in zip(ACTIONS, (0, 1), (30, 10), strict=True)
        for reached in AWKWARD
    ]
    return log_of(*lines)


def scattered(length=3000):
    """States of two measurements, none of which repeats."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(length, 4)), columns=["x", "y", "next_x", "next_y"])
    action = random.integers(2, size=length)
    return bd.read_log(frame.assign(action=action, reward=action * frame.x), state=["x", "y"])


@cache
def case(name):
    """A promise, and its log."""
    settings = {"discount": 0.9}
    if name == "awkward":
        log = awkward_log()
    elif name == "tiny":
        log = log_of(("a", "go", 1.0, "b", 1), ("a", "stay", 0.0, "a", 1))
    elif name == "short":
        log = log_of(("a", "go", 1.0, "b\x07", 3), ("a", "stay", 0.0, "a", 3))
    elif name == "option":
        log, features = put_option.log(40), put_option.features(11)
        settings = {"horizon": 20, "features": features, "payoffs": put_option.PAYOFFS}
    else:
        log = scattered()
        settings |= {"prior": bd.Ridge(), "features": bd.features.anchors(log, 3)}
    return bd.validate(log, **settings), log

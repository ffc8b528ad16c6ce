"""Where each sweep starts: four strategies, and the order in which they are tried.

A strategy yields the values to sweep from, reads the result in the `History`, and returns once it
has stopped making progress.
"""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice, takewhile

import numpy as np

from bayes_drrl.planning.objective import Objective, Sweep
from bayes_drrl.problem.timing import ALMOST_ONE
from bayes_drrl.support.arrays import Floats

_PATIENCE = 12  # Sweeps for which a strategy may go without progress.


class History:
    """All that the strategies share: the `recent` sweeps, the `best` one, and their number."""

    best: Sweep

    def __init__(self, memory: int) -> None:
        self.recent: deque[Sweep] = deque(maxlen=memory)
        self.sweeps = 0

    def add(self, sweep: Sweep) -> None:
        if not self.sweeps or sweep.distance < self.best.distance:
            self.best = sweep
        self.recent.append(sweep)
        self.sweeps += 1

    @property
    def last(self) -> Sweep:
        return self.recent[-1]

    @property
    def rate(self) -> float:
        """The share of the distance that the last sweep left."""
        return self.last.distance / (self.recent[-2].distance + 1e-300) if self.sweeps > 1 else 1.0

    @property
    def accuracy(self) -> float:
        """Solve loosely while the frozen operator still changes (Eisenstat and Walker)."""
        return min(0.17, self.rate) ** 2

    @property
    def is_down_to_rounding(self) -> bool:
        return self.best.distance < 1e-9 * self.best.size

    def while_gaining(self, patience: int) -> Iterator[Sweep]:
        """The last sweep, each time, until `patience` in a row have not cut the best distance."""
        goal, idle = 0.9 * self.best.distance, 0
        while idle <= patience and np.isfinite(self.last.distance):
            yield self.last
            idle = 0 if self.last.distance < goal else idle + 1
            goal = 0.9 * self.best.distance


Strategy = Callable[[Objective, History, int], Iterator[Floats]]


def schedule(objective: Objective, history: History) -> Iterator[Floats]:
    """Newton's method; and where it cycles, as it can in a game, slower and surer strategies."""
    bellman, backup = objective.bellman, objective.bellman.backup
    has_discount = bellman.discount < ALMOST_ONE
    contracts, sweeps = backup.monotone and has_discount, value_iteration(history)
    # The first sweeps settle most of the policy, and cheap ones cost less than a jump.
    yield from islice(sweeps, 2 if backup.is_cheap else int(0 < backup.cost < 10))
    if contracts and backup.is_cheap and bellman.layout.end > 2000:  # While it mixes fast.
        yield from takewhile(lambda _: history.rate < 0.65, sweeps)
    if contracts and not backup.is_cheap:
        yield from newton(objective, history, 4)
        yield from lambda_policy_iteration(objective, history)
    else:  # With no opponent the values rise at every step, though the residual need not fall.
        yield from newton(objective, history, 50 if contracts else _PATIENCE)

    # The distance may stand still while a reward is passed along a chain of all the states.
    longest = bellman.layout.end * backup.monotone + contracts / (1 - bellman.discount)
    patience, stalls = _PATIENCE, 0
    damped: list[Strategy] = [partial(newton, length=share) for share in (0.5, 0.25, 0.125, 1.0)]
    for strategy in cycle([hoffman_karp, damped[0]] if contracts else damped):
        before = history.best.distance
        yield history.best.swept
        yield from islice(sweeps, patience)
        patience *= 2
        yield from strategy(objective, history, patience)
        stalls = stalls + 1 if history.best.distance >= 0.9 * before else 0
        is_noise = has_discount and history.is_down_to_rounding
        if (stalls > 1 and is_noise) or (stalls > 5 and patience > longest):
            return


def value_iteration(history: History) -> Iterator[Floats]:
    """Plain sweeps: slow, but sure to converge where the operator contracts."""
    while True:
        yield history.last.swept


def newton(
    objective: Objective, history: History, patience: int, length: float = 1.0
) -> Iterator[Floats]:
    """Policy iteration for both players at once (Pollatschek and Avi-Itzhak).

    A `length` below 1 damps the steps out of a cycle, until the distance has fallen a hundredfold.
    """
    near = 0.01 * history.best.distance
    for last in history.while_gaining(patience):
        length = 1.0 if last.distance < near else length
        yield last.value + length * objective.jump(history.recent, history.accuracy)


def lambda_policy_iteration(objective: Objective, history: History) -> Iterator[Floats]:
    """Jumps that see 1/(1 − λ) steps ahead (Bertsekas and Ioffe), more as the residual falls."""
    sight, spreads = 4.0, [_spread(history.best)]
    yield history.best.swept
    while min(spreads[-_PATIENCE:]) < 0.9 * min(spreads[:-_PATIENCE], default=np.inf):
        spreads.append(_spread(history.last))
        fall = spreads[-2] / spreads[-1]
        sight = max(sight * (1.2 * min(fall, 100) ** 0.5 if fall > 1 else 0.4), 4.0)
        length = 1.0 if fall >= 2 else 0.75  # Full steps overshoot while progress is slow.
        yield history.last.value + length * objective.jump(history.recent, history.accuracy, sight)


def hoffman_karp(objective: Objective, history: History, patience: int) -> Iterator[Floats]:
    """Policy iteration in which nature answers each policy, until it could not undo the gain."""
    bellman = objective.bellman
    for last in history.while_gaining(patience):
        answer = last
        for _ in range(200):
            value = answer.value + objective.jump([answer], 1e-9)
            answer = objective.judge(value, bellman.follow(value))
            if answer.is_settled or not answer.distance > (1 - bellman.discount) * last.distance:
                break
        yield value


def _spread(sweep: Sweep) -> float:
    """The mean residual. The largest says little in a game: some states always overshoot."""
    return np.abs(sweep.residual - sweep.residual.mean()).mean() + 1e-300

"""The price of having chosen a policy on the log that scores it: its optimism (Efron, 2004)."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayes_drrl.learning.learner import Learner
from bayes_drrl.logs.log import Log
from bayes_drrl.posteriors.posterior import generator
from bayes_drrl.problem.selection import Selection
from bayes_drrl.problem.timing import is_endless
from bayes_drrl.support.arrays import Floats
from bayes_drrl.support.errors import EndlessError
from bayes_drrl.support.executors import spread
from bayes_drrl.validation.route import Route

_MOST_DEALS = 6
_WORK = 600_000  # Lines × deals, past which there are fewer deals.
_FASTEST = 0.5**0.5  # What is left of luck when the data doubles, at the least.


class Luck(NamedTuple):
    """What choosing adds to an estimate.

    Attributes:
        error: The standard error of `mean`, were its rate anywhere from the fastest to none.
    """

    mean: float = 0.0
    error: float = 0.0

    def lowered(self, estimate: float, bound: float, tail: float) -> float:
        """A given policy's lower `bound`, for one that was chosen. The two variances add."""
        from scipy.special import ndtri

        margin = np.hypot(max(estimate - bound, 0.0), ndtri(tail) * self.error)
        return float(min(bound, estimate - margin) - self.mean)


class _Trial(NamedTuple):
    """Of a half's policy: its estimate on the whole log, its optimism, and its `Route.exposure`."""

    estimate: float
    optimism: float = 0.0
    shown: float = 0.0
    inherited: float = 0.0


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Learn on half of the units, and see how much better the policy looks there than on the rest.

    Halves differ from the whole as much as the whole does from the truth. With more folds, a lucky
    winner wins in nearly all of them, so that its luck goes unseen just when it is largest.
    """

    learner: Learner
    log: Log
    route: Route
    seed: int

    def luck(self, policy: Selection, practice: Selection, executor: Executor | None) -> Luck:
        """How far the whole log's estimate is too high for the learner's policy, on average."""
        route, work = self.route, len(self.log) * (1 + self.route.model.steps / 50)
        deals = int(np.clip(_WORK // work, 1, _MOST_DEALS)) if self.learner.is_quick else 1
        halves = range(2 * deals)
        if executor is not None or 20_000 < work < _WORK:
            trials = spread(self._trial, halves, executor, "Validating")
        else:  # On a small log threads would fight for Python, and on a large one for memory.
            trials = [self._trial(half) for half in halves]
        # A half that lacks the only way out of a loop says nothing of the whole.
        rewards = route.model.sample.rewards
        if not (usable := [each for each in trials if not is_endless(each.estimate, rewards)]):
            return Luck(np.inf)
        mean = _Trial(*np.mean(usable, axis=0))
        optimism = max(mean.optimism, 0.0)
        luck = optimism * _FASTEST + route.unchecked_luck(policy)
        # On thin rows luck may even grow with the data. But twice the data at most doubles a gain.
        usual = route.estimate(practice)
        inherited = optimism * mean.inherited / mean.shown if mean.shown else 0.0
        held_out = max(mean.estimate - inherited - usual, 0.0)
        luck = max(luck, route.estimate(policy) - usual - 2 * held_out)
        return Luck(luck, optimism * (1 - _FASTEST) / np.sqrt(12))

    def _dealt(self, deal: int) -> Floats:
        """The count of each line in the first half."""
        random, unit = generator(self.seed, 12, deal), self.route.model.sample.unit
        count, whole = self.log.count, np.floor(self.log.count)
        if unit is not None:
            return count * (random.permutation(int(unit.max()) + 1) % 2)[unit]
        rest = (count - whole) * random.integers(2, size=len(count))
        return random.binomial(whole.astype(np.int64), 0.5) + rest

    def _trial(self, half: int) -> _Trial:
        dealt, route, sample = self._dealt(half // 2), self.route, self.route.model.sample
        kept = self.log.count - dealt if half % 2 else dealt
        if not kept.any():
            return _Trial(route.estimate(sample.chances(None)))
        seen = replace(self.log, count=kept).take(kept > 1e-9)
        try:
            policy = sample.chances(self.learner.learn(seen, sample.timing))
        except EndlessError:
            return _Trial(np.inf)
        # The whole log's effects add up to 0, so this half's are as far above as the other's below.
        optimism = 4 * float(route.flattery(policy) @ kept)
        estimate = route.estimate(policy) - route.unchecked_luck(policy)
        return _Trial(estimate, optimism, *route.exposure(policy, kept))

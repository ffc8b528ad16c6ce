"""The price of having chosen a policy on the log that scores it: its optimism (Efron, 2004)."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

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

Found = TypeVar("Found")

_MOST_DEALS = 6
_WORK = 600_000  # Lines × effort × deals, past which there are fewer deals.
_FOLDS = 5
_FASTEST = 0.5**0.5  # What is left of luck when the data doubles, at the least.


class Luck(NamedTuple):
    """What choosing adds to an estimate.

    Attributes:
        error: The standard error of `mean`.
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
    winner wins in nearly all of them, so that its luck goes unseen just when it is largest. But
    luck far past the margin is the sum of many choices, and need not fall as the data doubles: a
    learner may trust its rows more. That is measured again on four fifths of the log.
    """

    learner: Learner
    log: Log
    route: Route
    seed: int

    def luck(
        self, policy: Selection, practice: Selection, margin: float, executor: Executor | None
    ) -> Luck:
        """How far the whole log's estimate is too high for the learner's policy, on average.

        Args:
            margin: Of the bound that the policy would have, had it been given.
        """
        route, work = self.route, len(self.log) * (1 + self.route.model.steps / 50)
        deals = int(np.clip(_WORK / (work * self.learner.effort), 1, _MOST_DEALS))

        def each(task: Callable[[int], Found], count: int) -> list[Found]:
            if executor is not None or 20_000 < work < _WORK:
                return spread(task, range(count), executor, "Validating")
            # On a small log threads would fight for Python, and on a large one for memory.
            return [task(number) for number in range(count)]

        trials = each(self._trial, 2 * deals)
        # A half that lacks the only way out of a loop says nothing of the whole.
        rewards = route.model.sample.rewards
        if not (usable := [trial for trial in trials if not is_endless(trial.estimate, rewards)]):
            return Luck(np.inf)
        mean = _Trial(*np.mean(usable, axis=0))
        optimism = max(mean.optimism, 0.0)
        # The rate might be anywhere from the fastest to none.
        luck, error = optimism * _FASTEST, optimism * (1 - _FASTEST) / np.sqrt(12)
        if optimism > 2 * margin:
            folds = each(partial(self._fold, route.flattery(policy)), min(2 * deals - 1, _FOLDS))
            if kept := [fold for fold in folds if not is_endless(fold.mean, rewards)]:
                near, noise = np.mean(kept, axis=0) / [1, np.sqrt(len(kept))]
                if near > luck + 2 * noise:  # The folds refute the fastest rate.
                    luck, error = near, np.hypot(error, noise)
        luck += route.unchecked_luck(policy)
        # On thin rows luck may even grow with the data. But twice the data at most doubles a gain.
        usual = route.estimate(practice)
        inherited = optimism * mean.inherited / mean.shown if mean.shown else 0.0
        held_out = max(mean.estimate - inherited - usual, 0.0)
        luck = max(luck, route.estimate(policy) - usual - 2 * held_out)
        return Luck(luck, error)

    def _dealt(self, deal: int, parts: int) -> Floats:
        """(part, line) counts."""
        random, unit = generator(self.seed, 12, deal), self.route.model.sample.unit
        count, whole, part = self.log.count, np.floor(self.log.count), np.arange(parts)[::-1, None]
        if unit is not None:
            return count * ((random.permutation(int(unit.max()) + 1) % parts)[unit] == part)
        rest = (count - whole) * (random.integers(parts, size=len(count)) == part)
        return random.multinomial(whole.astype(np.int64), np.full(parts, 1 / parts)).T + rest

    def _learnt(self, kept: Floats) -> Selection | None:
        """The policy of a part of the log; None if that part has a loop with no way out."""
        sample = self.route.model.sample
        if not kept.any():
            return sample.chances(None)
        try:
            seen = replace(self.log, count=kept).take(kept > 1e-9)
            return sample.chances(self.learner.learn(seen, sample.timing))
        except EndlessError:
            return None

    def _trial(self, half: int) -> _Trial:
        route, kept = self.route, self._dealt(half // 2, 2)[half % 2].copy()
        if (policy := self._learnt(kept)) is None:
            return _Trial(np.inf)
        # The whole log's effects add up to 0, so this half's are as far above as the other's below.
        optimism = 4 * float(route.flattery(policy) @ kept)
        estimate = route.estimate(policy) - route.unchecked_luck(policy)
        return _Trial(estimate, optimism, *route.exposure(policy, kept))

    def _fold(self, flattery: Floats, fold: int) -> Luck:
        """The optimism of the policy that is learnt without one fold.

        The whole log's policy has none between the folds, so its `flattery` only cancels noise.
        """
        held = self._dealt(_MOST_DEALS, _FOLDS)[fold].copy()
        if (policy := self._learnt(self.log.count - held)) is None:
            return Luck(np.inf)
        change, share = self.route.flattery(policy) - flattery, (_FOLDS - 1) / _FOLDS**2
        return Luck(-float(change @ held) / share, np.sqrt(self.log.count @ change**2 / share))

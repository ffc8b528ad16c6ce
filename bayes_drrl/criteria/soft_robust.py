"""A blend of each row's lower tail and its mean."""

from dataclasses import dataclass, replace

import numpy as np

from bayes_drrl.criteria.criterion import Backup, Criterion, Task
from bayes_drrl.criteria.cvar import CVaR
from bayes_drrl.criteria.kl import KLBall
from bayes_drrl.criteria.mean import Mean
from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.problem.rows import Rows, segment
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats, Ints
from bayes_drrl.support.compiling import kernel


@dataclass(frozen=True)
class SoftRobust(Criterion):
    """The soft-robust criterion: each row is worth weight·CVaR + (1 − weight)·mean.

    Args:
        alpha: The mass of the tail, as for `CVaR`.
        weight: From 0, which is `Mean()`, to 1, which is `CVaR(alpha=alpha)`.
    """

    alpha: float = 0.05
    weight: float = 0.5

    def __post_init__(self) -> None:
        CVaR(alpha=self.alpha)
        checks.number("weight", self.weight, high=1)

    def backup(self, model: Posterior, task: Task) -> Backup:
        if isinstance(model, MDP) or self.weight == 0:
            return Mean().backup(model, task)
        tail, weight = CVaR(alpha=self.alpha).backup(model, task), float(self.weight)
        rows, mean, reward = model.layout.rows, model.mean, model.mean_reward
        worst, guide, bound = np.zeros(len(mean)), tail.guide, tail.ceiling

        def run(which: Ints, ahead: Floats, values: Floats) -> None:
            tail.run(which, ahead, values)
            _blend(rows, which, ahead, values, worst, tail.worst, mean, reward, weight)

        def ceiling(ahead: Floats) -> Floats:
            assert bound is not None
            values = bound(ahead)
            _blend(
                rows, np.arange(rows.size), ahead, values, worst, tail.worst, mean, reward, weight
            )
            return values

        if isinstance(guide, KLBall):  # A small ball's loss grows as the root of its radius.
            guide = KLBall(weight**2 * np.asarray(guide.radius))
        return replace(tail, run=run, worst=worst, guide=guide, ceiling=ceiling if bound else None)


@kernel
def _blend(
    rows: Rows,
    which: Ints,
    ahead: Floats,
    values: Floats,
    worst: Floats,
    tail: Floats,
    mean: Floats,
    reward: Floats,
    weight: float,
) -> None:
    for row in which:
        expected = reward[row]
        for k in segment(rows.start, row):
            expected += mean[k] * ahead[rows.next_state[k]]
            worst[k] = weight * tail[k] + (1 - weight) * mean[k]
        values[row] = weight * values[row] + (1 - weight) * expected

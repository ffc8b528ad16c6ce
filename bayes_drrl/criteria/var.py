"""Value at risk: a low quantile of each row's value."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from bayes_drrl.criteria import dirichlet_tail, draws
from bayes_drrl.criteria.criterion import Backup, Criterion, Task
from bayes_drrl.criteria.kl import KLBall
from bayes_drrl.criteria.mean import Mean
from bayes_drrl.posteriors.dirichlet import DirichletPosterior
from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.problem.rows import Rows, longest, outcome_values
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats, Ints
from bayes_drrl.support.compiling import kernel
from bayes_drrl.support.errors import InputError
from bayes_drrl.support.figures import percent


@dataclass(frozen=True, repr=False)
class TailCriterion(Criterion):
    """A criterion set by the mass of a row's lower tail, given directly or by a confidence."""

    confidence: float | None = None
    alpha: float | None = None

    def __post_init__(self) -> None:
        if self.alpha is None:
            given = 0.95 if self.confidence is None else self.confidence
            object.__setattr__(self, "confidence", checks.level("confidence", given))
            if given < 0.5:
                raise InputError(f"A confidence of {given:g} promises little. Did you mean alpha=?")
        elif self.confidence is None:
            object.__setattr__(self, "alpha", checks.level("alpha", self.alpha))
        else:
            raise InputError("Give either confidence or alpha, not both.")

    def tail_mass(self, model: Posterior, task: Task) -> float:
        """`alpha`, or 1 − confidence shared among the rows that a policy uses at every step."""
        if self.alpha is not None:
            return self.alpha
        assert self.confidence is not None
        return (1 - self.confidence) / (model.layout.rows_per_policy * task.uses)

    def __repr__(self) -> str:
        name = "confidence" if self.alpha is None else "alpha"
        return f"{type(self).__name__}({name}={getattr(self, name):g})"


class VaR(TailCriterion):
    """The VaR Bellman operator: each row is worth the α-quantile of p·w over the posterior.

    With `confidence` (by default 0.95), α is chosen so that the policy's return is at least the
    objective with that posterior probability, however the rows depend on each other. With
    `alpha`, it is taken as given. Dirichlet rows need no draws. Over M draws, `alpha` takes the
    one of rank ⌊αM⌋ + 1 and `confidence` that of rank ⌊α(M + 1)⌋.

    It is from Lobo, Cousins, Petrik and Zick (2023), "Percentile Criterion Optimization in Offline
    Reinforcement Learning".

    Example:
        >>> cautious = bd.solve(posterior, bd.VaR(confidence=0.95), discount=0.9)
        >>> cautious.objective < bd.evaluate(cautious, posterior).lower(0.95)
        True
    """

    def backup(self, model: Posterior, task: Task) -> Backup:
        alpha = self.tail_mass(model, task)
        if isinstance(model, MDP):
            return Mean().backup(model, task)
        if isinstance(model, DirichletPosterior):
            return dirichlet_backup(model, alpha, average=False)
        sampled = draws.stored_draws(model, alpha)
        if self.alpha is None:
            return draws.order_statistic(sampled, draws.safe_rank(alpha, sampled, self))
        rank = math.floor(draws.tail_count(alpha, sampled.draws)) + 1
        return draws.order_statistic(sampled, min(rank, sampled.draws))

    @property
    def meaning(self) -> str:
        return super().meaning if self.confidence is None else posterior_bound(self.confidence)


def posterior_bound(confidence: float) -> str:
    """The meaning of an objective that bounds the return over the posterior."""
    return (
        f"A lower bound on the return with posterior probability {percent(confidence)}, "
        f"if the model and its prior are right."
    )


def dirichlet_backup(model: DirichletPosterior, alpha: float, average: bool) -> Backup:
    """The `alpha`-quantile of Dirichlet rows, or the `average` of the tail below it."""
    tilts = np.zeros(len(model.concentration) if average else 0)
    backup = Backup.of_kernel(model.layout, _dirichlet, model.concentration, alpha, tilts, cost=300)
    rows = model.layout.rows
    certainty = rows.total(model.concentration) + 1

    def ceiling(ahead: Floats) -> Floats:
        """Cantelli's inequality."""
        outcome = rows.values(ahead)
        unit = np.abs(outcome).max() + np.finfo(float).tiny  # Squares must stay in range.
        variance = rows.variance(model.mean, outcome / unit) / certainty
        return rows.total(model.mean * outcome) + unit * np.sqrt(variance * alpha / (1 - alpha))

    # This ball has the quantile's normal approximation, and like it stops at the worst outcome.
    guide = KLBall(NormalDist().inv_cdf(min(alpha, 0.5)) ** 2 / (2 * certainty))
    return replace(backup, guide=guide, ceiling=ceiling)


@kernel
def _dirichlet(
    rows: Rows,
    which: Ints,
    ahead: Floats,
    values: Floats,
    worst: Floats,
    concentration: Floats,
    alpha: float,
    tilts: Floats,
) -> None:
    room = np.empty(longest(rows, which))
    vectors, path = dirichlet_tail.workspace(len(room))
    average = len(tilts) > 0
    for row in which:
        outcome, span = outcome_values(rows, row, ahead, room)
        tilt, tail = (tilts[span], worst[span]) if average else (worst[span], tilts[span])
        # An upper quantile is found as a lower one of −w, where its small tail is accurate.
        sign = -1.0 if alpha > 0.5 and not average else 1.0
        for k in range(len(outcome)):
            outcome[k] *= sign
        level, mean = dirichlet_tail.quantile(
            concentration[span],
            outcome,
            alpha if sign > 0 else 1 - alpha,
            tilt,
            tail,
            vectors,
            path,
        )
        values[row] = mean if average else sign * level

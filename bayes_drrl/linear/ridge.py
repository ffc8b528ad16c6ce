"""Latent factors estimated by ridge regression, as in DRVI-L."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayes_drrl.criteria.criterion import Backup, Criterion, Estimator, Task
from bayes_drrl.criteria.kl import KLBall
from bayes_drrl.criteria.mean import Mean
from bayes_drrl.criteria.sets import radii
from bayes_drrl.fitting.fit import FactorPrior
from bayes_drrl.linear.kl_ridge import Regression, ridge_backup
from bayes_drrl.logs.log import END, Log
from bayes_drrl.posteriors.posterior import Model, Posterior, require_posterior
from bayes_drrl.problem.encoder import Design
from bayes_drrl.problem.layout import Choices, Layout, Mixing
from bayes_drrl.problem.rows import Rows
from bayes_drrl.problem.timing import Timing
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Array, Floats, Ints
from bayes_drrl.support.errors import InputError


@dataclass(frozen=True)
class Ridge(FactorPrior):
    """As the prior of `fit`: estimate the factors by ridge regression, as DRVI-L does.

    Args:
        strength: λ in Λ = Σ φφᵀ + λI. The mass that it takes away gets the lowest possible value.
        by_step: Fit each step of a finite horizon to its own transitions, and not to all.
    """

    strength: float = 1.0
    by_step: bool = False

    def __post_init__(self) -> None:
        if checks.number("strength", self.strength) == 0:
            raise InputError("strength must be above 0; a tiny one gives plain least squares.")

    def fit(self, design: Design) -> "RidgeModel":
        return fit_ridge(design, self)


class Range(NamedTuple):
    """The least and the most that a state can be worth."""

    low: float
    high: float


class Pessimism(NamedTuple):
    """Each choice loses `size(step, range of values)` times `doubt(Λ⁻¹, features)`."""

    doubt: Callable[[Floats, sparse.csr_array], Floats]
    size: Callable[[int, Range], float]


class RidgeCriterion(Criterion, ABC):
    """A criterion that has a meaning for ridge factors alone."""

    @abstractmethod
    def on_ridge(self, stage: "RidgeStage") -> Backup:
        """Prepare for one step."""

    def backup(self, model: Posterior, task: Task) -> Backup:
        raise InputError(f"{type(self).__name__} needs ridge factors.")


@dataclass(frozen=True, eq=False, repr=False)
class RidgeStage(Estimator):
    """One step of a `RidgeModel`, with the `following` range of discounted next values.

    Attributes:
        stationary: Whether it is the one step of a problem with no horizon.
    """

    layout: Layout
    regression: Regression
    following: Range
    stationary: bool

    def backup(self, criterion: Criterion, task: Task) -> Backup:
        if isinstance(criterion, RidgeCriterion):
            return criterion.on_ridge(self)
        is_ball = isinstance(criterion, KLBall) and criterion.solver == "kernel"
        if getattr(criterion, "per_state", False) or not (is_ball or isinstance(criterion, Mean)):
            require_posterior(self)
        radius = radii(self.layout, getattr(criterion, "radius", 0.0))
        return ridge_backup(self.layout, self.regression, self.following, radius, self.stationary)


@dataclass(frozen=True, eq=False, repr=False)
class RidgeModel(Model):
    """A point estimate of the factors, with signed weights: no posterior, and with no draws.

    Attributes:
        regressions: One for all steps, or one for each.
        rewards: The range of the logged rewards.
        ends: Whether any logged episode ended.
    """

    layout: Layout
    regressions: list[Regression]
    rewards: Range
    ends: bool
    by_step: bool = False
    pessimism: Pessimism | None = None

    meaning = "An estimate by regression, if the dynamics are linear in the features; not a bound."

    def stages(self, timing: Timing) -> list[RidgeStage]:  # type: ignore[override]
        if self.by_step and (timing.horizon or np.inf) > len(self.regressions):
            raise InputError(
                f"Fitting by step needs a horizon of at most the {len(self.regressions)} steps "
                f"that were logged. Otherwise pool the steps."
            )
        if timing.is_episodic:
            raise InputError("Ridge factors need a horizon, or a discount below 1.")
        return [self._stage(step, timing) for step in range(timing.steps)]

    @property
    def may_end(self) -> bool:
        """A log that always pays the same and never ends shows no harm. An end stands in for it,
        or no action would be worse than another for being untried."""
        return self.ends or self.rewards.low == self.rewards.high

    def _details(self) -> list[str]:
        return super()._details()[:-1]

    def _stage(self, step: int, timing: Timing) -> RidgeStage:
        discount = timing.discount
        fitted = step if self.by_step else 0
        regression, mixing = self.regressions[fitted], self.layout.mixing
        assert mixing is not None and self.layout.extend is not None
        now, following = (self._range(timing.duration(at)) for at in (step, step + 1))
        low = self.rewards.low + discount * following.low
        mixing = mixing._replace(bounds=(low, now.high))
        doubt, size = None, 0.0
        if self.pessimism is not None:
            size = self.pessimism.size(step, Range(low, now.high))
            doubt = partial(self.pessimism.doubt, regression.inverse)
            mixing = mixing._replace(payoff=mixing.payoff - size * self._doubts[fitted])
        extend = partial(_extend, self.layout.extend, mixing.bounds, doubt, size)
        layout = replace(self.layout, mixing=mixing, extend=extend)
        following = Range(*(discount * end for end in following))
        return RidgeStage(layout, regression, following, stationary=not timing.is_finite)

    def _range(self, duration: float) -> Range:
        if duration == 0:
            return Range(0.0, 0.0)
        low, high = (reward * duration for reward in self.rewards)
        if self.may_end:
            low, high = min(low, 0.0), max(high, 0.0)
        if (payoff := self._best_payoff) is not None:
            high = max(high, payoff, max(high, 0.0) + max(payoff, 0.0))
        return Range(low, high)

    @cached_property
    def _best_payoff(self) -> float | None:
        assert self.layout.mixing is not None
        known = self.layout.mixing.payoff[self.layout.has_payoff]
        return known.max() if len(known) else None

    @cached_property
    def _doubts(self) -> list[Floats]:
        assert self.pessimism is not None and self.layout.mixing is not None
        weights = self.layout.mixing.weights
        return [self.pessimism.doubt(fitted.inverse, weights) for fitted in self.regressions]


def _extend(
    encoder: Callable[[Array], tuple[Choices, Mixing]],
    bounds: tuple[float, float] | None,
    doubt: Callable[[sparse.csr_array], Floats] | None,
    size: float,
    points: Array,
) -> tuple[Choices, Mixing]:
    choices, (weights, payoff, _) = encoder(points)
    if doubt is not None:
        payoff = payoff - size * doubt(weights)
    return choices, Mixing(weights, payoff, bounds)


def fit_ridge(design: Design, prior: Ridge, rewards: Range | None = None) -> RidgeModel:
    """Regress on the features. The range of the `rewards` is by default that of the log."""
    log, weights = design.log, design.mixing.weights
    parts, width = regressed_parts(log, prior.by_step), weights.shape[1]
    what = f"{len(parts):,} regressions on {width:,} features"
    size = 8 * (len(parts) + 2) * width**2 + len(parts) * 8 * len(log.states)
    checks.fits_in_memory(what, size, "Use fewer features, or pool the steps.")
    rewards = rewards or Range(log.reward.min(), log.reward.max())
    # The solver needs a row for each factor; their signed weights stay in the regressions.
    rows = Rows(np.arange(width + 1), np.full(width, len(log.states), np.uint32), np.zeros(width))
    layout = Layout(
        log.states,
        design.encoder.actions,
        design.choices,
        rows,
        initial=design.initial,
        evidence=weights @ (np.bincount(design.choice, log.count, weights.shape[0]) @ weights),
        mixing=design.mixing,
        extend=design.encoder,
    )
    regressions = [_regress(design, part, prior.strength, rewards.low) for part in parts]
    ends = bool((log.next_state == END).any())
    return RidgeModel(layout, regressions, rewards, ends, prior.by_step)


def regressed_parts(log: Log, by_step: bool) -> list[Ints | slice]:
    """The transitions behind each regression."""
    if not by_step:
        return [slice(None)]
    if log.step is None:
        raise InputError("Fitting by step needs a log with an episode or a step column.")
    return list(
        np.split(np.argsort(log.step, kind="stable"), np.cumsum(np.bincount(log.step))[:-1])
    )


def _regress(design: Design, part: Ints | slice, strength: float, lowest: float) -> Regression:
    log, weights = design.log, design.mixing.weights
    choice, count, states = design.choice[part], log.count[part], len(log.states)
    visits = np.bincount(choice, count, weights.shape[0])
    logged = np.flatnonzero(visits)
    gram = strength * np.eye(weights.shape[1])
    for rows, block in feature_blocks(weights[logged]):
        product = block.T @ (sparse.diags_array(visits[logged[rows]]) @ block)
        gram += product.toarray() if sparse.issparse(product) else product
    inverse = _inverse(gram)
    target = np.where(log.next_state[part] == END, states, log.next_state[part])
    moves = sparse.csr_array((count, (target, choice)), shape=(states + 1, weights.shape[0]))
    paid = np.bincount(choice, count * (log.reward[part] - lowest), weights.shape[0]) @ weights
    return Regression(inverse, moves @ weights, lowest + inverse @ paid)


def _inverse(gram: Floats) -> Floats:
    """Block by block, since as a rule each action has features of its own."""
    size, is_used = len(gram), gram != 0
    reach = np.maximum.accumulate(size - is_used[:, ::-1].argmax(axis=1))
    inverse = np.zeros_like(gram)
    for first, stop in pairwise([0, *reach[reach == np.arange(1, size + 1)]]):
        inverse[first:stop, first:stop] = np.linalg.inv(gram[first:stop, first:stop])
    return inverse


def feature_blocks(weights: sparse.csr_array) -> Iterator[tuple[slice, Floats | sparse.csr_array]]:
    """The rows in blocks, which are dense where BLAS is the faster."""
    count, width = weights.shape
    if weights.nnz < 0.1 * count * width:
        yield slice(None), weights
        return
    for first in range(0, count, size := max(1, 2_000_000 // width)):
        yield slice(first, first + size), weights[first : first + size].toarray()

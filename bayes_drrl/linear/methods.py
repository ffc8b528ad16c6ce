"""DRVI-L, PDRVI-L and PEVI: ridge factors, a KL ball, and the solver."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypedDict, Unpack

import numpy as np
from scipy import sparse

from bayes_drrl.criteria.criterion import Backup, Criterion, Task
from bayes_drrl.criteria.kl import KLBall
from bayes_drrl.linear import penalties
from bayes_drrl.linear.discrepancy import relax
from bayes_drrl.linear.ridge import (
    Pessimism,
    Ridge,
    RidgeCriterion,
    RidgeModel,
    RidgeStage,
    fit_ridge,
)
from bayes_drrl.logs.log import Log, require_log
from bayes_drrl.planning.solution import Solution
from bayes_drrl.planning.solve import Problem
from bayes_drrl.problem.encoder import Design, Features, Payoffs, design
from bayes_drrl.problem.timing import Initial, Timing
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats, Ints
from bayes_drrl.support.errors import ConvergenceError, InputError


class Settings(TypedDict, total=False):
    """The keywords that the three methods share; see `drvi_l`."""

    horizon: int | None
    discount: float | None
    by_step: bool
    ridge: float | Literal["auto"]
    payoffs: Payoffs | None
    initial: Initial | None
    tol: float


def drvi_l(
    log: Log, features: Features, *, radius: float, **settings: Unpack[Settings]
) -> Solution:
    """Distributionally robust value iteration with linear function approximation.

    Nature moves each latent factor within a KL ball of `radius`. Rewards are regressed on the
    features and taken as they are. The solution's `q_values` and `act` work on any states.

    It and `pdrvi_l` are from the anonymous manuscript "Robustify the Latent Space".

    Args:
        features: As for `fit`, and so is `payoffs`.
        horizon: As for `solve`, and so are `discount`, `initial` and `tol`.
        by_step: Fit each step to its own transitions. By default the steps are pooled.
        ridge: The strength λ of the regression, which pulls values down. "auto" starts at the
            paper's 1, and lowers it until that pull is about a tenth of the range of the targets.

    Example:
        >>> robust = bd.drvi_l(log, bd.features.anchors(log, 5), radius=0.05, discount=0.9)
    """
    return _plan("DRVI-L", log, features, radius, None, 0.0, settings)


def pdrvi_l(
    log: Log,
    features: Features,
    *,
    radius: float,
    penalty: penalties.Penalty = "auto",
    **settings: Unpack[Settings],
) -> Solution:
    """`drvi_l`, less penalty·Σᵢ φᵢ √((Λ⁻¹)ᵢᵢ), which keeps the policy where the log is.

    Args:
        penalty: A number, in the rewards' unit; "theorem" for the published schedule, which at
            usual sizes outweighs every reward; or "auto". That starts at the standard deviation
            of the logged rewards plus 2% of the range of possible values (less, beyond 20 steps),
            and with `ridge="auto"` is lowered as the ridge is.

    Example:
        >>> robust = bd.pdrvi_l(log, bd.features.anchors(log, 5), radius=0.05, discount=0.9)
    """
    return _plan("PDRVI-L", log, features, radius, penalties.by_factor, penalty, settings)


def pevi(
    log: Log,
    features: Features,
    *,
    penalty: penalties.Penalty = "auto",
    **settings: Unpack[Settings],
) -> Solution:
    """Pessimistic value iteration: least squares, less penalty·√(φᵀΛ⁻¹φ). See `pdrvi_l`.

    It is from Jin, Yang and Wang (2021).
    """
    return _plan("PEVI", log, features, 0.0, penalties.elliptical, penalty, settings)


def _plan(
    name: str,
    log: Log,
    features: Features,
    radius: float,
    doubt: Callable[[Floats, sparse.csr_array], Floats] | None,
    penalty: penalties.Penalty,
    settings: Settings,
) -> Solution:
    ball, method = KLBall(checks.number("radius", radius)), Method.of(log, features, settings)
    name, timing = f"{name}({f'radius={radius:g}' if radius else ''})", method.timing
    if doubt is None:
        return method.plan(name, lambda model: ball)
    schedule = partial(
        penalties.schedule,
        penalty,
        factors=method.seen.mixing.weights.shape[1],
        episodes=max(log.transitions / timing.steps, 1),
        horizon=timing.horizon,
        radius=radius,
        duration=min(timing.horizon or np.inf, 1 / max(1 - timing.discount, 1e-16)),
        noise=float(np.sqrt(np.cov(log.reward, aweights=log.count, ddof=0))),
    )

    def solve(strength: float, scale: float, sweeps: float) -> Solution:
        model = replace(method.fit(strength), pessimism=Pessimism(doubt, schedule(scale=scale)))
        return method.solve(name, model, ball, sweeps)

    return relax(solve, method.seen, method.ridge, scaled=penalty == "auto")


@dataclass(frozen=True, eq=False)
class Method:
    """A log seen through features, with checked `Settings`: what all ridge methods start from.

    Attributes:
        ridge: λ, or None where it is to be chosen.
    """

    seen: Design
    timing: Timing
    ridge: float | None
    by_step: bool
    tol: float

    @classmethod
    def of(cls, log: Log, features: Features, settings: Settings) -> "Method":
        """From a user's arguments."""
        require_log(log)
        if unknown := settings.keys() - Settings.__annotations__.keys():
            known = checks.show_some(Settings.__annotations__)
            raise InputError(f"There is no setting {min(unknown)!r}. The settings are {known}.")
        given = (settings.get("discount"), settings.get("horizon"), settings.get("initial"))
        ridge = settings.get("ridge", "auto")
        return cls(
            design(log, features, settings.get("payoffs")),
            Timing.of(log.states, *given),
            None if ridge == "auto" else checks.number("ridge", ridge),
            settings.get("by_step", False),
            checks.level("tol", settings.get("tol", 1e-6)),
        )

    def fit(self, strength: float) -> RidgeModel:
        """The ridge factors at this λ."""
        return fit_ridge(self.seen, Ridge(strength, self.by_step))

    def solve(
        self, name: str, model: RidgeModel, criterion: Criterion, sweeps: float = np.inf
    ) -> Solution:
        """`solve`, under the name of a method. It gives up after so many `sweeps`."""
        timing, tol = self.timing, self.tol
        if timing.discount < 1 and (spread := model.rewards.high - model.rewards.low) > 0:
            # tol is relative to the values, so an offset in rewards would drown their differences.
            share = spread / max(map(abs, model.rewards))
            tol = min(tol, max(tol * share, 1e-13 / (1 - timing.discount)))
        limited = _Limited(criterion, [sweeps])
        solution = Problem(model, timing, tol=tol).solve(limited)
        limited.left[0] = np.inf  # The solution goes on using the backups.
        return replace(solution, criterion=name)

    def plan(self, name: str, criterion: Callable[[RidgeModel], Criterion]) -> Solution:
        """Fit and solve with no penalty, choosing λ if it was not given."""

        def solve(strength: float, scale: float, sweeps: float) -> Solution:
            model = self.fit(strength)
            return self.solve(name, model, criterion(model), sweeps)

        return relax(solve, self.seen, self.ridge, scaled=False)


@dataclass(frozen=True, eq=False)
class _Limited(RidgeCriterion):
    """A criterion that gives up once it has no backups `left`."""

    criterion: Criterion
    left: list[float]

    def on_ridge(self, stage: RidgeStage) -> Backup:
        backup = stage.backup(self.criterion, Task())

        def run(which: Ints, ahead: Floats, values: Floats) -> None:
            self.left[0] -= 1
            if self.left[0] < 0:
                raise ConvergenceError("The solver ran out of sweeps.")
            backup.run(which, ahead, values)

        return replace(backup, run=run)

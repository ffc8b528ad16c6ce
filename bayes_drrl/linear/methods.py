"""DRVI-L, PDRVI-L and PEVI: ridge factors, a KL ball, and the solver."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypedDict, Unpack

from scipy import sparse

from bayes_drrl.criteria.kl import KLBall
from bayes_drrl.data.log import Log
from bayes_drrl.linear import penalties
from bayes_drrl.planning.initial import Initial
from bayes_drrl.planning.solution import Solution
from bayes_drrl.planning.solve import solve
from bayes_drrl.posteriors.fit import fit
from bayes_drrl.posteriors.mixer import Features, Payoffs
from bayes_drrl.posteriors.ridge import Pessimism, Ridge, RidgePosterior
from bayes_drrl.support.arrays import Floats


class Settings(TypedDict, total=False):
    """The keywords that the three methods share; see `drvi_l`."""

    horizon: int | None
    discount: float | None
    by_step: bool
    ridge: float
    payoffs: Payoffs | None
    initial: Initial | None
    tol: float


def drvi_l(
    log: Log, features: Features, *, radius: float, **settings: Unpack[Settings]
) -> Solution:
    """Distributionally robust value iteration with linear function approximation.

    Nature moves each latent factor within a KL ball of `radius`. Rewards are regressed on the
    features and taken as they are. The solution's `q_values` and `act` work on any states.

    Args:
        features: As for `fit`, and so is `payoffs`.
        horizon: As for `solve`, and so are `discount`, `initial` and `tol`.
        by_step: Fit each step to its own transitions. By default the steps are pooled.
        ridge: The strength λ of the regression; by default 1.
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
        penalty: A number, in the rewards' unit; "auto" for 2% of the range of possible values; or
            "theorem" for the published schedule, which at usual sizes outweighs every reward.
    """
    return _plan("PDRVI-L", log, features, radius, penalties.by_factor, penalty, settings)


def pevi(
    log: Log,
    features: Features,
    *,
    penalty: penalties.Penalty = "auto",
    **settings: Unpack[Settings],
) -> Solution:
    """Pessimistic value iteration: least squares, less penalty·√(φᵀΛ⁻¹φ). See `pdrvi_l`."""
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
    ball = KLBall(radius)
    prior = Ridge(settings.pop("ridge", 1.0), settings.pop("by_step", False))
    model = fit(log, prior, features, payoffs=settings.pop("payoffs", None))
    assert isinstance(model, RidgePosterior)
    if doubt is not None:
        horizon = settings.get("horizon")
        sizes = {
            "factors": model.layout.rows.size,
            "episodes": max(log.transitions / (horizon or 1), 1),
        }
        size = penalties.schedule(penalty, horizon=horizon, radius=radius, **sizes)  # type: ignore[arg-type]
        model = replace(model, pessimism=Pessimism(doubt, size))
    solution = solve(model, ball, **settings)  # type: ignore[misc]
    return replace(solution, criterion=f"{name}({f'radius={radius:g}' if radius else ''})")

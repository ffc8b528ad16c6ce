"""What pessimistic methods take off a choice that the log covers poorly."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from bayes_drrl.linear.ridge import Range, feature_blocks
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats, Ints
from bayes_drrl.support.compiling import kernel
from bayes_drrl.support.errors import InputError

Penalty: TypeAlias = float | Literal["auto", "theorem"]

_AUTO_SHARE = 0.02  # Of the range of values, at each step.
_AUTO_TOTAL = 0.4  # Over all steps. Much more would press every value to the bottom of its range.


def by_factor(inverse: Floats, weights: sparse.csr_array) -> Floats:
    """PDRVI-L's doubt: Σᵢ φᵢ √((Λ⁻¹)ᵢᵢ)."""
    return weights @ np.sqrt(inverse.diagonal())


def elliptical(inverse: Floats, weights: sparse.csr_array) -> Floats:
    """PEVI's doubt: √(φᵀΛ⁻¹φ)."""
    squares = [
        _quadratic(inverse, block.indptr, block.indices, block.data)
        if isinstance(block, sparse.csr_array)
        else np.einsum("ij,ij->i", block @ inverse, block)
        for _, block in feature_blocks(weights)
    ]
    return np.sqrt(np.concatenate(squares).clip(min=0))


@kernel
def _quadratic(inverse: Floats, start: Ints, factor: Ints, weight: Floats) -> Floats:
    squares = np.zeros(len(start) - 1)
    for row in range(len(squares)):
        for left in range(start[row], start[row + 1]):
            for right in range(start[row], start[row + 1]):
                squares[row] += weight[left] * inverse[factor[left], factor[right]] * weight[right]
    return squares


def schedule(
    penalty: Penalty,
    *,
    factors: int,
    episodes: float,
    horizon: int | None,
    radius: float,
    noise: float,
    duration: float,
    scale: float,
) -> Callable[[int, Range], float]:
    """The size of the penalty, given the step and the range of values there.

    Args:
        noise: The standard deviation of the logged rewards.
        duration: The sum of the discounts over an episode.
        scale: Of the "auto" penalty.
    """
    if penalty == "auto":
        return partial(_auto, scale * noise, scale * min(_AUTO_SHARE, _AUTO_TOTAL / duration))
    if penalty == "theorem":
        if horizon is None:
            raise InputError("The theorems' penalty is stated for a finite horizon only.")
        return partial(_theorem, factors, episodes, horizon, radius)
    if isinstance(penalty, str):
        raise InputError(f"penalty must be a number, 'auto' or 'theorem', not {penalty!r}.")
    return partial(_constant, checks.number("penalty", penalty))


def _constant(size: float, step: int, values: Range) -> float:
    return size


def _auto(noise: float, share: float, step: int, values: Range) -> float:
    """A doubt is a standard error per unit of noise, so this guesses at the noise of a target."""
    return noise + share * (values.high - values.low)


def _theorem(d: int, n: float, horizon: int, radius: float, step: int, values: Range) -> float:
    """The published schedules, for δ = 0.05 and with their unknown constants and β̲ set to 1."""
    unit = (values.high - values.low) / (horizon - step)
    confidence_term = 2 * d * horizon * n / 0.05
    if radius == 0:
        return unit * d * horizon * math.sqrt(math.log(confidence_term))
    zeta_2 = max(math.log(confidence_term * horizon**2 / radius), 0.0)
    zeta_3 = math.log(32 * n**2 * horizon**3 * d**2.5 * math.log(confidence_term)) + 2 * horizon
    growth = math.expm1(min(horizon - step - 1, 200))
    return unit * growth * (d * math.sqrt(zeta_3) + math.sqrt(horizon * zeta_2))

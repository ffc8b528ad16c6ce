"""The one loop that finds the fixed point of a Bellman operator."""

from typing import NamedTuple, Protocol

import numpy as np

from bayes_drrl.planning.bellman import Bellman
from bayes_drrl.planning.chain import ALMOST_ONE
from bayes_drrl.support import progress
from bayes_drrl.support.arrays import Floats


class ConvergenceError(ValueError):
    """The solver could not reach the tolerance."""


class Estimate(NamedTuple):
    """Values, and a bound on their distance from the fixed point."""

    value: Floats
    error: float


class Objective(Protocol):
    """What differs between a discounted and an episodic problem."""

    def distance(self, residual: Floats) -> float:
        """A measure of the residual Tv − v that plain sweeps never increase."""

    def estimate(self, value: Floats, swept: Floats, distance: float) -> Estimate:
        """The best that can be said after a sweep from `value`."""

    def jump(self, value: Floats, residual: Floats, distance: float, accuracy: float) -> Floats:
        """The step to the fixed point of the operator, were it frozen as in the last sweep."""


_FIRST_PATIENCE, _MOST_SWEEPS = 12, 200_000


def iterate(bellman: Bellman, objective: Objective, value: Floats, tol: float) -> Estimate:
    """Sweep until the error is within `tol` of the largest value.

    Between sweeps, Newton's method jumps ahead. Jumps can cycle where the operator is neither
    convex nor concave, so when they stop helping the loop returns to its best point, takes plain
    sweeps, which are certain to contract, and tries again with shorter jumps and more patience.
    """
    best, best_swept, last = np.inf, value, np.inf
    patience, idle, length = _FIRST_PATIENCE, 0, 1.0
    best_at_setback, setbacks = np.inf, 0
    monotone = bellman.backup.monotone
    # The slope of an operator that is not monotone misleads, so its jumps must pay soon.
    trusting = monotone or not len(bellman.backup.worst)
    # The first sweeps settle most of the policy, and cheap ones cost less than a jump. Without
    # monotony, early jumps go astray.
    plain = (2 if bellman.is_cheap else int(bellman.is_light)) if monotone else patience
    # With neither monotony nor a discount, the answer is the one that plain sweeps head for.
    has_many_answers = not monotone and bellman.discount == ALMOST_ONE
    for sweeps in range(1, _MOST_SWEEPS):
        swept = bellman.sweep(value)
        residual = swept - value
        distance = objective.distance(residual)
        if np.isfinite(distance):
            estimate = objective.estimate(value, swept, distance)
            if estimate.error <= tol * (np.abs(estimate.value).max() - estimate.error):
                return estimate
        elif best == np.inf:
            raise ConvergenceError("The values are not finite. Rescale the rewards.")
        progress.report("Solving", sweeps)

        idle = 0 if distance < 0.9 * best else idle + 1
        if distance < best:
            best, best_swept = distance, swept
        if has_many_answers and distance > 1e-4 * np.abs(swept).max() and sweeps < 5000:
            value, idle = swept, 0
        elif plain:
            value, plain, idle = swept, plain - 1, 0
        elif idle > (patience if trusting else 2) or not np.isfinite(distance):
            setbacks = setbacks + 1 if best > 0.9 * best_at_setback else 0
            is_noise = bellman.discount < ALMOST_ONE and best < 1e-9 * np.abs(best_swept).max()
            if setbacks > 1 and is_noise:
                raise ConvergenceError(
                    f"Rounding keeps the values moving by {best:.3g}, which is too much to "
                    f"guarantee tol={tol:g}. Raise tol, or lower the discount."
                )
            # News may need a sweep for each state to cross a chain.
            if setbacks > 5 and (patience > len(value) or not monotone):
                break
            value, plain, idle, best_at_setback = best_swept, patience, 0, best
            patience, length = 2 * patience, max(length / 2, 0.1) if length > 0.1 else 1.0
        else:
            length = 1.0 if distance < 0.01 * best_at_setback else length
            # Solve loosely while the frozen operator still changes (Eisenstat and Walker).
            accuracy = min(0.03, (distance / last) ** 2) if last < np.inf else 0.03
            value = value + length * objective.jump(value, residual, distance, accuracy)
        last = distance
    raise ConvergenceError(
        f"The solver did not converge: after {sweeps:,} sweeps the values still move by "
        f"{best:.3g}. Raise tol, or lower the discount."
        + ("" if monotone else " This criterion need not have a fixed point.")
    )

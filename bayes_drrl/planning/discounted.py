"""Error bounds and jumps where the discount is below 1."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bayes_drrl.planning.objective import Objective, Sweep, local_sizes
from bayes_drrl.problem.rows import long_extremes
from bayes_drrl.support.arrays import Floats
from bayes_drrl.support.compiling import kernel
from bayes_drrl.support.errors import ConvergenceError

_EPSILON = float(np.finfo(float).eps)


class Discounted(Objective):
    """The fixed point lies between Tv + γ/(1 − γ) times the least and the greatest of Tv − v.

    These are MacQueen's bounds, and the end of the episode counts as a state whose value never
    changes. A state is settled when its own residual would meet `tol` on its own scale.
    """

    def judge(self, value: Floats, swept: Floats) -> Sweep:
        bellman, tol, discount = self.bellman, self.tol, self.bellman.discount
        reach, rounding = discount / (1 - discount), _EPSILON / (1 - discount)
        if tol < 2 * rounding:
            raise ConvergenceError(
                f"At a discount of {discount!r}, rounding alone can exceed tol={tol:g}. "
                f"Raise tol to {2.1 * rounding:.1e}, or lower the discount."
            )
        shifts = bellman.backup.shifts and not bellman.layout.can_end
        residual, shift, distance, least, most = _centred(value, swept, reach, shifts)
        error = reach * distance + rounding * (most + abs(reach * shift))
        estimate = swept + reach * shift if error <= tol * (most - error) else None
        facts = (value, swept, bellman.selection, residual, distance, most, estimate, error)
        sweep = Sweep(*facts, estimate is not None and error <= tol * least, shift)
        if estimate is None or sweep.is_settled:
            return sweep

        # The residuals of large values must neither set the shift nor hide those of small ones.
        residual, noise = swept - value, rounding * np.abs(swept)
        sizes = np.minimum(local_sizes(bellman, estimate), most - error)
        if shifts:
            slack = (tol * sizes - noise) / max(reach, _EPSILON)
            low, high = (residual - slack).max(), (residual + slack).min()
            if not low <= shift <= high:
                shift = (low + high) / 2
                estimate = swept + reach * shift
                sizes = np.minimum(sizes, local_sizes(bellman, estimate))
            residual -= shift
        errors = reach * np.abs(residual) + noise
        if not (is_open := errors > tol * sizes).any():
            return sweep._replace(estimate=estimate, error=errors.max(), is_settled=True)
        state = np.argmax(errors * is_open)
        distance = errors[state] / reach
        return sweep._replace(
            residual=residual.clip(-distance, distance),
            distance=distance,
            size=sizes[state],
            shift=shift,
        )

    def jump(self, recent: Sequence[Sweep], accuracy: float, sight: float = np.inf) -> Floats:
        bellman, last, leak = self.bellman, recent[-1], 1 - self.bellman.discount
        enough = 0.1 * self.tol * last.size * leak / (last.distance + 1e-300)
        # The worth of the unseen outcome magnifies the solve's error by up to 1/(1 − γ).
        care = 1.0 if bellman.layout.floor is None else min(100 * leak, 1) ** 2
        accuracy = min(max(care * accuracy, enough), 0.1)
        chain = bellman.chain(bellman.discount * (1 - 1 / sight))
        step = chain.totals(last.residual, bellman.unseen_margin(), accuracy, componentwise=False)
        return step[0, : len(last.value)] + last.shift / leak


class Extrapolated(Discounted):
    """For an operator with no slope: jump by Anderson's extrapolation from the last few sweeps."""

    memory = 9

    def jump(self, recent: Sequence[Sweep], accuracy: float, sight: float = np.inf) -> Floats:
        some = slice(None, None, 1 + len(recent[-1].value) // 2000)  # Enough to fit a few weights.
        residuals = np.array([sweep.swept[some] - sweep.value[some] for sweep in recent])
        residuals /= np.abs(residuals).max() + 1e-300  # Squares must stay in range.
        changes = residuals[1:] - residuals[:-1]
        weights = np.linalg.lstsq(changes @ changes.T, changes @ residuals[-1], 1e-12)[0]
        step = recent[-1].swept - recent[-1].value
        for weight, (earlier, later) in zip(weights, pairwise(recent), strict=True):
            step -= weight * (later.swept - earlier.swept)
        return step


@kernel
def _centred(
    value: Floats, swept: Floats, reach: float, shifts: bool
) -> tuple[Floats, float, float, float, float]:
    """Tv − v less its midrange; that shift; the largest rest; the extreme sizes of the estimate."""
    residual = swept - value
    low, high = long_extremes(residual)
    shift = (low + high) / 2 if shifts else 0.0
    for state in range(len(value)):
        residual[state] -= shift
    distance = max(high - shift, shift - low) if np.isfinite(low + high) else np.inf
    low, high = long_extremes(swept)
    low, high = low + reach * shift, high + reach * shift
    return residual, shift, distance, max(low, -high, 0.0), max(high, -low)

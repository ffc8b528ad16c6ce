"""BiCGSTAB (van der Vorst) for x = b + Wx. Columns past the last row count as zero."""

import numpy as np

from bayes_drrl.planning.aggregation import Coarse, corrected
from bayes_drrl.problem.rows import dot, long_extremes, segment
from bayes_drrl.support.arrays import Flags, Floats, Ints
from bayes_drrl.support.compiling import inlined, kernel


@kernel
def _apply(start: Ints, column: Ints, weight: Floats, x: Floats, out: Floats) -> float:
    """out = x − Wx. Gives its sum."""
    summed = 0.0
    for row in range(len(start) - 1):
        total = 0.0
        for entry in segment(start, row):
            total += weight[entry] * x[column[entry]]
        out[row] = x[row] - total
        summed += out[row]
    return summed


@kernel
def bicgstab(
    start: Ints,
    column: Ints,
    weight: Floats,
    coarse: Coarse,
    known: Floats,
    accuracy: float,
    steps: int,
    solved: Floats,
    converged: Flags,
    is_wanted: Flags,
) -> None:
    """Improve the draws not yet `converged`. The constant vector, the slowest mode, is projected
    out, and the `coarse` chain preconditions. It gives up once `is_wanted[0]` is unset."""
    size = len(start) - 1
    room = np.zeros((7, size + 2))
    residual, search, shadow, pushed, pulled, leak, spare = (
        room[0], room[1], room[2], room[3], room[4], room[5], room[6],
    )  # fmt: skip
    for k in range(size):  # Any vector that no chain is likely to be orthogonal to.
        shadow[k] = (k * 2654435769 & 0xFFFFFFFF) * 2.0**-32 - 0.3
    for draw in range(len(weight)):
        if converged[draw]:
            continue
        converged[draw] = True
        search[:size] = 1.0
        total_leak = _apply(start, column, weight[draw], search, leak)
        project = 1 / total_leak if total_leak > 1e-9 * size else 0.0
        for system in range(known.shape[1]):
            x = solved[draw, system]
            goal = accuracy * largest(known[draw, system])
            if 0 < largest(x) < np.inf:
                for k in range(size):
                    search[k] = x[k]
                _apply(start, column, weight[draw], search, pushed)
            else:
                x[:], pushed[:] = 0.0, 0.0
            for k in range(size):
                residual[k], search[k], pushed[k] = known[draw, system, k] - pushed[k], 0.0, 0.0
            level = _remove(residual, leak, project * residual.sum())
            # Plain steps cost half as much, and where the chain mixes fast they gain as much.
            now, before = largest(residual), 0.0 if len(coarse.group) else np.inf
            while goal < now < 0.6 * before:
                shift = project * _apply(start, column, weight[draw], residual, pulled)
                level -= shift
                for k in range(size):
                    x[k] += residual[k]
                    residual[k] -= pulled[k] - shift * leak[k]
                now, before = largest(residual), now
            rho = alpha = omega = 1.0
            for _ in range(steps):
                if not (largest(residual) > goal and is_wanted[0]):
                    break
                last_rho, rho = rho, dot(shadow, residual)
                beta = rho / last_rho * alpha / omega
                for k in range(size):
                    search[k] = residual[k] + beta * (search[k] - omega * pushed[k])
                step = corrected(coarse, search, spare)
                shift = _remove(
                    pushed, leak, project * _apply(start, column, weight[draw], step, pushed)
                )
                alpha = rho / dot(shadow, pushed)
                level -= alpha * shift
                for k in range(size):
                    x[k] += alpha * step[k]
                    residual[k] -= alpha * pushed[k]
                if not largest(residual) > goal:
                    break
                step = corrected(coarse, residual, spare)
                shift = _remove(
                    pulled, leak, project * _apply(start, column, weight[draw], step, pulled)
                )
                omega = dot(pulled, residual) / dot(pulled, pulled)
                level -= omega * shift
                for k in range(size):
                    x[k] += omega * step[k]
                    residual[k] -= omega * pulled[k]
            for k in range(size):
                x[k] += level
            converged[draw] &= largest(residual) <= goal and largest(x) < np.inf


@inlined
def _remove(vector: Floats, leak: Floats, constant: float) -> float:
    """Take the image of a constant from `vector`, and give that constant."""
    for k in range(len(vector)):
        vector[k] -= constant * leak[k]
    return constant


@kernel
def largest(vector: Floats) -> float:
    """The largest magnitude."""
    low, high = long_extremes(vector)
    return float(np.maximum(-low, high))

"""Kernels for x = b + Wᵀx, whose solution is an occupancy. Columns past the last row lead out."""

import numpy as np

from bayes_drrl.problem.rows import segment
from bayes_drrl.support.arrays import Floats, Ints
from bayes_drrl.support.compiling import kernel


@kernel
def flow(start: Ints, column: Ints, weight: Floats, x: Floats, accuracy: float) -> bool:
    """From b to x in place, by the power method; False unless the chain mixes fast.

    Each step is scaled so that as much leaves the chain as enters it, which settles the total.
    """
    size, entering, last_change = len(x), x.sum(), np.inf
    given, arriving = x.copy(), np.empty(size + 2)
    for step in range(100):
        arriving[:] = 0.0
        for node in range(size):
            for entry in segment(start, node):
                arriving[column[entry]] += x[node] * weight[entry]
        present = staying = change = 0.0
        for node in range(size):
            present, staying = present + x[node], staying + arriving[node]
        if not present - staying > 1e-6 * present:  # Else the difference is mostly rounding.
            return False
        scale, unsettled = entering / (present - staying), 0
        for node in range(size):
            moved = abs(given[node] + scale * (arriving[node] - x[node]))
            x[node] = given[node] + scale * arriving[node]
            change, unsettled = change + moved, unsettled + (moved > accuracy * x[node])
        if not unsettled:
            return True
        if step > 2 and not change < 0.7 * last_change:
            return False
        last_change = change
    return False


@kernel
def transposed(start: Ints, column: Ints, weight: Floats) -> tuple[Ints, Ints, Floats]:
    """Wᵀ, by a counting sort. Ways out of the chain are dropped."""
    size = len(start) - 1
    free = np.zeros(size + 3, np.int64)
    for target in column:
        free[target + 1] += 1
    free = np.cumsum(free)
    first = free[: size + 1].copy()
    source, turned = np.empty(first[-1], np.uint32), np.empty((len(weight), first[-1]))
    for node in range(size):
        for entry in segment(start, node):
            if column[entry] < size:
                place = free[column[entry]]
                source[place], free[column[entry]] = node, place + 1
                for draw in range(len(weight)):
                    turned[draw, place] = weight[draw, entry]
    return first, source, turned

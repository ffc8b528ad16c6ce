"""Gaussian elimination for x = b + Wx, where the entries of W lie near its diagonal.

The diagonal dominates, so nothing is pivoted. Columns past the last row count as zero.
"""

from typing import NamedTuple

import numpy as np

from bayes_drrl.problem.rows import segment
from bayes_drrl.support.arrays import Floats, Ints
from bayes_drrl.support.compiling import kernel


class Band(NamedTuple):
    """The LU factors of I − W. Entry (i, j) is at i·(below + above) + below + j."""

    entries: Floats
    below: int
    above: int


@kernel
def bandwidths(start: Ints, column: Ints, enough: int) -> tuple[int, int]:
    """How far entries lie below and above the diagonal. It stops once both add up to `enough`."""
    size, below, above = len(start) - 1, 0, 0
    for row in range(size):
        for other in column[start[row] : start[row + 1]]:
            offset = np.int64(other) - row if other < size else 0
            below, above = max(below, -int(offset)), max(above, int(offset))
        if below + above >= enough and below and above:
            break
    return below, above


@kernel
def factorise(start: Ints, column: Ints, weight: Floats, below: int, above: int) -> Band:
    """The diagonal holds the reciprocals of the pivots."""
    size, width = len(start) - 1, below + above + 1
    band = np.zeros(size * width)
    for row in range(size):
        band[row * width + below] = 1.0
        for entry in range(start[row], start[row + 1]):
            if column[entry] < size:
                band[row * width + below + column[entry] - row] -= weight[entry]
    for row in range(size):
        pivot, reach = np.uint64(row * width + below), np.uint64(min(above, size - 1 - row) + 1)
        band[pivot] = scale = 1 / band[pivot]
        for down in range(1, min(below, size - 1 - row) + 1):
            under = pivot + np.uint64(down * (width - 1))
            band[under] = factor = band[under] * scale
            if factor != 0:
                for k in range(np.uint64(1), reach):
                    band[under + k] -= factor * band[pivot + k]
    return Band(band, below, above)


@kernel
def solve_factored(factors: Band, x: Floats) -> None:
    """From b to x, in place."""
    (band, below, above), size = factors, len(x)
    for row in range(size):
        line, total = np.uint64(row * (below + above) + below), x[row]
        for k in range(np.uint64(max(0, row - below)), np.uint64(row)):
            total -= band[line + k] * x[k]
        x[row] = total
    for row in range(size - 1, -1, -1):
        line, total = np.uint64(row * (below + above) + below), x[row]
        for k in range(np.uint64(row + 1), np.uint64(min(size, row + above + 1))):
            total -= band[line + k] * x[k]
        x[row] = total * band[line + np.uint64(row)]


@kernel
def eliminate(
    start: Ints, column: Ints, weight: Floats, known: Floats, below: int, above: int
) -> Floats:
    """x for each draw of `weight`, and each of that draw's systems."""
    solved = known.copy()
    for draw in range(len(weight)):
        if below and above:
            factors = factorise(start, column, weight[draw], below, above)
            for x in solved[draw]:
                solve_factored(factors, x)
        else:
            for x in solved[draw]:
                _substitute(start, column, weight[draw], below == 0, x)
    return solved


@kernel
def _substitute(start: Ints, column: Ints, weight: Floats, upper: bool, x: Floats) -> None:
    """For a chain that moves one way only, as it does where the state holds the step."""
    size = len(x)
    for place in range(size):
        row = size - 1 - place if upper else place
        total, leaving = x[row], 1.0
        for entry in segment(start, row):
            if column[entry] == row:
                leaving -= weight[entry]
            elif column[entry] < size:
                total += weight[entry] * x[column[entry]]
        x[row] = total / leaving

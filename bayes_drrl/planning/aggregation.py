"""A coarse copy of a chain, between groups of neighbouring nodes (Bertsekas and Castañon, 1989).

On a grid, a product passes a value on by one node, so the products needed grow with the grid's
width. The coarse chain is small enough to eliminate, and passes it across the whole grid at once.
"""

from typing import NamedTuple

import numpy as np

from bayes_drrl.planning.banded import Band, bandwidths, factorise, solve_factored
from bayes_drrl.problem.rows import segment
from bayes_drrl.support.arrays import Floats, Ints
from bayes_drrl.support.compiling import kernel


class Coarse(NamedTuple):
    """The `group` of each node; the mean of each group's rows of W; the chain between groups."""

    group: Ints
    start: Ints
    column: Ints
    weight: Floats
    factors: Band


_NODES = np.empty(0, np.uint32)
NO_GROUPS = Coarse(_NODES, np.zeros(1, np.int64), _NODES, np.empty(0), Band(np.empty(0), 0, 0))


def coarsened(start: Ints, column: Ints, weight: Floats, members: int) -> Coarse:
    """With groups of up to so many `members`; or with none, if their chain has no narrow band."""
    group, first, target, mean = _grouped(start, column, weight, members)
    below, above = bandwidths(first, between := group[target], len(group))
    if (len(first) - 1) * (below + 1) * (above + 1) > 100 * len(column):
        return NO_GROUPS
    return Coarse(group, first, target, mean, factorise(first, between, mean, below, above))


@kernel
def corrected(coarse: Coarse, vector: Floats, out: Floats) -> Floats:
    """Nearly (I − W)⁻¹·`vector`: its first step exactly, and all later ones between groups."""
    group, start, column, weight, factors = coarse
    if not len(group):
        return vector
    ahead = np.empty(len(start) - 1)
    for row in range(len(ahead)):
        total = 0.0
        for entry in segment(start, row):
            total += weight[entry] * vector[column[entry]]
        ahead[row] = total
    solve_factored(factors, ahead)
    for node in range(len(group)):
        out[node] = vector[node] + ahead[group[node]]
    return out


@kernel
def _grouped(
    start: Ints, column: Ints, weight: Floats, members: int
) -> tuple[Ints, Ints, Ints, Floats]:
    """Each group grows breadth first from the lowest free node, so that the band is kept."""
    size, free = len(start) - 1, np.uint32(2**32 - 1)
    group, queue = np.full(size + 2, free), np.empty(members, np.uint32)
    first, target, mean = np.zeros(size + 1, np.int64), np.empty_like(column), np.empty_like(weight)
    summed, groups, filled = np.zeros(size + 2), 0, 0
    group[size:] = 0
    for seed in range(size):
        if group[seed] != free:
            continue
        group[seed], queue[0], found, done, begun = groups, seed, 1, 0, filled
        while done < found:
            for entry in segment(start, queue[done]):
                node = column[entry]
                target[filled] = node
                filled += (summed[node] == 0) & (weight[entry] != 0) & (node < size)
                summed[node] += weight[entry]
                if found < members and group[node] == free:
                    group[node], queue[found], found = groups, node, found + 1
            done += 1
        for place in range(begun, filled):
            mean[place], summed[target[place]] = summed[target[place]] / found, 0.0
        groups += 1
        first[groups] = filled
    return group[:size], first[: groups + 1], target[:filled], mean[:filled]

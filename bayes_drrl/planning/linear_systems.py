"""Solve x = b + Wx for a sparse W, by the method that suits its shape.

A narrow band is eliminated directly. Anything else goes to BiCGSTAB, which needs few steps where
the chain mixes fast, and is helped by a coarse chain where it moves only to nearby nodes. Once it
has spent as much as sparse LU is expected to cost, that takes over.
Columns past the last row count as zero.
"""

from functools import partial

import numpy as np
from scipy import sparse

from bayes_drrl.planning.aggregation import NO_GROUPS, coarsened
from bayes_drrl.planning.banded import bandwidths, eliminate
from bayes_drrl.planning.krylov import bicgstab, largest
from bayes_drrl.problem.rows import segment
from bayes_drrl.support.arrays import Floats, Ints, owners
from bayes_drrl.support.compiling import kernel
from bayes_drrl.support.threads import interruptibly

_MOST_STEPS, _MOST_REFINEMENTS = 20_000, 80


def solve_systems(
    start: Ints,
    column: Ints,
    weight: Floats,
    known: Floats,
    accuracy: float,
    componentwise: bool = True,
) -> Floats:
    """x, shaped like `known`: (draw, system, node). `weight` is (draw, entry).

    No residual exceeds `accuracy` times the largest of b. If `componentwise`, none exceeds that
    share of its own equation's terms either, so that large values do not blur small ones.
    """
    size = len(start) - 1
    below, above = bandwidths(start, column, max(size // 8, 1000))
    # Elimination runs in order through memory, so its steps cost far less than those of a product.
    is_narrow = size * below * above <= 100 * len(column) + 20_000 and below + above < 1000
    if is_narrow or below == 0 or above == 0:
        return eliminate(start, column, weight, known, below, above)
    # Measured on grids: groups pay from a discount of 0.98 on, and best at about this size.
    is_slow = 8 * (below + above) < size and weight[0].sum() > 0.98 * size
    iterate = partial(_iterate, start, column, members=(16 + (below + above) // 25) * is_slow)
    solved = iterate(weight, known, accuracy)
    # Elimination never mixes in a node that cannot be reached. Krylov methods do, so refine.
    for _ in range(_MOST_REFINEMENTS * componentwise):
        left = _open_residuals(start, column, weight, known, accuracy, solved)
        if not len(draws := np.flatnonzero(left.any(axis=(1, 2)))):
            break
        solved[draws] += iterate(weight[draws], left[draws], max(accuracy, 1e-4))
    return solved


@kernel
def least_size(amounts: Floats) -> float:
    """The scale for what is worth nothing: the least magnitude other than 0, and at most 1."""
    least = 1.0
    for amount in amounts:
        least = abs(amount) if 0 < abs(amount) < least else least
    return max(least, 1e-200)


@kernel
def _open_residuals(
    start: Ints, column: Ints, weight: Floats, known: Floats, accuracy: float, solved: Floats
) -> Floats:
    """The residuals, clipped to the largest that is too large for its own equation."""
    size, left = len(start) - 1, np.zeros_like(known)
    x = np.zeros(size + 2)
    for draw in range(len(weight)):
        for system in range(known.shape[1]):
            given, residual = known[draw, system], left[draw, system]
            x[:size] = solved[draw, system]
            if np.abs(x[:size]).min() >= largest(given):
                continue
            least, most = least_size(given), 0.0
            for row in range(size):
                total, terms = given[row] - x[row], abs(given[row]) + abs(x[row])
                for entry in segment(start, row):
                    term = weight[draw, entry] * x[column[entry]]
                    total, terms = total + term, terms + abs(term)
                residual[row] = total
                if abs(total) > max(accuracy, 1e-14) * max(terms, least):
                    most = max(most, abs(total))
            for row in range(size):
                residual[row] = min(max(residual[row], -most), most)
    return left


def _iterate(
    start: Ints, column: Ints, weight: Floats, known: Floats, accuracy: float, members: int
) -> Floats:
    """With a coarse chain between groups of so many `members`, unless that is 0."""
    if members and len(weight) > 1:
        draws = zip(weight[:, None], known[:, None], strict=True)
        return np.concatenate([_iterate(start, column, *each, accuracy, members) for each in draws])
    coarse = coarsened(start, column, weight[0], members) if members else NO_GROUPS
    solved, converged = np.zeros_like(known), np.zeros(len(weight), bool)

    def run(steps: int) -> None:
        is_wanted = np.ones(1, bool)
        system = (start, column, weight, coarse, known)
        task = partial(bicgstab, *system, accuracy, steps, solved, converged, is_wanted)
        try:  # Cutting a long run into short ones would cost it its convergence.
            interruptibly(task) if steps * weight.size > 300_000_000 else task()
        finally:
            is_wanted[0] = False

    # LU costs about 400 steps even with little fill. A tight solve that is slow would need more.
    run(400 if accuracy > 1e-4 or members else 40)
    if not converged.all():
        run(min(_MOST_STEPS, _cost_of_lu(start, column)))
    for draw in np.flatnonzero(~converged):
        solved[draw] = interruptibly(partial(_by_lu, start, column, weight[draw], known[draw]))
    return solved


def _by_lu(start: Ints, column: Ints, weight: Floats, known: Floats) -> Floats:
    from scipy.sparse.linalg import splu

    size = len(start) - 1
    moves = sparse.csr_array((weight, column, start), shape=(size, size + 2))[:, :size]
    system = (sparse.eye_array(size) - moves).tocsc()
    # The diagonal dominates, so no pivot search is needed and the ordering is kept.
    factors = splu(system, "MMD_AT_PLUS_A", 0.01, options={"SymmetricMode": True})
    return factors.solve(known.T).T


def _cost_of_lu(start: Ints, column: Ints) -> int:
    """In steps of BiCGSTAB, judged by the envelope of the matrix in a good order."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    size, row = len(start) - 1, owners(start)
    # A few much-visited nodes, such as a new machine, are eliminated last and cost little.
    is_inner = np.bincount(column, minlength=size + 2) < 10 * np.sqrt(size)
    is_inner[size:] = False
    is_inner[:size] &= np.diff(start) < 10 * np.sqrt(size)
    kept = is_inner[column] & is_inner[row]
    ends = (row[kept].astype(np.int32), column[kept].astype(np.int32))
    graph = sparse.csr_array((np.ones(kept.sum(), bool), ends), shape=(size, size))
    place = np.argsort(reverse_cuthill_mckee(graph))
    height = np.full(size, float(size - is_inner.sum()))
    first, second = place[ends[0]], place[ends[1]]
    np.maximum.at(height, np.maximum(first, second), np.abs(first - second).astype(float))
    return int(height @ height / (20 * (len(column) + 10 * size)))

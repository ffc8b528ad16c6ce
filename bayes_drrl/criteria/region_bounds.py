"""Radii that hold a Dirichlet row with probability at least 1 − α, found without draws.

Two of them use that np is the conditional mean of G given p, for independent Gᵢ ~ Gamma(aᵢ) and
n = Σ aᵢ. By Jensen's inequality, a convex distance of p then has a smaller CVaR than the same
distance of G, and its quantile is smaller still. The terms of G's distance are independent, so
its law is a convolution. Each rounding to a grid keeps the mean, and so can only raise the CVaR.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from bayes_drrl.problem.rows import Rows
from bayes_drrl.support.arrays import Floats, Ints
from bayes_drrl.support.compiling import inlined, kernel
from bayes_drrl.support.threads import run_all, split

_KNOTS = 33  # For each Gᵢ.
_CELLS = 128  # For the widest term of a row.
_NEGLIGIBLE = 1e-3  # Of α, left off the grids. It is far less than CVaR adds to the quantile.


def linf_radius(rows: Rows, a: Floats, weights: Floats, alpha: float) -> Floats:
    """Where the exact Beta tails of all the outcomes sum to `alpha`."""
    n = rows.spread(rows.total(a))
    mean, rest = a / n, n - a
    over = np.maximum.reduceat(weights, rows.start[:-1])
    under = over * 1e-10
    for _ in range(15):
        middle = np.sqrt(under * over)
        reach = rows.spread(middle) / weights
        tails = special.betainc(a, rest, (mean - reach).clip(min=0))
        tails += special.betainc(rest, a, (1 - mean - reach).clip(min=0))
        tails[rest <= 0] = 0
        # Two outcomes move as one, so their chances do not add up.
        widest = np.maximum.reduceat(tails, rows.start[:-1])
        holds = np.where(rows.lengths == 2, widest, rows.total(tails)) <= alpha
        under, over = np.where(holds, under, middle), np.where(holds, middle, over)
    return over


def l1_radius(rows: Rows, a: Floats, weights: Floats, alpha: float) -> Floats:
    """From the CVaR of Σ weightᵢ·|Gᵢ − aᵢ|."""
    bound = l1_cvar(rows, rows.start, a, weights, alpha)
    # Where one outcome holds nearly all the mass, a box around each of the others is tighter.
    box = rows.lengths * linf_radius(rows, a, weights, alpha)
    furthest = 2 * np.maximum.reduceat(weights, rows.start[:-1]) * (rows.lengths > 1)
    return np.minimum(np.minimum(bound, box), furthest)


def kl_radius(rows: Rows, a: Floats, weights: Floats, alpha: float) -> Floats:
    """From the CVaR of Σ Gᵢ log(Gᵢ/aᵢ) − Gᵢ + aᵢ."""
    furthest = np.maximum.reduceat(np.log(rows.spread(rows.total(a)) / a), rows.start[:-1])
    return np.minimum(kl_cvar(rows, rows.start, a, weights, alpha), furthest)


def l1_cvar(rows: Rows, start: Ints, a: Floats, weights: Floats, alpha: float) -> Floats:
    """A bound on the summed L1 distances of each run of rows; `start` cuts their outcomes."""
    scaled = weights / rows.spread(rows.total(a))
    return _cvar(start, a, scaled, alpha, lambda knots, mean: np.abs(knots - mean))


def kl_cvar(rows: Rows, start: Ints, a: Floats, weights: Floats, alpha: float) -> Floats:
    """As `l1_cvar`, for KL.

    With T = Σ Gᵢ, which is independent of p, a row's Σ Gᵢ log(Gᵢ/aᵢ) − Gᵢ + aᵢ is
    T·KL + T log(T/n) − T + n. So the mean of the part in T alone comes off.
    """
    n = rows.total(a)
    alone = np.add.reduceat(
        special.digamma(n + 1) - np.log(n), np.searchsorted(rows.start, start[:-1])
    )
    return (_cvar(start, a, weights / rows.spread(n), alpha, special.kl_div) - alone).clip(min=0)


def _cvar(
    start: Ints, a: Floats, weights: Floats, alpha: float, term: Callable[[Floats, Floats], Floats]
) -> Floats:
    """The mean of the highest `alpha` of Σ weightᵢ·term(Gᵢ, aᵢ), for each run of outcomes."""
    distinct, kind = np.unique(a, return_inverse=True)
    shape, stray = distinct[:, None], _NEGLIGIBLE * alpha / np.diff(start).max()
    first = special.gammaincinv(distinct, stray)
    last = np.maximum(special.gammainccinv(distinct, stray), 2 * distinct * (distinct < 1))
    knots = np.linspace(np.sqrt(first), np.sqrt(last), _KNOTS, axis=1) ** 2
    # Shared between its two nearest knots, G has the second differences of E(G − x)₊ as its law.
    excess = shape * special.gammaincc(shape + 1, knots) - knots * special.gammaincc(shape, knots)
    mass = np.diff(np.diff(excess) / np.diff(knots), prepend=-1, append=0).clip(min=0)
    terms = (kind, np.require(term(knots, shape), requirements="C"), np.ascontiguousarray(mass))

    def bound(part: slice) -> Floats:
        return _convolved_cvar(start[part.start : part.stop + 1], *terms, weights, alpha, stray)

    return np.concatenate(run_all(bound, split(start, cost=1500)))


@kernel
def _convolved_cvar(
    start: Ints,
    kind: Ints,
    height: Floats,
    mass: Floats,
    weights: Floats,
    alpha: float,
    stray: float,
) -> Floats:
    found, single = np.empty(len(start) - 1), np.empty(_CELLS + 2)
    for row in range(len(found)):
        cell, law = 1e-300, np.ones(1)
        for k in range(start[row], start[row + 1]):
            cell = max(cell, weights[k] * max(height[kind[k], 0], height[kind[k], -1]) / _CELLS)
        for k in range(start[row], start[row + 1]):
            single[:] = 0
            for knot in range(_KNOTS):
                place = min(weights[k] * height[kind[k], knot] / cell, _CELLS)
                below, share = int(place), mass[kind[k], knot]
                single[below] += share * (below + 1 - place)
                single[below + 1] += share * (place - below)
            law = _convolve(law, single, stray)
        left, total = alpha, 0.0
        for at in range(len(law) - 1, -1, -1):
            taken = min(left, law[at])
            left, total = left - taken, total + taken * at
        found[row] = cell * total / alpha
    return found


@inlined
def _convolve(law: Floats, single: Floats, stray: float) -> Floats:
    """The law of the sum, less a top end of mass `stray`."""
    both = np.zeros(len(law) + len(single))
    for shift in range(len(single)):
        if single[shift] > 0:
            part, share = both[shift:], single[shift]
            for at in range(len(law)):
                part[at] += share * law[at]
    size, dropped = len(both), 0.0
    while size > 1 and dropped + both[size - 1] < stray:
        size, dropped = size - 1, dropped + both[size - 1]
    return both[:size]

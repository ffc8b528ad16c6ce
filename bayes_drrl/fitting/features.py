"""Feature maps whose rows are probabilities. Each gives every action its own block of factors."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from bayes_drrl.fitting.forest import grow
from bayes_drrl.logs.columns import Column, as_matrix, logged_columns
from bayes_drrl.logs.log import Log, require_log
from bayes_drrl.logs.missing import for_features
from bayes_drrl.problem.encoder import Features
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Array, Floats, Ints
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables import labels

__all__ = [
    "Additive",
    "Anchors",
    "OneHot",
    "RadialBases",
    "anchors",
    "forest",
    "one_hot",
    "radial_bases",
]


@dataclass(frozen=True, eq=False)
class _PerAction(ABC):
    actions: Sequence | pd.Index | Array

    @abstractmethod
    def _of_states(self, states: Array) -> tuple[Ints, Floats, int]:
        """(n, k) columns and their weights, and the number of columns."""

    def __call__(self, states: ArrayLike, actions: ArrayLike) -> sparse.csr_array:
        column, weight, width = self._of_states(np.asarray(states))
        code, distinct = pd.factorize(np.asarray(actions))
        block = labels.require(pd.Index(self.actions), distinct, "action", "The call")[code]
        column = (column + width * block[:, None]).astype(np.int32)
        start = np.arange(len(column) + 1, dtype=np.int32) * column.shape[1]
        shape = (len(column), width * len(self.actions))
        return sparse.csr_array((weight.ravel(), column.ravel(), start), shape=shape)


@dataclass(frozen=True, eq=False)
class OneHot(_PerAction):
    """One factor for each pair of `states` and `actions`: the tabular model."""

    states: Array

    def _of_states(self, states: Array) -> tuple[Ints, Floats, int]:
        known, wanted = (
            pd.Index(each) if each.ndim == 1 else pd.MultiIndex.from_arrays(each.T)
            for each in (self.states, states)
        )
        code = labels.require(known, wanted, "state", "The call")
        return code[:, None], np.ones((len(code), 1)), len(known)


@dataclass(frozen=True, eq=False)
class Anchors(_PerAction):
    """Triangular weights on the corners of the grid cell that holds the state.

    `grids` has the rising anchor positions of each of the state's columns. A state beyond the
    grid takes the weights of its edge.
    """

    grids: Sequence[Floats]

    def __post_init__(self) -> None:
        if not all(
            np.ndim(grid) == 1 and len(grid) and (np.diff(grid) > 0).all() for grid in self.grids
        ):
            raise InputError("grids must hold one rising array of positions for each column.")
        if prod(map(len, self.grids)) * len(self.actions) > 1e7 or len(self.grids) > 10:
            raise InputError("The grid is too large. Use fewer anchors, or radial_bases.")

    def _of_states(self, states: Array) -> tuple[Ints, Floats, int]:
        points = coordinates(states, len(self.grids))
        column, weight = np.zeros((len(points), 1), np.int64), np.ones((len(points), 1))
        for grid, position in zip(self.grids, points.T, strict=True):
            if len(grid) == 1:
                continue
            place = np.interp(position, grid, np.arange(len(grid)))
            cell = np.minimum(place.astype(np.int64), len(grid) - 2)
            corners = np.column_stack([cell, cell + 1])
            shares = np.column_stack([cell + 1 - place, place - cell])
            column = (column[:, :, None] * len(grid) + corners[:, None]).reshape(len(points), -1)
            weight = (weight[:, :, None] * shares[:, None]).reshape(len(points), -1)
        return column, weight, prod(map(len, self.grids))


@dataclass(frozen=True, eq=False)
class Additive(_PerAction):
    """The `Anchors` of each column alone, in equal shares: linear splines with no interactions.

    Half of the weight goes to `common` grids, if there are any, whose factors all actions share.
    They take up what the state does whatever is done, so that an action's own grids can be coarse.
    """

    grids: Sequence[Floats]
    common: Sequence[Floats] = ()

    def _of_states(self, states: Array) -> tuple[Ints, Floats, int]:
        columns, weights, width = [], [], 0
        for grid, position in zip(self.grids, coordinates(states, len(self.grids)).T, strict=True):
            column, weight, size = Anchors(self.actions, [grid])._of_states(position)
            columns.append(column + width)
            weights.append(weight / len(self.grids))
            width += size
        return np.hstack(columns), np.hstack(weights), width

    def __call__(self, states: ArrayLike, actions: ArrayLike) -> sparse.csr_array:
        own = super().__call__(states, actions)
        if not len(self.common):
            return own
        shared = Additive([0], self.common)(states, np.zeros(own.shape[0], int))
        return sparse.hstack([own, shared], format="csr") / 2


@dataclass(frozen=True, eq=False)
class OnColumns:
    """A feature map of numbers, made to take any mix of numbers, categories and gaps.

    Attributes:
        kept: The coordinates of `as_matrix` that `inner` is given.
    """

    columns: Sequence[Column]
    kept: Ints
    inner: Features

    def __call__(self, states: ArrayLike, actions: ArrayLike) -> sparse.csr_array:
        return self.inner(as_matrix(self.columns, states)[:, self.kept], np.asarray(actions))


@dataclass(frozen=True, eq=False)
class RadialBases(_PerAction):
    """Gaussian bumps at `centres`, of standard deviation `scale` in each column, normalised.

    A state uses its `nearest` centres. The weight of the next one is taken off each of theirs, so
    that the features stay continuous.
    """

    centres: Floats
    scale: Floats
    nearest: int

    def _of_states(self, states: Array) -> tuple[Ints, Floats, int]:
        from scipy.spatial import KDTree

        points, count = coordinates(states, self.centres.shape[1]), len(self.centres)
        ranks = np.arange(1, min(self.nearest, count) + 2)
        distance, column = KDTree(self.centres / self.scale).query(points / self.scale, ranks)
        bumps = np.exp((distance[:, :1] ** 2 - distance**2) / 2)
        weight = bumps[:, :-1] - bumps[:, -1:] + 1e-300
        return column[:, :-1], weight / weight.sum(axis=1, keepdims=True), count


def one_hot(log: Log) -> OneHot:
    """One factor for each state and action of the log."""
    return OneHot(log.actions, log.points)


def anchors(log: Log, count: int | Sequence[int] = 10) -> Anchors:
    """`count` evenly spaced anchors over the logged range of each of the state's columns."""
    points = coordinates(log.points)
    if np.ndim(count) and len(count) != points.shape[1]:  # type: ignore[arg-type]
        raise InputError(f"count needs one number for each of the {points.shape[1]} columns.")
    counts = [checks.whole("count", each) for each in np.broadcast_to(count, points.shape[1:])]
    spans = zip(points.min(axis=0), points.max(axis=0), counts, strict=True)
    return Anchors(log.actions, [np.unique(np.linspace(*span)) for span in spans])


def radial_bases(
    log: Log, count: int = 128, *, width: float | None = None, nearest: int = 16, seed: int = 0
) -> RadialBases:
    """`count` normalised radial bases, at logged states drawn to lie well apart.

    Args:
        width: In standard deviations of the logged states. By default, the usual distance from
            a centre to its nearest neighbour, times 0.7.
        nearest: How many centres a state uses.
    """
    random, points = np.random.default_rng(seed), coordinates(log.points)
    points = points[random.choice(log.state, min(len(log), 20_000), replace=False)]
    return bases_at(points, log.actions, count, width, nearest, random)


def bases_at(
    points: Floats,
    actions: pd.Index,
    count: int,
    width: float | None,
    nearest: int,
    random: np.random.Generator,
) -> RadialBases:
    """`radial_bases`, at some of these points."""
    from scipy.spatial import KDTree

    spread = np.where(points.std(axis=0) > 0, points.std(axis=0), 1.0)
    standard = points / spread
    # The seeding of k-means++: it covers rare states, where a uniform draw would leave gaps.
    chosen, gap = [0], ((standard - standard[0]) ** 2).sum(axis=1)
    while len(chosen) < checks.whole("count", count) and gap.any():
        chosen.append(random.choice(len(gap), p=gap / gap.sum()))
        gap = np.minimum(gap, ((standard - standard[chosen[-1]]) ** 2).sum(axis=1))
    if width is None:
        neighbour = KDTree(standard[chosen]).query(standard[chosen], [2])[0]
        width = 0.7 * float(np.median(neighbour)) if len(chosen) > 1 else 1.0
    scale = checks.positive("width", width) * spread
    return RadialBases(actions, points[chosen], scale, checks.whole("nearest", nearest))


def forest(
    log: Log, discount: float = 0.9, *, trees: int = 8, leaves: int | None = None, seed: int = 0
) -> OnColumns:
    """The leaves of extra-trees, grown for each action on reward + `discount` · value.

    The state may be any mix of numbers, categories and gaps. The trees have seen the rewards, so
    bound a policy with `validate(log, …)`, which grows them again for each fold, and not by
    passing these as its features.

    Args:
        leaves: Of each tree. By default, more for a longer log.
    """
    columns, seen = logged_columns(require_log(log)), for_features(log)
    points = as_matrix(columns, log.states)
    size = None if leaves is None else checks.whole("leaves", leaves, low=2)
    discount, random = checks.number("discount", discount, 0, 1), np.random.default_rng(seed)
    grown, _ = grow(seen, points, discount, checks.whole("trees", trees), size, random)
    return OnColumns(columns, np.arange(points.shape[1]), grown)


def coordinates(states: Array, columns: int | None = None) -> Floats:
    """States as an (n, columns) array of finite numbers."""
    try:
        points = states.astype(np.float64).reshape(len(states), -1)
    except ValueError as error:
        raise InputError(
            f"The states must be numbers: {error}. For labels, use one_hot or forest."
        ) from None
    if columns not in (None, points.shape[1]):
        raise InputError(f"The states have {points.shape[1]} columns; they need {columns}.")
    if not (finite := np.isfinite(points).all(axis=1)).all():
        raise InputError(
            f"The state in row {np.argmin(finite)} is not finite. For gaps, use forest."
        )
    return points

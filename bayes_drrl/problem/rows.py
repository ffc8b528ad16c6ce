"""Rows: distributions over outcomes, stored end to end."""

from typing import NamedTuple

import numpy as np

from bayes_drrl.support.arrays import Floats, Ints, elements
from bayes_drrl.support.compiling import inlined, kernel, prefetch


class Rows(NamedTuple):
    """The outcomes of row i are `start[i]:start[i + 1]`.

    With S states, a `next_state` of S ends the episode and S + 1 is the unseen outcome. An
    outcome is worth `reward + ahead[next_state]`, where `ahead` comes from `Layout.ahead`.
    """

    start: Ints  # int64
    next_state: Ints  # uint32
    reward: Floats

    @property
    def size(self) -> int:
        return len(self.start) - 1

    @property
    def lengths(self) -> Ints:
        return np.diff(self.start)

    def take(self, rows: Ints) -> tuple["Rows", Ints]:
        """Some of the rows, and where their outcomes stood."""
        positions, start = elements(self.start, rows)
        return Rows(start, self.next_state[positions], self.reward[positions]), positions

    def values(self, ahead: Floats) -> Floats:
        """What every outcome is worth."""
        return self.reward + ahead[self.next_state]

    def total(self, per_outcome: Floats) -> Floats:
        """Sum over each row, along the last axis."""
        return np.add.reduceat(per_outcome, self.start[:-1], axis=-1)

    def spread(self, per_row: Floats) -> Floats:
        """Repeat each row's entry for all of its outcomes, along the last axis."""
        return np.repeat(per_row, self.lengths, axis=-1)

    def variance(self, probability: Floats, outcome: Floats) -> Floats:
        """Of the outcomes' values, within each row."""
        centred = outcome - self.spread(self.total(probability * outcome))
        return self.total(probability * centred**2)

    def normalised(self, weights: Floats) -> Floats:
        """`weights` scaled so that every row sums to 1."""
        scaled = np.array(weights, np.float64, order="C")
        normalise(self.start, scaled.reshape(-1, scaled.shape[-1]))
        return scaled


@kernel
def normalise(start: Ints, weights: Floats) -> None:
    """Scale each row of each draw in `weights` (draw, outcome) to sum to 1, in place."""
    for draw in range(len(weights)):
        for row in range(len(start) - 1):
            part = weights[draw, start[row] : start[row + 1]]
            total = 0.0
            for k in range(len(part)):
                total += part[k]
            for k in range(len(part)):
                part[k] /= total


@kernel
def sums(start: Ints, values: Floats) -> Floats:
    """Of each segment, in float64. Unlike `reduceat`, it gives 0 for an empty one."""
    totals = np.zeros(len(start) - 1)
    for which in range(len(totals)):
        total = 0.0
        for k in segment(start, which):
            total += values[k]
        totals[which] = total
    return totals


@inlined
def segment(start: Ints, which: int | np.integer) -> range:
    """The places of one segment. Being unsigned, they need no test for counting from the end."""
    return range(np.uint64(start[which]), np.uint64(start[np.uint64(which) + np.uint64(1)]))


@inlined
def longest(rows: Rows, which: Ints) -> int:
    """The most outcomes that any of these rows has."""
    most = 0
    for row in which:
        most = max(most, rows.start[row + 1] - rows.start[row])
    return most


@inlined
def outcome_values(rows: Rows, row: int, ahead: Floats, room: Floats) -> tuple[Floats, slice]:
    """What the outcomes of one row are worth, written into `room`, and where the row stands."""
    span = slice(rows.start[row], rows.start[row + 1])
    reward, next_state = rows.reward[span], rows.next_state[span]
    for k in range(len(reward)):
        room[k] = reward[k] + ahead[next_state[k]]
    return room[: len(reward)], span


@inlined
def fetch_ahead(rows: Rows, which: Ints, place: int, vectors: tuple[Floats, ...]) -> None:
    """Ask memory for the next states of a row a few after `which[place]`, and its `vectors`.

    A policy's rows lie too far apart for the processor to foresee them.
    """
    row = which[min(place + 4, len(which) - 1)]
    for entry in (rows.start[row], rows.start[row + 1] - 1):
        prefetch(rows.next_state, entry)
        for vector in vectors:
            prefetch(vector, entry)


@inlined
def dot(left: Floats, right: Floats) -> float:
    """The inner product of two short vectors, for which a call to BLAS costs too much."""
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@inlined
def extremes(values: Floats) -> tuple[float, float]:
    """The least and the greatest of some finite values."""
    low = high = values[0]
    for k in range(1, len(values)):
        low = values[k] if values[k] < low else low
        high = values[k] if values[k] > high else high
    return low, high


@kernel
def long_extremes(vector: Floats) -> tuple[float, float]:
    """The same for a long vector, whose bits vectorise as integers. One is NaN if any entry is."""
    bits, flip = vector.view(np.int64), 2**63 - 1
    low, high = flip, ~flip
    for k in range(len(bits)):
        key = bits[k] ^ ((bits[k] >> 63) & flip)
        low, high = min(low, key), max(high, key)
    low, high = low ^ ((low >> 63) & flip), high ^ ((high >> 63) & flip)
    return np.int64(low).view(np.float64), np.int64(high).view(np.float64)

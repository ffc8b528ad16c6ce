"""The columns of a state, as scales and categories, so that any case can be put in numbers."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_drrl.logs.history import NOTHING
from bayes_drrl.logs.log import Log, as_points, state_names
from bayes_drrl.support.arrays import Array, Flags, Floats, Ints
from bayes_drrl.support.checks import show, show_some
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables import labels
from bayes_drrl.tables.cells import as_text
from bayes_drrl.tables.numbers import read_numbers
from bayes_drrl.tables.spelling import WORDS_FOR_MISSING

_MOST_INDICATORS = 64
_NUMERIC = ("floating", "integer", "boolean", "mixed-integer-float")


@dataclass(frozen=True)
class Column:
    """One column, as it was logged.

    Attributes:
        categories: Its labels, in their order; None for a scale.
        marked: The positions of those that are common enough for an indicator.
        low, middle, high: Of a scale.
    """

    name: str
    has_gaps: bool
    categories: Sequence[Hashable] | None = None
    marked: Sequence[int] = ()
    low: float = 0.0
    middle: float = 0.0
    high: float = 0.0

    @classmethod
    def of(cls, name: str, level: pd.Index, code: Array) -> "Column":
        """From its distinct labels, and the code of each state; −1 is a gap."""
        uses = np.bincount(code + 1, minlength=len(level) + 1)
        level, has_gaps, uses = level[uses[1:] > 0], bool(uses[0]), uses[1:][uses[1:] > 0]
        filled = level.drop(NOTHING, errors="ignore") if level.dtype.kind == "O" else level
        if len(filled) and (numbers := as_points(filled)).dtype.kind in "iuf":
            low, middle, high = np.quantile(numbers, [0, 0.5, 1]).tolist()
            return cls(name, has_gaps or len(filled) < len(level), None, (), low, middle, high)
        marked = np.sort(np.argsort(-uses, kind="stable")[:_MOST_INDICATORS])
        return cls(name, has_gaps, level.tolist(), marked.tolist())

    def read(self, cells: Array) -> tuple[Floats, Flags]:
        """Numbers, or positions of categories, with NaN for a gap; and what was never logged."""
        if self.categories is None and pd.api.types.infer_dtype(cells, skipna=False) in _NUMERIC:
            values = cells.astype(np.float64)
            return values, np.isinf(values) | (np.isnan(values) & (not self.has_gaps))
        code, found = pd.factorize(cells)
        distinct = pd.Index(found, object)
        is_gap = distinct.isin([*WORDS_FOR_MISSING, NOTHING, ""])
        if self.categories is None:
            values = read_numbers(as_text(distinct))[0]
        else:
            place = labels.find(pd.Index(self.categories, object), distinct)
            values = np.where(place == labels.MISSING, np.nan, place)
        is_new = ~np.isfinite(values) & ~(is_gap & self.has_gaps)
        return np.append(values, np.nan)[code], np.append(is_new, not self.has_gaps)[code]

    def values(self, cells: Array) -> Floats:
        """Like `read`, where what was never logged is an error."""
        values, is_new = self.read(cells)
        if is_new.any():
            cell = cells[is_new.argmax()]
            logged = "numbers" if self.categories is None else show_some(self.categories)
            raise InputError(
                f"The column {self.name!r} holds {'a gap' if pd.isna(cell) else show(cell)}, which "
                f"was never logged there: it held {logged}. Mend that case, or use bd.advise, "
                f"which marks such cases."
            )
        return values

    def respelt(self, cells: Array) -> Array:
        """As the log spelt them, with NaN for a gap. What was never logged stays as it is."""
        values, is_new = self.read(cells)
        if self.categories is not None:
            place = np.nan_to_num(values, nan=-1).astype(int)
            values = np.array([*self.categories, np.nan], object)[place]
        return np.where(is_new, cells, values) if is_new.any() else values

    def spread(self, values: Floats) -> list[Array]:
        """With no gaps: a scale or indicators of categories, and one of gaps."""
        is_gap = np.isnan(values)
        if self.categories is None:
            # From 0 to 1, since trees work in single precision.
            filled = np.where(is_gap, self.middle, values) - self.low
            parts = [filled / (self.high - self.low or 1.0)]
        else:
            parts = [values == place for place in self.marked[len(self.categories) == 2 :]]
        return parts + [is_gap] * self.has_gaps


def columns_of(states: pd.Index, names: Sequence[str] | None = None) -> tuple[Column, ...]:
    """The columns of these states. `names` says what a single one was called."""
    if isinstance(states, pd.MultiIndex):
        parts = zip(map(str, states.names), states.levels, states.codes, strict=True)
        return tuple(Column.of(name, level, code.astype(np.int64)) for name, level, code in parts)
    return (Column.of((names or state_names(states))[0], states, np.arange(len(states))),)


def logged_columns(log: Log) -> tuple[Column, ...]:
    """Those of a log's states."""
    return columns_of(log.states, log.columns.get("state"))


def cells_of(cases: Any, names: Sequence[str]) -> list[Array]:
    """The cells of each column: of states, of a frame by name, or of an array by position."""
    if isinstance(cases, pd.Index):
        return [cases.get_level_values(level).to_numpy() for level in range(cases.nlevels)]
    if isinstance(cases, pd.DataFrame):
        if len(names) == cases.shape[1] == 1:
            return [cases.iloc[:, 0].to_numpy()]
        if absent := [name for name in names if name not in cases]:
            raise InputError(
                f"The cases have no column {absent[0]!r}. The state is made of {show_some(names)}."
            )
        return [cases[name].to_numpy() for name in names]
    points = cases if isinstance(cases, np.ndarray) else np.array(cases, object)
    points = points.reshape(-1, 1) if len(names) == 1 and points.ndim < 2 else np.atleast_2d(points)
    if points.shape[1:] != (len(names),):
        raise InputError(
            f"The states have the shape {points.shape}; they need (n, {len(names)}), for "
            f"{show_some(names)}."
        )
    return list(points.T)


def values_of(columns: Sequence[Column], cases: Any) -> list[Floats]:
    """`Column.values`, for each column."""
    cells = cells_of(cases, [column.name for column in columns])
    return [column.values(own) for column, own in zip(columns, cells, strict=True)]


def find_rows(known: Sequence[Floats], asked: Sequence[Floats]) -> Ints:
    """For each asked case, a known one with the same values and gaps, or −1."""
    both, count = pd.DataFrame(np.hstack([known, asked]).T), len(known[0])
    group = both.groupby(list(both), dropna=False, sort=False).ngroup().to_numpy()
    source = np.full(len(both), -1)
    source[group[:count]] = np.arange(count)
    return source[group[count:]]


def as_matrix(columns: Sequence[Column], cases: Any) -> Array:
    """(case, coordinate) numbers from 0 to 1, or beyond for a case outside the logged range."""
    spread = map(Column.spread, columns, values_of(columns, cases))
    return np.column_stack([part.astype(np.float32) for parts in spread for part in parts])

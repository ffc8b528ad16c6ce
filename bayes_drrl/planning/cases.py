"""New cases, as a user gives them to a solution, read against the `known` states."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from bayes_drrl.logs.columns import Column, cells_of
from bayes_drrl.support.arrays import Array, Ints
from bayes_drrl.tables import labels

Cases: TypeAlias = Iterable[Hashable] | Array


def codes_of(cases: Cases, known: pd.Index) -> Ints:
    """The place of each among the known states. Any other is refused."""
    if isinstance(cases, pd.DataFrame):
        if known.nlevels > 1:
            cases = zip(*cells_of(cases, known.names), strict=True)
        else:
            cases = cases.iloc[:, 0].to_numpy(object)
    elif not pd.api.types.is_list_like(cases) or (known.nlevels > 1 and _is_one(cases)):
        cases = pd.Index([cases], tupleize_cols=False)
    named = [tuple(case) if isinstance(case, np.ndarray | list) else case for case in cases]
    return labels.require(known, named, "state", "The call")


def points_of(cases: Cases, known: pd.Index) -> Array:
    """For features. A frame gives its columns by name, unless it has as many and none of those."""
    names = known.names
    if isinstance(cases, pd.DataFrame) and len(names) > 1:
        is_named = cases.columns.isin(names).any()
        if is_named or cases.shape[1] != len(names):
            return np.column_stack(cells_of(cases, names))
    points = np.asarray(cases)
    return np.array(cases, object) if points.dtype.kind == "U" else points


def labels_of(cases: Cases, known: pd.Index, columns: Sequence[Column]) -> Iterable[Hashable]:
    """For a user's function: each as the log would have spelt it, so that 9 is not 9.0."""
    if not isinstance(cases, pd.Index | list):
        cases = points_of(cases, known)
    given = cells_of(cases, [column.name for column in columns])
    cells = [column.respelt(own).tolist() for column, own in zip(columns, given, strict=True)]
    for own, level in zip(cells, getattr(known, "levels", [known]), strict=True):
        if level.dtype.kind in "iu":
            own[:] = [int(x) if isinstance(x, float) and x.is_integer() else x for x in own]
    return cells[0] if len(cells) == 1 else map(labels.state_type(tuple(known.names)), *cells)


def _is_one(cases: object) -> bool:
    return isinstance(cases, tuple) and not any(map(pd.api.types.is_list_like, cases))

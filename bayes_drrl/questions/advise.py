"""Advice for new cases, with its evidence, and a mark on cases unlike any that were logged."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes_drrl.learning.rules import RuleSolution
from bayes_drrl.logs.columns import Column, as_matrix, find_rows, values_of
from bayes_drrl.logs.log import NO_ACTION
from bayes_drrl.planning.solution import Solution
from bayes_drrl.support.arrays import Array, Flags, Floats, Ints
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables import labels
from bayes_drrl.tables.cells import plain
from bayes_drrl.tables.files import Source
from bayes_drrl.tables.table import Table
from bayes_drrl.validation.promise import Promise

ADDED = ("advised_action", "advised_probability", "evidence", "unlike_log")
_MARGIN = 0.05  # Of a logged range. New cases of the same kind fall just outside it now and then.
_MOST_NEIGHBOURS = 10_000


def advise(
    solution: Solution | Promise,
    cases: Source,
    *,
    state: str | None = None,
    step: int | str | None = None,
) -> pd.DataFrame:
    """The table of `cases`, with its cells as they were, and these columns added.

    - `advised_action`: empty where the policy names none, or the case cannot be read.
    - `advised_probability`: of that action, the likeliest; only for a randomised policy.
    - `evidence`: the logged transitions behind it. With features, in the nearest logged state.
    - `unlike_log`: empty, or why the log says little of this case.

    Args:
        cases: A file or a frame, with the columns of the state.
        state: For a state of one column, its name here, if it is not found.
        step: With a horizon: the step of all cases, from 0, or the column that holds it. By
            default the column `step`, if there is one, and else 0.

    Example:
        >>> import pandas as pd
        >>> bd.advise(promise, pd.DataFrame({"state": [0, 7]}))["advised_action"].tolist()
        [0, 1]
    """
    policy = solution.solution if isinstance(solution, Promise) else solution
    if not isinstance(policy, Solution):
        raise InputError(f"A Solution is needed, not a {type(policy).__name__}.")
    columns = policy.state_columns
    names = [state] if state and len(columns) == 1 else [column.name for column in columns]
    table = Table.read(cases, [*map(str, Table.read(cases, names).header)], verbatim=True)
    table.refuse_empty("there is no case to advise on")
    if taken := [name for name in ADDED if name in table.frame]:
        raise InputError(f"{table.name} already has a column {taken[0]!r}. Rename or drop it.")
    cells = [_cells(table, name) for name in names]
    steps, unlike = _steps(table, policy, step), np.full(len(table), "", object)

    def mark(rows: Flags, reason: str) -> None:
        unlike[rows] += np.where(unlike[rows] == "", reason, f"; {reason}").astype(object)

    values, is_read = [], np.ones(len(table), bool)
    for column, name, own in zip(columns, names, cells, strict=True):
        read, is_new = column.read(own)
        mark(is_new, f"{name} has a value that was never logged")
        if column.categories is None:
            reach = (0.5 + _MARGIN) * (column.high - column.low)
            is_beyond = np.abs(read - (column.low + column.high) / 2) > reach
            mark(is_beyond & ~is_new, f"{name} is outside its logged range")
        values.append(read)
        is_read &= ~is_new
    parts = [column.respelt(own[is_read]) for column, own in zip(columns, cells, strict=True)]
    states = pd.Index(parts[0]) if len(parts) == 1 else pd.MultiIndex.from_arrays(parts)
    like, extends = np.full(len(table), -1), policy.model.layout.extend is not None
    if extends and is_read.any():
        like[is_read], is_far = _nearest(policy, columns, states)
        mark(_placed(is_far, is_read, False) & (unlike == ""), "no logged case is near it")
    elif not extends:
        like = _same(policy, columns, cells, values, is_read)
        mark((like < 0) & (unlike == ""), "this state was never logged")

    if isinstance(policy, RuleSolution) or (extends and not policy.is_held):
        line = steps * is_read.sum() + np.cumsum(is_read) - 1
        chances = (policy.at(states) if len(states) else policy.chances).take(
            np.where(is_read, line, -1)
        )
    else:
        same = _same(policy, columns, cells, values, is_read) if extends else like
        chances = policy.chances.take(np.where(same < 0, -1, steps * len(policy.states) + same))
    action = chances.likeliest()
    added = {"advised_action": pd.Series(policy.model.layout.action_labels(action), dtype=object)}
    if (np.diff(policy.chances.start) > 1).any():
        added["advised_probability"] = (
            chances.matrix(len(policy.actions)).max(axis=1).toarray().ravel()
        )
    backing = policy.backing_of(steps * len(policy.states) + like.clip(min=0), action)
    added |= {
        "evidence": np.where((like < 0) | (action == NO_ACTION), 0.0, backing),
        "unlike_log": unlike,
    }
    frame = table.frame.reset_index(drop=True)
    if isinstance(cases, pd.DataFrame) and len(cases) == len(table):  # No row was wholly empty.
        frame = cases
    return frame.assign(**pd.DataFrame(added).set_axis(frame.index))


def _cells(table: Table, name: str) -> Array:
    cells = plain(table.column("state", name), trim=True)
    return cells.to_numpy() if cells.dtype.kind == "f" else cells.to_numpy(object, na_value=np.nan)


def _steps(table: Table, policy: Solution, step: int | str | None) -> Ints:
    column = None if isinstance(step, int) or policy.steps == 1 else table.optional("step", step)
    if column is None:
        return np.full(len(table), policy.timing.position(step if isinstance(step, int) else 0))
    steps = table.amounts(column)
    remedy = f"Steps are whole numbers from 0 to {policy.steps - 1}."
    table.refuse((steps != np.floor(steps)) | (steps >= policy.steps), column, remedy)
    return steps.astype(np.int64)


def _same(
    policy: Solution,
    columns: Sequence[Column],
    cells: list[Array],
    values: list[Floats],
    is_read: Flags,
) -> Ints:
    """The state that each case is, or −1: by its spelling, since 1.1 and 1.10 may be two labels,
    and failing that by its value."""
    asked = pd.Index(cells[0]) if len(cells) == 1 else pd.MultiIndex.from_arrays(cells)
    spelt = labels.find(policy.states, asked)
    valued = np.where(is_read, find_rows(values_of(columns, policy.states), values), -1)
    return np.where(spelt < 0, valued, spelt)


def _nearest(policy: Solution, columns: Sequence[Column], states: pd.Index) -> tuple[Ints, Flags]:
    """The nearest logged state, in the coordinates that the policy reads; and whether it is further
    than any logged state is from its own neighbour, and than the margin."""
    from sklearn.neighbors import NearestNeighbors

    features, stride = policy.learnt_features, 1 + len(policy.states) // _MOST_NEIGHBOURS
    kept = slice(None) if features is None else features.kept
    logged, asked = (
        as_matrix(columns, each)[:, kept] for each in (policy.states[::stride], states)
    )
    finder = NearestNeighbors(n_neighbors=1).fit(logged)
    usual = finder.kneighbors()[0].max() if len(logged) > 1 else 0.0
    distance, nearest = finder.kneighbors(asked)
    return nearest[:, 0] * stride, distance[:, 0] > max(usual, _MARGIN)


def _placed(some: Array, where: Flags, other: object) -> Array:
    whole = np.full(len(where), other)
    whole[where] = some
    return whole

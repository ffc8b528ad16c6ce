"""Tell measurements, which need features, from states that recur and so make a table."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_drrl.logs.history import NOTHING
from bayes_drrl.logs.log import Log, as_points, state_names
from bayes_drrl.support.arrays import Floats, Ints
from bayes_drrl.support.checks import show_some
from bayes_drrl.support.errors import InputError

_MOST_LEVELS = 20  # A column with more numbers than this is a scale.
_FULL_ROW = 30  # With so many transitions for each action in most states, a table needs no help.


def is_measured(log: Log) -> bool:
    """Whether features will serve better than a table.

    That is so where rows are thin, and the state has a scale, or so many columns that it seldom
    recurs. One column of whole numbers is a table, unless they are scattered.
    """
    if np.median(np.bincount(log.state, log.count)) >= _FULL_ROW * len(log.actions):
        return False
    if not isinstance(log.states, pd.MultiIndex):
        values = log.points
        has_decimals = values.dtype.kind == "f" and (values != np.floor(values)).any()
        return bool(has_decimals and len(values) > _MOST_LEVELS) or bool(sign_of_measurements(log))
    scales = (each.drop(NOTHING, errors="ignore") for each in log.states.levels)
    if any(len(each) > _MOST_LEVELS and as_points(each).dtype != object for each in scales):
        return True
    return (log.states.nlevels > 2 and _lone(log)[1] > 0.2) or bool(sign_of_measurements(log))


def thinned(log: Log, most: int, start: Floats | None = None) -> Log:
    """Evenly spread stretches of about `most` lines, with only the states that they or a `start`
    have. A shorter log keeps its lines."""
    if len(log) > most:
        stretch = np.arange(len(log)) // 101
        log = replace(log.take(stretch * most % len(log) < most), starts=None)
    begun = [np.flatnonzero(each) for each in (start, log.starts) if each is not None]
    used = np.unique(np.concatenate([log.state, log.next_state[log.next_state >= 0], *begun]))
    if len(used) == len(log.states):
        return log
    reached = np.searchsorted(used, log.next_state)
    return replace(
        log,
        states=log.states[used],
        state=np.searchsorted(used, log.state),
        next_state=np.where(log.next_state < 0, log.next_state, reached),
        starts=None if log.starts is None else log.starts[used],
    )


def refuse_measurements(log: Log) -> None:
    """Raise if the states hardly recur, so that no row of a table can be learnt."""
    if found := sign_of_measurements(log):
        raise InputError(
            f"The states look like measurements: {found}. Put the values into bins (pandas.cut), "
            f"or fit with features, such as bd.features.forest(log)."
        )
    refuse_identifiers(log)


def _lone(log: Log) -> tuple[Ints, float]:
    """The states that are left only once, and their share of the transitions."""
    visits = np.bincount(log.state, log.count, len(log.states))
    lone = np.flatnonzero((visits > 0) & (visits <= 1))
    return lone, visits[lone].sum() / max(visits.sum(), 1)


def sign_of_measurements(log: Log) -> str:
    """What shows that the states are measurements beyond doubt, if anything does.

    They are taken to be so if they are decimals and most transitions start from a state that no
    other does; or if they are scattered whole numbers, and nearly all transitions do.
    """
    lone, share = _lone(log)
    if len(lone) < 10 or share <= 0.5:
        return ""
    for level, name in enumerate(state_names(log.states)):
        values = as_points(pd.Index(log.states.get_level_values(level)[lone].dropna().unique()))
        # A column with few values is not what sets these states apart.
        if values.dtype.kind not in "iuf" or len(values) < max(10, np.sqrt(len(lone))):
            continue
        span = float(values.max()) - float(values.min())
        scattered = share > 0.95 and len(values) >= 100 and span > 5 * len(values)
        if scattered or (values != np.floor(values)).any():
            return (
                f"{name} has values such as {show_some(values, 3)}, and {share:.0%} of the "
                f"transitions start from a state that occurs only once"
            )
    return ""


def refuse_identifiers(log: Log) -> None:
    """Raise if a column of the state names the rows: text or serial numbers that never recur."""
    if len(log) < 30 or (log.count > 1).any():
        return
    names = log.columns.get("state") or state_names(log.states)
    for level, name in enumerate(names[: log.states.nlevels]):
        values = log.states.get_level_values(level)[log.state]
        if values[:1000].is_unique and values.is_unique and not values.hasnans:
            numbers = as_points(pd.Index(values))
            is_serial = numbers.dtype.kind in "iu" and np.ptp(numbers) < 2 * len(numbers)
            if is_serial or numbers.dtype == object:
                raise InputError(
                    f"The state's column {name!r} differs in every row, as a row's id does, so "
                    f"nothing can be learnt from it. Name the columns that describe the situation."
                )

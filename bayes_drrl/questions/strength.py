"""Yardsticks from the log itself: how much an observed column sways the logger, and how far its
groups differ."""

from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayes_drrl.logs.log import MISSING, NO_ACTION, Log, require_log
from bayes_drrl.logs.measurements import is_measured
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats, Ints, joint_key, number_keys
from bayes_drrl.support.errors import InputError

_BINS, _FULL_CELL = 4, 20


def column_strengths(log: Log) -> pd.Series:
    """For each column of the state, the typical odds ratio between an action's chance given all
    the columns and given the others; the strongest first.

    It is the root mean square of the log odds ratio over the decisions, less its sampling noise.
    Where states are too many for that, each column is judged alone, with numbers cut at quartiles.
    """
    log, states = log.take(log.action != NO_ACTION), log.states
    is_thin = log.transitions < _FULL_CELL * len(states)
    codes = []
    for level in range(states.nlevels):
        column = pd.Series(states.get_level_values(level)[log.state])
        if is_thin and column.dtype.kind in "iuf" and column.nunique() > _BINS:
            column = pd.qcut(column, _BINS, labels=False, duplicates="drop")
        codes.append(pd.factorize(column, use_na_sentinel=False)[0])
    found = []
    for level, own in enumerate(codes):
        rest = _cells(0 * own, *([] if is_thin else codes[:level] + codes[level + 1 :]))
        (fine, noise), (coarse, less) = (_log_odds(log, each) for each in (_cells(rest, own), rest))
        square = np.average((fine - coarse) ** 2 - (noise - less).clip(0), weights=log.count)
        found.append(np.exp(np.sqrt(max(square, 0.0))))
    names = states.names if states.nlevels > 1 else log.columns.get("state", ["state"])[:1]
    return pd.Series(found, list(names), name="odds").sort_values(ascending=False)


def _log_odds(log: Log, cell: Ints) -> tuple[Floats, Floats]:
    """Of each line's action in its cell, by Haldane's estimate; and its variance."""
    taken = _totals(_cells(cell, log.action), log.count) + 0.5
    other = _totals(cell, log.count) + 1 - taken
    return np.log(taken / other), 1 / taken + 1 / other


def radius_from(
    log: Log, by: int | ArrayLike | None = None, distance: Literal["kl", "l1"] = "kl"
) -> float:
    """The radius of a ball around the whole log's rows that reaches the furthest of its groups.

    A group's distance is the mean over its transitions, from Pearson's χ² less what sampling alone
    would give the furthest of so many groups: χ²/2 for KL, and √χ² for L1. An outcome is a next
    state, with whether the reward was above the row's mean. Single rows may differ more.

    Args:
        by: By default the log's clusters. Else a number of periods, cut by the dates or else by the
            order of the episodes; or a label for each line of `log.to_frame()`.
        distance: For `KLBall` or for `L1Ball`.
    """
    from scipy.special import chdtri

    if distance not in ("kl", "l1"):
        raise InputError(f'distance must be "kl" or "l1", not {distance!r}.')
    if is_measured(require_log(log)):
        raise InputError("A radius needs states that recur. Put the measurements into bins.")
    group = _groups(log, by)[log.next_state != MISSING]
    log = log.take(log.next_state != MISSING)
    if len(np.unique(group)) < 2:
        raise InputError("A radius needs at least two groups with next states to compare.")
    row, count = _cells(log.state, log.action + 1), log.count
    visits = _totals(row, count)
    surplus = log.reward - _totals(row, count * log.reward) / visits
    outcome = _cells(row, log.next_state - MISSING, 1 * (surplus > 1e-9 * np.abs(log.reward)))
    own, seen = _totals(_cells(row, group), count), _totals(outcome, count)
    # Each of these sums, over the lines of a group in a row, to a figure of that group and row.
    pearson = _totals(_cells(outcome, group), count) / (own * seen / visits) - 1
    kinds = _totals(row, count / seen)
    expected = (kinds - 1) * (visits - own) / (visits - 1).clip(1) / own
    size = np.bincount(group, count).clip(1e-300)
    # Of many groups that are alike, one is far out by chance: take off the median of that maximum.
    freedom = np.bincount(group, count * expected).clip(1e-9)
    chance = chdtri(freedom, 1 - 0.5 ** (1 / len(np.unique(group))))
    excess = max(float(((np.bincount(group, count * pearson) - chance) / size).max()), 0.0)
    return excess / 2 if distance == "kl" else min(excess**0.5, 2.0)


def _groups(log: Log, by: int | ArrayLike | None) -> Ints:
    if by is None:
        if "cluster" not in log.columns or log.cluster is None:
            raise InputError(
                "Name the groups with cluster= (--cluster), or give a number of periods."
            )
        return log.cluster
    if np.ndim(by) or isinstance(by, str):
        if np.shape(by) != (len(log),):
            raise InputError(
                f"by is a number of periods, or a label for each of the log's {len(log):,} lines, "
                f"such as log.step."
            )
        return pd.factorize(np.asarray(by), use_na_sentinel=False)[0]
    order = log.episode if log.time is None else log.time
    if order is None and (log.count != 1).any():
        raise InputError("A log of counts has no order to cut into periods. Name its clusters.")
    rank = np.arange(len(log)) if order is None else pd.factorize(order, sort=True)[0]
    return rank * checks.whole("The number of periods", by, low=2) // (rank.max() + 1)  # type: ignore[arg-type]


def _cells(cell: Ints, *more: Ints) -> Ints:
    """A code for each combination of codes."""
    for part in more:
        cell = number_keys(joint_key(cell, part, int(part.max()) + 1))[1]
    return cell


def _totals(cell: Ints, amount: Floats) -> Floats:
    """For each line, the total of its cell."""
    return np.bincount(cell, amount)[cell]

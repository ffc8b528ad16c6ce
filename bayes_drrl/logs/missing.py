"""Fill in next states that are missing, at random given the state, the action and the reward.

This is fractional hot-deck imputation (Kim and Fuller, 2004). A line with no next state keeps its
reward, and is shared among the next states of the lines that are like it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayes_drrl.logs.columns import as_matrix, logged_columns
from bayes_drrl.logs.log import END, MISSING, NO_ACTION, Log
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import (
    Floats,
    Ints,
    elements,
    joint_key,
    number_keys,
    owners,
    starts_from_lengths,
    starts_of_runs,
)


class Imputation(NamedTuple):
    """Lines with their next states filled in. One stays `MISSING` if its row never showed any.

    Attributes:
        source: The line of the log that each came from.
        share: Its part of that line.
        stratum: For each line of the log, the group of like lines; -1 where none is missing.
    """

    source: Ints
    next_state: Ints
    share: Floats
    stratum: Ints


def impute(log: Log, row: Ints) -> Imputation:
    """Donors are lines of the same `row` and a like reward; failing that, of the same row."""
    if not (is_missing := log.next_state == MISSING).any():
        share, stratum = (np.broadcast_to(each, len(log)) for each in (1.0, -1))
        return Imputation(np.arange(len(log), dtype=np.int32), log.next_state, share, stratum)
    lines = np.flatnonzero((np.bincount(row, is_missing) > 0)[row])
    group = number_keys(row[lines])[1]
    fine = reward_strata(group, log.reward[lines], log.count[lines])
    target, lost = log.next_state[lines], is_missing[lines]
    # A line that is not marked as an ending went on, unless the study ended there.
    may_end = np.zeros(len(lines), bool)
    if log.study_length is not None and log.step is not None:
        may_end = log.step[lines] == log.study_length - 1
    size = int(fine.max()) + 1
    pools = [(fine, target >= 0), (group + size, target >= 0)]
    if may_end.any():
        pools += [(fine + 2 * size, ~lost), (group + 3 * size, ~lost)]
    width = len(log.states) + 1
    keys = np.concatenate([joint_key(pool, target - END, width)[gives] for pool, gives in pools])
    cells, cell = number_keys(keys)
    mass = np.bincount(cell, np.concatenate([log.count[lines][gives] for _, gives in pools]))
    lengths = np.bincount(cells // width, minlength=4 * size)
    total = np.bincount(cells // width, mass, 4 * size)
    near, far = ((pool + 2 * size * may_end)[lost] for pool, _ in pools[:2])
    pool = np.where(lengths[near] > 0, near, far)
    filled, pool = lines[lost][lengths[pool] > 0], pool[lengths[pool] > 0]

    copies = np.ones(len(log), np.int64)
    copies[filled] = lengths[pool]
    checks.fits_in_memory("Filling in next states", 80 * copies.sum(), "Add the next states.")
    start = starts_from_lengths(copies)
    source = owners(start)
    next_state, share = log.next_state[source].astype(np.int64), np.ones(len(source))
    places, donors = elements(start, filled)[0], elements(starts_from_lengths(lengths), pool)[0]
    next_state[places] = cells[donors] % width + END
    share[places] = mass[donors] / total[cells[donors] // width]
    stratum = np.full(len(log), -1)
    stratum[lines] = fine
    return Imputation(source, next_state, share, stratum)


def reward_strata(group: Ints, reward: Floats, count: Floats) -> Ints:
    """Within each group of n transitions: its distinct rewards or, past √n, as many equal bins."""
    order = np.lexsort((reward, group))
    group, count = group[order], count[order]
    runs = starts_of_runs(group, reward[order])
    total, owner = np.bincount(group, count), group[runs[:-1]]
    below = (np.cumsum(count) - count)[runs[:-1]] - (np.cumsum(total) - total)[owner]
    are_few = (np.bincount(owner) <= np.maximum(np.sqrt(total), 2))[owner]
    level = np.where(are_few, below, below // np.sqrt(total[owner]))
    strata = np.empty(len(order), np.int64)
    strata[order] = owners(starts_of_runs(owner, level))[owners(runs)]
    return strata


def completed(log: Log) -> Log:
    """The log as a table is fitted to it: weighted by its propensities, and filled in."""
    if log.propensity is None and log.next_state.min() > MISSING:
        return log
    pair = number_keys(joint_key(log.state, log.action + 1, len(log.actions) + 1))[1]
    log = replace(log, count=log.count * propensity_weights(log, pair), starts=log.start_counts)
    source, next_state, share, _ = impute(log, pair)
    filled = replace(log.take(source), next_state=next_state, propensity=None, episode=None)
    return replace(filled, count=filled.count * share)


def for_features(log: Log) -> Log:
    """Likewise, for states that hardly recur: the donor is the nearest line of the same action.

    Features need an action, so the reward of a step with no choice joins the decision before it.
    """
    if (is_final := log.action == NO_ACTION).any():
        reward, next_state = log.reward.copy(), log.next_state.copy()
        final = np.flatnonzero(is_final & (log.previous >= 0))
        reward[final - 1] += reward[final]
        next_state[final - 1] = next_state[final]
        log = replace(log, reward=reward, next_state=next_state).take(~is_final)
    log = replace(log, count=log.count * propensity_weights(log, log.action + 1), propensity=None)
    if not (is_missing := log.next_state == MISSING).any():
        return log
    from scipy.spatial import KDTree

    points = as_matrix(logged_columns(log), log.states)
    place = np.column_stack([points[log.state], log.reward]).astype(float)
    place /= place.std(axis=0) + 1e-300
    next_state, can_give = log.next_state.copy(), log.next_state >= 0
    for action in np.unique(log.action[is_missing]):
        takers = np.flatnonzero(is_missing & (log.action == action))
        alike = can_give & (log.action == action)
        donors = np.flatnonzero(alike if alike.any() else can_give)
        if len(donors):
            nearest = KDTree(place[donors]).query(place[takers], eps=0.5)[1]
        next_state[takers] = next_state[donors[nearest]] if len(donors) else END
    return replace(log, next_state=next_state)


def propensity_weights(log: Log, row: Ints) -> Floats:
    """Inverse propensities, scaled so that each row's total is its effective size (Kish's).

    They undo the logger's taste for cases that the state does not tell apart.
    """
    if log.propensity is None:
        return np.broadcast_to(1.0, len(log))
    weight = 1 / log.propensity
    first, second = (np.bincount(row, log.count * weight**power) for power in (1, 2))
    return (weight * first[row] / second[row]).round(12)

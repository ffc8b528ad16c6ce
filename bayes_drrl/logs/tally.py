"""Reduce transitions to counts of outcomes, with few rewards for each next state."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_drrl.logs.log import END, LINES, MISSING, NO_ACTION, Log
from bayes_drrl.support.arrays import Floats, Ints, joint_key, sorting_order, starts_of_runs
from bayes_drrl.support.compiling import inlined, kernel
from bayes_drrl.tables import labels

REWARD_POINTS = 3


class Tally(NamedTuple):
    """Outcomes, sorted by row and then by next state, with the end first."""

    row: Ints
    next_state: Ints
    reward: Floats
    count: Floats  # type: ignore[assignment]


def tally(row: Ints, next_state: Ints, reward: Floats, count: Floats) -> Tally:
    """Count the outcomes of each row.

    The same next state with another reward is another outcome. More than three rewards are
    replaced by three that keep the lowest of them and their first four moments. Those fix the
    first four moments of the row's value under a Dirichlet posterior, and they survive a second
    tally, so that a long log can be tallied in pieces.
    """
    width = int(next_state.max()) + 1 - MISSING
    key = joint_key(row, next_state, width) - MISSING
    if (key[1:] < key[:-1]).any():
        order = sorting_order(key)
        key, reward, count = key[order], reward[order], count[order]
    return Tally(*_condense(key, width, starts_of_runs(key), reward, count))


def summarise(log: Log, keep: tuple[str, ...] = ()) -> Log:
    """The tally of a log's state-action pairs, as a log of counts.

    Args:
        keep: Fields by which lines stay apart too: "step", "cluster" or both.
    """
    unknown: dict[str, Any] = dict.fromkeys(LINES[5:])
    if not len(log):
        return replace(log, **unknown | {name: getattr(log, name) for name in keep})
    codes = {name: getattr(log, name) for name in keep if getattr(log, name) is not None}
    codes |= {"state": log.state, "action": log.action - NO_ACTION}
    widths = {name: int(code.max()) + 1 for name, code in codes.items()}
    row: Any = 0
    for name, code in codes.items():
        row = row * widths[name] + code.astype(np.int64, copy=False)
    row, next_state, reward, count = tally(row, log.next_state, log.reward, log.count)
    for name in reversed(codes):
        above = row // widths[name]  # Unlike divmod, this is vectorised.
        row, codes[name] = above, row - above * widths[name]
    codes["action"] += NO_ACTION
    outcomes: dict[str, Any] = {"next_state": next_state, "reward": reward, "count": count}
    return replace(log, starts=log.start_counts, **unknown | codes | outcomes)


def stand_ins(summary: Log) -> int:
    """`Layout.stand_ins`. Tallied rewards have broken counts, and a mean's pair equal ones."""
    runs = starts_of_runs(summary.state, summary.action, summary.next_state)
    pairs, triples = (runs[:-1][np.diff(runs) == size] for size in (2, REWARD_POINTS))
    count, is_averaged = summary.count, "reward_sd" in summary.columns
    if is_averaged and (count[pairs] == count[pairs + 1]).any():
        return 2
    is_tallied = np.abs(count[triples + 1] - count[triples + 1].round()) > 1e-6
    return REWARD_POINTS * bool(is_tallied.any())


def relabel(log: Log, states: pd.Index, actions: pd.Index) -> Log:
    """The same log, coded against labels that include its own."""
    if states is log.states and actions is log.actions:
        return log
    state_code = np.append(labels.require(states, log.states, "state", "The log"), [MISSING, END])
    action_code = np.append(labels.require(actions, log.actions, "action", "The log"), NO_ACTION)
    starts = log.starts
    if starts is not None:
        starts = np.bincount(state_code[:-2], starts, len(states)).astype(float)
    return replace(
        log,
        starts=starts,
        states=states,
        actions=actions,
        state=state_code[log.state],
        action=action_code[log.action],
        next_state=state_code[log.next_state],
    )


@kernel
def lowest_into(next_state: Ints, reward: Floats, states: int) -> Floats:
    """The lowest reward on the way into each state, then into the end; else infinity."""
    lowest = np.full(states + 1, np.inf)
    for line, target in enumerate(next_state):  # END is -1, which is the last place.
        if target != MISSING:
            lowest[target] = min(lowest[target], reward[line])
    return lowest


@kernel
def _condense(
    key: Ints, width: int, groups: Ints, reward: Floats, count: Floats
) -> tuple[Ints, Ints, Floats, Floats]:
    room = REWARD_POINTS
    for group in range(len(groups) - 1):
        room += min(groups[group + 1] - groups[group], REWARD_POINTS)
    rows, targets = np.empty(room, np.int64), np.empty(room, np.int64)
    points, masses, filled = np.empty(room), np.empty(room), 0
    for group in range(len(groups) - 1):
        span = slice(groups[group], groups[group + 1])
        found = _distinct(reward[span], count[span], points[filled:], masses[filled:])
        if found > REWARD_POINTS:
            found = _radau(reward[span], count[span], points[filled:], masses[filled:])
        row, target = divmod(key[span.start], width)
        for place in range(filled, filled + found):
            rows[place], targets[place] = row, target + MISSING
        filled += found
    return rows[:filled], targets[:filled], points[:filled], masses[:filled]


@inlined
def _distinct(reward: Floats, count: Floats, points: Floats, masses: Floats) -> int:
    """Write the distinct rewards in rising order, giving up past `REWARD_POINTS` of them."""
    found = 0
    for k in range(len(reward)):
        at = 0
        while at < found and points[at] < reward[k]:
            at += 1
        if at == found or points[at] != reward[k]:
            if found == REWARD_POINTS:
                return found + 1
            for later in range(found, at, -1):
                points[later], masses[later] = points[later - 1], masses[later - 1]
            points[at], masses[at] = reward[k], 0.0
            found += 1
        masses[at] += count[k]
    return found


@inlined
def _radau(reward: Floats, count: Floats, points: Floats, masses: Floats) -> int:
    """Gauss–Radau quadrature: the lowest reward, and the two-point Gauss rule of the measure
    that weights each reward by its height above the lowest."""
    low, high = reward.min(), reward.max()
    total = at_low = first = second = 0.0
    for k in range(len(reward)):
        height = (reward[k] - low) / (high - low)
        total += count[k]
        at_low += count[k] * (height == 0)
        first += count[k] * height
        second += count[k] * height * height
    centre = second / first
    variance = third = 0.0
    for k in range(len(reward)):
        height = (reward[k] - low) / (high - low)
        variance += count[k] * height * (height - centre) ** 2
        third += count[k] * height * (height - centre) ** 3
    variance, third = variance / first, third / first
    half_skew = third / (2 * variance) if variance > 0 else 0.0
    far = abs(half_skew) + np.sqrt(half_skew**2 + variance)
    near = variance / far if far > 0 else 0.0
    down, up = (near, far) if half_skew > 0 else (far, near)
    top = first * (down / (down + up) if far > 0 else 1.0) / (centre + up)
    middle = first * up / (down + up) / (centre - down) if 0 < down < centre else 0.0
    # Rewards that differ only by rounding can leave the middle point with no mass of its own.
    middle = min(middle, total - at_low - top)
    found = 3 if middle > 0 else 2
    points[0], masses[0] = low, max(total - top - max(middle, 0.0), at_low)
    points[1], masses[1] = low + (high - low) * (centre - down), middle
    points[found - 1], masses[found - 1] = min(low + (high - low) * (centre + up), high), top
    return found

"""Put the rows of a table in the order in which they happened."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_drrl.data.labels import MISSING, encode
from bayes_drrl.data.table import Table
from bayes_drrl.support.arrays import Flags, Floats, Ints


class Timeline(NamedTuple):
    """`order` sorts the table's rows; the other arrays are already sorted by it."""

    order: Ints
    episode: Ints
    step: Ints
    continues: Flags  # The next row is the very next step of the same episode.
    gap_follows: Flags  # The episode goes on, but its next step is not in the table.


def timeline(table: Table, episode: pd.Series, step: pd.Series | None, stops: Flags) -> Timeline:
    """Sort by episode, then by step or else by position.

    A row that `stops` ends a run: later rows under the same episode label start again at step 0.
    """
    _, (code,) = encode(episode)
    table.refuse(code == MISSING, episode, "Every row needs its episode.")
    time = None if step is None else read_steps(table, step)
    order = np.argsort(code, kind="stable") if time is None else np.lexsort((time, code))
    code = code[order]
    same_episode = code[1:] == code[:-1]
    joined = same_episode & ~stops[order][:-1]
    stride = np.ones(len(joined), np.int64)
    if step is not None and time is not None:
        elapsed = np.diff(time[order])
        repeated = np.zeros(len(order), bool)
        repeated[order[1:]] = same_episode & (elapsed == 0)
        table.refuse(repeated, step, "Its episode already has a row for that step.")
        # Steps that mostly count up by one show where rows are missing; other clocks do not.
        if (time == np.floor(time)).all() and 2 * (elapsed[joined] == 1).sum() >= joined.sum():
            stride[joined] = elapsed[joined]
    clock = np.append(0, np.cumsum(stride))
    run_began = np.maximum.accumulate(np.where(np.append(False, joined), 0, clock))
    continues, gap = joined & (stride == 1), joined & (stride > 1)
    return Timeline(
        order, code, clock - run_began, np.append(continues, False), np.append(gap, False)
    )


def read_steps(table: Table, step: pd.Series) -> Floats:
    """The step column as numbers that grow with time."""
    return table.numbers(step)

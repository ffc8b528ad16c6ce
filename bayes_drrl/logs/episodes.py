"""Put the rows of a table in the order in which they happened, and find the steps that it skips."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_drrl.support.arrays import Array, Flags, Ints, joint_key, sorting_order
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables.cells import as_text, matches
from bayes_drrl.tables.dates import is_dates, read_times
from bayes_drrl.tables.labels import MISSING, PLAIN_WHOLE
from bayes_drrl.tables.spelling import read_labels
from bayes_drrl.tables.table import Table

_WHOLE = ("episode", "cluster", "terminated")  # Partitions by these keep an episode's order.
_DAY = 86_400_000_000  # As `read_times` counts it.


class Timeline(NamedTuple):
    """`order` sorts the table's rows by episode and step.

    Attributes:
        episode: Of each row of the table, numbered as they were listed, or alike in all chunks.
        time: Of each row of the table, where the steps are dates.
        column: The one that gave the order, if any did.
        step: Of each sorted row, from 0.
        same_episode: For each sorted row but the last, whether the next has its episode label.
        continues: For each sorted row, whether the next is the very next step of the same run.
        gap_follows: Likewise, whether the run goes on but its next step is not in the table.
    """

    order: Ints
    episode: Ints
    time: Array | None
    column: pd.Series | None
    step: Ints
    same_episode: Flags
    continues: Flags
    gap_follows: Flags

    @property
    def successions(self) -> tuple[Ints, Ints]:
        """The rows that are followed by their very next step, and the rows of those steps."""
        places = np.flatnonzero(self.continues)
        return self.order[places], self.order[places + 1]

    def unsorted(self, values: Array) -> Array:
        """From the sorted rows' values, those of the table's rows."""
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored


@dataclass
class Clock:
    """The time from one step to the next, if visits keep to a schedule.

    That is the commonest interval, if nearly all others are its multiples; or else the median, if
    most are within a quarter of it. The evidence adds up over the pieces of a long log.
    """

    intervals: Counter[float] = field(default_factory=Counter)
    is_settled: bool = False
    periods: set[float] = field(default_factory=set)  # Those that pieces were read with.

    @property
    def period(self) -> float:
        """The verdict so far; infinite where there is no schedule."""
        if not self.intervals.total():
            return np.inf
        interval, times = np.array(sorted(self.intervals.items())).T
        multiple = interval / interval[times.argmax()]
        is_near = (np.abs(multiple - multiple.round()) < 0.1) & (multiple > 0.5)
        if times.max() >= max(times.sum() / 4, 3) and times[is_near].sum() >= 0.95 * times.sum():
            return interval[times.argmax()]
        usual = interval[np.searchsorted(np.cumsum(times), times.sum() / 2)]
        is_kept = 2 * times[np.abs(interval - usual) <= usual / 4].sum() > times.sum()
        return usual if is_kept else np.inf

    def strides(self, intervals: Array, heard: Flags) -> Ints:
        """The number of steps in each interval, once the clock has `heard` some of them."""
        if not self.is_settled and (intervals == 1).all():
            self.intervals[1.0] += int(heard.sum())
        elif not self.is_settled:
            # Half precision in the logarithm keeps irregular times from filling the tally.
            rounded = np.log2(intervals[heard].astype(np.float32)).astype(np.float16)
            times = pd.Series(intervals[heard], dtype=float).groupby(rounded.view(np.int16))
            self.intervals.update(dict(zip(times.first(), times.size(), strict=True)))
        if (intervals != 1).any():
            self.periods.add(self.period)
        return np.floor(intervals / self.period + 0.5).clip(1, 2**31).astype(np.int64)


def timeline(table: Table, column: dict, stops: Flags, clock: Clock, own: Flags) -> Timeline:
    """Sort by episode, then by step or else by position.

    A row that `stops` ends a run: later rows under the same episode label start again at step 0.
    The `clock` hears only of the table's `own` rows.
    """
    names, code = read_labels(table, column["episode"])
    table.refuse(code == MISSING, column["episode"], "Every row needs its episode.")
    if names.dtype.kind not in "iuf":  # The order of names says less of time than the table's.
        code, listed = pd.factorize(code)
        names = names[listed]
    order = sorting_order(code)
    step = column["step"] if "step" in column else _unnamed_clock(table, code, order)
    whole = {column[role].name for role in _WHOLE if role in column}
    if step is None and (split := set(table.sheet.partitions) - whole):
        raise InputError(
            f"{table.name} is partitioned by {min(split)!r}, which hides the order of an episode's "
            f"rows. Name the column that orders them (step=, or --step)."
        )
    time, is_date = (None, False) if step is None else read_times(table, step)
    same_episode = np.diff(code[order]) == 0
    if time is not None and (np.diff(time[order])[same_episode] < 0).any():
        rank, times = pd.factorize(time, sort=True)
        order = sorting_order(joint_key(code, rank, len(times)))
    joined = same_episode & ~stops[order][:-1]
    stride = np.ones(len(joined), np.int64)
    late = np.zeros(len(order), np.int64)
    if step is not None and time is not None:
        ticking = _scheduled(time[order], joined, is_date, table.is_chunk)
        elapsed, repeated = np.diff(ticking), np.zeros(len(order), bool)
        repeated[order[1:]] = same_episode & (elapsed == 0)
        table.refuse(repeated, step, "Its episode already has a row for that step.")
        stride[joined] = clock.strides(elapsed[joined], own[order[:-1]][joined])
        firsts = np.flatnonzero(np.append(True, ~same_episode))
        late[firsts] = _missed_at_start(ticking[firsts], clock.period)
        # Steps are a calendar too, if episodes begin at different ones.
        is_date |= not late.any() and np.ptp(ticking[firsts]) > 0
    ticks = np.append(0, np.cumsum(stride))
    began = np.maximum.accumulate(np.where(np.append(False, joined), 0, np.arange(len(order))))
    ticks += (late - ticks)[began]
    continues, gap = (np.append(joined & each, False) for each in (stride == 1, stride > 1))
    episode = stable_numbers(names)[code] if table.is_chunk else code
    time = time if is_date else calendar(table)
    return Timeline(order, episode, time, step, ticks, same_episode, continues, gap)


def calendar(table: Table) -> Array | None:
    """When each row happened, by the first column of dates that serves no role."""
    for other in () if table.is_chunk else table.others():
        if len(other) == len(table) and not other.hasnans and is_dates(other):
            with suppress(InputError):  # Nobody named it, so it may be left in doubt.
                return read_times(table, other)[0]
    return None


def _scheduled(time: Array, joined: Flags, is_date: bool, is_chunk: bool) -> Array:
    """Times without those that no episode has: holidays, or the months between visits."""
    if not is_chunk and (np.diff(time)[joined] != 1).any():
        rank, distinct = pd.factorize(time, sort=True)
        if 10 * len(distinct) <= len(time) and np.mean(np.diff(rank)[joined] == 1) > 0.5:
            return rank
    return _in_working_days(time) if is_date else time


def _missed_at_start(began: Array, period: float) -> Ints:
    """The steps that each episode misses, where most begin together and the rest just after."""
    late = np.floor((began - began.min()) / period + 0.5).astype(np.int64)
    is_shared = len(late) >= 10 and late.any() and np.mean(late == 0) > 0.4
    return late if is_shared and np.median(late[late > 0]) <= 2 else 0 * late


def stable_numbers(names: pd.Index) -> Ints:
    """A number for each label that is the same in every chunk of a log."""
    if names.dtype.kind == "i":
        return names.to_numpy()
    texts = as_text(names)
    keys = pd.util.hash_array(texts.to_numpy(zero_copy_only=False), categorize=False).view(np.int64)
    is_whole = matches(texts, PLAIN_WHOLE)
    keys[is_whole] = texts.filter(is_whole).cast("int64").to_numpy()
    return keys


def _in_working_days(time: Array) -> Array:
    """Daily records that never fall on a weekend miss no step there."""
    day = time // _DAY
    if np.ptp(day) < 7 or (np.diff(time[:1000]) % _DAY).any():
        return time
    week, weekday = np.divmod(day + 3, 7)  # The epoch began on a Thursday.
    is_daily = np.array_equal(np.unique(weekday), np.arange(5))
    return 5 * week + weekday if is_daily else time


def _unnamed_clock(table: Table, episode: Ints, order: Ints) -> pd.Series | None:
    """The column of dates that orders the rows, where no step was named; else None.

    Raises if columns that look like time disagree, or if one says that the order is wrong.
    """
    within = np.diff(episode[order]) == 0
    before, after = order[:-1][within], order[1:][within]
    rising: list[pd.Series] = []
    falling: list[pd.Series] = []
    unordered: list[pd.Series] = []
    countdowns, counts_up = [], False
    for other in table.others():
        seen, is_date = after < len(other), is_dates(other)
        if not seen.any() or other.hasnans or not (is_date or _are_numbers(other)):
            continue
        try:
            time = read_times(table, other)[0]
        except InputError:
            if is_date:
                raise
            continue
        rises = time[after[seen]] - time[before[seen]]
        if not is_date:
            counts_up |= (rises > 0).all()
            countdowns += [other] * bool((rises < 0).all() and len(rises) >= 5)
        elif (rises > 0).all():
            rising.append(other)
        elif (rises < 0).any():
            (falling if (rises < 0).all() else unordered).append(other)
    dates = rising or falling
    if dates and not (rising and falling) and len(dates[0]) == len(table) and not table.is_chunk:
        return dates[0]
    if doubts := falling or (not (rising or counts_up) and (unordered or countdowns)):
        raise InputError(
            f"{table.name}: the column {doubts[0].name!r} falls within episodes, so their rows may "
            f"not run from the oldest to the newest. Name the column that orders them (step=, or "
            f"--step). If the order is right, drop that column."
        )
    return None


def _are_numbers(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" or bool(
        column.dtype.kind in "UO" and matches(as_text(column), r"-?[0-9]{1,18}(\.[0-9]+)?").all()
    )

"""Tables that can be read in two ways. Each is refused, with the way to say which is meant."""

import numpy as np
import pandas as pd

from bayes_drrl.logs.episodes import Timeline
from bayes_drrl.logs.log import END, Log
from bayes_drrl.support.arrays import Flags, Floats, Ints
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables.cells import as_text
from bayes_drrl.tables.headers import key
from bayes_drrl.tables.numbers import read_numbers
from bayes_drrl.tables.table import Table

_CUT_OFFS = ("timeout", "timeouts", "censored", "truncations")


def check_episodes(
    table: Table, column: dict, line: Timeline, origin: Ints, target: Ints, cut_off: Flags
) -> None:
    """Raise if the episodes may run backwards, or end elsewhere than the table is read to say."""
    before, after = (rows[line.same_episode] for rows in (line.order[:-1], line.order[1:]))
    ended = target == END
    # A few rows of a long log prove nothing.
    is_telling = not ended.all() and (len(table) > 1000 or not table.is_chunk)
    if is_telling and ended[before].any() and ended[after][ended[before]].all():
        table.refuse(
            np.bincount(after[ended[before]], minlength=len(table)) > 0,
            column["terminated"],
            "So is the row before it. Mark only the row at which the episode ended, and drop the "
            "rows after it. If each is a run of its own, give it its own episode.",
        )
    if "next_state" in column and "step" not in column:
        forwards = (ended[before] | (target[before] == origin[after])).sum()
        if (target[after] == origin[before]).sum() > forwards + np.sqrt(len(before)):
            raise InputError(
                f"{table.name} may run from the newest row to the oldest: rows lead to the state "
                f"of the row above. Name the column that orders them (step=, or --step)."
            )
    if "truncated" in column:
        return
    is_last = np.ones(len(table), bool)
    is_last[before] = False
    is_last |= ended | cut_off
    for other in table.others():
        size = len(other) - (len(other) < len(table))  # A sample may stop within an episode.
        if key(other.name) not in _CUT_OFFS:
            _check_marks(table, column, other.iloc[:size], line, is_last[:size], ended[:size])


def _check_marks(
    table: Table, column: dict, other: pd.Series, line: Timeline, is_last: Flags, ended: Flags
) -> None:
    """Values that only last rows have, or only episodes that stop early, may mark endings."""
    if is_last.all() or other[~is_last].iloc[:200].nunique(dropna=False) > 5:
        return
    code = pd.factorize(other, use_na_sentinel=False)[0]
    step = line.unsorted(line.step)[: len(other)]
    marked = ~np.isin(code, code[~is_last])
    is_early = is_last & (step < step.max())
    if not marked.any() and code.max() == 1 and "terminated" not in column:
        records = np.bincount(code, is_last)
        stopping = np.bincount(code, is_early) / records.clip(1)
        by_chance = (1 - is_early.sum() / is_last.sum()) ** records[stopping.argmin()]
        is_telling = stopping.max() > 0.7 and stopping.min() < 0.02 and is_early.sum() >= 10
        is_telling &= by_chance < 0.001
        marked = is_last & (code == stopping.argmax()) & is_telling
    if not (marked & ~ended).any() or is_last.mean() ** marked.sum() > 0.05 / (code.max() + 1):
        return
    # A mark on every last row, or on the last step, says no more than that the record stops.
    if not (marked & is_early).any() or (marked[is_last].all() and "terminated" in column):
        return
    raise InputError(
        f"{table.name}: the column {other.name!r} stands out only on the last rows of episodes, or "
        f"where they stop early. If they end there, name it as terminated (true on those last "
        f"rows); if only their record does, as truncated. Otherwise drop the column."
    )


def final_endings(
    table: Table,
    column: dict,
    acted: Flags,
    origin: Ints,
    reward: Floats,
    ended: Flags,
    cut_off: Flags,
) -> Flags:
    """Where a last row with no action ends its episode. Without flags, outcomes' own states do."""
    pays = ~acted & ~cut_off & (reward != 0)
    if "terminated" in column or not pays.any():
        return ended
    is_outcome = ~np.isin(origin, origin[acted])
    is_measured = len(np.unique(origin[~acted])) > max(20, (~acted).sum() / 2)
    table.refuse(
        pays & (~is_outcome | is_measured),
        column.get("reward", column.get("cost")),
        "The row has no action, and its state may be one in which episodes go on. Mark it as "
        "terminated if the episode ends with that reward, or as truncated if only its record does.",
    )
    return is_outcome & ~cut_off


def check_counts(
    table: Table, column: dict, count: Floats, transition: tuple[Ints, ...], paid: pd.Series
) -> None:
    """A column that is only called count may be unrelated, where rows are single events."""
    if (count == 1).all():
        return
    lines = pd.DataFrame(dict(enumerate(transition))).assign(paid=pd.factorize(paid)[0])
    repeats = lines.iloc[:, :-1].duplicated().mean() > 0.75 or lines.duplicated().mean() > 0.5
    if "episode" in column or (repeats and len(lines) >= 20):
        name = column["count"].name
        raise InputError(
            f"{table.name} has a column {name!r}, but its rows look like single events. If it says "
            f"how often each row happened, name it (count={name!r}, or --count {name}). If not, "
            f"pass count='' (--count '')."
        )


def check_chances(table: Table, state: Ints, action: Ints) -> None:
    """A table of a model has a log's columns too, and one more that sums to 1 for each pair."""
    if "probability" not in map(key, table.header):
        return
    for other in table.others():
        if key(other.name) == "probability":
            chance = pd.Series(read_numbers(as_text(other))[0])
            sums = chance.groupby([state[: len(other)], action[: len(other)]]).sum()
            if np.isclose(sums, 1, atol=0.01).mean() > 0.9 and (chance < 1).any():
                raise InputError(
                    f"{table.name} looks like a model, not a log: {other.name!r} sums to 1 for "
                    f"each state and action. Read it with bd.read_mdp, and pass that to bd.solve. "
                    f"If it is a log, drop that column."
                )


def averaged(log: Log) -> bool:
    """Whether it looks like a GROUP BY: each line of several has a many-digit reward of its own."""
    reward = np.abs(log.reward[log.count > 1])
    if not len(reward) or len(pd.unique(reward)) <= len(reward) / 2:
        return False
    unit = np.maximum(10 ** (np.floor(np.log10(reward + 1e-300)) - 1), 0.05)
    is_round = np.isclose(reward / unit, np.round(reward / unit))
    return bool(is_round.mean() < 0.5)

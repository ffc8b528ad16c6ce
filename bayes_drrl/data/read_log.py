"""Read a table of past decisions as a `Log`."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from bayes_drrl.data.episodes import read_steps, timeline
from bayes_drrl.data.files import Source
from bayes_drrl.data.labels import MISSING, encode, encode_together
from bayes_drrl.data.log import END, Log
from bayes_drrl.data.table import Table
from bayes_drrl.support.arrays import Flags, Ints

Columns: TypeAlias = str | Sequence[str]


def read_log(
    source: Source,
    *,
    state: Columns = "state",
    action: str = "action",
    reward: str = "reward",
    next_state: Columns = "next_state",
    terminated: str = "terminated",
    truncated: str = "truncated",
    episode: str = "episode",
    step: str = "step",
    count: str = "count",
) -> Log:
    """Read a log from a file or a data frame. Each keyword names a column.

    Args:
        source: A path, or a data frame.
        state: One column, or several that make up the state together.
        action: The action taken.
        reward: What it paid.
        next_state: Where it led. Without it, the state of the episode's next row is used.
        terminated: Optional. True where the episode ended, so that nothing more is earned.
        truncated: Optional. True where only the record ends.
        episode: Optional. The patient, machine or run that the row belongs to.
        step: Optional. Orders the rows of an episode.
        count: Optional. How many times the row happened.

    Rows that give no transition, such as the last of an episode that was cut off, are counted
    in `Log.unused`.
    """
    state_names, next_names = as_names(state), as_names(next_state)
    others = [action, reward, terminated, truncated, episode, step, count]
    table = Table.read(source, [*state_names, *next_names, *others])
    if not len(table):
        raise ValueError(f"{table.name} is empty: a log needs at least one row.")

    here = [table.column("state", name) for name in state_names]
    action_column, reward_column = table.column("action", action), table.column("reward", reward)
    there = next_state_columns(table, state_names, next_names)
    episode_column, step_column = table.optional("episode", episode), table.optional("step", step)
    count_column = table.optional("count", count)
    ended = table.flags(table.optional("terminated", terminated))
    cut_off = table.flags(table.optional("truncated", truncated))

    states, (origin, *given) = encode_together(here, *([there] if there else []))
    actions, (taken,) = encode(action_column)
    target = given[0] if given else np.full(len(table), MISSING, np.int32)
    for column in here:
        table.refuse(column.isna().to_numpy() | (column == "").to_numpy(bool, na_value=False),
                     column, "Every row needs its state.")  # fmt: skip

    line = None
    may_stop = ended | cut_off
    gap_follows = np.zeros(len(table), bool)
    if episode_column is not None:
        line = timeline(table, episode_column, step_column, stops=ended | cut_off)
        gap_follows[line.order] = line.gap_follows
        may_stop[line.order] |= ~line.continues
        if not there:
            joined = np.flatnonzero(line.continues)
            target[line.order[joined]] = origin[line.order[joined + 1]]
    elif not there:
        raise ValueError(
            f"{table.name} has no column 'next_state', and no column 'episode' from which next "
            f"states could be derived. Name one of them."
        )
    if there and line is not None:
        table.refuse((target == MISSING) & ~may_stop, there[0], "Its episode goes on, so fill it.")

    # The last row of an episode may hold nothing but the state that was reached.
    acted = taken != MISSING
    table.refuse(~acted & (~may_stop | (target != MISSING)), action_column, "Fill in the action.")
    if line is not None:
        _end_on_arrival(ended, line.order, line.continues, acted)
    used = acted & (ended | (target != MISSING))
    times = np.ones(len(table)) if count_column is None else table.amounts(count_column, used)
    reasons = {
        "with a final state but no action": ~acted,
        "followed by a missing step": acted & ~used & gap_follows,
        "cut off before the next state": acted & ~used & ~gap_follows,
        "with a count of zero": used & (times == 0),
    }
    unused = {why: int(rows.sum()) for why, rows in reasons.items() if rows.any()}
    used &= times != 0
    paid = table.numbers(reward_column, used)
    if not used.any():
        account = "; ".join(f"{rows:,} {why}" for why, rows in unused.items())
        raise ValueError(f"{table.name} is empty of transitions. Its rows: {account}.")

    if line is None:
        rows, episodes = np.flatnonzero(used), None
        steps = None if step_column is None else _ranks(read_steps(table, step_column)[rows])
    else:
        kept = used[line.order]
        rows, episodes, steps = line.order[kept], _ranks(line.episode[kept]), line.step[kept]
    states, (origin, target) = drop_unused(states, origin[rows], np.where(ended, END, target)[rows])
    actions, (taken,) = drop_unused(actions, taken[rows])
    return Log(
        states, actions, origin, taken, paid[rows], target, times[rows], episodes, steps, unused
    )


def as_names(columns: Columns) -> list[str]:
    """One name or several, as a list."""
    return list(columns) if isinstance(columns, list | tuple | pd.Index) else [columns]  # type: ignore[list-item]


def next_state_columns(table: Table, state: list[str], named: list[str]) -> list[pd.Series]:
    """The columns that were named; else `next_state` or `next_<state>`; else none."""
    if named != ["next_state"]:
        if len(named) != len(state):
            raise ValueError(f"state names {len(state)} columns, but next_state {len(named)}.")
        return [table.column("next_state", name) for name in named]
    if len(state) == 1 and (column := table.find("next_state")) is not None:
        return [column]
    if any(table.find(f"next_{name}") is not None for name in state):
        return [table.column("next_state", f"next_{name}") for name in state]
    return []


def _end_on_arrival(ended: Flags, order: Ints, continues: Flags, acted: Flags) -> None:
    """Where a row with no action is marked terminated, the step into it ended the episode."""
    before = np.flatnonzero(continues)
    ended[order[before]] |= (ended & ~acted)[order[before + 1]]


def _ranks(values: np.ndarray) -> Ints:
    return pd.factorize(values, sort=True)[0]


def drop_unused(labels: pd.Index, *codes: Ints) -> tuple[pd.Index, list[Ints]]:
    """Keep the labels that `codes` use, and renumber. A code of -1 stays."""
    present = np.zeros(len(labels) + 1, bool)
    for column in codes:
        present[column] = True
    present = present[:-1]
    if present.all():
        return labels, list(codes)
    renumbered = np.append(np.cumsum(present) - 1, -1).astype(np.int32)
    kept = labels[present] if labels.nlevels > 1 else labels[present].infer_objects()
    return kept, [renumbered[column] for column in codes]

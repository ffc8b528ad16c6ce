"""Reduce a log that is larger than memory to counts, a chunk at a time."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_drrl.logs.episodes import Clock
from bayes_drrl.logs.log import LINES, Log
from bayes_drrl.logs.meaning import WORD_FOR_NEXT_STATE, censor_study_end, log_of_table
from bayes_drrl.logs.pieces import Piece, Scattered, by_episode, in_file_order
from bayes_drrl.logs.read_log import refuse_empty
from bayes_drrl.logs.roles import Columns, DecisionTable, Roles
from bayes_drrl.logs.tally import relabel, summarise
from bayes_drrl.support import checks, progress
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables import labels
from bayes_drrl.tables.spelling import WORDS_FOR_MISSING, is_absent
from bayes_drrl.tables.table import Table

_GROUPS, _FEWEST_GROUPS = 64, 4
_MOST_STEPS = 128
_MOST_LINES = 2_000_000  # Past this, the steps go, and then groups are merged.


def summarise_log(
    source: str | os.PathLike[str],
    *,
    chunk_rows: int = 1_000_000,
    verbatim: bool = False,
    **columns: Columns,
) -> Log:
    """A log of counts, which `fit` turns into the same posterior as the result of `read_log`.

    Memory grows with `chunk_rows` and with the number of different transitions, not with the
    number of rows. The result keeps the start distribution. In place of the episodes it keeps up
    to 64 groups of them, which `validate` takes as its independent units.

    Args:
        source: A Parquet or UTF-8 CSV file, or a folder of them. A folder is read as one table,
            in the order of the files' names.
        chunk_rows: About how many rows to hold at a time.
        verbatim: As for `read_log`.
        columns: The column keywords of `read_log`.

    Where the rows of an episode do not lie together, the next states must be given, and the rows
    are regrouped through the temporary folder.
    """
    if unknown := [keyword for keyword in columns if keyword not in Roles._fields]:
        raise InputError(f"{unknown[0]}= names no role. They are {', '.join(Roles._fields)}.")
    if not isinstance(source, str | os.PathLike):
        raise InputError("summarise_log takes a path. For a table in memory, use read_log.")
    roles, path = Roles(**columns), Path(source)  # type: ignore[arg-type]
    rows = checks.whole("chunk_rows", chunk_rows, low=3)
    clock = Clock()
    for cut in (in_file_order, by_episode):
        with suppress(Scattered):
            total = _total(cut(_chunks(path, roles, verbatim, rows), roles, rows), roles, clock)
            if clock.periods - {clock.period}:
                # The first rows misled as to whether a jump in the step is a gap.
                pieces = cut(_chunks(path, roles, verbatim, rows), roles, rows)
                total = _total(pieces, roles, Clock(clock.intervals, is_settled=True))
            break
        clock = Clock()
    return censor_study_end(refuse_empty(total, path.name))


def _chunks(path: Path, roles: Roles, verbatim: bool, rows: int) -> Iterator[Table]:
    done = 0
    for table in filter(len, DecisionTable.chunks(path, roles.wanted(), verbatim, rows)):
        yield replace(_with_numbers(table, roles), is_chunk=True)
        progress.report("Reading rows", done := done + len(table))
    if not done:
        raise InputError(f"{path.name} is empty: a log needs at least one row.")


def _with_numbers(table: Table, roles: Roles) -> Table:
    """Rewards and counts as numbers, before they meet those of a file with another decimal mark."""
    frame = table.frame.copy(deep=False)
    for name in (roles.cost or roles.reward, roles.count or "count"):
        if (column := table.find(name)) is not None and roles.names().count(name) == 1:
            values = table.numbers(column, needed=np.zeros(len(table), bool))
            # A cell that is no number stays as it is, for the message.
            if is_absent(column[np.isnan(values)]).all():
                frame[column.name] = values
    return replace(table, frame=frame)


def _total(pieces: Iterable[Piece], roles: Roles, clock: Clock) -> Log:
    parts: list[Log] = []
    groups = _GROUPS
    keep: tuple[str, ...] = ("cluster", "step")
    for table, context in pieces:
        part = log_of_table(table, roles, parts[-1] if parts else None, context, clock)
        if part.propensity is not None:
            raise InputError("Counts cannot keep each row's propensity. Use read_log.")
        if parts:
            # The latest part knows every label so far.
            states = labels.union(parts[-1].states, part.states)
            part = relabel(part, states, labels.union(parts[-1].actions, part.actions))
        if part.episode is None or part.step is None or part.step.max(initial=0) >= _MOST_STEPS:
            keep = keep[:1]
        unit = part.episode if part.cluster is None else part.cluster
        parts.append(_grouped(replace(part, cluster=unit), groups, keep))
        # Merging only once there is much to merge keeps the work linear in the rows.
        if 2 * sum(map(len, parts[1:])) >= len(parts[0]):
            parts = [_grouped(_joined(parts), groups, keep)]
        while len(parts[0]) > _MOST_LINES and (len(keep) > 1 or groups > _FEWEST_GROUPS):
            groups, keep = groups // (1 if len(keep) > 1 else 4), keep[:1]
            parts[0] = _grouped(parts[0], groups, keep)
    total = _grouped(_joined(parts), groups, keep)
    named = (total.states.get_level_values(level) for level in range(total.states.nlevels))
    if WORD_FOR_NEXT_STATE in total.missing and any(n.isin(WORDS_FOR_MISSING).any() for n in named):
        raise InputError(
            f"{table.name} has a state such as NA, which one chunk took for a missing value. "
            f"Read it with verbatim=True."
        )
    return total


def _joined(parts: list[Log]) -> Log:
    """One log of counts from `parts`, which is emptied to free its memory."""
    states, actions = parts[-1].states, parts[-1].actions
    for position, part in enumerate(parts):
        parts[position] = relabel(part, states, actions)
    starts = [part.starts for part in parts if part.starts is not None]
    fields: dict[str, Any] = {"starts": np.sum(starts, axis=0) if starts else None}
    for name in ("unused", "missing"):
        fields[name] = dict(sum((Counter(getattr(part, name)) for part in parts), Counter()))
    for name in LINES:
        columns = [getattr(part, name) for part in parts]
        fields[name] = None if any(each is None for each in columns) else np.concatenate(columns)
    joined = replace(parts[-1], may_be_averaged=any(p.may_be_averaged for p in parts), **fields)
    parts.clear()
    return joined


def _grouped(log: Log, groups: int, keep: tuple[str, ...]) -> Log:
    """The tally of each group of units. Fewer groups are unions of more, so tallies can merge."""
    unit = log.cluster
    if unit is not None and unit.dtype != np.uint8:  # Not yet a group.
        hashed = (pd.util.hash_array(unit) % _GROUPS).astype(np.int64)
        unit = np.where((unit >= 0) & (unit < _GROUPS), unit, hashed)
    total = summarise(replace(log, cluster=None if unit is None else unit % groups), keep)
    if total.cluster is None:
        return total
    return replace(total, cluster=total.cluster.astype(np.uint8))

"""Cut a stream of rows into pieces that can each be read as a log, without parting an episode."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_drrl.logs.episodes import stable_numbers
from bayes_drrl.logs.roles import Roles
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Flags, Ints, starts_of_runs
from bayes_drrl.tables.cells import plain, stacked
from bayes_drrl.tables.dates import read_times
from bayes_drrl.tables.labels import MISSING, encode
from bayes_drrl.tables.table import Table

_BUCKETS = 256


class Piece(NamedTuple):
    """Rows, of which those in `context` are counted in a neighbouring piece."""

    table: Table
    context: Flags | None = None


class Scattered(Exception):
    """The rows of an episode do not lie together."""


def in_file_order(chunks: Iterable[Table], roles: Roles, rows: int) -> Iterator[Piece]:
    """Hold back each chunk's last episode until it is complete.

    An episode of more than `rows` rows is cut. Its pieces overlap by two rows, so that each row
    is read once with both its neighbours.
    """
    seen, held, was_cut = _Seen(), None, False
    for chunk in chunks:
        if chunk.optional("episode", roles.episode) is None:
            yield Piece(chunk)
            continue
        table = chunk if held is None else _stacked(chunk, [held.frame, chunk.frame])
        episode = _episodes(table, roles)
        runs = starts_of_runs(episode)
        begun = runs[held is not None : -1]
        if (again := seen.add(episode[begun])).any():
            if roles.next_state_columns(table):
                raise Scattered
            table.refuse(
                np.isin(np.arange(len(table)), begun[again][:1]),
                table.column("episode", roles.episode),
                "That episode also has rows elsewhere, and next states can be derived chunk by "
                "chunk only where each episode's rows lie together. Sort by episode, or add a "
                "column of next states.",
            )
        last = int(runs[-2])
        cut = len(table) - last > rows
        if was_cut:
            _refuse_disorder(_slice(table, 0, runs[1]), roles)
        if cut:
            _refuse_disorder(_slice(table, last), roles)
        if end := len(table) if cut else last:
            yield _piece(_slice(table, 0, end), was_cut, cut)
            was_cut = cut
        held = _slice(table, len(table) - 2 if cut else last)
    if held is not None:
        yield _piece(held, was_cut, False)


def by_episode(chunks: Iterable[Table], roles: Roles, rows: int) -> Iterator[Piece]:
    """Deal the episodes into temporary files, and read those back a few at a time."""
    sizes = np.zeros(_BUCKETS, np.int64)
    with tempfile.TemporaryDirectory(prefix="bayes-drrl-") as folder:
        for chunk in chunks:
            bucket = pd.util.hash_array(_episodes(chunk, roles)) % _BUCKETS
            for number, frame in chunk.frame.groupby(bucket.astype(np.int64)):
                sizes[number] += len(frame)
                with Path(folder, str(number)).open("ab") as file:
                    pickle.dump(frame, file)
        checks.fits_in_memory(
            "The longest episodes", 300 * sizes.max(), "Sort the rows by episode and step."
        )
        frames: list[pd.DataFrame] = []
        for number in np.flatnonzero(sizes):
            path = Path(folder, str(number))
            with path.open("rb") as file:
                while file.peek(1):
                    frames.append(pickle.load(file))
            path.unlink()
            if sum(map(len, frames)) >= rows or not sizes[number + 1 :].any():
                table, frames = _stacked(chunk, frames), []
                yield Piece(table)


class _Seen:
    """A set of whole numbers, kept as intervals, since episodes are mostly numbered in turn."""

    def __init__(self) -> None:
        self.low = self.high = np.empty(0, np.int64)

    def add(self, keys: Ints) -> Flags:
        """Add the keys, and say which were there already."""
        again = pd.Index(keys).duplicated()
        if len(self.low):
            below = np.searchsorted(self.low, keys, "right") - 1
            again |= (below >= 0) & (keys <= self.high[below])
        if len(keys):
            low, high = (
                np.sort(np.append(ends, np.sort(keys)), kind="stable")
                for ends in (self.low, self.high)
            )
            apart = low[1:] - 1 != high[:-1]
            self.low, self.high = low[np.append(True, apart)], high[np.append(apart, True)]
        return again


def _episodes(table: Table, roles: Roles) -> Ints:
    column = table.column("episode", roles.episode)
    names, (code,) = encode(column)
    table.refuse(code == MISSING, column, "Every row needs its episode.")
    return stable_numbers(names)[code]


def _refuse_disorder(episode: Table, roles: Roles) -> None:
    if (step := episode.optional("step", roles.step)) is not None:
        episode.refuse(
            np.append(False, np.diff(read_times(episode, step)[0]) < 0),
            step,
            "An episode that is longer than a chunk must be in order. Sort it by step, or raise "
            "chunk_rows.",
        )


def _piece(table: Table, cut_before: bool, cut_after: bool) -> Piece:
    context = np.zeros(len(table), bool)
    context[0] |= cut_before
    context[-1] |= cut_after
    return Piece(table, context)


def _slice(table: Table, start: int, stop: int | None = None) -> Table:
    return replace(table, frame=table.frame.iloc[start:stop])


def _stacked(like: Table, frames: list[pd.DataFrame]) -> Table:
    frame = stacked(frames)
    # Files may differ in a column's type.
    for position in np.flatnonzero(frame.dtypes == np.dtype(object)):
        frame.isetitem(position, plain(frame.iloc[:, position], trim=False).array)
    return replace(like, frame=frame)

"""Column names, however they are spelt, and the row of a sheet that holds them."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

HEAD_ROWS = 100
"""How far down the header may be."""

SAMPLE_ROWS = 100_000
"""How many rows are kept of the columns that were not asked for."""

ROWS_PER_FILE = 2**40


class Sheet(NamedTuple):
    """What a source holds, before any cell is interpreted.

    Attributes:
        frame: The columns that were asked for, indexed by the row numbers that their owner sees.
        header: The names of all columns.
        sample: Reads the column at a position of the header, for at most `SAMPLE_ROWS` rows.
        typed_by_hand: Whether spaces around a cell are mere layout.
        semicolons: Whether they separate the cells, as they do where a comma marks decimals.
        files: For a folder: the index is `ROWS_PER_FILE` × the file, plus the row.
        partitions: The columns by which a folder is split. Its rows come grouped by them.
        codes: For each column that has value labels, the number that each label stands for.
    """

    frame: pd.DataFrame
    header: Sequence[object]
    sample: Callable[[int], pd.Series]
    typed_by_hand: bool = False
    semicolons: bool = False
    files: Sequence[str] = ()
    partitions: Sequence[str] = ()
    codes: Mapping[str, Mapping[object, float]] = {}

    def with_column(self, name: str, cells: pd.Series, keys: Collection[str]) -> "Sheet":
        """With a column that the source holds outside its body."""
        frame, width = self.frame.copy(deep=False), len(self.header)
        if key(name) in keys:
            frame.insert(frame.shape[1], name, cells.array, allow_duplicates=True)
        sample, head = self.sample, cells.iloc[:SAMPLE_ROWS]
        return self._replace(
            frame=frame,
            header=[*self.header, name],
            sample=lambda at: sample(at) if at < width else head,
        )


def key(name: object) -> str:
    """The same for `next_state`, `Next State` and `next.state`."""
    return re.sub(r"^#|[\s_.\-\ufeff]", "", unicodedata.normalize("NFKC", str(name)).casefold())


def wanted(header: Iterable[object], keys: Collection[str]) -> list[int]:
    """The positions of the columns that may be needed."""
    return [position for position, name in enumerate(header) if key(name) in keys]


def locate(rows: Sequence[Sequence[object]], keys: Collection[str]) -> tuple[int, int]:
    """The first row with the most known names, and their number; else the first filled row."""
    merit = [
        (len({key(cell) for cell in row}.intersection(keys)), any(cell != "" for cell in row))
        for row in rows[:HEAD_ROWS]
    ]
    best = max(merit, default=(0, False))
    return merit.index(best) if merit else 0, best[0]

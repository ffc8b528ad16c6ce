"""A table whose columns are found by their role and read with errors that name the row."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from bayes_drrl.support.arrays import Flags, Floats
from bayes_drrl.support.checks import show, show_some
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables.cells import TEXT, as_text, plain, side_by_side
from bayes_drrl.tables.files import Source, name_of, read_sheets
from bayes_drrl.tables.headers import ROWS_PER_FILE, Sheet, key, wanted
from bayes_drrl.tables.numbers import read_numbers, read_quantities

_TRUE = "true t yes y on x wahr ja vrai oui verdadero sí si vero waar"
_FALSE = "false f no n off falsch nein faux non falso onwaar nee na nan n/a null none . <na>"
_FLAGS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys([*_FALSE.split(), ""], False)


@dataclass(frozen=True)
class Table:
    """A frame whose index holds the row numbers that messages should give.

    Attributes:
        sheet: What the source holds, without its cells. `frame` has only the expected columns.
        verbatim: Whether labels are to be taken as they stand.
        unasked: Reads the columns that `others` gives.
        is_chunk: Whether it is one part of a source that is read a part at a time.
    """

    frame: pd.DataFrame
    name: str
    sheet: Sheet
    verbatim: bool
    unasked: Callable[[], Iterable[pd.Series]]
    is_chunk: bool = False

    ALIASES: ClassVar[Mapping[str, Sequence[str]]] = {}
    """Other names to try, where a column is not found under its own."""

    @classmethod
    def read(cls, source: Source, expected: Sequence[str], verbatim: bool = False) -> Self:
        """Read `source`, whose header should hold some of the `expected` names."""
        (table,) = cls.chunks(source, expected, verbatim, math.inf)
        return table

    @classmethod
    def chunks(
        cls, source: Source, expected: Sequence[str], verbatim: bool, rows: float
    ) -> Iterator[Self]:
        """Like `read`, about `rows` rows at a time."""
        keys = {key(each) for name in expected for each in (name, *cls.ALIASES.get(name, ()))}
        for sheet in read_sheets(source, keys, rows):
            trim, numbers = sheet.typed_by_hand and not verbatim, sheet.frame.index
            cells = [plain(column, trim).array for _, column in sheet.frame.items()]
            frame = side_by_side(cells, numbers, sheet.frame.columns.to_flat_index())
            filled = np.ones(len(frame), bool)
            if cells and all(column.hasnans for _, column in frame.items()):
                filled = frame.notna().any(axis=1).to_numpy()
                frame = frame[filled]
            bare = sheet._replace(frame=pd.DataFrame(index=numbers))
            unasked = partial(_unasked, bare, keys, filled, trim)
            yield cls(frame, name_of(source), bare, verbatim, unasked)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def header(self) -> Sequence[object]:
        """The names of all the source's columns."""
        return self.sheet.header

    def others(self) -> Iterator[pd.Series]:
        """The source's other columns, beside the first rows of `frame`.

        They cover at most `SAMPLE_ROWS` rows. A table whose rows were since changed has none.
        """
        for column in self.unasked():
            if len(column) and column.index.equals(self.frame.index[: len(column)]):
                yield column

    def with_column(self, name: str, value: float) -> Self:
        """With this value in every row of the column."""
        others = [key(column) != key(name) for column in self.frame.columns]
        return replace(self, frame=self.frame.loc[:, others].assign(**{name: value}))

    def find(self, name: str) -> pd.Series | None:
        """The column of that name, in any case or spacing, if there is one."""
        names = self.frame.columns
        for candidate in (name, *self.ALIASES.get(name, ())):
            alike = wanted(names, {key(candidate)})
            found = [position for position in alike if names[position] == candidate] or alike
            if len(found) > 1:
                raise InputError(
                    f"{self.name} has {len(found)} columns called {candidate!r}: "
                    f"{show_some(names[found])}. Remove or rename all but one."
                )
            if found:
                return self.frame.iloc[:, found[0]]
        return None

    def column(self, role: str, name: str | None = None) -> pd.Series:
        """The column that plays `role`, under `name` or else under the role's own name."""
        name = role if name is None else name
        found = self.find(name)
        if found is None:
            shown = (str(column)[:60] for column in self.header)
            raise InputError(
                f"{self.name} has no column {name!r}. Its columns are {show_some(shown, 30)}. "
                f"Name the one that holds the {role.replace('_', ' ')} ({role}=, or "
                f"--{role.replace('_', '-')} for a log on the command line), or rename it."
            )
        return found

    def optional(self, role: str, name: str | None = None) -> pd.Series | None:
        """Like `column`, but a column that the user did not name may be absent."""
        return self.find(role) if name in (None, role) else self.column(role, name)

    def numbers(self, column: pd.Series, needed: Flags | None = None) -> Floats:
        """The column as floats, which must be finite in the `needed` rows (by default, all)."""
        if column.dtype.kind in "biuf":
            values = column.to_numpy(np.float64, na_value=np.nan)
        else:
            values, unsettled = read_quantities(as_text(column), self.sheet.semicolons)
            self.refuse(
                unsettled,
                column,
                "Its mark may set off decimals or thousands, and no other cell of the column "
                "tells which. Write the numbers with no thousands marks, or with four decimals.",
            )
        bad = ~np.isfinite(values)
        remedy = "It must be a finite number" + (
            ", such as -1234.5, with one decimal mark and one unit for the whole column."
            if column.dtype == TEXT
            else "."
        )
        self.refuse(bad if needed is None else bad & needed, column, remedy)
        return values

    def amounts(self, column: pd.Series, needed: Flags | None = None) -> Floats:
        """Like `numbers`, for counts and probabilities."""
        values = self.numbers(column, needed)
        self.refuse(values < 0, column, "It must not be negative.")
        return values

    def flags(self, column: pd.Series | None) -> Flags:
        """The column as true or false; an absent column or an empty cell is false."""
        if column is None:
            return np.zeros(len(self), bool)
        flags, unknown = _as_flags(column)
        if unknown.any() and column.name in self.sheet.codes:  # Such as 0 "alive" and 1 "dead".
            flags, unknown = _as_flags(column.astype(object).map(self.sheet.codes[column.name]))
        self.refuse(unknown, column, "It must be true or false, or 1 or 0.")
        return flags

    def as_flags(self, column: pd.Series) -> Flags | None:
        """Like `flags`, but None if the column holds anything else."""
        # A look at the first few spares most columns the full search.
        if _as_flags(column.iloc[:100])[1].any():
            return None
        flags, unknown = _as_flags(column)
        return None if unknown.any() else flags

    def refuse_empty(self, need: str) -> None:
        """Raise if there is no row."""
        if not len(self):
            raise InputError(f"{self.name} is empty: {need}.")

    def refuse(self, bad: Flags, column: pd.Series, remedy: str) -> None:
        """Raise if any row is `bad`, naming the first."""
        if bad.any():
            first, others = int(np.argmax(bad)), int(bad.sum()) - 1
            name, row, cell = self.name, self.frame.index[first], column.iloc[first]
            if self.sheet.files:
                name, row = self.sheet.files[row // ROWS_PER_FILE], row % ROWS_PER_FILE
            held = "empty" if cell is pd.NA or cell is pd.NaT else show(cell)[:80]
            more = "1 more row has" if others == 1 else f"{others:,} more rows have"
            raise InputError(
                f"{name}, row {row}: {column.name} is {held}. {remedy}"
                + (f" {more} the same fault." if others else "")
            )


def _unasked(sheet: Sheet, keys: Collection[str], filled: Flags, trim: bool) -> Iterator[pd.Series]:
    for position, name in enumerate(sheet.header):
        if key(name) not in keys:
            try:
                column = plain(sheet.sample(position).iloc[: len(filled)], trim)
            except (InputError, pa.ArrowException):  # Lists, or bytes that nobody needs.
                continue
            size = len(column)
            yield pd.Series(column.array, sheet.frame.index[:size], name=name)[filled[:size]]


def _as_flags(column: pd.Series) -> tuple[Flags, Flags]:
    """Which cells are true, and which are neither true nor false."""
    if column.dtype == bool:
        return column.to_numpy(copy=True), np.zeros(len(column), bool)
    codes, distinct = pd.factorize(column)
    texts = as_text(pd.Index(distinct))
    meaning = [
        _FLAGS.get(text.strip().lower(), {0: False, 1: True}.get(number))
        for text, number in zip(texts.to_pylist(), read_numbers(texts)[0].tolist(), strict=True)
    ]
    unknown = np.array([flag is None for flag in meaning] + [False])
    return np.array([*meaning, False], bool)[codes], unknown[codes]

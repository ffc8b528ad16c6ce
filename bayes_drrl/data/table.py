"""A table whose columns are found by their role and read with errors that name the row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_drrl.data.files import Source, read_frame
from bayes_drrl.support.arrays import Flags, Floats
from bayes_drrl.support.checks import show, show_some

# CRAAM's names, tried where a role's own name is not in the table.
_ALIASES = {
    "state": "idstatefrom",
    "action": "idaction",
    "next_state": "idstateto",
    "draw": "idoutcome",
}
_FLAGS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False, "": False}


@dataclass(frozen=True)
class Table:
    """A frame whose index holds the row numbers that messages should give."""

    frame: pd.DataFrame
    name: str

    @classmethod
    def read(cls, source: Source, expected: Sequence[str]) -> "Table":
        """Read `source`, whose header should hold some of the `expected` names."""
        aliases = [_ALIASES[name] for name in expected if name in _ALIASES]
        return cls(*read_frame(source, [*expected, *aliases]))

    def __len__(self) -> int:
        return len(self.frame)

    def find(self, name: str) -> pd.Series | None:
        """The column of that name, if there is one."""
        for candidate in (name, _ALIASES.get(name)):
            if candidate in self.frame.columns:
                return self.frame[candidate]
        return None

    def column(self, role: str, name: str | None = None) -> pd.Series:
        """The column that plays `role`, under `name` or else under the role's own name."""
        found = self.find(name or role)
        if found is None:
            raise ValueError(
                f"{self.name} has no column {name or role!r}. Its columns are "
                f"{show_some(self.frame.columns, 30)}. Name the one that holds the "
                f"{role.replace('_', ' ')}, or rename it."
            )
        return found

    def optional(self, role: str, name: str | None = None) -> pd.Series | None:
        """Like `column`, but a column that the user did not name may be absent."""
        return self.find(role) if name in (None, role) else self.column(role, name)

    def numbers(self, column: pd.Series, needed: Flags | None = None) -> Floats:
        """The column as floats, which must be finite in the `needed` rows (by default, all)."""
        try:
            values = column.astype(np.float64).to_numpy()
        except (TypeError, ValueError):
            values = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        bad = ~np.isfinite(values)
        self.refuse(bad if needed is None else bad & needed, column, "It must be a finite number.")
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
        codes, distinct = pd.factorize(column)
        meaning = [_FLAGS.get(str(value).strip().lower()) for value in distinct] + [False]
        unknown = np.array([flag is None for flag in meaning])
        self.refuse(unknown[codes], column, "It must be true or false, or 1 or 0.")
        return np.array(meaning, bool)[codes]

    def refuse(self, bad: Flags, column: pd.Series, remedy: str) -> None:
        """Raise if any row is `bad`, naming the first."""
        if bad.any():
            first, others = int(np.argmax(bad)), int(bad.sum()) - 1
            cell = column.iloc[first]
            held = "empty" if isinstance(cell, str) and not cell else show(cell)
            raise ValueError(
                f"{self.name}, row {self.frame.index[first]}: {column.name} is {held}. {remedy}"
                + (f" {others:,} more rows have the same fault." if others else "")
            )

"""Write a table as CSV that is safe to open in a spreadsheet."""

import csv
import os
import re
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayes_drrl.support.arrays import Flags
from bayes_drrl.support.atomic import atomic

FORMULA = r"'*\s*[=+\-@]"
"""How a cell begins if a spreadsheet would run it, or if it looks like one that was guarded."""

_NEGATIVE = r"-[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?"
_NEEDS_GUARD = re.compile(rf"(?!{_NEGATIVE}\Z){FORMULA}")
_SPLITS = "[;\t\r]"  # Some spreadsheets also start a new cell at these.


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write `frame`, without its index, as UTF-8 CSV. A failed write leaves the old file whole.

    Text that a spreadsheet would take for a formula gets a leading apostrophe, which the
    library's readers remove.
    """
    with atomic(path) as draft:
        write_csv(frame, draft)


def write_csv(frame: pd.DataFrame, target: "os.PathLike[str] | str | TextIO") -> None:
    """The same, straight to a file or a stream."""
    safe = frame.rename(columns=_guarded)
    splits = any(re.search(_SPLITS, str(name)) for name in safe.columns)
    for position, (_, column) in enumerate(list(safe.items())):
        if column.dtype.kind not in "biufmM" and pd.api.types.infer_dtype(column) != "integer":
            text = pa.array(column.astype("string"))
            splits |= bool(_matches(text, _SPLITS).any())
            suspect = np.flatnonzero(_matches(text, "[=+@-]") & ~_matches(text, f"^{_NEGATIVE}$"))
            if len(suspect):
                cells = column.to_numpy(object, copy=True)
                cells[suspect] = pd.Series(map(_guarded, cells[suspect]), dtype=object)
                safe.isetitem(position, pd.Series(cells, safe.index, dtype=object))
    quoting = csv.QUOTE_NONNUMERIC if splits else csv.QUOTE_MINIMAL
    safe.to_csv(target, index=False, lineterminator="\n", quoting=quoting)


def _matches(text: pa.Array, pattern: str) -> Flags:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def _guarded(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _NEEDS_GUARD.match(cell) else cell

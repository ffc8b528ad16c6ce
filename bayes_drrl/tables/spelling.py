"""Read columns of labels, catching the spellings that would quietly split or invent a label."""

import re
import string
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa

from bayes_drrl.support.arrays import Flags, Ints
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables.cells import TEXT, as_text, matches
from bayes_drrl.tables.labels import MISSING, WHOLE, encode, find
from bayes_drrl.tables.numbers import read_numbers
from bayes_drrl.tables.respell import NUMBER, value_of
from bayes_drrl.tables.table import Table

# How programs write a missing value. The second kind is also an ordinary name.
_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!")
MARKS = ("NA", "NaN", "nan", "NaT", "NULL", "<NA>", "\\N", ".", *_ERRORS)
_STATA = [f".{letter}" for letter in string.ascii_lowercase]
WORDS_FOR_MISSING = (*MARKS, *_STATA, "N/A", "n/a", "na", "None", "null", "?", "-")
_SPACING = re.compile(r"(?<![0-9])\s+|\s+(?![0-9])|\.$")


def read_labels(
    table: Table, column: pd.Series, known: pd.Index | None = None, idle: Flags | None = None
) -> tuple[pd.Index, Ints]:
    """Encode one column. NA is missing among numbers, and in rows that are `idle`."""
    if not table.verbatim and (worded := is_worded(column, known)).any():
        if not are_numbers([column[~worded]]):
            worded &= False if idle is None else idle
        column = column.mask(worded)
    labels, (codes,) = encode(column)
    if not table.verbatim:
        refuse_twins(table.name, str(column.name), labels, known)
    return labels, codes


def is_absent(column: pd.Series) -> Flags:
    """Where a column of numbers holds none."""
    return column.isna().to_numpy() | is_worded(column, None)


def is_worded(column: pd.Series, known: pd.Index | None) -> Flags:
    """Where a cell holds a word for a missing value, that is no `known` label."""
    if column.dtype != TEXT:
        return np.zeros(len(column), bool)
    words = [word for word in WORDS_FOR_MISSING if known is None or word not in known]
    return column.isin(words).to_numpy(bool, copy=True)


def are_numbers(columns: list[pd.Series]) -> bool:
    """Numbers, and not names like 007."""
    texts = pa.concat_arrays([as_text(pd.Index(column.dropna().unique())) for column in columns])
    if matches(texts, WHOLE).all():
        return len(texts) > 0
    if not matches(texts[:100], NUMBER).any() or matches(texts, "0[0-9].*").any():
        return False
    return not np.isnan(read_numbers(texts)[0]).any()


def refuse_twins(source: str, kind: str, labels: pd.Index, known: pd.Index | None) -> None:
    """Raise if two labels differ only in case or spacing, unless both are `known`.

    Also if a label is a spreadsheet's error, or a `known` number in another spelling.
    """
    for level, names in enumerate(_names(labels)):
        accepted = [] if known is None or not names else _names(known)[level]
        spelt = {_folded(name): name for name in accepted}
        new = sorted(set(names).difference(accepted))
        if errors := set(new).intersection(_ERRORS):
            raise InputError(
                f"{source}: a {kind} is {min(errors)}, which is a spreadsheet's error. Mend the "
                f"cell, or read with verbatim=True if it is a label."
            )
        if known is not None and new:
            _refuse_respelt(source, kind, new, known.unique(level))
        for name in new:
            if (twin := spelt.setdefault(_folded(name), name)) != name:
                raise InputError(
                    f"{source}: the {kind} labels {twin!r} and {name!r} differ only in case, "
                    f"spacing or a final point. Spell them alike"
                    + ("." if twin in accepted else ", or read with verbatim=True to keep both.")
                )


def _refuse_respelt(source: str, kind: str, new: list[str], known: pd.Index) -> None:
    numbers = {value_of(name): name for name in new if re.fullmatch(NUMBER, name)}
    names = as_text(known).to_pylist() if numbers else []
    for name in names:
        twin = numbers.get(value_of(name)) if re.fullmatch(NUMBER, name) else None
        if twin is not None and find(known, [twin])[0] == MISSING:
            raise InputError(
                f"{source}: the {kind} labels {name!r} and {twin!r} are one number in two "
                f"spellings. Spell them alike, or read with verbatim=True to keep both."
            )


def is_padded(labels: pd.Index) -> bool:
    """Whether the spaces around some label are part of it."""
    return any(name != name.strip() for names in _names(labels) for name in names)


def _names(labels: pd.Index) -> list[list[str]]:
    """The labels of each column as text, unless all are numbers."""
    levels = labels.levels if isinstance(labels, pd.MultiIndex) else [labels]
    return [[] if level.dtype.kind in "iuf" else list(map(str, level.tolist())) for level in levels]


def _folded(name: str) -> str:
    folded = unicodedata.normalize("NFKC", name).casefold().strip()
    return _SPACING.sub("", " ".join(folded.split())) or name

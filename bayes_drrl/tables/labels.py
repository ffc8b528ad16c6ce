"""Users' names for things, and the codes that stand for them."""

import re
import unicodedata
from collections import namedtuple
from collections.abc import Hashable, Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayes_drrl.support.arrays import Array, Ints
from bayes_drrl.support.checks import show, show_some
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables.cells import as_text, matches
from bayes_drrl.tables.numbers import as_measurements
from bayes_drrl.tables.respell import common_numbers, common_spelling

MISSING = -1

PLAIN_WHOLE = r"0|-?[1-9][0-9]{0,17}"
# pandas saves whole numbers that have gaps as 1.0, R saves 100000 as 1e+05, NumPy 1 as 1.0…e+00.
_WITH_POINT = rf"(?:{PLAIN_WHOLE})(?:\.0)?"
_WITH_EXPONENT = r"-?[0-9](?:\.[0-9]+)?[eE]\+(?:0?[0-9]|1[0-4])"
WHOLE = f"{_WITH_POINT}|{_WITH_EXPONENT}"

MOST_NAMES = 20_000
"""More different decimals than this are measurements, whose spelling need not be kept."""


def encode(*columns: pd.Series, verbatim: bool = False) -> tuple[pd.Index, list[Ints]]:
    """The sorted labels found in `columns`, and each column as codes into them.

    Plain whole numbers become integers and other text is kept. An empty cell is `MISSING`.
    Ordered categories keep their order. Unless `verbatim`, columns may spell numbers differently.
    """
    _refuse_bare_codes(columns)
    factorised = [_factorise(column) for column in columns]
    labels, position = _as_labels([distinct for _, distinct in factorised], verbatim)
    if isinstance(columns[0].dtype, pd.CategoricalDtype) and columns[0].cat.ordered:
        rank = find(columns[0].cat.categories, labels)
        order = np.argsort(np.where(rank == MISSING, np.inf, rank), kind="stable")
        labels, position = labels[order], np.append(np.argsort(order), MISSING)[position]
    ends = np.cumsum([len(distinct) for _, distinct in factorised])
    return labels, [
        np.append(renumbered, MISSING).astype(np.int32)[codes]
        for (codes, _), renumbered in zip(factorised, np.split(position, ends[:-1]), strict=True)
    ]


def _refuse_bare_codes(columns: Sequence[pd.Series]) -> None:
    """Stata and SPSS do not hand a column's value labels on to a copy of it."""
    named = [column for column in columns if isinstance(column.dtype, pd.CategoricalDtype)]
    for column in columns if named else ():
        if column.dtype.kind in "iuf" and column.notna().any():
            names = named[0].cat.categories
            if (find(names, column.dropna().unique()) == MISSING).all():
                raise InputError(
                    f"The column {named[0].name!r} holds names, such as {show(names[0])}, but "
                    f"{column.name!r} holds numbers. Give both the same value labels, or neither."
                )


def _factorise(column: pd.Series) -> tuple[Ints, pd.Index]:
    """Codes into the values. Where few values repeat, finding those that do is not worth it."""
    sample = column.iloc[:10_000]
    if len(column) > MOST_NAMES and sample.nunique() > 0.99 * sample.count():
        present = column.notna().to_numpy()
        return np.where(present, np.cumsum(present) - 1, MISSING), pd.Index(column[present])
    codes, distinct = pd.factorize(column)
    return codes, pd.Index(distinct)


def encode_together(
    *groups: Sequence[pd.Series], verbatim: bool = False
) -> tuple[pd.Index, list[Ints]]:
    """Like `encode`, where one label may span several columns; each group holds all of them.

    In the first group, an empty cell is then a value: NaN. In the others it is one too, if the
    first has gaps in that column and some cell of the row is filled. Else the label is `MISSING`.
    """
    parts = [encode(*columns, verbatim=verbatim) for columns in zip(*groups, strict=True)]
    if len(parts) == 1:
        return parts[0]
    codes = np.array([np.concatenate(part_codes) for _, part_codes in parts])
    first, is_empty = len(groups[0][0]), codes == MISSING
    is_label = ~is_empty[~is_empty[:, :first].any(axis=1)].any(axis=0) & ~is_empty.all(axis=0)
    is_label[:first] = True
    present = np.flatnonzero(is_label)
    key, size = np.zeros(len(present), np.int64), 1
    for (labels, _), part_codes in zip(parts, codes, strict=True):
        width = len(labels) + 1  # Gaps come last.
        if size * width >= 2**63:
            distinct, key = np.unique(key, return_inverse=True)
            size = len(distinct)
        key, size = key * width + part_codes[present] % width, size * width
    distinct, key = np.unique(key, return_inverse=True)
    example = np.zeros(len(distinct), np.int64)
    example[key] = present
    joint = np.full(codes.shape[1], MISSING, np.int32)
    joint[present] = key
    index = pd.MultiIndex(
        levels=[labels for labels, _ in parts],
        codes=list(codes[:, example]),
        names=[column.name for column in groups[0]],
        verify_integrity=False,
    )
    return index, np.split(joint, len(groups))


def _as_labels(found: list[pd.Index], verbatim: bool) -> tuple[pd.Index, Ints]:
    """The sorted labels, in one spelling, and the place among them of each value found."""
    filled = [values for values in found if len(values)] or [pd.Index([], dtype=np.int64)]
    if all(values.dtype.kind in "iuf" for values in filled):
        numbers = common_numbers([values.to_numpy() for values in filled])
        if numbers is not None:
            return _of_numbers(numbers)
    columns = [as_text(values) for values in filled]
    numbers = _as_numbers(texts := pa.concat_arrays(columns))
    if numbers is None and not verbatim and (alike := common_spelling(columns)) is not columns:
        numbers = _as_numbers(texts := pa.concat_arrays(alike))
    if numbers is not None:
        return _of_numbers(numbers)
    coded = pc.if_else(pc.equal(texts, ""), None, texts).dictionary_encode()
    names, is_whole = coded.dictionary, matches(coded.dictionary, PLAIN_WHOLE)
    wholes = names.filter(pa.array(is_whole)).cast(pa.int64()).to_numpy()
    words = names.filter(pa.array(~is_whole))
    by_size, by_letter = np.argsort(wholes), pc.sort_indices(words).to_numpy()
    order = np.append(np.flatnonzero(is_whole)[by_size], np.flatnonzero(~is_whole)[by_letter])
    labels = pd.Index(wholes[by_size].tolist() + words.take(by_letter).to_pylist(), dtype=object)
    place = np.append(np.argsort(order), MISSING)
    return labels.infer_objects(), place[coded.indices.fill_null(MISSING).to_numpy()]


def _as_numbers(texts: pa.Array) -> Array | None:
    """Whole numbers, however they were saved, and measurements."""
    # A look at the first few spares most columns of names the full searches.
    if matches(texts[:100], WHOLE).all():
        if matches(texts, _WITH_POINT).all():
            return pc.replace_substring(texts, ".0", "").cast(pa.int64()).to_numpy()
        if matches(texts, WHOLE).all():
            numbers = texts.cast(pa.float64()).to_numpy()
            if (np.abs(numbers) < 2**53).all() and (numbers == np.floor(numbers)).all():
                return numbers
    if len(texts) > MOST_NAMES and (measured := as_measurements(texts)) is not None:
        fractions = measured[measured > np.floor(measured)]
        if len(pd.unique(fractions[: 10 * MOST_NAMES])) > MOST_NAMES:
            return measured if not np.isnan(measured).any() else None
    return None


def _of_numbers(numbers: Array) -> tuple[pd.Index, Ints]:
    labels, position = np.unique(numbers, return_inverse=True)
    is_whole = (np.abs(labels) < 2**63).all() and (labels == np.floor(labels)).all()
    return pd.Index(labels.astype(np.int64) if is_whole else labels), position


def find(labels: pd.Index, wanted: Iterable[Hashable]) -> Ints:
    """The code of each wanted label, or `MISSING`. A label also answers to its text."""
    asked = wanted if isinstance(wanted, pd.Index) else pd.Index(list(wanted), tupleize_cols=False)
    if labels.equals(asked):
        return np.arange(len(labels))
    labels, asked = labels.to_flat_index(), asked.to_flat_index()
    codes = labels.get_indexer(asked)
    lost = np.flatnonzero(codes == MISSING)
    if len(lost) and not (labels.dtype.kind in "iu" and asked.dtype.kind in "iu"):
        by_text = {_text(label): code for code, label in enumerate(labels)}
        distinct = (others := asked[lost]).unique()
        found = np.array([by_text.get(_text(label), MISSING) for label in distinct])
        codes[lost] = found[distinct.get_indexer(others)]
    return codes


def _text(label: Hashable) -> Hashable:
    """What is left of a label once it has been written to a file and read again."""
    if isinstance(label, tuple):
        return tuple(map(_text, label))
    text = unicodedata.normalize("NFC", str(label).strip())
    return text[:-2] if text.endswith(".0") and re.fullmatch(_WITH_POINT, text) else text


def require(labels: pd.Index, wanted: Iterable[Hashable], kind: str, source: str) -> Ints:
    """Like `find`, but an unknown label is an error."""
    wanted = wanted if isinstance(wanted, pd.Index) else list(wanted)
    codes = find(labels, wanted)
    if (codes == MISSING).any():
        unknown = wanted[int(np.argmax(codes == MISSING))]
        raise InputError(
            f"{source} names the {kind} {show(unknown)}, which the model does not have. "
            f"Its {kind}s are {show_some(labels)}."
        )
    return codes


def as_arguments(states: pd.Index) -> list[Hashable]:
    """For a user's function. A state of several columns is a named tuple."""
    if states.nlevels == 1:
        return states.tolist()
    return list(map(state_type(tuple(states.names))._make, states.tolist()))


@cache
def state_type(names: tuple[Hashable, ...]) -> Any:
    """A named tuple. A column whose name is no identifier is reached by position."""
    return namedtuple("State", map(str, names), rename=True)


def union(first: pd.Index, second: pd.Index) -> pd.Index:
    """The labels of both. If `second` brings new ones, the result is sorted."""
    extra = second[find(first, second) == MISSING]
    if not len(extra):
        return first
    if first.nlevels != second.nlevels:
        raise InputError(
            f"Labels of {first.nlevels} columns, such as {show(first[0])}, cannot be mixed with "
            f"labels of {second.nlevels}, such as {show(second[0])}."
        )
    both = first.append(extra).set_names(first.names).to_frame(index=False)
    joined, _ = encode_together([in_order(both[name], first, k) for k, name in enumerate(both)])
    return joined.set_names(first.names)


def in_order(cells: pd.Series, labels: pd.Index, level: int = 0) -> pd.Series:
    """Cells that `encode` will put in the order of this column of `labels`, with others last.

    Labels that are merely sorted have no order of their own to keep.
    """
    own = labels.levels[level] if isinstance(labels, pd.MultiIndex) else labels
    if own.dtype.kind in "iuf" or encode(pd.Series(own), verbatim=True)[0].equals(own):
        return cells
    known = pd.Index([*own, *cells.dropna().unique()], object).unique()
    return cells.astype(pd.CategoricalDtype(known, ordered=True))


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

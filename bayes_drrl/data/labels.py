"""Users' names for states and actions, and the codes that stand for them."""

import re
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

from bayes_drrl.support.arrays import Ints
from bayes_drrl.support.checks import show, show_some

MISSING = -1

_PLAIN_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_WHOLE_AS_FLOAT = re.compile(rf"(?:{_PLAIN_WHOLE.pattern})(?:\.0)?")


def encode(*columns: pd.Series) -> tuple[pd.Index, list[Ints]]:
    """The sorted labels found in `columns`, and each column as codes into them.

    Plain whole numbers become integers and other text is kept. An empty cell is `MISSING`.
    """
    factorised = [pd.factorize(column) for column in columns]
    found = _as_labels([pd.Index(distinct) for _, distinct in factorised])
    position, labels = pd.factorize(found, sort=True)
    ends = np.cumsum([len(distinct) for _, distinct in factorised])
    return pd.Index(labels).infer_objects(), [
        np.append(renumbered, MISSING).astype(np.int32)[codes]
        for (codes, _), renumbered in zip(factorised, np.split(position, ends[:-1]), strict=True)
    ]


def encode_together(*groups: Sequence[pd.Series]) -> tuple[pd.Index, list[Ints]]:
    """Like `encode`, where one label may span several columns; each group holds all of them."""
    parts = [encode(*columns) for columns in zip(*groups, strict=True)]
    if len(parts) == 1:
        return parts[0]
    codes = np.array([np.concatenate(part_codes) for _, part_codes in parts])
    present = np.flatnonzero((codes != MISSING).all(axis=0))
    key = np.zeros(len(present), np.int64)
    for (labels, _), part_codes in zip(parts, codes, strict=True):
        key = pd.factorize(key * len(labels) + part_codes[present], sort=True)[0]
    example = np.zeros(key.max(initial=-1) + 1, np.int64)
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


def _as_labels(distinct: list[pd.Index]) -> pd.Index:
    """The distinct values of each column, end to end and in one spelling."""
    filled = [values for values in distinct if len(values)] or [pd.Index([], dtype=np.int64)]
    if all(values.dtype.kind in "iuf" for values in filled):
        numbers = np.concatenate([values.to_numpy() for values in filled])
        is_whole = (np.abs(numbers) < 2**63).all() and (numbers == np.floor(numbers)).all()
        return pd.Index(numbers.astype(np.int64) if is_whole else numbers)
    texts = [str(value) for values in filled for value in values.tolist()]
    # pandas saves a column of whole numbers that has gaps as 1.0, 2.0, …
    if all(not text or _WHOLE_AS_FLOAT.fullmatch(text) for text in texts):
        texts = [text.removesuffix(".0") for text in texts]
    return pd.Index([_label(text) for text in texts], dtype=object)


def _label(text: str) -> Hashable:
    return int(text) if _PLAIN_WHOLE.fullmatch(text) else text or None


def find(labels: pd.Index, wanted: Iterable[Hashable]) -> Ints:
    """The code of each wanted label, or `MISSING`. A label also answers to its text."""
    if not isinstance(wanted, pd.Index):
        wanted = pd.Index(list(wanted), tupleize_cols=False)
    if labels.equals(wanted):
        return np.arange(len(labels))
    labels, wanted = labels.to_flat_index(), wanted.to_flat_index()
    codes = labels.get_indexer(wanted)
    lost = np.flatnonzero(codes == MISSING)
    if len(lost):
        by_text = {_text(label): code for code, label in enumerate(labels)}
        codes[lost] = [by_text.get(_text(label), MISSING) for label in wanted[lost]]
    return codes


def _text(label: Hashable) -> Hashable:
    return tuple(map(str, label)) if isinstance(label, tuple) else str(label)


def require(labels: pd.Index, wanted: Iterable[Hashable], kind: str, source: str) -> Ints:
    """Like `find`, but an unknown label is an error."""
    wanted = wanted if isinstance(wanted, pd.Index) else list(wanted)
    codes = find(labels, wanted)
    if (codes == MISSING).any():
        unknown = wanted[int(np.argmax(codes == MISSING))]
        raise ValueError(
            f"{source} names the {kind} {show(unknown)}, which the model does not have. "
            f"Its {kind}s are {show_some(labels)}."
        )
    return codes


def union(first: pd.Index, second: pd.Index) -> pd.Index:
    """The labels of both. If `second` brings new ones, the result is sorted."""
    extra = second[find(first, second) == MISSING]
    if not len(extra):
        return first
    if first.nlevels != second.nlevels:
        raise ValueError(
            f"Labels of {first.nlevels} columns, such as {show(first[0])}, cannot be mixed with "
            f"labels of {second.nlevels}, such as {show(second[0])}."
        )
    both = first.append(extra).set_names(first.names).to_frame(index=False)
    return encode_together([both[name] for name in both])[0]

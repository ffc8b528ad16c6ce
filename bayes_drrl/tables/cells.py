"""Bring every column into one of few types: numbers, flags, times, text, or ordered categories."""

import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.extensions import ExtensionArray

from bayes_drrl.support.arrays import Array, Flags, Ints
from bayes_drrl.support.errors import InputError

TEXT = pd.ArrowDtype(pa.large_string())
_PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"


def plain(column: pd.Series, trim: bool) -> pd.Series:
    """The column in one of the few types, with empty text as null."""
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype != TEXT:
        column = column_of(pa.array(column.array)).set_axis(column.index).rename(column.name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = plain(pd.Series(column.cat.categories), trim)
        cells = _of_levels(levels, column.cat.codes.to_numpy(), column.cat.ordered)
        return pd.Series(cells, column.index, name=column.name)
    if column.dtype == object and pd.api.types.infer_dtype(column) in ("integer", "floating"):
        column = column.convert_dtypes()
    if column.dtype == np.float16:
        return column.astype(np.float64)  # pandas has no index of half floats.
    if column.dtype.kind == "f" and hasattr(column.dtype, "numpy_dtype"):
        return column.astype(column.dtype.numpy_dtype)  # Where NaN is missing, as null is.
    if column.dtype.kind in "biufmM" or isinstance(column.dtype, pd.PeriodDtype):
        return column
    cells = as_text(column)
    if trim and holds_bytes(cells, 0, 32) | holds_bytes(cells, 128, 255):
        cells = _tidy(cells)
    if pc.min(pc.binary_length(cells)).as_py() == 0:
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
    return pd.Series(cells, column.index, TEXT, column.name)


def _of_levels(levels: pd.Series, codes: Ints, ordered: bool) -> ExtensionArray:
    """The level of each code. Only text needs categories to keep its order."""
    if ordered and levels.dtype == TEXT:
        place, names = pd.factorize(levels)
        names = pd.Index(names.tolist(), object)
        return pd.Categorical.from_codes(np.append(place, -1)[codes], names, ordered=True)
    levels = levels.convert_dtypes() if levels.dtype.kind in "biu" else levels
    return levels.array.take(codes, allow_fill=True)


def as_text(cells: pd.Series | pd.Index) -> pa.Array:
    """Any cells as one Arrow array of text."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        codes = cells.array.codes
        return as_text(cells.dtype.categories).take(pa.array(codes, mask=codes < 0))
    if cells.dtype == TEXT or isinstance(cells.dtype, pd.StringDtype):
        text = pa.array(cells.array).cast(pa.large_string())
        return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    if pd.api.types.infer_dtype(cells) == "string":
        return _array(cells.to_numpy(object), cells.name)
    return texts_of(cells.tolist(), cells.name)


def texts_of(cells: Iterable[object], name: object) -> pa.Array:
    """Python objects as text, with whole numbers spelt as integers."""
    return _array([_text_of(cell, name) for cell in cells], name)


def _array(texts: Iterable[object], name: object) -> pa.Array:
    try:
        return pa.array(texts, pa.large_string(), from_pandas=True)
    except UnicodeEncodeError as error:
        raise InputError(
            f"The column {name!r} holds broken text, {error.object[:80]!r}. Mend that cell."
        ) from None


def _text_of(cell: object, name: object) -> str | None:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, list | dict | set | np.ndarray):
        raise InputError(
            f"The column {name!r} holds several values in a cell. Give each its own column; a "
            f"state may span several."
        )
    if isinstance(cell, float | np.floating) and cell.is_integer() and abs(float(cell)) < 2**63:
        return str(int(cell))
    if isinstance(cell, Decimal) and cell.is_finite():
        return shortest(cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return None if pd.isna(cell) else str(cell)


def shortest(number: Decimal) -> str:
    """One spelling for 2.50 and 2.5, and for 3.00 and 3."""
    text = f"{number:f}" if number else "0"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _tidy(cells: pa.Array) -> pa.Array:
    """Without padding, and with each accent composed as most systems store it."""
    cells = pc.utf8_trim(cells, _PADDING)
    if not holds_bytes(cells, 0xCC, 0xFF):  # Nothing below U+0300 composes.
        return cells
    coded = cells.dictionary_encode()
    composed = [unicodedata.normalize("NFC", text) for text in coded.dictionary.to_pylist()]
    return pa.array(composed, pa.large_string()).take(coded.indices)


def holds_bytes(cells: pa.Array, low: int, high: int) -> bool:
    """False if no cell has a byte in this range. Far cheaper than a search cell by cell."""
    stored: Array = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    if not len(stored) or stored.min() > high or stored.max() < low:
        return False
    return bool((stored - np.uint8(low) <= high - low).any())


def matches(cells: pa.Array, pattern: str) -> Flags:
    """Which cells are wholly `pattern`. A null is not."""
    found = pc.match_substring_regex(cells, f"(?s)^(?:{pattern})$")
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Frames with the same columns, one below the other. Their types may differ."""
    frame = pd.concat(frames)
    for position in range(frame.shape[1]):
        parts = [part.iloc[:, position] for part in frames]
        kinds = {part.dtype.kind for part in parts}
        # pandas makes floats of these, in which long whole numbers lose digits.
        if len(kinds) > 1 and kinds <= set("iuf") and frame.iloc[:, position].abs().ge(2**53).any():
            frame.isetitem(position, pd.array(pa.concat_arrays(list(map(as_text, parts))), TEXT))
    return frame


def frame_of(table: pa.Table, rows: pd.Index) -> pd.DataFrame:
    """An Arrow table as a frame with these row numbers."""
    columns = [column_of(cells).array for cells in table.columns]
    return side_by_side(columns, rows, pd.Index(table.column_names, object))


def side_by_side(columns: list[ExtensionArray], rows: pd.Index, names: pd.Index) -> pd.DataFrame:
    """A frame of these columns, uncopied. Their names may repeat."""
    frame = pd.DataFrame(dict(enumerate(columns)), pd.RangeIndex(len(rows)), copy=False)
    frame.index, frame.columns = rows, names
    return frame


def column_of(cells: pa.Array | pa.ChunkedArray) -> pd.Series:
    """An Arrow column as a series, with no Python object for each cell of text."""
    if pa.types.is_dictionary(cells.type):
        coded = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        levels = plain(column_of(coded.dictionary), trim=False)
        codes = coded.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        return pd.Series(_of_levels(levels, codes, coded.type.ordered))
    if cells.type in (pa.string(), pa.string_view()):
        cells = cells.cast(pa.large_string())
    # As floats, long whole numbers with gaps would lose their last digits.
    keep = cells.type == pa.large_string() or (pa.types.is_integer(cells.type) and cells.null_count)
    return cells.to_pandas(types_mapper=pd.ArrowDtype if keep else None)

"""Turn a path or another library's table into sheets."""

import codecs
import csv
import lzma
import math
import os
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypeGuard

import pandas as pd
import pyarrow as pa

from bayes_drrl.support.errors import InputError
from bayes_drrl.tables.columnar import of_arrow, of_feather, of_pandas, of_parquet
from bayes_drrl.tables.delimited import HEAD_BYTES, find_dialect, read_delimited
from bayes_drrl.tables.folders import of_folder
from bayes_drrl.tables.headers import Sheet
from bayes_drrl.tables.records import of_json, of_workbook
from bayes_drrl.tables.statistical import STATISTICAL, of_statistical
from bayes_drrl.tables.streams import PARQUET, format_of, read_text, unpacked


class ArrowTable(Protocol):
    """A table of Polars, Arrow, DuckDB or any other library that speaks Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | ArrowTable

_WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_JSON = (".jsonl", ".ndjson", ".json")
_DAMAGE = (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, csv.Error)


def is_source(thing: object) -> TypeGuard[Source]:
    """Whether `thing` is a path or a table."""
    is_table = hasattr(thing, "__arrow_c_stream__") and not isinstance(thing, pd.Series)
    return is_table or isinstance(thing, str | os.PathLike | pd.DataFrame)


def name_of(source: Source) -> str:
    """What messages call the source."""
    return Path(source).name if isinstance(source, str | os.PathLike) else "The table"


def read_sheets(source: Source, keys: Collection[str], rows: float) -> Iterator[Sheet]:
    """The columns whose `headers.key` is in `keys`. Parquet and CSV come `rows` at a time."""
    if not is_source(source):
        raise InputError(
            f"A table must be a path, or a pandas, Polars or Arrow table, not a "
            f"{type(source).__name__}."
        )
    if isinstance(source, pd.DataFrame):
        yield of_pandas(source, keys)
    elif not isinstance(source, str | os.PathLike):
        with _reading(name_of(source)):
            yield of_arrow(pa.table(source), keys, name_of(source))
    elif (path := Path(source)).is_dir():
        with _reading(path.name):
            yield from of_folder(path, keys, rows, partial(_of_file, keys=keys, rows=rows))
    elif not path.exists():
        raise InputError(f"There is no file {str(path)!r}.")
    else:
        yield from _of_file(path, keys, rows)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(
            f"{name} cannot be read: it must be UTF-8 text. Save it so, or use read_log."
        ) from None
    except (*_DAMAGE, pa.ArrowException) as error:
        raise InputError(f"{name} cannot be read: {error}") from error


def _of_file(path: Path, keys: Collection[str], rows: float) -> Iterator[Sheet]:
    kind = format_of(path)
    with _reading(path.name):
        if kind in PARQUET:
            yield from of_parquet(path, keys, rows)
        elif kind in _WORKBOOK:
            yield of_workbook(path, keys)
        elif kind in (".arrow", ".feather"):
            yield of_feather(path, keys)
        elif kind in STATISTICAL:
            yield of_statistical(path, kind, keys)
        elif kind in _JSON:
            yield of_json(read_text(path), path.name, keys)
        else:
            yield from _of_delimited(path, keys, rows)


def _of_delimited(path: Path, keys: Collection[str], rows: float) -> Iterator[Sheet]:
    if rows == math.inf:
        text = read_text(path)
        head, opened = text[:HEAD_BYTES], partial(pa.BufferReader, text.encode())
        del text
    elif path.suffix.lower() in (".xz", ".zip") or not path.is_file():
        # Arrow would read ahead through a Python object, and can then hang when Python exits.
        raise InputError(
            f"{path.name} cannot be read in chunks. Save it as a plain file, or as .gz or .zst."
        )
    else:
        with unpacked(path) as stream:
            # The head may end within a character, which this decoder holds back.
            head = codecs.getincrementaldecoder("utf-8-sig")().decode(stream.read(HEAD_BYTES))
        if not head.strip():
            raise InputError(f"{path.name} is empty.")
        opened = partial(unpacked, path)
    yield from read_delimited(opened, find_dialect(head, keys), keys, path.name, rows)

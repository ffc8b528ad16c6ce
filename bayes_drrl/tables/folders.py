"""Read a folder of files as one table, with the columns that its subfolders' names hold."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from bayes_drrl.support.checks import show_some
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables.cells import column_of, stacked
from bayes_drrl.tables.headers import ROWS_PER_FILE, SAMPLE_ROWS, Sheet, key, wanted
from bayes_drrl.tables.streams import DELIMITED, PARQUET, format_of, refuse_large

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def of_folder(
    path: Path, keys: Collection[str], rows: float, read: Callable[[Path], Iterator[Sheet]]
) -> Iterator[Sheet]:
    """The sheets that `read` finds in the files, under the column names of the first."""
    from pyarrow.parquet import read_metadata

    files = _files(path)
    if rows < math.inf:
        yield from _sheets(path, files, keys, read)
        return
    parquet = (file for file in files if format_of(file) in PARQUET)
    refuse_large(path.name, sum(read_metadata(file).num_rows for file in parquet))
    sheets, size = [], 0
    for sheet in _sheets(path, files, keys, read):
        sheets.append(sheet)
        refuse_large(path.name, size := size + len(sheet.frame))
    if len({sheet.semicolons for sheet in sheets}) > 1:
        raise InputError(
            f"Only some files in {path.name} have semicolons, so their decimal marks may differ. "
            f"Save them alike, or use summarise_log."
        )
    frame = stacked([sheet.frame for sheet in sheets])
    bare = [sheet._replace(frame=sheet.frame.iloc[:, :0]) for sheet in sheets]
    yield sheets[0]._replace(frame=frame, sample=partial(_sample, bare))


def _files(path: Path) -> list[Path]:
    # Writers leave their own records beside the data, under names that start with _ or a point.
    files = [
        file
        for file in path.rglob("*")
        if file.is_file()
        and format_of(file) in (*PARQUET, *DELIMITED)
        and not any(part[0] in "._" for part in file.relative_to(path).parts)
    ]
    if not files:
        raise InputError(f"The folder {str(path)!r} holds no Parquet or CSV file.")
    # part-2 comes before part-10.
    return sorted(files, key=lambda file: re.sub("[0-9]+", lambda n: n[0].zfill(20), str(file)))


def _sheets(
    path: Path, files: list[Path], keys: Collection[str], read: Callable[[Path], Iterator[Sheet]]
) -> Iterator[Sheet]:
    names = [str(file.relative_to(path)) for file in files]
    first: tuple[str, pd.Index] | None = None
    for number, (file, name) in enumerate(zip(files, names, strict=True)):
        partitions = _partitions(file.relative_to(path))
        for sheet in read(file):
            if not len(sheet.frame):
                continue
            for column, value in partitions.items():
                if not wanted(sheet.header, {key(column)}):
                    cells = pa.repeat(pa.scalar(value, pa.large_string()), len(sheet.frame))
                    sheet = sheet.with_column(column, column_of(cells), keys)
            first = first or (name, sheet.frame.columns)
            frame = _aligned(sheet.frame, name, *first)
            frame = frame.set_axis(frame.index + number * ROWS_PER_FILE)
            yield sheet._replace(frame=frame, files=names, partitions=list(partitions))
    if first is None:
        raise InputError(f"{path.name} is empty: none of its files has a row.")


def _partitions(file: Path) -> dict[str, str | None]:
    """The values in Hive's folder names, such as year=2024."""
    pairs = (folder.split("=", 1) for folder in file.parts[:-1] if "=" in folder)
    return {unquote(name): None if value == _HIVE_NULL else unquote(value) for name, value in pairs}


def _aligned(frame: pd.DataFrame, name: str, first: str, columns: pd.Index) -> pd.DataFrame:
    if frame.columns.equals(columns):
        return frame
    ours, theirs = list(map(key, frame.columns)), list(map(key, columns))
    if sorted(ours) != sorted(set(theirs)):
        raise InputError(
            f"{name} has the columns {show_some(frame.columns)}, but {first} has "
            f"{show_some(columns)}. The files of a folder must have the same."
        )
    return frame.iloc[:, [ours.index(column) for column in theirs]].set_axis(columns, axis=1)


def _sample(sheets: Sequence[Sheet], at: int) -> pd.Series:
    """A column of the first file, and of the next ones for as long as they have it."""
    name, parts, size = key(sheets[0].header[at]), [], 0
    for sheet in sheets:
        if size >= SAMPLE_ROWS or not (found := wanted(sheet.header, {name})):
            break
        parts.append(sheet.sample(found[0]).to_frame(name))
        size += len(sheet.frame)
    return stacked(parts).iloc[:SAMPLE_ROWS, 0]

"""Turn a path or another library's table into a pandas frame."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame


def read_frame(source: Source, expected: Sequence[str]) -> tuple[pd.DataFrame, str]:
    """The table, indexed by the row numbers that its owner sees, and its name for messages."""
    if isinstance(source, pd.DataFrame):
        return source, "The table"
    path = Path(source)
    if not path.exists():
        raise ValueError(f"There is no file {str(path)!r}.")
    if path.suffix.lower() == ".parquet":
        return pd.read_parquet(path), path.name
    try:
        # As text, so that labels such as NA and 007 are kept.
        frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    except pd.errors.EmptyDataError:
        raise ValueError(f"{path.name} is empty.") from None
    frame.index += 2
    return frame, path.name

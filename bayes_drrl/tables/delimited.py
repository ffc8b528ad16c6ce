"""Read text whose cells are separated by commas, semicolons, tabs, bars or spaces."""

import csv
import io
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import IO, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayes_drrl.support.errors import InputError
from bayes_drrl.tables import headers
from bayes_drrl.tables.cells import column_of, frame_of, holds_bytes, matches
from bayes_drrl.tables.headers import SAMPLE_ROWS, Sheet
from bayes_drrl.tables.write_table import FORMULA

HEAD_BYTES = 2**17
_BLOCKS = (2**20, 2**24, 2**28)


class Dialect(NamedTuple):
    """How a file is laid out."""

    separator: str
    header: list[str]  # One name for each cell of a row.
    lines: int  # Up to the end of the header.
    quotes_text: bool  # As R does, so that a bare NA is a missing value and "NA" a label.


def find_dialect(head: str, keys: Collection[str]) -> Dialect:
    """The separator and the header row under which the most known column names appear."""
    lines = list(islice(io.StringIO(head, newline=""), 2 * headers.HEAD_ROWS))
    candidates = []
    for separator in ",;\t| ":
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
        rows, ends = map(list, zip(*((row, reader.line_num) for row in reader), strict=True))
        at, known = headers.locate(rows, keys)
        # With no known name the choice only shapes a message, and prose has many spaces.
        merit = (known, separator != " ", len(rows[at]))
        candidates.append((merit, separator, rows[at], ends[at], rows[at + 1 :]))
    _, separator, header, end, below = max(candidates, key=lambda candidate: candidate[0])
    # The last row of the head may have been cut short.
    below = [row for row in below[: max(1, len(below) - 1)] if "".join(row).strip()]
    quoted = lines[end - 1].startswith('"') and any('"' in line for line in lines[end:])
    widths = {len(row) for row in below}
    if len(widths) == 1:
        width = widths.pop()
        if not any(header[width:]) and not any(any(row[len(header) :]) for row in below):
            header = (header + [""] * width)[:width]
        elif width == len(header) + 1 and _has_row_names(below, quoted, separator, lines[end]):
            header = ["", *header]
    return Dialect(separator, header, end, quoted)


def _has_row_names(rows: list[list[str]], quoted: bool, separator: str, line: str) -> bool:
    """R's `write.table` puts a name before each row, and no heading above it."""
    names = [row[0] for row in rows]
    if quoted and line.startswith('"'):
        return len(set(names)) == len(names)
    return separator != "," and names == [str(number + 1) for number in range(len(names))]


def read_delimited(
    opened: Callable[[], IO[bytes]], dialect: Dialect, keys: Collection[str], name: str, rows: float
) -> Iterator[Sheet]:
    """UTF-8 text as sheets of about `rows` rows. Cells stay text, so NA and 007 are kept."""
    width, positions = len(dialect.header), headers.wanted(dialect.header, keys)
    names = [str(position) for position in range(width)]
    blank: list[int] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f' \t"\x1a{dialect.separator}'):
            ragged.append(row)
            return "error"
        blank.append(row.number)
        return "skip"

    def as_sheet(batches: list[pa.RecordBatch], before: int) -> Sheet:
        table = pa.Table.from_batches(batches, pa.schema([(n, pa.large_string()) for n in names]))
        numbers = pd.RangeIndex(before + 1, before + 1 + len(table))
        if blank:
            skipped = np.array(blank) - np.arange(len(blank))
            numbers = pd.Index(numbers + np.searchsorted(skipped, numbers, "right"))
        columns = []
        for position, chunks in enumerate(table.columns):
            cells = chunks.combine_chunks()
            _refuse_open_quote(cells, dialect, name, numbers)
            columns += [_unwrapped(cells)] if position in positions else []
        chosen = pa.table(columns, [dialect.header[position] for position in positions])
        head = table.slice(0, SAMPLE_ROWS)
        return Sheet(
            frame_of(chosen, numbers),
            dialect.header,
            lambda at: column_of(_unwrapped(head[at].combine_chunks())),
            typed_by_hand=True,
            semicolons=dialect.separator == ";",
        )

    def parse(stream: IO[bytes], block: int) -> Iterator[pa.RecordBatch]:
        blank.clear()
        return pyarrow.csv.open_csv(
            stream,
            # Only on one thread does Arrow know the number of a ragged row.
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=block, skip_rows=dialect.lines, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=["", "NA"] if dialect.quotes_text else [""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )

    batches: list[pa.RecordBatch] = []
    before, held = dialect.lines, 0
    try:
        for batch in _batches(opened, parse):
            batches.append(batch)
            held += len(batch)
            if held >= rows:
                yield as_sheet(batches, before)
                batches, before, held = [], before + held, 0
    except pa.ArrowInvalid as error:
        if ragged:
            raise InputError(
                f"{name}, row {ragged[0].number}: {ragged[0].text[:80]!r} has "
                f"{ragged[0].actual_columns} cell(s), but the header has {width}. Complete or "
                f"remove the row, and put quotes around a cell that holds {dialect.separator!r}."
            ) from None
        if "Empty CSV file" not in str(error) and "Could not skip" not in str(error):
            raise InputError(
                f"{name} cannot be read: {error}. It must be UTF-8 text, with every quote closed."
            ) from None
    yield as_sheet(batches, before)


def _batches(
    opened: Callable[[], IO[bytes]], parse: Callable[[IO[bytes], int], Iterator[pa.RecordBatch]]
) -> Iterator[pa.RecordBatch]:
    """A row must fit in one of Arrow's blocks, and it holds many. So they start small."""
    given = 0
    for block in _BLOCKS:
        try:
            with opened() as stream:
                seen = 0
                for batch in parse(stream, block):
                    if (seen := seen + len(batch)) > given:
                        yield batch[len(batch) - (seen - given) :]
                        given = seen
            return
        except pa.ArrowInvalid as error:
            if "straddl" not in str(error) or block == _BLOCKS[-1]:
                raise


def _refuse_open_quote(cells: pa.Array, dialect: Dialect, name: str, rows: pd.Index) -> None:
    """A quote that is not closed takes the rows after it into one cell, and they would be lost."""
    if holds_bytes(cells, ord("\n"), ord("\r")):
        separator = f"\\x{ord(dialect.separator):02x}"
        row = rf"(?:[^\r\n]*{separator}){{{min(len(dialect.header) - 1, 20)}}}"
        for at in np.flatnonzero(matches(cells, rf"(?:.*[\r\n]{row}|{row}.*[\r\n]).*")):
            # A long note has separators too, but not a row's number of them on line after line.
            inner = [line for line in cells[at].as_py().splitlines()[1:-1] if line.strip()]
            widths = [line.count(dialect.separator) + 1 for line in inner]
            if 2 * widths.count(len(dialect.header)) >= len(widths):
                raise InputError(
                    f"{name}, row {rows[at]}: a quote opens here and takes in the rows below. "
                    f"Close it or remove it."
                )


def _unwrapped(cells: pa.Array) -> pa.Array:
    """Without the quotes that follow a space, or the apostrophe that guards a formula."""
    if holds_bytes(cells, ord('"'), ord("'")):
        cells = pc.replace_substring_regex(cells, r'^ +"([^"]*)" *$', r"\1")
        cells = pc.replace_substring_regex(cells, f"(?s)^'({FORMULA}.*)", r"\1")
    return cells

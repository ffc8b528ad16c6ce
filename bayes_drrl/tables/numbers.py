"""Numbers as people write them, with either decimal mark and with marks between thousands."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayes_drrl.support.arrays import Flags, Floats
from bayes_drrl.tables.cells import matches

_GROUP = r"[1-9][0-9]{0,2}"
_UNIT = r"%|[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|kr\.?|zł|Kč"
_SPACE = "[ \u00a0\u202f]*"
_DECIMAL_POINT = ("$", "US$", "USD", "£", "GBP", "¥", "JPY", "CNY", "₹", "INR")


def read_quantities(cells: pa.Array, commas_expected: bool) -> tuple[Floats, Flags]:
    """Like `read_numbers`, with money, percentages and accountants' brackets.

    A column keeps to one unit. A cell with another is NaN, as is a bare number among percentages.
    """
    values, unsettled = read_numbers(cells, commas_expected)
    if np.isnan(values).sum() == cells.null_count:
        return values, unsettled
    units = pc.extract_regex(cells, f"(?P<unit>{_UNIT})").flatten()[0]
    unit = units.drop_null()[0].as_py() if units.null_count < len(units) else ""
    cells = pc.utf8_trim_whitespace(cells)
    for pattern, replacement in [
        (rf"^([-+−(]?){_SPACE}\Q{unit}\E{_SPACE}", r"\1"),
        (rf"{_SPACE}\Q{unit}\E(\)?)$", r"\1"),
        (r"^\(([0-9.,][^()]*)\)$", r"-\1"),
    ]:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    is_bare = units.is_null().to_numpy(zero_copy_only=False)
    if unit != "%":  # A spreadsheet's accounting format shows zero as $ -.
        cells = pc.if_else(matches(cells, "-") & ~is_bare, "0", cells)
    if unit in _DECIMAL_POINT and not commas_expected:
        values = _with_marks(pc.replace_substring(cells, "−", "-"), ".", ",")
        if np.isnan(values).sum() == cells.null_count:
            return values, np.zeros(len(cells), bool)
    # Elsewhere, money has a decimal comma as often as a point, whatever separates the cells.
    is_european = unit not in ("", "%") and not matches(cells, r".*\.[0-9]{1,2}").any()
    values, unsettled = read_numbers(cells, commas_expected or is_european)
    if unit == "%":
        values = np.where(is_bare & (values != 0), np.nan, values / 100)
    return values, unsettled


def read_numbers(cells: pa.Array, commas_expected: bool = False) -> tuple[Floats, Flags]:
    """The value of each cell, or NaN; and the cells that the column leaves open, such as 1,234.

    A column keeps to one decimal mark, so one clear cell can settle the others. Unless
    `commas_expected`, a point is a decimal point in a column that has no comma.
    """
    if not commas_expected:
        try:
            return _floats(cells), np.zeros(len(cells), bool)
        except pa.ArrowInvalid:
            pass
    cells = pc.replace_substring(pc.utf8_trim_whitespace(cells), "−", "-")
    by_point, by_comma = _with_marks(cells, ".", ","), _with_marks(cells, ",", ".")
    only_point = (np.isnan(by_comma) & ~np.isnan(by_point)).sum()
    only_comma = (np.isnan(by_point) & ~np.isnan(by_comma)).sum()
    differ = (by_point < by_comma) | (by_point > by_comma)  # Neither is NaN.
    if not (only_point or only_comma):
        return by_point, differ & (commas_expected or matches(cells, ".*,.*").any())
    has_commas = only_comma > only_point
    # Against the file's own habit, a stray 0,5 is too little to turn 1.234 into 1234.
    is_clear = has_commas == commas_expected or matches(cells, ".*[.,].*[.,].*").any()
    grouped = matches(cells, r".*\..*" if has_commas else ".*,.*")
    return by_comma if has_commas else by_point, differ & grouped & (not is_clear)


def _with_marks(cells: pa.Array, decimal: str, thousands: str) -> Floats:
    marks = f"[{thousands} '’\u00a0\u202f]"
    whole = rf"{_GROUP}(?:{marks}[0-9]{{3}})+|[0-9]+"
    number = rf"[+-]?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    cells = pc.if_else(matches(cells, number), cells, None)
    if matches(cells, f".*{marks}.*").any():
        cells = pc.replace_substring_regex(cells, marks, "")
    return _floats(pc.replace_substring(cells, decimal, "."))


def _floats(cells: pa.Array) -> Floats:
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)


def as_measurements(labels: pa.Array) -> Floats | None:
    """Labels as numbers, if all are. A pair such as 3,10 is not taken for a decimal comma."""
    try:
        return _floats(labels)
    except pa.ArrowInvalid:
        if not matches(labels, r"-?(?:0,[0-9]{3,}|[0-9]+,[0-9]{4,})").any():
            return None
    values, _ = read_numbers(labels)
    return None if np.isnan(values).any() else values

"""Checks of arguments, with messages that name the item and the remedy."""

import math
from collections.abc import Iterable
from itertools import islice
from numbers import Integral, Real

import numpy as np

from bayes_drrl.support.errors import InputError

MEMORY_LIMIT = 8 * 2**30
"""The most bytes that one request may ask for. Raise it on a machine that has more."""


def number(name: str, value: object, low: float = 0.0, high: float = math.inf) -> float:
    """A finite number in [low, high]."""
    if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
        limits = f"of at least {low:g}" if high == math.inf else f"in [{low:g}, {high:g}]"
        raise InputError(f"{name} must be a finite number {limits}, not {show(value)}.")
    return float(value)


def positive(name: str, value: object) -> float:
    """A finite number above 0."""
    if (checked := number(name, value)) == 0:
        raise InputError(f"{name} must be above 0.")
    return checked


def level(name: str, value: object) -> float:
    """A probability strictly between 0 and 1."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"{name} must lie strictly between 0 and 1, not {show(value)}.")
    return float(value)


def whole(name: str, value: object, low: int = 1) -> int:
    """A whole number of at least `low`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < low:
        raise InputError(f"{name} must be a whole number of at least {low}, not {show(value)}.")
    return int(value)


def fits_in_memory(what: str, size: float, remedy: str) -> None:
    """Refuse a request of `size` bytes before anything is allocated."""
    if size > MEMORY_LIMIT:
        raise InputError(
            f"{what} would take {size / 2**30:,.1f} GiB, past the limit of "
            f"{MEMORY_LIMIT / 2**30:g} GiB. {remedy}"
        )


def show(item: object) -> str:
    """An item as the user wrote it, without NumPy's type names."""
    if isinstance(item, tuple):
        return f"({', '.join(map(show, item))})"
    return repr(item.item() if isinstance(item, np.generic) else item)


def show_some(items: Iterable[object], most: int = 12) -> str:
    """The first few items."""
    first = [show(item) for item in islice(items, most + 1)]
    return ", ".join(first[:most]) + (", …" if len(first) > most else "")

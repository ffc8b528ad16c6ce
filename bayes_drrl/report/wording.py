"""Labels and figures as a reader sees them."""

import re
from collections.abc import Hashable

import numpy as np

from bayes_drrl.support.figures import figure, percent

_DECIMAL = re.compile(r"-?\d*\.\d{5,}(e[-+]?\d+)?")


def name(label: Hashable, longest: int | None = None) -> str:
    """A label on one line, with its middle left out if it is longer than `longest`."""
    parts = label if isinstance(label, tuple) else (label,)
    text = ", ".join("missing" if isinstance(x, float) and x != x else str(x) for x in parts)
    text = "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
    if longest is None or len(text) <= longest:
        return text
    if isinstance(label, float):
        return f"{label:.4g}"
    return f"{text[: longest // 2]}…{text[-((longest - 1) // 2) :]}"


def measured(label: Hashable) -> str:
    """Like `name`, for a state of measurements, which six digits place well enough."""
    parts = label if isinstance(label, tuple) else (label,)
    return name(tuple(f"{float(x):.6g}" if _DECIMAL.fullmatch(str(x)) else x for x in parts))


def tally(count: float) -> str:
    """A number of transitions, which features or weights can make fractional."""
    return f"{count:,.0f}" if count >= 10 or count == np.floor(count) else f"{count:.2g}"


def counted(count: float, noun: str) -> str:
    """Such as "1 state" or "2 states"."""
    return f"{tally(count)} {noun}{'s' * (count != 1)}"


def share(part: float) -> str:
    """A whole percentage, which never reads as none or all unless it is."""
    if 0 < part < 0.01 or 0.99 < part < 1:
        return "under 1%" if part < 0.5 else "over 99%"
    return percent(part, 0)


def rough(value: float) -> str:
    """Two digits, which are enough to rank by."""
    text = figure(float(f"{value:.2g}"))
    return text.rstrip("0").rstrip(".") if "." in text else text

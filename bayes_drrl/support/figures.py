"""Numbers as people read them."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal


def figure(value: float, *, down: bool = False, up: bool = False, beside: float = math.nan) -> str:
    """Four digits, or as many as tell `value` from the figure `beside` it; never an exponent.

    A lower bound is rounded `down` and an upper one `up`, so that they stay bounds.
    """
    if not math.isfinite(value) or value == 0:
        return "not known" if value else "0"
    size, gap = math.floor(math.log10(abs(value))), abs(value - beside)
    decimals = 3 - size
    if 1e-9 * abs(value) < gap < math.inf:
        decimals = min(max(decimals, 1 - math.floor(math.log10(gap))), 9 - size)
    exact = Decimal(f"{value:.13g}")
    unit = Decimal(1).scaleb(-min(max(decimals, 0), 12))
    rounding = ROUND_FLOOR if down else ROUND_CEILING if up else ROUND_HALF_EVEN
    return f"{exact.quantize(unit, rounding, Context(prec=400)):,f}"


def percent(share: float, decimals: int = 4) -> str:
    """At most `decimals` decimals, or as many more as keep a share from reading as 0% or 100%."""
    if not math.isfinite(share):
        return "not known"
    exact = Decimal(str(float(share))).scaleb(2)
    while (shown := round(exact, decimals)) in (0, 100) and shown != exact:
        decimals += 1
    return f"{shown.normalize():f}%"

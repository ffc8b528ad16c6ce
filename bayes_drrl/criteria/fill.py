"""Pour an amount of mass into outcomes, lowest key first, without sorting them."""

from bayes_drrl.support.arrays import Floats
from bayes_drrl.support.compiling import inlined


@inlined
def water_level(keys: Floats, capacity: Floats, amount: float) -> tuple[float, float]:
    """The key at which `amount` runs out, and the share of that key's capacity that is used.

    A weighted quickselect without branches in its loops. It overwrites both arrays.
    """
    count, pivot = len(keys), keys[len(keys) // 2]
    while True:
        below = at = 0.0
        for k in range(count):
            below += capacity[k] if keys[k] < pivot else 0.0
            at += capacity[k] if keys[k] == pivot else 0.0
        if below <= amount <= below + at:
            break
        side = -1.0 if amount < below else 1.0
        kept = 0
        for k in range(count):
            key = keys[k]
            keys[kept], capacity[kept] = key, capacity[k]
            kept += side * key > side * pivot
        if kept == 0:
            break
        amount -= below + at if side > 0 else 0.0
        count, pivot = kept, keys[kept // 2]
    return pivot, min(max((amount - below) / at, 0.0), 1.0) if at > 0 else 0.0


@inlined
def poured(key: float, level: float, share: float) -> float:
    """The share of an outcome's capacity that is used, given the `water_level`."""
    return 1.0 if key < level else (share if key == level else 0.0)

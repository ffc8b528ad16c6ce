"""Pour an amount of mass into outcomes, highest first, without sorting them."""

from bayes_drrl.support.arrays import Array, Floats
from bayes_drrl.support.compiling import inlined

_SHORT = 32


@inlined
def pour(keys: Array, capacity: Floats, amount: float, poured: Floats) -> None:
    """Fill each outcome to its `capacity` until `amount` runs out.

    `keys` are the bits of non-negative heights, and are overwritten. As integers they keep their
    order, and their last bits can carry each outcome's place, so one `max` finds both.
    """
    count, mask = len(keys), _SHORT - 1
    while mask < count:
        mask = 2 * mask + 1
    for k in range(count):
        keys[k], poured[k] = (keys[k] & ~mask & (2**63 - 1)) | k, 0.0

    while count > _SHORT:  # Quickselect, until few outcomes are in doubt.
        first, middle, last = keys[0], keys[count // 2], keys[count - 1]
        pivot = max(min(first, middle), min(max(first, middle), last))
        upper = 0.0
        for k in range(count):
            upper += capacity[keys[k] & mask] * (keys[k] >= pivot)
        fills_upper, kept = upper <= amount, 0
        for k in range(count):
            key = keys[k]
            poured[key & mask] = capacity[key & mask] * (fills_upper & (key >= pivot))
            keys[kept] = key
            kept += (key >= pivot) != fills_upper
        amount, count = amount - upper * fills_upper, kept

    ceiling = 2**63 - 1
    for _ in range(count):
        if amount <= 0:
            break
        highest = 0
        for k in range(count):
            highest = max(highest, keys[k] if keys[k] < ceiling else 0)
        ceiling, place = highest, highest & mask
        poured[place] = min(amount, capacity[place])
        amount -= capacity[place]

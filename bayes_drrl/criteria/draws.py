"""The lower tail of a row's value over stored draws."""

import math
from dataclasses import replace
from typing import cast

import numpy as np

from bayes_drrl.criteria.criterion import Backup
from bayes_drrl.criteria.mean import mean_values
from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.posteriors.sampled import SampledPosterior
from bayes_drrl.problem.rows import Rows, dot, extremes, longest, outcome_values
from bayes_drrl.support.arrays import Array, Floats, Ints
from bayes_drrl.support.compiling import inlined, kernel
from bayes_drrl.support.errors import InputError

USUAL_DRAWS = 2000


def stored_draws(model: Posterior, alpha: float) -> SampledPosterior:
    """The model's own draws; or, if it makes them on demand, enough for a tail of mass `alpha`."""
    if isinstance(model, SampledPosterior):
        return model
    return cast(SampledPosterior, model.sample(max(USUAL_DRAWS, math.ceil(4 / alpha))))


def tail_count(alpha: float, draws: float) -> float:
    """alpha × draws, free of rounding accidents such as 0.29 × 100 < 29."""
    return round(alpha * draws, 9)


def safe_rank(alpha: float, model: SampledPosterior, asker: object) -> int:
    """The highest rank below which a fresh draw falls with probability at most `alpha`.

    That chance is k / (M + 1) for rank k of M independent draws. MCMC draws count for fewer.
    """
    effective = model.draws * model.efficiency
    rank = math.floor(tail_count(alpha, effective + 1))
    if rank == 0:
        worth = "" if model.efficiency == 1 else f", worth {effective:,.0f} independent ones"
        needed = math.ceil(round((1 / alpha - 1) / model.efficiency, 6))
        raise InputError(
            f"{asker} needs a tail of {alpha:.3g} in each row, so at least {needed:,} draws; the "
            f"posterior has {model.draws:,} draws{worth}. Draw more, lower the confidence, or "
            f"use VaR(alpha=…), which states no confidence."
        )
    return math.floor((rank - 1) / model.efficiency) + 1


def order_statistic(model: SampledPosterior, rank: int) -> Backup:
    """The value of the draw that is `rank`-th from the lowest."""
    backup, few = _bind(model, rank, below=0.0), max(4 * rank, 100)
    if 2 * few > model.draws:
        return backup

    def ceiling(ahead: Floats) -> Floats:
        """The same rank among only some of the draws is never lower."""
        rough, values = _bind(model, rank, 0.0, few), np.empty(model.layout.rows.size)
        rough.run_on(np.arange(len(values)), ahead, values)
        backup.worst[:] = rough.worst
        return values

    return replace(backup, ceiling=ceiling)


def tail_mean(model: SampledPosterior, count: float) -> Backup:
    """The mean of the lowest `count` draws, which need not be a whole number."""
    tail = _bind(model, math.ceil(count), below=1 / count) if count > 1 else _bind(model, 1, 0.0)

    def ceiling(ahead: Floats) -> Floats:
        tail.worst[:] = model.mean
        return mean_values(model, ahead)

    return replace(tail, ceiling=ceiling)


def bonus_or_empty(model: SampledPosterior) -> Floats:
    """The model's bonus, in the one type that kernels take."""
    return np.empty((0, 0), np.float32) if model.bonus is None else model.bonus


def _bind(model: SampledPosterior, rank: int, below: float, first: int = 0) -> Backup:
    used = first or model.draws
    arguments = (model.probability, bonus_or_empty(model), model.mean, used, rank, below)
    cost, concave = 0.3 * used, rank == 1 or below > 0
    return Backup.of_kernel(model.layout, _lower_tail, *arguments, cost=cost, concave=concave)


@kernel
def _lower_tail(
    rows: Rows,
    which: Ints,
    ahead: Floats,
    values: Floats,
    worst: Floats,
    probability: Floats,
    bonus: Floats,
    mean: Floats,
    used: int,
    rank: int,
    below: float,
) -> None:
    """Weight `below` on each draw under that of `rank`, and the rest on that one.

    The first `used` draws are ranked in float32; those chosen are then valued in float64.
    """
    room, scores = np.empty(longest(rows, which)), np.empty(used, np.float32)
    keys, chosen = scores.view(np.int32), np.empty(len(scores) + 1, np.uint32)
    for row in which:
        outcome, span = outcome_values(rows, row, ahead, room)
        draws, tilt = probability[span], worst[span]
        _score_draws(draws, bonus, row, outcome, dot(mean[span], outcome), scores)
        cut = _select(keys, rank)
        last, count = _first_place(keys, cut), 0
        if below > 0:
            for draw in range(len(keys)):
                chosen[count] = draw
                count += keys[draw] < cut
            for draw in range(last + 1, len(keys)):  # No draw may weigh more for being tied.
                if count == rank - 1:
                    break
                chosen[count] = draw
                count += keys[draw] == cut
        rest, total = 1 - below * count, 0.0
        for k in range(len(tilt)):
            tilt[k] = below * _sum_at(draws[k], chosen, count) + rest * draws[k, last]
            total += tilt[k]
        for k in range(len(tilt)):
            tilt[k] /= total
        values[row] = dot(tilt, outcome)
        if len(bonus):
            values[row] += below * _sum_at(bonus[row], chosen, count) + rest * bonus[row, last]


@kernel
def _first_place(keys: Array, key: np.int32) -> int:
    """Where `key` first stands. A full pass vectorises, and so beats one that stops there."""
    place = np.uint32(2**32 - 1)
    for draw in range(len(keys)):
        place = min(place, np.uint32(np.int32(draw) | -np.int32(keys[draw] != key)))
    return int(place)


@inlined
def _sum_at(entries: Floats, chosen: Ints, count: int) -> float:
    total = 0.0
    for place in range(count):
        total += entries[chosen[place]]
    return total


@kernel
def _score_draws(
    draws: Floats, bonus: Floats, row: int, outcome: Floats, centre: float, scores: Floats
) -> None:
    """Each draw's value, centred and scaled so that float32 keeps the differences."""
    low, high = extremes(outcome)
    unit = 1 / (high - low) if high - low > (1e-20 if len(bonus) else 1e-300) else 1.0
    for draw in range(len(scores)):
        scores[draw] = bonus[row, draw] * np.float32(unit) if len(bonus) else np.float32(0)
    # Four outcomes a pass keep the loop bound by memory, not by stores to `scores`.
    quads = len(outcome) // 4 * 4
    for k in range(0, quads, 4):
        w0, w1 = (
            np.float32((outcome[k] - centre) * unit),
            np.float32((outcome[k + 1] - centre) * unit),
        )
        w2, w3 = (
            np.float32((outcome[k + 2] - centre) * unit),
            np.float32((outcome[k + 3] - centre) * unit),
        )
        p0, p1, p2, p3 = draws[k], draws[k + 1], draws[k + 2], draws[k + 3]
        for draw in range(len(scores)):
            scores[draw] += w0 * p0[draw] + w1 * p1[draw] + w2 * p2[draw] + w3 * p3[draw]
    for k in range(quads, len(outcome)):
        w0, p0 = np.float32((outcome[k] - centre) * unit), draws[k]
        for draw in range(len(scores)):
            scores[draw] += w0 * p0[draw]


@kernel
def _select(keys: Array, rank: int) -> np.int32:
    """The key of the given rank, by bisection: counting vectorises, and swapping does not.

    `keys` come in as the bits of floats, and are recoded in place so that they sort as integers.
    """
    least, most = np.int32(-(2**31)), np.int32(2**31 - 1)
    low, high = most, least
    for draw in range(len(keys)):
        key = np.int32(keys[draw] ^ (np.int32(keys[draw] >> 31) & most))
        keys[draw] = key
        low, high = min(low, key), max(high, key)
    while low < high:
        pivot = np.int32((np.int64(low) + np.int64(high)) >> 1)
        count = np.int32(0)
        for draw in range(len(keys)):  # Only a count: numba 0.65 vectorises no masked min or max.
            count = np.int32(count + np.int32(keys[draw] <= pivot))
        if count == rank:
            low = high = pivot
        else:
            low, high = (low, pivot) if count > rank else (np.int32(pivot + 1), high)
    # The answer is the nearest key not above `high`. Unsigned, the gap to any other is greater.
    gap = np.uint32(2**32 - 1)
    for draw in range(len(keys)):
        gap = min(gap, np.uint32(high - keys[draw]))
    return np.int32(high - gap)

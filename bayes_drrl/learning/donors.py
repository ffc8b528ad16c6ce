"""What each row can borrow from other rows' next states, weighed by leave-one-out likelihood."""

from typing import NamedTuple

import numpy as np

from bayes_drrl.problem.layout import Layout
from bayes_drrl.support.arrays import Floats, Ints, joint_key, look_up, number_keys
from bayes_drrl.support.compiling import inlined, kernel

DONORS = (
    "a state's actions lead to the same places",
    "neighbouring actions lead to the same places",
    "an action leads to the same places from all states",
    "moves are shared across states",
    "an action leads to the same places from neighbouring states",
    "moves are shared among neighbouring states",
    "a higher state acts like a higher action",
    "a higher state acts like a lower action",
)
_WIDEST = 64  # A law that all states share keeps so many outcomes, so that rows stay sparse.
_MOST_JUDGED = 30_000  # Outcomes enough to weigh a few donors by.
_STRONGEST = 1e5


class Pools(NamedTuple):
    """Counts of arrivals, end to end. A `target` is a state less some origin; or, from twice the
    number of `states` on, one of the `kinds` of ending."""

    start: Ints
    target: Ints
    mass: Floats
    states: int
    kinds: int


class Sources(NamedTuple):
    """(row, source): each adds `sign` times a pool, moved by `shift` states, to one `donor`."""

    pool: Ints
    shift: Ints
    sign: Floats
    donor: Ints


class Borrowed(NamedTuple):
    """Prior concentrations on targets, by row.

    Attributes:
        far: From other states.
        sibling: The law of the state's other actions, the nearest counting for more if they should.
        strength: (row, donor): the number of visits that each donor is worth.
    """

    start: Ints
    target: Ints
    far: Floats
    sibling: Floats
    strength: Floats


def borrow(layout: Layout, row: Ints, target: Ints, count: Floats, kinds: int) -> Borrowed:
    """From the count of each logged (row, target), sorted by row; see `Arrivals`."""
    pools, sources = _sources(layout, row, target, count, kinds)
    action = layout.choices.action + 1
    judged = np.arange(0, layout.rows.size, 1 + len(row) // _MOST_JUDGED | 1)
    cell, chance, offered = _chances(pools, sources, judged)
    visits = np.bincount(row, count, layout.rows.size)[judged]
    place = np.searchsorted(judged, row[cell])
    strength = _weigh(chance, offered, count[cell], place, visits, action[judged], action.max() + 1)
    strength = strength[:, :-1] * (strength[:, :-1] > 0.01 * strength.sum(axis=1, keepdims=True))
    start, lent, mass = _lend(pools, sources, strength := strength[action])
    sibling, far = np.ascontiguousarray(mass.T)
    return Borrowed(start, lent.copy(), far, sibling, strength)


def _sources(
    layout: Layout, row: Ints, target: Ints, count: Floats, kinds: int
) -> tuple[Pools, Sources]:
    state, action = layout.choice_state, layout.choices.action + 1
    size, states, actions = len(state), layout.end, len(layout.actions) + 1
    width, place = 3 * states + kinds, np.where(target < states, target, target + states)
    move = np.where(target < states, target - state[row], place)
    # At either end a move may have been cut short, so those states lend none.
    is_inner = (state > 0) & (state < states - 1)
    grouped = [
        (size + state[row], place),
        (size + states + action[row], place),
        (size + states + actions + action[row] * is_inner[row], move),
    ]
    keys = np.concatenate([joint_key(pool, to + states, width) for pool, to in grouped])
    keys, cell = number_keys(keys)
    pool, to, mass = keys // width, keys % width - states, np.bincount(cell, np.tile(count, 3))
    wide: Ints = np.flatnonzero(pool >= size + states)
    wide = wide[np.lexsort((-mass[wide], pool[wide]))]
    is_kept = np.ones(len(pool), bool)
    is_kept[wide] = np.arange(len(wide)) - np.searchsorted(pool[wide], pool[wide]) < _WIDEST
    pool, to = np.append(row, pool[is_kept]), np.append(place, to[is_kept])
    mass = np.append(count, mass[is_kept])
    pools = Pools(
        np.searchsorted(pool, np.arange(size + states + 2 * actions + 1)), to, mass, states, kinds
    )

    known, own, still = joint_key(state, action, actions), np.arange(size), np.zeros(size, np.int64)

    def beside(up: int, along: int) -> Ints:
        is_inside = (state + up >= 0) & (action + along > 0) & (action + along < actions)
        return np.where(is_inside, look_up(known, (known + up * actions + along).clip(0)), -1)

    near = {up: beside(up, 0) for up in (-2, -1, 1, 2)}
    listed = [
        *((0, size + state, still, 1), (0, own, still, -1)),
        *((1, beside(0, along), still, 1) for along in (-1, 1)),
        *((2, size + states + action, still, 1), (2, own, still, -1)),
        *(
            (3, size + states + actions + action, state, 1),
            (3, np.where(is_inner, own, -1), still, -1),
        ),
        *((4, rows, still, 1) for rows in near.values()),
        *((5, np.where(is_inner[rows], rows, -1), still - up, 1) for up, rows in near.items()),
        *((6, beside(up, -up), still, 1) for up in (-2, -1, 1, 2)),
        *((7, beside(up, up), still, 1) for up in (-2, -1, 1, 2)),
    ]
    donor, pool, shift, sign = zip(*listed, strict=True)
    pooled, shifted = (np.column_stack(each).astype(np.int32) for each in (pool, shift))
    return pools, Sources(pooled, shifted, np.array(sign, float), np.array(donor))


@kernel
def _gather(
    pools: Pools, sources: Sources, row: int, donor: int, law: Floats, touched: Ints
) -> tuple[int, float]:
    """Write a donor's law for one row. Gives its size, and the transitions that it rests on."""
    states, found, total = pools.states, 0, 0.0
    for source in range(len(sources.donor)):
        pool = sources.pool[row, source]
        if sources.donor[source] != donor or pool < 0:
            continue
        for k in range(pools.start[pool], pools.start[pool + 1]):
            to = min(max(pools.target[k] + sources.shift[row, source], 0), states - 1)
            to = pools.target[k] - states if pools.target[k] >= 2 * states else to
            if sources.sign[source] > 0 and law[to] == 0:
                touched[found], found = to, found + 1
            law[to] = max(law[to] + sources.sign[source] * pools.mass[k], 0.0)
    for to in touched[:found]:
        total += law[to]
    for to in touched[:found]:
        law[to] = law[to] / total if total > 1e-6 else 0.0
    return found if total > 1e-6 else 0, total


@kernel
def _chances(pools: Pools, sources: Sources, judged: Ints) -> tuple[Ints, Floats, Floats]:
    """The cells of these rows; each donor's chance of each; and which donors each row has.

    A last donor, even over all states, stands for what none of the others foresees.
    """
    donors, filled, width = sources.donor.max() + 1, 0, pools.states + pools.kinds
    cell = np.empty((pools.start[judged + 1] - pools.start[judged]).sum(), np.int64)
    chance, offered = (
        np.full((len(cell), donors + 1), 1 / (width)),
        np.ones((len(judged), donors + 1)),
    )
    law, touched = np.zeros(width), np.empty(width, np.int64)
    for place, row in enumerate(judged):
        first, last = pools.start[row], pools.start[row + 1]
        for donor in range(donors):
            found, _ = _gather(pools, sources, row, donor, law, touched)
            offered[place, donor] = found > 0
            for k in range(first, last):
                cell[filled + k - first] = k
                chance[filled + k - first, donor] = law[
                    pools.target[k] - pools.states * (pools.target[k] >= pools.states)
                ]
            for to in touched[:found]:
                law[to] = 0.0
        filled += last - first
    return cell, chance, offered


@kernel
def _weigh(
    chance: Floats,
    offered: Floats,
    count: Floats,
    row: Ints,
    visits: Floats,
    action: Ints,
    actions: int,
) -> Floats:
    """(action, donor) strengths, by Minka's (2000) fixed point for the leave-one-out likelihood.

    First one strength serves all actions. Then each has its own, under a log-logistic prior around
    it, whose long tails let one action share what another does not.
    """
    donors = chance.shape[1]
    strength, common = np.ones((actions, donors)), np.ones(donors)
    pace, last = np.ones((actions, donors)), np.zeros((actions, donors))
    for turn in range(60):
        explained, expected = np.zeros((actions, donors)), np.zeros((actions, donors))
        for cell in range(len(count)):
            _credit(
                strength[action[row[cell]]], chance[cell], count[cell], explained[action[row[cell]]]
            )
        for place in range(len(visits)):
            _credit(strength[action[place]], offered[place], visits[place], expected[action[place]])
        for donor in range(donors):
            shared = (explained[:, donor].sum() + 1e-9) / (expected[:, donor].sum() + 2e-9)
            for taken in range(actions):
                now, at = strength[taken, donor], (taken, donor)
                pull = 2 * now / (now + common[donor])
                step = np.log(shared if turn < 30 else (explained[at] + 1) / (expected[at] + pull))
                # Steps are tiny where a donor is strong, so they lengthen while they point one way.
                pace[at] = max(pace[at] * (1.5 if step * last[at] > 0 else 1 / 3), 1.0)
                last[at], step = step, min(max(pace[at] * step, -1.0), 1.0)
                strength[at] = min(max(now * np.exp(step), 1e-3), _STRONGEST)
        if turn == 29:
            common[:], pace[:] = strength[0], 1.0
    return strength


@inlined
def _credit(strength: Floats, chance: Floats, count: float, credit: Floats) -> None:
    """Share `count` among the donors, as far as the other transitions do not account for it."""
    total = max(count - 1, 0.0) + 1e-300
    for donor in range(len(strength)):
        total += strength[donor] * chance[donor]
    for donor in range(len(strength)):
        credit[donor] += count / total * strength[donor] * chance[donor]


@kernel
def _lend(pools: Pools, sources: Sources, strength: Floats) -> tuple[Ints, Ints, Floats]:
    """Each (row, donor) `strength` is cut, in place, to the transitions that the donor has."""
    (rows, donors), width = strength.shape, pools.states + pools.kinds
    start, filled = np.zeros(rows + 1, np.int64), 0
    target, mass = (
        np.empty(2 * len(pools.mass), np.int32),
        np.zeros((2 * len(pools.mass), 2), np.float32),
    )
    law, touched, place = (
        np.zeros(width),
        np.empty(width, np.int64),
        np.full(width, -1),
    )
    for row in range(rows):
        if filled + width > len(target):
            target = np.concatenate((target, np.empty(len(target) + width, np.int32)))
            mass = np.concatenate((mass, np.zeros((len(mass) + width, 2), np.float32)))
        nearest = 0.0
        for donor in range(donors - 1, -1, -1):
            if donor and strength[row, donor] == 0:
                continue
            found, seen = _gather(pools, sources, row, donor, law, touched)
            weight = strength[row, donor] = min(strength[row, donor], seen)
            if donor == 1:
                weight = nearest = weight / (weight + strength[row, 0] + 1)
            weight = weight if donor else 1 - nearest
            for to in touched[:found]:
                if law[to] > 1e-9:
                    if place[to] < start[row]:
                        place[to], target[filled], filled = filled, to, filled + 1
                    mass[place[to], int(donor > 1)] += weight * law[to]
                law[to] = 0.0
        start[row + 1] = filled
    return start, target[:filled], mass[:filled]

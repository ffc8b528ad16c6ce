"""Store models one at a time as the draws of one posterior."""

from dataclasses import replace

import numpy as np

from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.posteriors.posterior import blocks
from bayes_drrl.problem.from_arrays import check_sums
from bayes_drrl.problem.layout import Layout
from bayes_drrl.problem.rows import Rows
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats, Ints, owners, starts_of_runs
from bayes_drrl.support.checks import show
from bayes_drrl.support.errors import InputError


class Gathering:
    """Draws that share their states and choices, but may differ in support and in rewards.

    An outcome is known by its row, its next state and, where a row reaches that state in several
    ways, its place among them. Outcomes are numbered as they first appear, so no draw is kept
    whole and none is sorted with the others.
    """

    _first: Layout
    _stored: Floats  # Untouched, and so free, until all draws are in.
    _last: Rows
    _numbers: Ints  # Of the outcomes of `_last`.

    def __init__(self, draws: int) -> None:
        self.draws = draws
        self._drawn: list[Floats] = []  # Over the outcomes that were known by then.
        self._bonus: dict[int, Floats] = {}
        self._keys = np.empty(0, np.int64)
        self._order = np.empty(0, np.int64)
        self._reward = np.empty(0)  # As first met.
        self._drift = np.empty(0)  # Σ probability × (reward − that first one).

    def add(self, model: MDP) -> None:
        """Store the next draw."""
        if not isinstance(model, MDP):
            raise InputError(
                f"It returned a {type(model).__name__}, not an MDP. See MDP.from_arrays."
            )
        layout, rows = model.layout, model.layout.rows
        if not self._drawn:
            self._first = layout
        _check_alike(self._first, layout)
        check_sums(layout, model.mean)
        if not (self._drawn and _same_outcomes(self._last, rows)):
            self._last, self._numbers = rows, self._number(layout)
        drawn = np.zeros(len(self._keys), np.float32)
        drawn[self._numbers] = model.mean
        if (surplus := model.mean * (rows.reward - self._reward[self._numbers])).any():
            self._bonus[len(self._drawn)] = rows.total(surplus)
            self._drift[self._numbers] += surplus
        self._drawn.append(drawn)

    def stored(self) -> tuple[Layout, Floats, Floats | None]:
        """The layout, in which each outcome has its mean reward; the draws; and their bonus."""
        order, first, stored = self._order, self._first, self._stored
        for which in blocks(self.draws, 500_000 // 32):
            block = np.zeros((len(which), len(order)), np.float32)
            for line, draw in zip(block, which, strict=True):
                line[: len(self._drawn[draw])] = self._drawn[draw]
            stored[:, which.start : which.stop] = block[:, order].T
        row, next_state = np.divmod(self._keys[order] // self._ways, first.unseen + 1)
        mass = stored.sum(axis=1, dtype=np.float64)
        shift = self._drift[order] / np.where(mass > 1e-30, mass, np.inf)
        rows = Rows(starts_of_runs(row), next_state.astype(np.uint32), self._reward[order] + shift)
        is_first = _same_outcomes(first.rows, rows)
        layout = replace(first, rows=rows, origin=first.origin if is_first else None, entries=None)
        if not self._bonus:
            return layout, stored, None
        bonus = np.zeros((rows.size, self.draws))
        for draw, surplus in self._bonus.items():
            bonus[:, draw] = surplus
        for at in range(rows.size):
            span = slice(rows.start[at], rows.start[at + 1])
            bonus[at] -= shift[span] @ stored[span]
        return layout, stored, bonus.astype(np.float32)

    @property
    def _ways(self) -> int:
        """Room in a key for the ways in which one row reaches one state."""
        return 2**62 // (self._first.rows.size * (self._first.unseen + 1))

    def _number(self, layout: Layout) -> Ints:
        """The number of each outcome; those not met before get new ones."""
        rows = layout.rows
        keys = (owners(rows.start) * (layout.unseen + 1) + rows.next_state) * self._ways
        if not (keys[1:] > keys[:-1]).all():
            order = np.argsort(keys, kind="stable")
            runs = starts_of_runs(keys[order])
            keys[order] += np.arange(len(keys)) - runs[owners(runs)]
        known = np.append(self._keys[self._order], -1)
        place = np.searchsorted(known[:-1], keys)
        if (new := known[place] != keys).any():
            self._keys = np.append(self._keys, keys[new])
            self._stored = room_for_draws(len(self._keys), self.draws)  # Refuses in good time.
            self._reward = np.append(self._reward, rows.reward[new])
            self._drift = np.append(self._drift, np.zeros(new.sum()))
            self._order = np.argsort(self._keys, kind="stable")
            place = np.searchsorted(self._keys[self._order], keys)
        return self._order[place]


def _same_outcomes(one: Rows, other: Rows) -> bool:
    same_starts = np.array_equal(one.start, other.start)
    return same_starts and np.array_equal(one.next_state, other.next_state)


def _check_alike(first: Layout, layout: Layout) -> None:
    """Raise unless `layout` differs from the first draw's only within its rows."""
    if layout.mixing is not first.mixing or layout.floor is not first.floor:
        raise InputError("Draws cannot differ in their latent factors or their unseen outcome.")
    if not (layout.states.equals(first.states) and layout.actions.equals(first.actions)):
        sizes = [f"{len(e.states)} states and {len(e.actions)} actions" for e in (layout, first)]
        problem = f"Its model has {sizes[0]}, where draw 0 has {sizes[1]}."
    elif not all(map(np.array_equal, layout.choices, first.choices)):
        problem = "It allows other actions than draw 0 does; a row of zeros forbids its action."
    elif np.abs(_start(layout) - _start(first)).max() > 1e-9:
        raise InputError(
            "Its start distribution is not that of draw 0. For an uncertain start, add a first "
            "state that leads to the others."
        )
    else:
        return
    own, wanted = (_named_rows(each) for each in (layout, first))
    lacking = [f"It lacks the row of {row}." for row in wanted if row not in own]
    added = [f"It adds a row for {row}." for row in own if row not in wanted]
    moved = f"Its states and actions must keep their order, from {show(first.states[0])} on."
    raise InputError(f"{problem} {[*lacking, *added, moved][0]}")


def _start(layout: Layout) -> Floats:
    return np.array(1 / len(layout.states)) if layout.initial is None else layout.initial


def _named_rows(layout: Layout) -> dict[str, None]:
    return dict.fromkeys(layout.describe(row) for row in range(layout.rows.size))


def room_for_draws(outcomes: int, draws: int) -> Floats:
    """A zeroed (outcome, draw) store."""
    checks.fits_in_memory(
        f"{draws:,} draws of {outcomes:,} outcomes",
        4 * draws * outcomes,
        "Use fewer draws, or a Dirichlet posterior, which needs none stored.",
    )
    return np.zeros((outcomes, draws), np.float32)

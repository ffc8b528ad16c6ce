"""The ways in which a state's value follows from the values of its choices."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_drrl.criteria.criterion import Backup, Game
from bayes_drrl.problem.layout import Choices
from bayes_drrl.problem.rows import Rows, segment
from bayes_drrl.problem.selection import Selection
from bayes_drrl.support.arrays import Floats, Ints, starts_from_lengths
from bayes_drrl.support.compiling import kernel
from bayes_drrl.support.threads import run_all, split

_WORTH_SKIPPING = 10_000  # Nanoseconds a sweep. Below it, finding rows to skip costs more.


class Choosing(ABC):
    """A way of choosing. It backs up the rows that it needs, and no others.

    Attributes:
        selection: The chance of each choice, as of the last sweep. In a tie the next one keeps it.
    """

    backup: Backup
    selection: Selection

    @abstractmethod
    def sweep(self, ahead: Floats, row_values: Floats) -> Floats:
        """The value of each state. Those of the rows that were selected go into `row_values`."""

    def answer(self, ahead: Floats, row_values: Floats) -> None:
        """Back up every row. Where a state's rows share a budget, the idle ones get none of it."""
        backup, every = self.backup, np.arange(len(row_values))
        if backup.game is None:
            backup.run_on(every, ahead, row_values)
        else:
            backup.game.nominal.run_on(every, ahead, row_values)
            backup.worst[:] = backup.game.nominal.worst
            self.sweep(ahead, row_values)

    def ceiling(self, q: Floats) -> Floats:
        """The most that each state can be worth, if no choice is worth more than `q`."""
        return np.maximum.reduceat(q, self.backup.layout.choices.start[:-1])


class Held(Choosing):
    """A given policy: policy evaluation."""

    def __init__(self, backup: Backup, selection: Selection) -> None:
        self.backup, self.selection = backup, selection
        self._rows = backup.layout.rows_of(selection.index)

    def sweep(self, ahead: Floats, row_values: Floats) -> Floats:
        if self.backup.game is None:
            self.backup.run_on(self._rows, ahead, row_values)
        else:
            self.backup.game.respond(self.selection, ahead, row_values)
        return self.selection.average(self.backup.layout.choice_values(row_values))

    def ceiling(self, q: Floats) -> Floats:
        return self.selection.average(q)


class BestOf(Choosing):
    """The best of the `offered` choices of each state, all of which are backed up."""

    def __init__(self, backup: Backup, offered: Selection) -> None:
        self.backup, self._offered = backup, offered
        layout = backup.layout
        is_all = len(offered.index) == len(layout.choices.action)
        self._rows = np.arange(layout.rows.size) if is_all else layout.rows_of(offered.index)
        self.selection = Selection.single(offered.index[offered.start[:-1]])

    def sweep(self, ahead: Floats, row_values: Floats) -> Floats:
        self.backup.run_on(self._rows, ahead, row_values)
        q, choice = self.backup.layout.choice_values(row_values), self.selection.index.copy()
        _choose_among(self._offered, q, choice)
        self.selection = self.selection._replace(index=choice)
        return q[choice]

    def ceiling(self, q: Floats) -> Floats:
        return np.maximum.reduceat(q[self._offered.index], self._offered.start[:-1])


class Playing(Choosing):
    """Under an s-rectangular set: the saddle point of a game over each state's `offered` choices.

    The policy mixes its actions, and nature shares one budget among them.
    """

    def __init__(self, backup: Backup, game: Game, offered: Selection) -> None:
        self.backup, self._game = backup, game
        self._offered = offered._replace(share=np.zeros(len(offered.index)))
        self._parts = game.parts(offered)
        self.selection = Selection.single(offered.index[offered.start[:-1]])

    def sweep(self, ahead: Floats, row_values: Floats) -> Floats:
        start, index, share = offered = self._offered
        kept = self.selection.index[self.selection.start[:-1]]
        self._game.run(offered, kept, self._parts, ahead, row_values)
        is_taken = share > 0
        self.selection = Selection(
            starts_from_lengths(is_taken)[start], index[is_taken], share[is_taken]
        )
        return self.selection.average(row_values)

    def ceiling(self, q: Floats) -> Floats:
        return np.maximum.reduceat(q[self._offered.index], self._offered.start[:-1])


class _Change(NamedTuple):
    """How `Layout.ahead` moved between two sweeps, and so how far any row can have risen."""

    moved: Floats
    most: float
    by_row: bool  # Whether a look at a row's own outcomes costs less than backing it up.
    slopes: Floats  # `Backup.worst` if it is concave, else empty.


class Eliminating(Choosing):
    """The best choice in a table, by action elimination (MacQueen, 1967).

    A row is backed up only if a bound on its rise says that it could beat its state's choice.
    """

    def __init__(self, backup: Backup) -> None:
        self.backup, self.layout = backup, backup.layout
        self.selection = Selection.single(self.layout.choices.start[:-1].copy())
        self._every = np.arange(self.layout.rows.size)
        self._before: Floats | None = None
        self._switches = 0
        self._may_skip = backup.monotone and backup.cost * len(backup.worst) > _WORTH_SKIPPING

    def sweep(self, ahead: Floats, row_values: Floats) -> Floats:
        backup, choices, q = self.backup, self.layout.choices, row_values
        choice, swept = self.selection.index.copy(), np.empty(self.layout.end)
        self.selection = Selection(self.selection.start, choice, self.selection.share)
        before, self._before = self._before, ahead
        if before is None and backup.ceiling is not None and self._may_skip:
            before, q[:] = ahead, backup.ceiling(ahead)
            _choose(choices, 0, len(swept), q, choice, swept)
        # Reading cheap rows in order is worth more than skipping some, until the policy settles.
        skips = self._may_skip and (not backup.is_cheap or self._switches < 0.12 * len(swept))
        change = self._change(ahead - before) if skips and before is not None else None

        def sweep_part(part: slice) -> int:
            first, last = part.start, part.stop
            if change is None:
                backup.run(self._every[choices.start[first] : choices.start[last]], ahead, q)
            else:
                backup.run(choice[part], ahead, q)
                rivals = _rivals(choices, first, last, q, choice, self.layout.rows, change)
                backup.run(rivals, ahead, q)
            return _choose(choices, first, last, q, choice, swept)

        self._switches = sum(run_all(sweep_part, self._parts[change is not None]))
        return swept

    @cached_property
    def _parts(self) -> list[list[slice]]:
        """The states of each thread: in a full sweep, and in one that skips."""
        start = self.layout.rows.start[self.layout.choices.start]
        return [split(start, self.backup.cost * share) for share in (1.0, 0.5)]

    def _change(self, moved: Floats) -> _Change:
        layout = self.layout
        most = moved[: layout.end].max()
        most = max(most, 0.0) if layout.can_end else most
        most = most if layout.floor is None else max(most, moved[-1])
        slopes = self.backup.worst if self.backup.concave else np.empty(0)
        return _Change(moved, most, not self.backup.is_cheap, slopes)


def greedy(backup: Backup, offered: Selection | None = None) -> Choosing:
    """The best of the `offered` choices, or of all, by the fastest way that applies."""
    if backup.game is not None:
        return Playing(backup, backup.game, offered or backup.layout.menu.selection)
    if offered is None and backup.cost > 0 and backup.layout.mixing is None:
        return Eliminating(backup)
    start = backup.layout.choices.start
    return BestOf(backup, offered or Selection(start, np.arange(start[-1]), np.ones(start[-1])))


@kernel
def _rivals(
    choices: Choices, first: int, last: int, q: Floats, choice: Ints, rows: Rows, change: _Change
) -> Ints:
    """The choices that might beat their state's present one. The others keep a bound as value.

    A row rose by no more than the most of its outcomes, nor than nature's last answer did.
    """
    moved, most, by_row, slopes = change
    start, next_state, options = rows.start, rows.next_state, choices.start
    rivals, count = np.empty(choices.start[last] - choices.start[first], np.int64), np.uint64(0)
    for state in range(np.uint64(first), np.uint64(last)):
        chosen = np.uint64(choice[state])
        standing, q[chosen] = q[chosen], -np.inf  # So that it is no rival of itself.
        for row in segment(options, state):
            rise = most
            if by_row and q[row] + rise >= standing:
                if len(slopes):
                    rise = 0.0
                    for k in segment(start, row):
                        rise += slopes[k] * moved[next_state[k]]
                else:
                    rise = -np.inf
                    for k in segment(start, row):
                        rise = moved[next_state[k]] if moved[next_state[k]] > rise else rise
            q[row] = bound = q[row] + rise + 1e-15 * (abs(rise) + abs(standing))  # Rounded up.
            rivals[count] = row
            count += np.uint64(bound > standing)
        q[chosen] = standing
    return rivals[:count]


@kernel
def _choose(choices: Choices, first: int, last: int, q: Floats, choice: Ints, best: Floats) -> int:
    """Each state's best choice; in a tie the present one stays. Gives the number of switches."""
    options, switches = choices.start, 0
    for state in range(np.uint64(first), np.uint64(last)):
        chosen = present = np.uint64(choice[state])
        value = q[chosen]
        for other in segment(options, state):
            chosen, value = (np.uint64(other), q[other]) if q[other] > value else (chosen, value)
        switches += chosen != present
        choice[state], best[state] = chosen, value
    return switches


@kernel
def _choose_among(offered: Selection, q: Floats, choice: Ints) -> None:
    for state in range(len(choice)):
        for k in segment(offered.start, state):
            choice[state] = (
                offered.index[k] if q[offered.index[k]] > q[choice[state]] else choice[state]
            )

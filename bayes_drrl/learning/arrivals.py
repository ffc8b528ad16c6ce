"""A table's logged outcomes as arrivals that rows can lend each other, with what each pays."""

from dataclasses import replace

import numpy as np

from bayes_drrl.logs.tally import REWARD_POINTS
from bayes_drrl.posteriors.dirichlet import DirichletPosterior
from bayes_drrl.priors.conjugate import Outcomes
from bayes_drrl.problem.rows import Rows
from bayes_drrl.support.arrays import Floats, Ints, joint_key, look_up, owners, starts_of_runs
from bayes_drrl.support.compiling import kernel

_PRIOR_FREEDOM = 10  # Of a row's variance: how many transitions its state's is worth.


class Arrivals:
    """The `count` of each `target` that each `row` has reached.

    A target is a state, or one of `kinds` kinds of ending, such as death and recovery. A reward is
    taken as its row's term, plus its target's, plus noise.

    Attributes:
        pay: The term of each target.
        row_pay: The term of each row.
        noise: The variance of each row's rewards that those leave.
    """

    def __init__(self, alone: DirichletPosterior) -> None:
        self.alone, (layout, rows) = alone, (alone.layout, alone.layout.rows)
        self._outcomes = Outcomes(
            owners(rows.start).astype(np.int32), *rows[1:], alone.counts, alone.concentration
        )
        self._logged = np.flatnonzero((alone.counts > 0) & (rows.next_state <= layout.end))
        row, target, reward, counts, _ = self._outcomes.take(self._logged)
        target, is_end = target.astype(np.int64), target == layout.end
        endings, kind = np.unique(reward[is_end], return_inverse=True)
        self.kinds = len(endings) if 1 < len(endings) <= REWARD_POINTS else 1
        target[is_end] += kind * (self.kinds > 1)
        firsts = starts_of_runs(row, target)
        self._cell, self.row, self.target = (
            owners(firsts),
            row[firsts[:-1]].astype(int),
            target[firsts[:-1]],
        )
        self.count = np.bincount(self._cell, counts)
        self.visits = self.total(1.0)

        paid = np.bincount(self._cell, counts * reward) / self.count
        shape = (rows.size, layout.end + self.kinds)
        self.row_pay, self.pay = _backfit(self.row, self.target, self.count, paid, *shape)
        self.is_noisy = len(self._cell) > len(self.count)
        squares = counts * (reward - self.row_pay[row] - self.pay[target]) ** 2 * self.is_noisy
        self.noise = self.moderated(np.bincount(row, squares, rows.size), self.visits)
        self.row_pay = np.where(self.visits > 0, self.row_pay, self._untried_pay())

    def _untried_pay(self) -> Floats:
        """The known reward, which the unseen outcome then holds; else the least in the state."""
        layout, rows = self.alone.layout, self.alone.layout.rows
        last = rows.start[1:] - 1
        stated = rows.reward[last] * (self.alone.counts[last] == 0)
        least = np.where(self.visits > 0, self.row_pay, self.row_pay.max())
        least = np.minimum.reduceat(least, layout.choices.start[:-1])[layout.choice_state]
        return stated if stated.any() else least

    def total(self, values: Floats | float) -> Floats:
        """Σ count·values in each row."""
        return np.bincount(self.row, self.count * values, self.alone.layout.rows.size)

    def moderated(self, squares: Floats, size: Floats) -> Floats:
        """Each row's variance, drawn to its state's and that to the log's (Smyth, 2004)."""
        state, freedom = self.alone.layout.choice_state, (size - 1).clip(0)
        usual = np.bincount(state, squares) + _PRIOR_FREEDOM * squares.sum() / max(freedom.sum(), 1)
        usual /= np.bincount(state, freedom) + _PRIOR_FREEDOM
        return (squares + _PRIOR_FREEDOM * usual[state]) / (freedom + _PRIOR_FREEDOM)

    def relative_variance(self, variance: Floats) -> Floats:
        """For each row, the mean of `variance` in its state over that in the whole log, which
        counts as three more transitions."""
        state, usual = self.alone.layout.choice_state, np.average(variance, weights=self.visits)
        squares = np.bincount(state, self.visits * variance) / max(usual, 1e-300) + 3
        return (squares / (np.bincount(state, self.visits) + 3))[state]

    def with_prior(self, row: Ints, target: Ints, mass: Floats, pay: Floats) -> DirichletPosterior:
        """The posterior with this further `mass` on targets, at each row's `pay`."""
        layout, outcomes = self.alone.layout, self._outcomes
        is_new = mass > 1e-4 * (self.visits[row] + 1)
        if not self.is_noisy:  # A target that the row has logged keeps its one reward.
            width = layout.end + self.kinds  # A row's tally has its endings first.
            keys = (
                (r, (to + self.kinds) % width) for r, to in ((self.row, self.target), (row, target))
            )
            cell = look_up(*(joint_key(*key, width) for key in keys))
            concentration = outcomes.concentration.copy()
            concentration[self._logged] += np.bincount(cell + 1, mass, len(self.count) + 1)[1:]
            outcomes, is_new = outcomes._replace(concentration=concentration), is_new & (cell < 0)
            del cell
        row, target, mass = row[is_new], target[is_new], mass[is_new]
        reached, reward = (
            np.minimum(target, layout.end).astype(np.uint32),
            pay[row] + self.pay[target],
        )
        outcomes = outcomes.joined(
            Outcomes(row, reached, reward, np.broadcast_to(0.0, len(row)), mass)
        )
        rows = Rows(starts_of_runs(outcomes.row), outcomes.next_state, outcomes.reward)
        return replace(
            self.alone,
            layout=replace(layout, rows=rows),
            concentration=outcomes.concentration,
            counts=outcomes.counts,
        )


@kernel
def _backfit(
    row: Ints, target: Ints, count: Floats, paid: Floats, rows: int, targets: int
) -> tuple[Floats, Floats]:
    """Least squares for paid ≈ a term for the row + a term for the target, by turns.

    It starts from whichever term alone fits better, since a sparse log cannot tell them apart.
    """
    terms, codes = (np.zeros(rows), np.zeros(targets)), (row, target)
    masses, misfit = (np.full(rows, 1e-300), np.full(targets, 1e-300)), np.zeros(2)
    for side in range(2):
        for k in range(len(paid)):
            masses[side][codes[side][k]] += count[k]
        for k in range(len(paid)):
            terms[side][codes[side][k]] += count[k] * paid[k] / masses[side][codes[side][k]]
        for k in range(len(paid)):
            misfit[side] += count[k] * (paid[k] - terms[side][codes[side][k]]) ** 2
    side = 1 if misfit[0] <= misfit[1] else 0
    for _ in range(2 * min(50, 2 + 1_000_000 // len(paid)) + 1 + side):
        term, code, other, against = terms[side], codes[side], terms[1 - side], codes[1 - side]
        term[:] = 0.0
        for k in range(len(paid)):
            term[code[k]] += count[k] * (paid[k] - other[against[k]])
        for k in range(len(term)):
            term[k] /= masses[side][k]
        side = 1 - side
    return terms

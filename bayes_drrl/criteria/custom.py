"""A base for criteria written in plain NumPy."""

from abc import abstractmethod

import numpy as np

from bayes_drrl.criteria.criterion import Backup, Criterion, Task
from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.support.arrays import Floats, Ints


class RowCriterion(Criterion):
    """Write `value_rows`, and the criterion works with every solver and every posterior's mean.

    Attributes:
        monotone: Set it to False unless a row's value rises with those of its outcomes and shifts
            with constants. The solver's error bound holds only then.
    """

    monotone: bool = True

    @abstractmethod
    def value_rows(self, probability: Floats, outcome: Floats) -> tuple[Floats, Floats]:
        """The values of some rows, given (row, outcome) arrays of probabilities and values.

        Also returns the slope of each value in `outcome`. It only speeds the solver up, so
        `probability` itself will do.
        """

    def backup(self, model: Posterior, task: Task) -> Backup:
        rows, lengths = model.layout.rows, model.layout.rows.lengths
        worst = model.mean.copy()

        def run(which: Ints, ahead: Floats, values: Floats) -> None:
            for length in np.unique(lengths[which]):
                alike = which[lengths[which] == length]
                places = rows.start[alike, None] + np.arange(length)
                outcome = rows.reward[places] + ahead[rows.next_state[places]]
                values[alike], worst[places] = self.value_rows(model.mean[places], outcome)

        backup = Backup(
            model.layout, run, worst, cost=0, monotone=self.monotone, shifts=self.monotone
        )
        return backup.shifted(model.mean_bonus)

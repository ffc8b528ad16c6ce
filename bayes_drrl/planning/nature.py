"""Nature's answer to a solution, row by row."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayes_drrl.criteria.criterion import Backup
from bayes_drrl.planning.choosing import Choosing, greedy
from bayes_drrl.planning.loops import made_finite
from bayes_drrl.problem.layout import Layout
from bayes_drrl.support.arrays import Floats


class Answer(NamedTuple):
    """The value of every row, and nature's distribution over the outcomes of `layout`."""

    layout: Layout
    row_values: Floats
    worst: Floats


class Nature:
    """The criterion of a solution, made ready for each step.

    Attributes:
        relative: Under the average reward, the relative values, by which rows are backed up.
        choosing: The way of choosing at a step, which matters where rows share a budget.
    """

    def __init__(
        self,
        backups: list[Backup],
        relative: Floats | None = None,
        choosing: Callable[[Backup, int], Choosing] = lambda backup, step: greedy(backup),
    ) -> None:
        self.choosing = choosing
        self._backups, self.relative, self._lock = backups, relative, threading.Lock()

    def answer(self, step: int, following: Floats, discount: float) -> Answer:
        """Back up every row of a step, given the values that follow it."""
        backup = self._backups[step]
        layout, row_values = backup.layout, np.empty(backup.layout.rows.size)
        ahead = layout.ahead(finite := made_finite(following), discount)
        with self._lock:
            self.choosing(backup, step).answer(ahead, row_values)
            worst = backup.worst.copy()
        if finite is not following:
            is_trap = np.isneginf(layout.ahead(following, discount))[layout.rows.next_state]
            row_values[layout.rows.total(worst * is_trap) > 0] = -np.inf
        return Answer(layout, row_values, worst)

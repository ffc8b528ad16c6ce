"""Nature's answer to a solution, row by row."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayes_drrl.criteria.criterion import Backup
from bayes_drrl.planning.choosing import Choosing, greedy
from bayes_drrl.planning.loops import made_finite
from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.problem.layout import Choices, Layout, Menu
from bayes_drrl.problem.rows import Rows
from bayes_drrl.support.arrays import Floats, starts_from_lengths, starts_of_runs


class Answer(NamedTuple):
    """The value of every row, and nature's distribution over the outcomes of `layout`."""

    layout: Layout
    row_values: Floats
    worst: Floats

    def model(self, ahead: Floats) -> MDP:
        """In which every row has its value, given what lies `ahead`."""
        rows = self.layout.rows
        worst, outcomes = rows.normalised(self.worst.clip(min=0)), rows.values(ahead)
        # Uncertain rewards and penalties leave a part that no probability accounts for.
        surplus = self.row_values - rows.total(worst * outcomes)
        noise = 1e-9 * rows.total(worst * np.abs(outcomes))
        surplus[(np.abs(surplus) <= noise) | np.isinf(surplus)] = 0
        paid = rows._replace(reward=rows.reward + rows.spread(surplus))
        return MDP(replace(self.layout, rows=paid), worst)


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


def step_by_step(models: list[MDP]) -> MDP:
    """One model, in which each step has the rows that it has in its own of these tables."""
    layout, parts = models[0].layout, []
    for step, model in enumerate(models):
        offered = layout.menu.selection.at(step, layout.end)
        rows, kept = model.layout.rows.take(offered.index)
        line = offered.line + step * layout.end
        parts.append((line, offered.index, rows.lengths, *rows[1:], model.mean[kept]))
    line, choice, lengths, target, reward, chance = map(np.concatenate, zip(*parts, strict=True))
    state, action = line % layout.end, layout.choices.action[choice]
    order = np.lexsort((action, state))
    rows, kept = Rows(starts_from_lengths(lengths), target, reward).take(order)
    choices = Choices(starts_of_runs(state[order]), action[order])
    menu = Menu.of(len(models), starts_of_runs(line), np.argsort(order), None)
    whole = Layout(layout.states, layout.actions, choices, rows, layout.floor, by_step=menu)
    return MDP(whole, chance[kept])

"""A rule's actions as the choices of a model, and the scores by which trees are searched."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from bayes_drrl.criteria.criterion import Criterion
from bayes_drrl.linear.ridge import RidgeStage
from bayes_drrl.logs.log import NO_ACTION
from bayes_drrl.planning.loops import made_finite
from bayes_drrl.planning.solution import Solution, chances_of
from bayes_drrl.planning.solve import Problem
from bayes_drrl.posteriors.posterior import require_posterior
from bayes_drrl.problem.selection import Selection
from bayes_drrl.support.arrays import Flags, Floats, Ints

_MOST_STEPS = 300


class RuleMenu:
    """The open choices of a problem. Where a rule's action is not one, practice goes on."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.layout = problem, problem.model.layout
        layout, states = self.layout, self.layout.end
        self.open = offered = problem.offered or layout.menu.selection
        self.line = line = offered.line
        self.state, self.action = line % states, layout.choices.action[offered.index]
        # A rule must not name an action that is barred in every state.
        self.is_closed = np.bincount(self.action + 1, minlength=len(layout.actions) + 1)[1:] == 0
        entry = layout.find_entries(self.state, self.action, line // states)
        tried = np.ones(len(line)) if layout.menu.evidence is None else layout.menu.evidence[entry]
        self.practice = (tried + 1e-12) / np.bincount(line, tried + 1e-12)[line]

    def _taken(self, action: Ints) -> tuple[Flags, Flags]:
        """The entries that the rule takes, and the lines that have one."""
        is_taken = self.action == action[self.state]
        return is_taken, np.bincount(self.line, is_taken, self.open.lines) > 0

    def following(self, action: Ints) -> Selection:
        """The chance of each choice, given the rule's action in each state."""
        is_taken, is_open = self._taken(action)
        share = np.where(is_open[self.line], is_taken, self.practice)
        kept = share > 0
        return Selection.of_entries(
            self.line[kept], self.open.index[kept], share[kept], self.open.lines
        )

    def valued(self, action: Ints, criterion: Criterion) -> Solution:
        """The rule that takes these actions, held."""
        return replace(self.problem, held=self.following(action)).solve(criterion)

    @cached_property
    def taking(self) -> list[Selection]:
        """`following`, for each action in every state."""
        actions = range(len(self.layout.actions))
        return [self.following(np.full(self.layout.end, each)) for each in actions]

    def advice(self, action: Ints) -> Selection:
        """The chance of each action by step. Practice is spelt out only under a ban."""
        lines = np.arange(self.problem.timing.steps * self.layout.end) % self.open.lines
        is_named = self._taken(action)[1] | bool(self.problem.offered and self.problem.limits)
        chances = chances_of(self.layout, self.following(action))
        return chances.take(np.where(is_named[lines], lines, -1))

    def scores(self, solution: Solution, visits: Floats) -> Floats:
        """(state, action): the advantage over practice under `solution`, times the `visits`."""
        layout, scores = self.layout, np.zeros((self.layout.end, len(self.layout.actions) + 1))
        for step, weight in enumerate(visits):
            now = self.line // layout.end == min(step, self.open.lines // layout.end - 1)
            state = self.state[now]
            q = made_finite(layout.choice_values(solution.row_values(step)))[self.open.index[now]]
            usual = np.bincount(state, q * self.practice[now], layout.end)
            scores[state, self.action[now]] += weight[state] * (q - usual[state])
        # Of trees that tie, the clearer one names no action that would not be taken.
        is_open = np.zeros(scores.shape, bool)
        is_open[self.state, self.action] = True
        scores -= 1e-6 * np.abs(scores).mean() * ~is_open
        scores[:, np.flatnonzero(self.is_closed)] = -np.abs(scores).sum() - 1e-300
        return np.ascontiguousarray(scores[:, :NO_ACTION])


def occupancy(solution: Solution) -> Floats:
    """(step, state) discounted visits in the mean model, roughly.

    Every state gets a trace, so that a rule is sensible where it does not expect to be.
    """
    layout, timing = solution.model.layout, solution.timing
    mix, rows = layout.mix(solution.match(layout).selection)[0], layout.rows
    stages, present = solution.model.stages(timing), solution.initial
    visits = np.full((timing.steps, layout.end), 1e-4 / layout.end)
    for step in range(timing.horizon or _MOST_STEPS):
        visits[step % timing.steps] += present
        stage = stages[step % timing.steps]
        entered = mix.at(step, layout.end).share_out(present, rows.size)
        if isinstance(stage, RidgeStage):
            arrived = stage.regression.arrivals @ (stage.regression.inverse @ entered)
        else:
            flow = rows.spread(entered) * require_posterior(stage).mean
            arrived = np.bincount(rows.next_state, flow, layout.end)
        present = timing.discount * arrived[: layout.end].clip(min=0)
        if present.sum() < 1e-3:
            break
    return visits

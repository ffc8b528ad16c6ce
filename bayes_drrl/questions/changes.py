"""Where a policy departs from current practice, and what each departure is worth."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_drrl.criteria.mean import Mean
from bayes_drrl.logs.log import NO_ACTION, Log, label_columns
from bayes_drrl.logs.tally import relabel
from bayes_drrl.planning.evaluator import Evaluator
from bayes_drrl.planning.solution import Solution
from bayes_drrl.planning.solve import Problem
from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.problem.policy import Policy
from bayes_drrl.problem.selection import Selection
from bayes_drrl.problem.timing import Timing
from bayes_drrl.support.arrays import Array, Flags, Floats, Ints, starts_of_runs
from bayes_drrl.support.errors import EndlessError
from bayes_drrl.validation.promise import Promise, require_promise

_MOST_STEPS = 1000  # Past it, the first step stands for all.


def changes(promise: Promise) -> pd.DataFrame:
    """The states in which the advice differs from practice, the most valuable change first.

    `worth` is the state's part of the gain in the model that planned the policy: how often practice
    is there, times what it loses there (the performance difference lemma). The parts add up to that
    model's gain, which is not the promise. `changed` is the share of the state's logged decisions
    that would change, most of them `in_place_of` one action. With a horizon,
    a line holds from `step` to `last_step`.

    Example:
        >>> most_valuable = bd.changes(promise).head(3)
    """
    return Departures.of(require_promise(promise)).changes()


@dataclass(frozen=True, eq=False)
class Departures:
    """A solution beside a log with the same codes. Arrays have an entry for each step and state."""

    solution: Solution
    log: Log

    @classmethod
    def of(cls, promise: Promise) -> "Departures":
        """Of a promise's own policy and log."""
        solution = promise.solution
        log = relabel(promise.log, solution.states, solution.actions)
        return cls(solution, log.take(log.action != NO_ACTION))

    @cached_property
    def _taken(self) -> sparse.csr_array:
        """(line, action) counts. Steps are told apart where the model tells them apart."""
        log, states = self.log, len(self.solution.states)
        steps = self.solution.model.layout.menu.steps
        step = log.step if steps > 1 and log.step is not None else 0 * log.state
        kept = step < steps
        places = ((step * states + log.state)[kept], log.action[kept])
        return sparse.csr_array((log.count[kept], places), shape=(steps * states, len(log.actions)))

    @cached_property
    def _own(self) -> Ints:
        return np.arange(self.solution.chances.lines) % self._taken.shape[0]

    @cached_property
    def _practice(self) -> Selection:
        taken = Selection.of_matrix(self._taken)
        return taken._replace(share=taken.share / self._taken.sum(axis=1)[taken.line])

    @cached_property
    def decisions(self) -> Floats:
        """How many were logged."""
        return self._taken.sum(axis=1)[self._own]

    @cached_property
    def usual(self) -> Ints:
        """The action logged most often."""
        return self._practice.likeliest()[self._own]

    @cached_property
    def changed(self) -> Floats:
        """The share of decisions that would change: the total variation distance from practice."""
        advice, width = self.solution.chances, len(self.log.actions)
        shared = advice.matrix(width).minimum(self._practice.matrix(width)[self._own])
        return (1 - shared.sum(axis=1)).round(9) * (np.diff(advice.start) > 0)

    def displaced(self, lines: Ints) -> Ints:
        """The logged action that would lose the most decisions."""
        width = len(self.log.actions)
        practice = self._practice.take(self._own[lines]).matrix(width)
        return Selection.of_matrix(
            practice - self.solution.chances.take(lines).matrix(width)
        ).likeliest()

    @property
    def changed_share(self) -> float:
        """The same, of all logged decisions."""
        return float(np.average(self.changed, weights=self.decisions))

    @property
    def worth(self) -> Floats:
        """See `changes`; NaN where practice has no total in the model."""
        return self._valued[0] * (self.changed > 0)

    @cached_property
    def occurs(self) -> Flags:
        """Where a decision was logged, and can come up."""
        return (self.decisions > 0) & (self._valued[1] | (not self.solution.timing.is_finite))

    @cached_property
    def _valued(self) -> tuple[Floats, Flags]:
        solution, model = self.solution, self.solution.model
        layout, timing = model.layout, solution.timing
        held = solution.match(layout).selection
        habit = Policy(solution.states, solution.actions, self._practice).match(layout).selection
        if timing.steps > _MOST_STEPS and len(set(model.stages(timing))) == 1:
            timing = Timing(min(timing.discount, 1 - 1 / timing.steps), None, timing.initial)
            held, habit = (each.at(0, layout.end) for each in (held, habit))
            if layout.by_step:
                model = replace(model, layout=replace(layout, by_step=None))  # type: ignore[type-var]
        try:
            valued, reach = Problem(model, timing, held).solve(Mean()), self._reach(habit, timing)
        except EndlessError:
            return np.full(len(self._own), np.nan), np.ones(len(self._own), bool)
        usual = [
            habit.at(step, layout.end).average(stage.layout.choice_values(valued.row_values(step)))
            for step, stage in enumerate(model.stages(timing))
        ]
        with np.errstate(invalid="ignore"):  # A trap is worth −∞ whatever is done there.
            worth = np.nan_to_num(reach * (valued.values - usual), nan=0.0, posinf=np.inf)
        repeats = solution.timing.steps // timing.steps
        return np.tile(worth.ravel() / repeats, repeats), np.tile(reach.ravel() > 0, repeats)

    def _reach(self, habit: Selection, timing: Timing) -> Floats:
        """The discounted occupancy of practice."""
        model = self.solution.model
        if isinstance(model, Posterior) and model.layout.mixing is None:
            evaluator = Evaluator(model, habit, timing, model.layout.rows_of(habit.index))
            return evaluator.occupancy(evaluator.mean)[:, 0]
        # Factors lead only to a few stand-ins for the logged states, so the log must say.
        visits, starts = self.decisions[: model.layout.end], self.log.start_counts
        length = np.inf if starts is None else visits.sum() / starts.sum()
        length = min(length, replace(timing, discount=timing.contraction).duration())
        length = length if length < 1e9 else 1.0
        return np.tile(visits / visits.sum() * length / timing.steps, (timing.steps, 1))

    def runs(self, wanted: Flags) -> tuple[Ints, Ints, Floats]:
        """The first and last line, and the worth, of each run of steps with one advice; ranked."""
        solution, states = self.solution, len(self.solution.states)
        lines = np.flatnonzero(wanted)
        lines = lines[np.argsort(lines % states, kind="stable")]
        if not len(lines):
            return lines, lines, np.empty(0)
        advice = solution.chances.average(np.sqrt(2.0 + np.arange(len(solution.actions))))
        start = starts_of_runs(lines - states * np.arange(len(lines)), advice[lines].round(9))
        first, last = lines[start[:-1]], lines[start[1:] - 1]
        worth = np.add.reduceat(self.worth[lines], start[:-1])
        order = np.lexsort((-self.decisions[first], -worth))
        return first[order], last[order], worth[order]

    def over(self, values: Floats, first: Ints, last: Ints) -> Floats:
        """Counts of each run: summed where they belong to steps."""
        states = len(self.solution.states)
        if self._taken.shape[0] == states:
            return values[first]
        totals = values.reshape(-1, states).cumsum(axis=0).ravel()
        return totals[last] - totals[first] + values[first]

    def changes(self) -> pd.DataFrame:
        """See `changes`."""
        solution, states = self.solution, len(self.solution.states)
        first, last, worth = self.runs(self.occurs & (self.changed > 0))
        named, advice = solution.model.layout.action_labels, solution.chances.take(first)
        columns: dict[str, Array] = label_columns(solution.states, first % states)
        if solution.timing.is_finite:
            columns = {"step": first // states, "last_step": last // states} | columns
        columns["action"] = named(solution.advised.ravel()[first])
        if len(advice.index) > advice.lines:
            columns["probability"] = np.maximum.reduceat(advice.share, advice.start[:-1])
        decisions = self.over(self.decisions, first, last)
        figures = {
            "in_place_of": named(self.displaced(first)),
            "changed": self.over(self.changed * self.decisions, first, last) / decisions,
            "worth": worth,
            "evidence": self.over(solution.backing.ravel(), first, last),
            "decisions": decisions,
        }
        return _beside(pd.DataFrame(columns), figures)

    def policy_table(self) -> pd.DataFrame:
        """The whole of `Solution.to_frame`, with the changes first."""
        solution = self.solution
        line = solution.chances.filled(Selection.single(np.array([NO_ACTION]))).line
        figures = {
            "usual": solution.model.layout.action_labels(self.usual[line]),
            "changed": (self.changed * self.occurs)[line],
            "worth": (self.worth * self.occurs)[line] + 0.0,
        }
        order = np.lexsort((-figures["worth"], figures["changed"] == 0))
        return _beside(solution.to_frame(), figures).iloc[order]


def _beside(frame: pd.DataFrame, more: dict[str, Array]) -> pd.DataFrame:
    """With more columns, which give way to a column of the state that has the same name."""
    return frame.assign(**{name + "_" * (name in frame): each for name, each in more.items()})

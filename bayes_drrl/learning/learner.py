"""Anything from a log to a policy."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, cast

import numpy as np

from bayes_drrl.criteria.criterion import Criterion
from bayes_drrl.criteria.mean import Mean
from bayes_drrl.fitting.fit import Fitting
from bayes_drrl.fitting.steps import by_step
from bayes_drrl.logs.log import NO_ACTION, Log
from bayes_drrl.planning.limits import NO_LIMITS, Limits
from bayes_drrl.planning.solution import Solution
from bayes_drrl.planning.solve import Planner, Problem
from bayes_drrl.posteriors.dirichlet import DirichletPosterior
from bayes_drrl.posteriors.posterior import Model
from bayes_drrl.problem.policy import Policy
from bayes_drrl.problem.timing import Timing
from bayes_drrl.support.checks import show
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables import labels

SEARCHING = 100  # About the `effort` of a search, for features or for a policy.


class Learner(ABC):
    """A way to choose a policy. `validate` runs it on the whole log, and again on parts of it.

    Attributes:
        chooses: Whether the policy depends on the log, so that it may have been lucky.
    """

    chooses: ClassVar[bool] = True

    @abstractmethod
    def learn(self, log: Log, timing: Timing) -> Solution:
        """The policy. A part of a log has all the states and actions of the whole."""

    @property
    def effort(self) -> float:
        """Its time for a log, in multiples of a table's. The less, the more often it is tried."""
        return np.inf

    def within(self, limits: Limits) -> "Learner":
        """A learner like this one that keeps to `limits`."""
        if limits:
            raise InputError(
                "forbid= and budget= would have no effect beside a given policy, or your own "
                "learner. Leave them out."
            )
        return self


@dataclass(frozen=True, eq=False)
class ModelBased(Learner):
    """Fit a model, and plan in it under a criterion."""

    fitting: Fitting
    criterion: Criterion | Planner
    limits: Limits = field(default=NO_LIMITS, kw_only=True)

    def within(self, limits: Limits) -> Learner:
        return replace(self, limits=limits)

    def problem(self, model: Model, timing: Timing) -> Problem:
        """What is to be solved in the fitted model."""
        return Problem(model, timing).within(self.limits)

    def learn(self, log: Log, timing: Timing) -> Solution:
        return self.problem(self.fitting(log), timing).solve(self.criterion)


@dataclass(frozen=True, eq=False)
class Tabular(ModelBased):
    """The same for Dirichlet rows, whose evidence may belong to steps.

    Attributes:
        steps_differ: None where the log's steps are not the problem's. Else whether the log shows
            that rows differ by step; see `by_step`.
    """

    steps_differ: bool | None = None

    @property
    def effort(self) -> float:
        return 1 if isinstance(self.criterion, Criterion) else SEARCHING

    def fitted(self, log: Log) -> DirichletPosterior:
        """All steps together."""
        return cast(DirichletPosterior, self.fitting(log))

    def by_step(self, pooled: DirichletPosterior, log: Log, timing: Timing) -> DirichletPosterior:
        """The model to plan in."""
        differ = self.steps_differ
        return pooled if differ is None else by_step(pooled, log, timing.steps, differ)

    def learn(self, log: Log, timing: Timing) -> Solution:
        model = self.by_step(self.fitted(log), log, timing)
        return self.problem(model, timing).solve(self.criterion)


@dataclass(frozen=True, eq=False)
class OwnFunction(Learner):
    """A user's function of a log, which gives a solution or else a model to plan in."""

    function: Callable[[Log], Any]
    criterion: Criterion | Planner
    limits: Limits = NO_LIMITS

    def within(self, limits: Limits) -> Learner:
        return replace(self, limits=limits)

    def learn(self, log: Log, timing: Timing) -> Solution:
        found = self.function(log)
        if hasattr(found, "refitted"):  # A ready model of `inference`.
            found = found.fit()
        if isinstance(found, Model):
            return Problem(found, timing).within(self.limits).solve(self.criterion)
        super().within(self.limits)  # It refuses limits, since the policy is already made.
        wanted = (timing.discount, timing.horizon)
        if not isinstance(found, Solution) or (found.discount, found.horizon) != wanted:
            raise InputError(
                "The function must give a Solution with the same discount and horizon, or a model."
            )
        return replace(found, timing=timing.on(found.model.layout))


@dataclass(frozen=True, eq=False)
class Fixed(Learner):
    """A given rule. Its values are those of the mean model, with practice where it is silent."""

    policy: Policy
    fitting: Fitting
    chooses = False

    def learn(self, log: Log, timing: Timing) -> Solution:
        timing.require_steps(self.policy.steps, "The policy")
        chances = self.policy.at(log.states)
        action = labels.find(log.actions, self.policy.actions)[chances.index]
        if (action == labels.MISSING).any():
            unknown = show(self.policy.actions[chances.index[action.argmin()]])
            raise InputError(f"The policy takes the action {unknown}, which was never logged.")
        rule = Policy(log.states, log.actions, chances._replace(index=action))
        fitting = self.fitting
        allowed: dict[Any, list[Any]] = {}
        if fitting.features is None:
            state = chances.line % len(log.states)
            is_free = np.isin(state, log.state[log.action != NO_ACTION])
            pairs = np.unique(np.column_stack([state, action])[is_free], axis=0).T
            for name, taken in zip(log.states[pairs[0]], log.actions[pairs[1]], strict=True):
                allowed.setdefault(name, []).append(taken)
            fitting = replace(fitting, allowed=allowed)
        model = fitting(log)
        whole = replace(rule, chances=rule.chances.filled(Policy.of_log(log).chances))
        solution = Problem(model, timing, whole.match(model.layout).selection).solve(Mean())
        lines = np.arange(solution.chances.lines) % chances.lines
        return replace(solution, chances=rule.chances.take(lines), criterion="a given rule")

"""Find the best policy of a model under a criterion, or the value of a given one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from bayes_drrl.criteria.criterion import Backup, Criterion, Task, prepare
from bayes_drrl.criteria.mean import Mean
from bayes_drrl.planning.average import long_run
from bayes_drrl.planning.bellman import Bellman
from bayes_drrl.planning.choosing import Choosing, Held, greedy
from bayes_drrl.planning.dynamic import backward_induction, fixed_point, warm_start
from bayes_drrl.planning.evaluator import followable
from bayes_drrl.planning.limits import NO_LIMITS, Budget, Forbid, Limits
from bayes_drrl.planning.loops import made_finite
from bayes_drrl.planning.nature import Nature
from bayes_drrl.planning.pricing import Pricing
from bayes_drrl.planning.solution import Solution, chances_of
from bayes_drrl.posteriors.posterior import Model, require_model, require_posterior
from bayes_drrl.problem.selection import Selection
from bayes_drrl.problem.stated import Rule
from bayes_drrl.problem.timing import Initial, Timing
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats
from bayes_drrl.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Problem:
    """What is to be solved, whatever the criterion.

    Attributes:
        held: The chance of each choice, where the policy is given.
        offered: The choices that may be made, where they are not all of the model's.
        limits: See `within`, which sets them.
        charge: Taken off the value of each row.
        guess: Values near the answer, to start from.
    """

    model: Model
    timing: Timing
    held: Selection | None = None
    offered: Selection | None = None
    tol: float = 1e-6
    limits: Limits = NO_LIMITS
    charge: Floats | None = None
    guess: Floats | None = None

    def within(self, limits: Limits) -> "Problem":
        """With only the choices that are not forbidden, and any budget."""
        if not limits:
            return self
        if self.held is not None:
            raise InputError("forbid= and budget= would have no effect beside a given policy.")
        model, offered = limits.permitted(self.model)
        return replace(self, model=model, offered=offered or self.offered, limits=limits)

    def solve(self, criterion: "Criterion | Planner") -> Solution:
        """See `solve`."""
        budget = self.limits.budget
        if budget and self.timing.average:
            raise InputError("A budget needs a discount or a horizon, not average=True.")
        if isinstance(criterion, Planner):
            if self.timing.average:
                raise InputError(f"{criterion!r} needs a discount or a horizon, not average=True.")
            return criterion.plan(self)
        if not isinstance(criterion, Criterion):
            raise InputError(
                f"solve takes a criterion, such as VaR() or Mean(), not {criterion!r}."
            )
        if budget and self.model.layout.mixing is not None:
            raise InputError(
                "With features, a budget can be met only by a decision tree. Plan with Rules (or "
                "--rules), or else group the measurements into labelled states."
            )
        if budget:

            def solved(criterion: Criterion, **changes: Any) -> tuple[Solution, Selection]:
                return replace(self, limits=NO_LIMITS, **changes)._iterated(criterion)

            problem = (require_posterior(self.model), self.timing, self.tol, solved)
            return Pricing(*problem, criterion, budget, self.limits.is_strict).solve()
        return self._iterated(criterion)[0]

    def _iterated(self, criterion: Criterion) -> tuple[Solution, Selection]:
        """The solution whatever the budget, with its chance of each of the model's choices."""
        model, timing, states = self.model, self.timing, self.model.layout.end
        what, size = f"{timing.steps:,} steps of {states:,} states", 40 * states + 100
        checks.fits_in_memory(what, size * timing.steps, "Use a discount in place of the horizon.")
        widest = 1 if self.held is None else int(np.diff(self.held.start).max())
        task = Task(timing.steps * widest, self._pilot)
        stages = model.stages(timing)
        backups = {stage: self._prepared(criterion, stage, task) for stage in dict.fromkeys(stages)}
        by_step = [backups[stage] for stage in stages]
        relative = None
        if timing.average:
            result, relative = long_run(partial(self._operator, by_step[0], 0), self.tol)
        elif timing.is_finite:
            tol = self.tol if len(backups) == 1 and not self._varies else None
            result = backward_induction(self._operators(by_step), timing, states, tol)
        else:
            backup = by_step[0]

            def guide() -> Bellman:
                return self._operator(self._prepared(backup.guide or Mean(), stages[0], task), 0)

            is_near = self.guess is not None and not timing.is_episodic
            start = np.array(self.guess) if is_near else warm_start(backup, guide, timing)
            result = fixed_point(self._operator(backup, 0), timing, start, self.tol)
        solution = Solution(
            model.states,
            model.actions,
            chances_of(model.layout, result.selection),
            model,
            repr(criterion),
            model.meaning or criterion.meaning,
            timing.on(model.layout),
            result.values,
            float(result.error),
            result.sweeps,
            Nature(by_step, relative, self._choosing),
            is_held=self.held is not None,
            ban=model.layout.extend and self.limits.ban(model.actions),
        )
        return solution, result.selection

    def _prepared(self, criterion: Criterion, model: Model, task: Task) -> Backup:
        return prepare(criterion, model, task).shifted(
            None if self.charge is None else -self.charge
        )

    @cached_property
    def _open(self) -> Selection | None:
        by_step = self.model.layout.by_step
        offered = self.offered or (by_step and by_step.selection)
        if offered is not None:
            self.timing.require_steps(offered.lines // self.model.layout.end, "The model")
        return offered

    def _operator(self, backup: Backup, step: int, discount: float | None = None) -> Bellman:
        return Bellman(backup, discount or self.timing.contraction, self._choosing(backup, step))

    def _choosing(self, backup: Backup, step: int) -> Choosing:
        states = backup.layout.end
        if self.held is not None:
            return Held(backup, self.held.at(step, states))
        return greedy(backup, self._open and self._open.at(step, states))

    def _operators(self, backups: list[Backup]) -> Callable[[int], Bellman]:
        """One operator serves steps that are alike, so that it can go on skipping rows."""
        make = lru_cache(1)(self._operator)
        return lambda step: make(backups[step], step * self._varies)

    @cached_property
    def _varies(self) -> bool:
        given = self.held or self._open
        return given is not None and given.lines > self.model.layout.end

    def _pilot(self, criterion: Criterion) -> Floats:
        solution, layout = self.solve(criterion), self.model.layout
        following = made_finite(solution.following(0))
        return layout.rows.values(layout.ahead(following, self.timing.discount))


class Planner(ABC):
    """A way to a policy that no single Bellman operator gives."""

    @abstractmethod
    def plan(self, problem: Problem) -> Solution:
        """Find the policy, by solving the problem under criteria of its own or otherwise.

        It must meet the problem's budget, or refuse it.
        """


def solve(
    model: Model,
    criterion: Criterion | Planner,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    initial: Initial | None = None,
    policy: Rule | None = None,
    forbid: Forbid | None = None,
    budget: Budget | None = None,
    tol: float = 1e-6,
) -> Solution:
    """Solve the (robust) MDP: the policy that is best when every row is valued by `criterion`.

    It is robust dynamic programming (Iyengar, 2005; Nilim and El Ghaoui, 2005), with the criterion
    in place of the worst case.

    Args:
        model: An `MDP` or a posterior.
        criterion: Such as `VaR()`, `Mean()` or `KLBall(0.1)`.
        discount: In [0, 1]. It may be 1 where episodes end, and is 1 by default given a horizon.
        horizon: The number of steps, where it is finite.
        average: In place of both: the values are the reward per step in the long run.
        initial: Maps states to their probabilities at the start. By default those of the logged
            episodes' first states, else uniform.
        policy: Anything that `evaluate` takes. It is then held, so that the objective is its own
            value under the criterion, and `worst_case_model` is the model that it must fear.
        forbid: What must never be chosen: a list of actions; {state: [actions]}; or a function of
            a state and an action that is true for those.
        budget: A limit on what the policy uses, in the mean model. The policy may be randomised.
        tol: The relative error allowed in each state, beside the values and rewards that lie ahead
            of it under the policy. A huge penalty that the policy avoids does not loosen it.
            Quadrature and cvxpy add their own error, about 1e-7 of a row's range at each step.

    Raises:
        ConvergenceError: If `tol` cannot be reached.
        EndlessError: If there is no discount, and a loop pays for ever, or the start cannot avoid
            one that costs for ever. Other states that cannot avoid it are worth −∞.

    Example:
        >>> robust = bd.solve(model, bd.L1Ball(0.1), discount=0.9)
        >>> robust.act([0, 7]).tolist()
        [0, 1]
    """
    timing = Timing.of(require_model(model).states, discount, horizon, initial, average)
    held = None if policy is None else followable(policy, model.layout, timing)[0]
    problem = Problem(model, timing, held, tol=checks.level("tol", tol))
    return problem.within(Limits(forbid, budget)).solve(criterion)

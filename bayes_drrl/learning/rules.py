"""A policy that people can read: the best shallow decision tree in a fitted model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_drrl.criteria.criterion import Criterion
from bayes_drrl.criteria.mean import Mean
from bayes_drrl.learning.rule_menu import RuleMenu, occupancy
from bayes_drrl.learning.small_trees import every_tree, is_small, returns_of
from bayes_drrl.learning.thrift import Thrift
from bayes_drrl.learning.tree import Tree
from bayes_drrl.learning.tree_search import TreeSearch
from bayes_drrl.logs.columns import Column, columns_of, find_rows, values_of
from bayes_drrl.logs.log import NO_ACTION
from bayes_drrl.planning.cases import Cases
from bayes_drrl.planning.limits import BudgetError
from bayes_drrl.planning.solution import Solution, of_actions
from bayes_drrl.planning.solve import Planner, Problem
from bayes_drrl.problem.selection import Selection
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Array, Floats, Ints
from bayes_drrl.support.errors import ConvergenceError, EndlessError, InputError
from bayes_drrl.support.notebook import card

_MOST_VALUED = 12  # Trees, each a policy evaluation. Under a budget, a search gives three.


class _Valued(NamedTuple):
    tree: Tree
    solution: Solution
    visits: Floats
    spending: Solution | None
    excess: float

    @property
    def merit(self) -> tuple[float, float]:
        """Meeting the budget comes first."""
        return -self.excess, self.solution.objective


@dataclass(frozen=True)
class Rules(Planner):
    """Plan for a decision tree over the state's columns, which is the same at every step.

    The loss of a policy is the sum, over the states that it visits, of its actions' disadvantages.
    So the tree with the best sum is found, valued in the model, and found again under its own
    visits and values. Of all the trees met, the one of the highest value is kept. Where
    states are few, every tree is tried too. Under a `Budget`, the best that meets it is kept.

    Each search is the policy learning of Athey and Wager (2021).

    Args:
        depth: The most questions asked of one case.
        criterion: By which trees are valued.
        columns: Those of the whole log, where the model has only a part of it. `validate` sets it.

    Example:
        >>> rules = bd.validate(log, bd.Rules(depth=1), discount=0.9).solution.rules
    """

    depth: int = 2
    criterion: Criterion = field(default_factory=Mean)
    columns: Sequence[Column] | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        checks.whole("depth", self.depth, low=0)
        if not isinstance(self.criterion, Criterion):
            raise InputError(f"Rules takes a criterion, such as Mean(), not {self.criterion!r}.")

    def plan(self, problem: Problem) -> "RuleSolution":
        if problem.held is not None:
            raise InputError("Rules finds a policy of its own. Leave policy= out.")
        columns = self.columns or columns_of(problem.model.states)
        values = values_of(columns, problem.model.states)
        limits, budget = problem.limits, problem.limits.budget
        problem = replace(problem, limits=replace(limits, budget=None))
        menu, search = RuleMenu(problem), TreeSearch(columns, values)
        thrift = budget and Thrift(budget, menu, search, self.depth)
        free, met = problem.solve(self.criterion), set()
        valued: list[_Valued] = []
        waiting: list[_Valued] = []

        def value(tree: Tree) -> None:
            if (key := (action := tree.decide(values)).tobytes()) not in met:
                met.add(key)
                with suppress(EndlessError, ConvergenceError):
                    own = menu.valued(action, self.criterion)
                    spending = thrift.spending(action) if thrift else None
                    excess = thrift.excess(spending) if thrift and spending else 0.0
                    valued.append(_Valued(tree, own, occupancy(own), spending, excess))
                    waiting.append(valued[-1])

        value(search.best(menu.scores(free, occupancy(free)), self.depth))
        if thrift:
            value(thrift.thriftiest())
        while waiting and len(met) < _MOST_VALUED * (3 if thrift else 1):
            waiting.sort(key=lambda each: each.merit)
            tree, solution, visits, spending, _ = waiting.pop()
            for guide in (solution, free):
                scores = menu.scores(guide, visits)
                found = (
                    thrift.around(tree, spending, scores, visits)
                    if thrift and spending
                    else [search.best(scores, self.depth)]
                )
                for each in found:
                    value(each)
        questions = [each for ladder in search.ladders for each in ladder]
        if menu.open.lines == len(free.states) and is_small(free, len(questions), self.depth):
            every = every_tree(questions, values, len(free.actions), self.depth)
            trees = [tree for key, tree in every.items() if not any(compress(key, menu.is_closed))]
            taken = np.array([tree.decide(values) for tree in trees])
            returns = returns_of(taken, menu.taking, free)
            if thrift:
                returns[thrift.are_over(taken)] = -np.inf
            value(trees[int(np.argmax(returns >= returns.max() - 1e-9 * abs(returns.max())))])
        if not valued:
            raise EndlessError(
                f"No rule of depth {self.depth} was found that has a finite return. Use a deeper "
                f"one, a horizon, or a discount below 1."
            )
        tree, best, visits, _, excess = max(valued, key=lambda each: each.merit)
        if budget and excess and limits.is_strict:
            raise BudgetError(
                f"No rule of depth {self.depth} was found that meets the budget of "
                f"{budget.limit:g}. Raise the limit, or the depth."
            )
        parts = {each.name: getattr(best, each.name) for each in fields(best)}
        parts |= {"chances": menu.advice(tree.decide(values)), "criterion": f"Rules({self.depth})"}
        parts["ban"] = problem.limits.ban(free.actions)
        shares = visits.sum(axis=0) / visits.sum()
        loss = max(free.objective - best.objective, 0.0)
        return RuleSolution(
            **parts, tree=tree.weighed(values, shares), columns=columns, gives_up=loss
        )


@dataclass(frozen=True, eq=False, repr=False)
class RuleSolution(Solution):
    """A solution whose policy is a decision tree. It acts in any case whose columns it can read.

    Attributes:
        gives_up: What the best policy of any shape, with no budget, is worth in the same model
            beyond `objective`. It has more room to be lucky, so the real loss is as a rule smaller.
    """

    tree: Tree
    columns: Sequence[Column]
    gives_up: float

    @property
    def state_columns(self) -> Sequence[Column]:
        return self.columns

    @property
    def rules(self) -> str:
        """The tree as text, in the user's columns and units."""
        lines = list(self.tree.lines(self.columns, self.actions))
        if (self.advised != self.tree.decide(values_of(self.columns, self.states))).any():
            lines.append(
                "Where that action has no evidence or is barred, current practice goes on."
            )
        return "\n".join(lines)

    def act(self, states: Cases, step: int = 0) -> Array:
        return self.model.layout.action_labels(self._decide(states)[self.timing.position(step)])

    def at(self, states: pd.Index) -> Selection:
        if states is self.states or states.equals(self.states):
            return self.chances
        return of_actions(self._decide(states).ravel())

    def _decide(self, states: Cases) -> Ints:
        """(step, case). A state of the model keeps its exception to the rule, if it has one."""
        values, own = values_of(self.columns, states), values_of(self.columns, self.states)
        action = self.tree.decide(values)
        if self.ban or self.untried:
            is_open = ~self._barred(states)
            other = np.where(is_open.sum(axis=1) == 1, is_open.argmax(axis=1), NO_ACTION)
            action = np.where(is_open[np.arange(len(action)), action], action, other)
        action = np.tile(action, (self.steps, 1))
        if len(odd := np.flatnonzero((self.advised != self.tree.decide(own)).any(axis=0))):
            found = find_rows([each[odd] for each in own], values)
            action[:, found >= 0] = self.advised[:, odd[found[found >= 0]]]
        return action

    def _repr_html_(self) -> str:
        return card(
            repr(self),
            [self.meaning],
            pd.DataFrame({"rule": self.rules.replace("  ", "\u00a0\u00a0").splitlines()}),
        )

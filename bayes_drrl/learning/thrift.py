"""Decision trees under a budget: the search puts a price on use (Lagrangian relaxation).

A tree is no lottery, so some of the budget is as a rule left over.
"""

from dataclasses import replace

import numpy as np

from bayes_drrl.criteria.mean import Mean
from bayes_drrl.learning.rule_menu import RuleMenu, occupancy
from bayes_drrl.learning.small_trees import returns_of
from bayes_drrl.learning.tree import Tree
from bayes_drrl.learning.tree_search import TreeSearch
from bayes_drrl.planning.limits import Budget
from bayes_drrl.planning.solution import Solution
from bayes_drrl.planning.usage import net_use, rounding_unit, usage_model
from bayes_drrl.posteriors.posterior import require_posterior
from bayes_drrl.support.arrays import Flags, Floats, Ints

_MOST_PRICES = 8


class Thrift:
    """The same problem as that of the `menu`, with savings in place of rewards."""

    def __init__(self, budget: Budget, menu: RuleMenu, search: TreeSearch, depth: int) -> None:
        problem, self._search, self._depth = menu.problem, search, depth
        use = net_use(budget, menu.layout)
        model = usage_model(require_posterior(problem.model), use)
        self._menu = RuleMenu(replace(problem, model=model, tol=1e-9))
        # With no discount, the thriftiest policy might be one that never ends.
        timing = problem.timing
        ending = replace(timing, discount=timing.pace) if timing.is_episodic else timing
        self._least = replace(self._menu.problem, timing=ending).solve(Mean())
        self._limit = budget.limit * (not budget.per_decision) + 1e-7 * rounding_unit(budget, use)

    def spending(self, action: Ints) -> Solution:
        """The rule that takes these actions, valued by what it saves."""
        return self._menu.valued(action, Mean())

    def excess(self, spending: Solution) -> float:
        """What a rule uses beyond the limit; 0 if it meets it."""
        return max(-spending.objective - self._limit, 0.0)

    def are_over(self, taken: Ints) -> Flags:
        """For (rule, state) actions, where states are few."""
        like = replace(self._least, timing=self._menu.problem.timing.on(self._menu.layout))
        return -returns_of(taken, self._menu.taking, like) > self._limit

    def thriftiest(self) -> Tree:
        """The tree that is nearest to the policy of least use."""
        scores = self._menu.scores(self._least, occupancy(self._least))
        return self._search.best(scores, self._depth)

    def around(self, tree: Tree, spending: Solution, scores: Floats, visits: Floats) -> list[Tree]:
        """The best trees on either side of the limit, were use linear about `tree`."""
        values, states = self._search.values, np.arange(len(scores))
        savings = self._menu.scores(spending, visits)
        needed = savings[states, tree.decide(values)].sum() - spending.objective - self._limit

        def best(priced: Floats) -> tuple[Tree, float, float]:
            taken = (found := self._search.best(priced, self._depth)).decide(values)
            return found, scores[states, taken].sum(), savings[states, taken].sum()

        if (over := best(scores))[2] >= needed:
            return [over[0]]
        under = best(savings)
        for _ in range(_MOST_PRICES * bool(under[2] >= needed)):
            price = (over[1] - under[1]) / (under[2] - over[2])  # At which the two tie.
            if (
                not over[2] < (new := best(scores + price * savings))[2] <= under[2]
                or new[1] <= under[1]
            ):
                break
            over, under = (over, new) if new[2] >= needed else (new, under)
        # No price finds a part of a group that is worth more than any other, but is too large.
        filled = self._search.within(under[0], self._depth, scores, savings, under[2] - needed)
        return [filled, under[0], over[0]]

"""Meet a budget by pricing its use (Lagrangian relaxation; Altman, 1999).

The price is raised until the best policy's use crosses the limit. The policies on either side are
then mixed by their occupancies, which spends the budget exactly. Under `Mean`, in a model with no
unseen outcome, that solves the linear programme. Otherwise the budget is still met and the policy
is valued exactly, but a better one may exist.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_drrl.criteria.criterion import Criterion
from bayes_drrl.criteria.mean import Mean
from bayes_drrl.planning.chain import Chain
from bayes_drrl.planning.evaluator import Evaluator
from bayes_drrl.planning.limits import Budget, BudgetError
from bayes_drrl.planning.solution import Solution
from bayes_drrl.planning.usage import net_use, rounding_unit, usage_model, with_practice
from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.problem.selection import Selection
from bayes_drrl.problem.timing import Timing
from bayes_drrl.support.arrays import Floats
from bayes_drrl.support.figures import figure

_PROBES, _MOST_PRICES = 4, 60
_ROUGH = 1e-3  # The gap that is left where the search is not exact anyway.


class Offer(NamedTuple):
    """The best policy at one price. `excess` is its use beyond the limit."""

    price: float
    selection: Selection
    occupancy: Floats
    excess: float
    value: float
    values: Floats


@dataclass(frozen=True, eq=False)
class Pricing:
    """The search for the price.

    Attributes:
        solved: Solves the problem under a criterion with no budget, given changes to its fields.
    """

    model: Posterior
    timing: Timing
    tol: float
    solved: Callable[..., tuple[Solution, Selection]]
    criterion: Criterion
    budget: Budget
    is_strict: bool

    def solve(self) -> Solution:
        """The best policy found within the budget, with its values under the criterion."""
        free, chosen = self.solved(self.criterion)
        tried = [self._offer(0.0, free, chosen)]
        slack = 1e-8 * rounding_unit(self.budget, self._net) * tried[0].occupancy.sum()
        if tried[0].excess <= slack:
            return free
        over, under = self._bracket(tried, slack)
        if under.excess > slack and self.is_strict:
            raise BudgetError(self._impossible(under))
        if under.excess <= slack:
            over, under = self._search(over, under, tried, slack)
        return self._held(_mixed(over, under), tried[-1])

    def _bracket(self, tried: list[Offer], slack: float) -> tuple[Offer, Offer]:
        """An offer on either side of the limit. If a few prices find none, the thriftiest."""
        paid = self.model.mean_reward
        price = float(np.std(paid) / (4 * np.std(self._net) or np.inf)) or 1.0
        for _ in range(_PROBES):
            tried.append(self._priced(price, tried[-1]))
            if tried[-1].excess <= slack:
                return tried[-2], tried[-1]
            price = min(1.02 * self._root(tried), 16 * price)
            price = price if price > tried[-1].price else 8 * tried[-1].price
        thrifty = self._offer(0.0, *self.solved(Mean(), model=self._usage))
        value = self._held(thrifty.selection, tried[-1]).objective
        return tried[-1], thrifty._replace(price=np.inf, value=value)

    def _search(
        self, over: Offer, under: Offer, tried: list[Offer], slack: float
    ) -> tuple[Offer, Offer]:
        """By interpolating the excess, which is fast where it is smooth; else by cutting planes."""
        is_exact = isinstance(self.criterion, Mean) and self.model.layout.floor is None
        tol = self.tol / 2 if is_exact else _ROUGH
        is_new = True
        for _ in range(_MOST_PRICES):
            fall = over.excess - under.excess
            value = under.value - under.excess * (over.value - under.value) / fall
            size = abs(value) if is_exact else abs(tried[0].value - value)
            allowed = tol * size + 1e-12 * abs(tried[0].value)
            # No policy within the budget is worth more than any price's Lagrangian.
            gap = min(each.value - each.price * each.excess for each in tried) - value
            if not is_exact:  # Nature also acts on the priced use, so only the prices bound it.
                gap = (under.price - over.price) * max(min(over.excess, -under.excess), slack)
            if gap <= allowed or under.price - over.price <= 1e-9 * over.price:
                break
            price = (over.value - under.value) / fall
            if not is_exact and not (is_new and over.price < price < under.price):
                middle = (over.price + under.price) / 2
                price = middle if middle < np.inf else max(price, 4 * over.price) or 1.0
            if is_new and over.price < (root := self._root(tried)) < under.price:
                price = root
            tried.append(offer := self._priced(price, tried[-1]))
            is_new = min(abs(offer.excess - each.excess) for each in (over, under)) > slack
            over, under = (offer, under) if offer.excess > slack else (over, offer)
        return over, under

    def _root(self, tried: list[Offer]) -> float:
        """The price at which the last offers point to no excess, by inverse interpolation.

        Use falls about exponentially towards that of the cheapest actions, so it is taken in logs,
        down to one state's share of it.
        """
        free, states = tried[0], self.model.layout.end
        room = self._spare(free) * (1 + 1 / states) - free.excess
        excess, price = np.array([(each.excess, each.price) for each in tried[-3:]]).T
        gauge = np.log1p(excess / room) if 0 < room > -excess.min() else excess
        if len(np.unique(gauge)) < len(gauge):
            return np.inf
        others = [np.delete(gauge, k) for k in range(len(gauge))]
        return float(
            price @ [np.prod(rest / (rest - own)) for own, rest in zip(gauge, others, strict=True)]
        )

    def _spare(self, offer: Offer) -> float:
        """What it uses beyond the cheapest action of each state."""
        used = offer.selection.average(self._net).reshape(-1, self.model.layout.end)
        return float(offer.occupancy @ (used - self._least).ravel())

    @cached_property
    def _usage(self) -> MDP:
        return usage_model(self.model, self._net)

    @cached_property
    def _net(self) -> Floats:
        return net_use(self.budget, self.model.layout)

    @cached_property
    def _least(self) -> Floats:
        return np.minimum.reduceat(self._net, self.model.layout.choices.start[:-1])

    def _held(self, selection: Selection, near: Offer) -> Solution:
        return self.solved(self.criterion, held=selection, guess=near.values)[0]

    def _priced(self, price: float, near: Offer) -> Offer:
        found = self.solved(self.criterion, charge=price * self._net, guess=near.values)
        return self._offer(price, *found)

    def _occupancy(self, chosen: Selection) -> Floats:
        timing, occupancy = self.timing, np.zeros(chosen.lines)
        if timing.is_finite or timing.is_episodic:
            usage = self._usage
            evaluator = Evaluator(usage, chosen, timing, usage.layout.rows_of(chosen.index))
            reached = evaluator.occupancy(evaluator.mean).ravel()
        else:  # Copies of the rows would crowd the model's own out of the cache.
            model = self.model if self.model.layout.floor is None else self._usage
            chain = Chain.of(layout := model.layout, chosen, model.mean[None], timing.discount)
            reached = chain.occupancy(timing.start(layout.states, layout.initial), 1e-7)[0]
        occupancy[: len(reached)] = reached.clip(min=0)
        return occupancy

    def _offer(self, price: float, solution: Solution, chosen: Selection) -> Offer:
        occupancy = self._occupancy(chosen)
        net = float(occupancy @ chosen.average(self._net))
        excess = net - self.budget.limit * (not self.budget.per_decision)
        return Offer(
            price, chosen, occupancy, excess, solution.objective + price * net, solution.values[0]
        )

    def _impossible(self, least: Offer) -> str:
        budget, excess = self.budget, least.excess
        if budget.per_decision:
            decides = with_practice(self.model.layout, np.ones(len(self._net)))
            excess /= least.occupancy @ least.selection.average(decides)
        each = " a decision" * budget.per_decision
        return (
            f"No policy can meet the budget of {budget.limit:g}{each}: the thriftiest one uses "
            f"{figure(budget.limit + excess, beside=budget.limit)}. Raise the limit."
        )


def _mixed(over: Offer, under: Offer) -> Selection:
    """The one policy whose occupancy is the mixture of theirs that has no excess."""
    part = float(np.clip(-under.excess / max(over.excess - under.excess, 1e-300), 0, 1))
    first, second = part * over.occupancy, (1 - part) * under.occupancy
    share = (first / (first + second).clip(1e-300)).round(12)
    entries = [
        (each.line, each.index, each.share * weight[each.line])
        for each, weight in ((over.selection, share), (under.selection, 1 - share))
    ]
    line, choice, chance = map(np.concatenate, zip(*entries, strict=True))
    return Selection.of_entries(
        line[chance > 0], choice[chance > 0], chance[chance > 0], len(share)
    )

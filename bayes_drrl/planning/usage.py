"""What choices use of a budget, as a model in which that is the cost."""

from dataclasses import replace

import numpy as np

from bayes_drrl.logs.log import NO_ACTION
from bayes_drrl.planning.limits import Budget
from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.problem.layout import Layout
from bayes_drrl.support.arrays import Floats


def net_use(budget: Budget, layout: Layout) -> Floats:
    """The use of each choice, less what a decision is allowed."""
    used = budget.amounts(layout.states, layout.actions, layout.choice_state, layout.choices.action)
    return with_practice(layout, used - budget.limit * budget.per_decision)


def rounding_unit(budget: Budget, use: Floats) -> float:
    """The size of use against which rounding is judged. One huge amount must not set it."""
    sizes = np.abs(use[use != 0])
    least = max(abs(budget.limit), sizes.min(initial=np.inf))
    return float(min(sizes.max(initial=0), 100 * least))


def with_practice(layout: Layout, amount: Floats) -> Floats:
    """Where practice goes on, it has the mean over the state's logged actions."""
    state, acts = layout.choice_state, layout.choices.action != NO_ACTION
    weight = acts * (1.0 if layout.evidence is None else layout.evidence)
    usual = np.bincount(state, weight * amount) / np.bincount(state, weight).clip(1e-300)
    return np.where(acts, amount, usual[state])


def usage_model(model: Posterior, use: Floats) -> MDP:
    """The mean model, paying −`use`. Unseen outcomes are left out: they would hide later use."""
    layout, rows = model.layout, model.layout.rows
    is_seen = rows.next_state != layout.unseen
    chance = model.mean * (is_seen | rows.spread(rows.total(model.mean * is_seen) == 0))
    mixing = layout.mixing and layout.mixing._replace(payoff=-use)
    paid = 0 * rows.reward if mixing else rows.spread(-use)
    rows = rows._replace(next_state=rows.next_state.clip(max=layout.end), reward=paid)
    return MDP(replace(layout, rows=rows, floor=None, mixing=mixing), rows.normalised(chance))

"""How held-out transitions correct a model's value of a policy.

For any values v, the policy's true return is initial·v plus the expected Bellman residuals of v,
summed over the policy's true occupancy. Residuals are measured on held-out transitions, and the
occupancy comes from the whole log. The error left is the product of the errors of v and of the
occupancy, so the estimate is doubly robust.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayes_drrl.assessment.following import Follower, rows_used
from bayes_drrl.assessment.plans import Plan
from bayes_drrl.data import labels
from bayes_drrl.data.log import Log
from bayes_drrl.posteriors.dirichlet import DirichletPosterior
from bayes_drrl.posteriors.factors import FactorPosterior
from bayes_drrl.posteriors.layout import Layout
from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.support.arrays import Flags, Floats, Ints

_MOST_STANDING_IN = 10  # How many times its own occupancy a row may answer for.


class Influence(NamedTuple):
    """The return is about initial·`value` + Σ count·`effect`, were the sum over the whole log.

    Attributes:
        effect: What each of the scored lines adds, for one transition.
        worst: The least that one transition could add, with the worst logged outcome.
        best: The most, with the best.
        forfeit: What the return would lose if rows that no held-out data can answer for had the
            worst outcome.
        plain: The return in the model of the whole log, with no correction.
    """

    value: Floats
    effect: Floats
    worst: float
    best: float
    forfeit: float
    plain: float = np.nan


class Regressor:
    """Least squares of anything about a log's transitions on the rows that they came from.

    Attributes:
        choice: Of each transition, or -1 where the layout does not allow it.
        visits: The number of transitions of each choice.
    """

    def __init__(self, layout: Layout, log: Log) -> None:
        action = labels.find(layout.actions, log.actions)[log.action]
        self.choice = layout.find_choices(log.state, action)
        self.count = np.where(self.choice >= 0, log.count, 0.0)
        self.visits = np.bincount(self.choice.clip(min=0), self.count, len(layout.choices.action))
        self.weights = None if layout.mixing is None else layout.mixing.weights
        if self.weights is not None:
            from scipy.sparse.linalg import splu

            gram = self.weights.T @ (sparse.diags_array(self.visits) @ self.weights)
            self._solve = splu((gram + 0.01 * sparse.eye_array(gram.shape[0])).tocsc()).solve

    def by_row(self, totals: Floats) -> Floats:
        """Φᵀ`totals`: amounts of the choices, shared out to their rows."""
        return totals if self.weights is None else totals @ self.weights

    def per_visit(self, totals: Floats) -> Floats:
        """φᵀΛ⁻¹`totals` for every choice; in a table, each row's total over its visits."""
        if self.weights is None:
            return np.divide(totals, self.visits, np.zeros_like(totals), where=self.visits > 0)
        return self.weights @ self._solve(totals)

    def residual(self, target: Floats, lines: Ints) -> Floats:
        """What the state and action do not explain of `target`, given on all counted `lines`."""
        choice = self.choice[lines]
        totals = np.bincount(choice, self.count[lines] * target, len(self.visits))
        return target - self.per_visit(self.by_row(totals))[choice]


class Setting(NamedTuple):
    """What is the same for every policy that is scored on one log.

    Attributes:
        lowest: The least reward logged on the way into each state, then into the end.
        highest: The greatest.
        arrivals: The share of all transitions that lead to each state.
        departures: The number of transitions from each state.
    """

    initial: Floats
    discount: float
    horizon: int | None
    lowest: Floats
    highest: Floats
    arrivals: Floats
    departures: Floats

    @classmethod
    def of(cls, log: Log, initial: Floats, discount: float, horizon: int | None) -> "Setting":
        # A next state of END, which is -1, finds the last place.
        lowest, highest, arrivals = (
            np.full(len(log.states) + 1, x) for x in (np.inf, -np.inf, 0.0)
        )
        np.minimum.at(lowest, log.next_state, log.reward)
        np.maximum.at(highest, log.next_state, log.reward)
        np.add.at(arrivals, log.next_state, log.count / log.transitions)
        departures = np.bincount(log.state, log.count, len(log.states))
        return cls(initial, discount, horizon, lowest, highest, arrivals[:-1], departures)

    def follow(self, model: Posterior, plan: Plan) -> Follower:
        """Raises if the plan never ends."""
        used = rows_used(model.layout, [plan])
        follower = Follower(model, plan, used, self.discount, self.horizon)
        follower.check_ends(self.initial)
        return follower

    def least(self, step: int) -> float:
        """The return from `step` on, were the episode over or every reward the lowest logged."""
        low, steps = self.lowest.min(), np.inf if self.horizon is None else self.horizon - step
        duration = steps if self.discount == 1 else (1 - self.discount**steps) / (1 - self.discount)
        return 0.0 if low >= 0 else low * duration


def influence(
    model: Posterior,
    plan: Plan,
    unseen: Log,
    lines: Ints,
    share: float,
    setting: Setting,
    whole: Follower | None = None,
) -> Influence:
    """Score `plan` on these `lines` of `unseen`, the `share` of the log that it has not seen.

    `whole` follows the plan in the model of the whole log, and gives the occupancy. That of `model`
    would err together with its values, and the product of the two errors would not average out.
    """
    layout, follower = model.layout, setting.follow(model, plan)
    whole = whole or follower
    values = follower.values(follower.mean, every_step=True)[:, 0]
    # The unseen outcome is caution, not a forecast: occupancy goes where transitions usually do.
    occupancy = whole.occupancy(whole.mean, setting.initial, setting.arrivals)[:, 0]

    regressor = Regressor(layout, unseen)
    choice, reward, target = regressor.choice[lines], unseen.reward[lines], unseen.next_state[lines]
    is_checked = regressor.by_row(regressor.visits) > 0
    kind = np.log2(2 * _row_evidence(model) + 1).astype(np.int64)
    effect, row_values, forfeit = np.zeros(len(lines)), np.zeros(layout.rows.size), 0.0
    scale, is_blind = np.full(len(regressor.visits), share), np.zeros(layout.end, bool)
    if layout.mixing is None:
        # How often a state is visited depends on its outcomes. So divide by its visits in the
        # whole log, as the occupancy does, and take only the actions' shares from the unseen part.
        departures = np.bincount(unseen.state, unseen.count, layout.end)
        scale = (departures / (setting.departures + 1e-300))[layout.choice_state]
        is_blind = setting.departures == 0
    downside, upside = np.zeros((2, len(regressor.visits)))
    for step, occupied in enumerate(occupancy):
        ahead = layout.ahead(values[step + (follower.horizon is not None)], follower.discount)
        row_values[follower.used] = follower.row_values(follower.mean, ahead[None])[0]
        q = row_values if layout.mixing is None else layout.mixing.choice_values(row_values)
        low, high = (setting.lowest + ahead[:-1]).min(), (setting.highest + ahead[:-1]).max()
        visits = regressor.by_row(occupied @ plan.steps[min(step, len(plan.steps) - 1)])
        answered, unanswered = _stand_in(visits, is_checked, kind)
        forfeit += unanswered @ (row_values - low).clip(min=0)
        if is_blind.any() and np.isfinite(least := setting.least(step)):
            forfeit += occupied[is_blind] @ (values[step, is_blind] - least).clip(min=0)
        weight = scale * regressor.per_visit(answered)
        effect += weight[choice] * (reward + ahead[:-1][target] - q[choice])
        downside += weight * (low - q)
        upside += weight * (high - q)
    logged = regressor.visits > 0
    worst, best = downside[logged].min(initial=0), upside[logged].max(initial=0)
    plain = whole.values(whole.mean)[0, 0] @ setting.initial
    return Influence(values[0], np.where(choice >= 0, effect, 0.0), worst, best, forfeit, plain)


def _row_evidence(model: Posterior) -> Floats:
    if isinstance(model, FactorPosterior):
        return np.bincount(model.links.factor, model.shares, model.layout.rows.size)
    assert isinstance(model, DirichletPosterior)
    return model.layout.rows.total(model.counts)


def _stand_in(visits: Floats, is_checked: Flags, kind: Ints) -> tuple[Floats, Floats]:
    """Pass the occupancy of rows with no held-out data to rows that had as much to learn from.

    Left alone, such rows would keep the luck for which they were chosen. Also gives the occupancy
    that no row can answer for.
    """
    total, checked = np.bincount(kind, visits), np.bincount(kind, visits * is_checked)
    answered = np.minimum(total, _MOST_STANDING_IN * checked)
    scale, rest = answered / (checked + 1e-300), (total - answered) / (total - checked + 1e-300)
    return np.where(is_checked, visits * scale[kind], 0), np.where(
        is_checked, 0, visits * rest[kind]
    )

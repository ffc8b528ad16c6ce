"""How strong a hidden cause, or how large a shift, would undo a gain."""

from collections.abc import Callable
from functools import cached_property
from math import exp, inf, isfinite

import numpy as np
import pandas as pd

from bayes_drrl.criteria.confounded import Confounded
from bayes_drrl.criteria.criterion import Criterion, Task
from bayes_drrl.criteria.kl import KLBall
from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.problem.layout import Choices, Layout
from bayes_drrl.questions.scored import Scored
from bayes_drrl.questions.strength import column_strengths
from bayes_drrl.support.arrays import Floats
from bayes_drrl.support.figures import figure, percent
from bayes_drrl.support.notebook import card
from bayes_drrl.validation.empirical import Appraisal
from bayes_drrl.validation.promise import Promise

_ACCURACY, _MOST_ROUNDS = 0.002, 12
_WORK = 300_000  # Outcomes × steps, past which the gain is taken to be linear in the rows.
_MOST_LOG_ODDS, _MOST_ROOT_RADIUS = 7.0, 4.0
_RANDOMISE = "Randomised actions would rule one out."


def sensitivity(promise: Promise) -> "Sensitivity":
    """The hidden cause (confounding) and the shift that would undo the gain. Print it for words.

    `odds` undoes the estimated gain under `Confounded`, the marginal sensitivity model (Bruns-Smith
    and Zhou, 2023), and `shift` is the KL radius that does. `bound_odds` and `bound_shift` undo its
    lower bound. `observed` is a yardstick for `odds`.

    Example:
        >>> found = bd.sensitivity(promise)
        >>> 1 < found.bound_odds < found.odds
        True
    """
    return Sensitivity(Scored(promise))


class Sensitivity:
    """Each figure is found when it is first asked for. It is ∞ where nothing would undo the gain.

    A gain is gone when nature can take that much off it in the log's own frequencies.
    """

    def __init__(self, scored: Scored) -> None:
        self._scored, self._promise = scored, scored.promise
        self._is_linear = len(scored.model.row) * max(scored.model.steps, 1) > _WORK

    @cached_property
    def odds(self) -> float:
        """The `Confounded(odds)` at which the estimated gain is gone; 1 if there is none."""
        return exp(_root(self._hidden, self._promise.improvement, _MOST_LOG_ODDS))

    @cached_property
    def bound_odds(self) -> float:
        """Likewise for `improvement_lower`."""
        return exp(_root(self._hidden, self._promise.improvement_lower, _MOST_LOG_ODDS))

    @cached_property
    def shift(self) -> float:
        """The `KLBall(shift)` at which the estimated gain is gone; 0 if there is none.

        Every row may move so far, and both policies then live in the same moved world.
        """
        return _root(self._shifted, self._promise.improvement, _MOST_ROOT_RADIUS) ** 2

    @cached_property
    def bound_shift(self) -> float:
        """Likewise for `improvement_lower`."""
        return _root(self._shifted, self._promise.improvement_lower, _MOST_ROOT_RADIUS) ** 2

    @cached_property
    def observed(self) -> pd.Series:
        """The factor by which each column of the state typically moves the odds of an action."""
        return column_strengths(self._promise.log)

    def _hidden(self, log_odds: float) -> float:
        """Practice earned what it earned, whatever drove it. So only advised rows can mislead."""
        scored, (own, other) = self._scored, self._scored.appraisals
        advised = (own.advised + other.advised) / (own.visits + other.advised).clip(1e-300)
        chance = 1 - (1 - scored.shared.practice) * advised.clip(0, 1)
        return self._loss(Confounded(exp(log_odds), chance), self._promise.baseline is not None)

    def _shifted(self, root_radius: float) -> float:
        return self._loss(KLBall(root_radius**2), True)

    def _loss(self, within: Criterion, moves_both: bool) -> float:
        """The most that rows in the set take off the gain, by the Frank–Wolfe method."""
        scored, world = self._scored, self._scored.shared

        def appraise(outcome: Floats) -> Appraisal:
            moved = world._replace(outcome=outcome)
            rival = scored.model.appraise(scored.rival, moved) if moves_both else None
            return scored.model.appraise(scored.advice, moved).minus(rival)

        own, other = scored.appraisals
        present, now = world.outcome, own.minus(other if moves_both else None)
        centre = now.value
        for _ in range(_MOST_ROUNDS):
            slope = scored.slope(now)
            move = self._worst(within, slope) - present
            left = -float(move @ slope)
            if self._is_linear or left <= _ACCURACY * (centre - now.value):
                return centre - now.value + max(left, 0.0)
            for length in (1.0, 0.5, 0.1):
                if (trial := appraise(present + length * move)).value < now.value:
                    break
            else:
                break
            present, now = present + length * move, trial
        return centre - now.value

    def _worst(self, within: Criterion, slope: Floats) -> Floats:
        """Nature's answer, were each outcome worth its slope."""
        world, model = self._scored.world, self._scored.model
        choices, rows = Choices(model.node_start, model.action.clip(0)), world.rows
        layout = Layout(
            pd.RangeIndex(model.nodes),
            model.sample.log.actions,
            choices,
            rows._replace(reward=slope),
        )
        backup = within.backup(MDP(layout, world.outcome), Task())
        matters = rows.total(np.abs(slope)) > 0
        backup.run_on(np.flatnonzero(matters), np.zeros(model.nodes + 2), np.empty(rows.size))
        return np.where(rows.spread(matters), backup.worst, world.outcome)

    @property
    def hidden_cause(self) -> list[str]:
        """`odds` in words, beside the strongest observed column."""
        if not self._promise.improvement > 0:
            return ["There is no estimated gain for a hidden cause to explain."]
        if not isfinite(self.bound_odds):
            return ["No hidden cause could explain the gain, given the outcomes that were logged."]
        bound = f"a factor of {_factor(self.bound_odds)} would remove the promised gain"
        said = (
            f"Something unrecorded may have driven both the logged actions and their outcomes. If "
            f"it changed the odds of an action by a factor of {_factor(self.odds)}, it could "
            f"explain the whole estimated gain{f', and {bound}' * self._promise.shows_gain}."
            if isfinite(self.odds)
            else f"No hidden cause of the logged actions could explain the whole estimated gain"
            f"{f', but one that changed their odds by {bound}' * self._promise.shows_gain}."
        )
        name, strength = self.observed.index[0], self.observed.iloc[0]
        column = "the state" if name == "state" else f"the column {name!r}"
        effect = f"changes those odds by a factor of about {_factor(strength)}"
        is_randomised = self._promise.log.propensity is not None
        remedy = "If the propensities are right, there is none." if is_randomised else _RANDOMISE
        return [
            said,
            f"For comparison, {column} {effect if strength >= 1.01 else 'hardly changes them'}. A "
            f"cause that lasts through an episode can do more harm. {remedy}",
        ]

    @property
    def world_shift(self) -> list[str]:
        """`shift` in words."""
        if not self._promise.improvement > 0:
            return []
        if not isfinite(self.shift):
            return ["No shift among the logged outcomes of each action would remove the gain."]
        bound = f", and the promised gain at {_radius(self.bound_shift)}" * self._promise.shows_gain
        # A fair coin that moves by d has a divergence of about 2d².
        coin = percent(0.5 - (self.shift / 2) ** 0.5, 1)
        like = f" The first is like a chance of 50% becoming {coin}." * (self.shift < 0.1)
        return [
            f"If the system shifts in the worst way, the estimated gain is gone at a KL radius of "
            f"{_radius(self.shift)}{bound}.{like if bound else like.replace('The first', 'That')}"
        ]

    def __repr__(self) -> str:
        return "\n".join([*self.hidden_cause, *self.world_shift])

    def _repr_html_(self) -> str:
        return card("Sensitivity of the gain", [*self.hidden_cause, *self.world_shift])


def _radius(radius: float) -> str:
    return np.format_float_positional(radius, 2, fractional=False, trim="-")


def _factor(odds: float) -> str:
    return f"{odds:.2f}" if 1.01 <= odds < 10 else figure(odds) if odds < 10 else f"{odds:,.0f}"


def _root(loss: Callable[[float], float], gain: float, most: float) -> float:
    """Where a loss, which rises from 0 and about in proportion at first, reaches the gain."""
    if not gain > 0:
        return 0.0
    under, over, before, at = 0.0, inf, (0.0, 0.0), most / 50
    for _ in range(40):
        lost = loss(at)
        if abs(lost - gain) <= _ACCURACY * gain or over - under <= _ACCURACY * under:
            break
        if lost < gain and at == most:
            return inf
        under, over = (at, over) if lost < gain else (under, at)
        slope = (lost - before[1]) / (at - before[0])
        before, at = (at, lost), at + (gain - lost) / slope if slope > 0 else inf
        at = min(at if under < at < over else (under + over) / 2, most)
    return float(at)

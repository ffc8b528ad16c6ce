"""Robust fitted Q-iteration (Panaganti et al. 2022), over scikit-learn regressors."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayes_drrl.fitting.features import coordinates
from bayes_drrl.logs.log import END, Log, require_log
from bayes_drrl.logs.missing import for_features
from bayes_drrl.support import checks, progress
from bayes_drrl.support.arrays import Array, Flags, Floats
from bayes_drrl.support.errors import InputError


@dataclass(frozen=True, eq=False)
class FittedQ:
    """What `rfqi` found.

    Attributes:
        regressors: One for each of `actions`, from states to values above `base`.
        base: The lowest possible value.
        behaviour: A classifier from states to the logged action's position in `actions`.
        support: An action is allowed where it was logged this often, relative to the commonest.
    """

    actions: pd.Index
    regressors: list[Any]
    base: float
    behaviour: Any
    support: float

    def q_values(self, states: ArrayLike, step: int = 0) -> Floats:
        """(state, action) values; NaN where the log does not support the action."""
        points, columns = np.asarray(states), self.regressors[0].n_features_in_
        is_one = points.ndim == (columns > 1)
        points = coordinates(points[None] if is_one else points, columns)
        allowed = _allowed(self.behaviour, points, self.support)
        return self.base + _values(self.regressors, points, allowed)

    def act(self, states: ArrayLike, step: int = 0) -> Array:
        """The action to take in each of `states`."""
        return self.actions.to_numpy()[np.nanargmax(self.q_values(states), axis=1)]


def rfqi(
    log: Log,
    *,
    radius: float,
    discount: float,
    regressor: Any = None,
    quantile_regressor: Any = None,
    support: float = 0.3,
    iterations: int | None = None,
    seed: int = 0,
) -> FittedQ:
    """Fitted Q-iteration against a total-variation ball around each pair.

    The target is r + γ((1 − ρ)g − (g − V(s′))₊), where g(s, a) is the 1 − ρ quantile of V(s′) and
    values are measured from the lowest.

    Args:
        radius: ρ, the mass that nature moves from the best next states to the worst state.
        discount: Below 1.
        regressor: For Q; cloned for each action and iteration. By default, kernel ridge
            regression, which falls to the lowest possible value away from the log.
        quantile_regressor: For g, with its level already set to 1 − `radius`. By default,
            gradient boosting.
        support: Keep to actions that were logged at least this often, relative to the commonest
            action in like states.
        iterations: By default, until the discount has shrunk a reward to 5%.
    """
    from sklearn.dummy import DummyClassifier
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.linear_model import LogisticRegression, Ridge
    from threadpoolctl import ThreadpoolController

    log = for_features(require_log(log))
    radius, support = checks.number("radius", radius, 0, 1), checks.number("support", support, 0, 1)
    if checks.number("discount", discount, 0, 1) == 1 or radius == 1:
        raise InputError("rfqi needs a discount and a radius below 1.")
    if iterations is None:
        iterations = math.ceil(math.log(0.05, discount)) if discount else 1
    logged, action, sizes = np.unique(log.action, return_inverse=True, return_counts=True)
    if regressor is None:
        regressor = _on_kernel(Ridge(0.1, fit_intercept=False), sizes.min(), seed)
    if quantile_regressor is None:
        quantile_regressor = HistGradientBoostingRegressor(
            loss="quantile", quantile=1 - radius, learning_rate=0.5, max_iter=10, random_state=seed
        )
    classifier = _on_kernel(LogisticRegression(max_iter=1000), len(log), seed)
    points, ended = coordinates(log.points), log.next_state == END
    here = points[log.state]
    # Heavier weights weaken the penalty, whose own keyword differs between scikit-learn versions.
    behaviour = _fitted(
        classifier if len(logged) > 1 else DummyClassifier(), here, action, 10 * log.count
    )
    allowed = _allowed(behaviour, points, support)

    may_end = ended.any() or np.ptp(log.reward) == 0  # As for ridge factors.
    base = min(log.reward.min() / (1 - discount), 0.0 if may_end else np.inf)
    threads = ThreadpoolController()
    value = np.full(len(points), base)
    for iteration in range(checks.whole("iterations", iterations)):
        following = np.where(ended, 0.0, value[log.next_state])
        lowest, regressors = following.min(), []
        for taken in (action == code for code in range(len(logged))):
            states, count, height = here[taken], log.count[taken], following[taken] - lowest
            if radius and height.any():
                with threads.limit(limits=1, user_api="openmp"):  # It stalls on a busy machine.
                    level = _fitted(quantile_regressor, states, height, count).predict(states)
                height = (1 - radius) * level - (level - height).clip(min=0)
            target = log.reward[taken] + discount * (lowest + height)
            regressors.append(_fitted(regressor, states, target - base, count))
        value = base + np.nanmax(_values(regressors, points, allowed), axis=1).clip(min=0)
        progress.report("Fitting", iteration + 1, iterations)
    return FittedQ(log.actions[logged], regressors, base, behaviour, support)


def _on_kernel(estimator: Any, rows: int, seed: int) -> Any:
    from sklearn.kernel_approximation import Nystroem
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    bases = Nystroem(n_components=min(100, rows), random_state=seed)
    return make_pipeline(StandardScaler(), bases, estimator)


def _fitted(estimator: Any, states: Floats, target: Array, count: Floats) -> Any:
    from sklearn.base import clone
    from sklearn.pipeline import Pipeline

    # Not every estimator takes weights, so they are passed only where they matter.
    last = f"{estimator.steps[-1][0]}__" if isinstance(estimator, Pipeline) else ""
    weights = {} if (count == 1).all() else {f"{last}sample_weight": count}
    return clone(estimator).fit(states, target, **weights)


def _allowed(behaviour: Any, points: Floats, support: float) -> Flags:
    chance = behaviour.predict_proba(points)
    return chance >= support * chance.max(axis=1, keepdims=True)


def _values(regressors: list[Any], points: Floats, allowed: Flags) -> Floats:
    return np.where(allowed, np.column_stack([each.predict(points) for each in regressors]), np.nan)

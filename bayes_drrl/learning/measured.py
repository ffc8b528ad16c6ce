"""The learner that `validate` uses for measurements: it learns features, and plans through them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from bayes_drrl.criteria.criterion import Task, prepare
from bayes_drrl.criteria.mean import Mean
from bayes_drrl.fitting.features import Additive, Anchors, OnColumns, bases_at
from bayes_drrl.fitting.fit import DEFAULT_PRIOR, FactorPrior, Fitting, fit_design
from bayes_drrl.fitting.forest import Forest, grow, plant, targets
from bayes_drrl.fitting.overlap import Untried
from bayes_drrl.learning.learner import SEARCHING, Learner, ModelBased
from bayes_drrl.linear.ridge import Ridge
from bayes_drrl.logs.columns import as_matrix, logged_columns
from bayes_drrl.logs.log import Log
from bayes_drrl.logs.measurements import thinned
from bayes_drrl.logs.missing import for_features
from bayes_drrl.planning.limits import Limits
from bayes_drrl.planning.solution import Solution
from bayes_drrl.planning.solve import Problem
from bayes_drrl.posteriors.posterior import Model
from bayes_drrl.priors.priors import Prior
from bayes_drrl.problem.encoder import Design, Features, design
from bayes_drrl.problem.layout import Menu
from bayes_drrl.problem.timing import Timing
from bayes_drrl.support import progress
from bayes_drrl.support.arrays import Array, Floats, Ints, starts_from_lengths
from bayes_drrl.support.errors import ConvergenceError

RIDGES = (Ridge(0.003), Ridge(0.03), Ridge(0.3))
_TREES, _BOOSTED, _RATE = 8, 32, 0.3
_FEWEST_UNITS = 10
_MOST_FITTED, _MOST_COMPARED = 100_000, 20_000  # Lines. So few factors gain little from more.


@dataclass(frozen=True, eq=False)
class Measured(ModelBased):
    """Choose features, and one of the `priors` on their factors, by held-out error; then plan."""

    priors: tuple[Prior | FactorPrior, ...] = (*RIDGES, DEFAULT_PRIOR)

    @property
    def effort(self) -> float:
        return SEARCHING

    def within(self, limits: Limits) -> Learner:
        """Use is counted under chances, which ridge factors do not have."""
        dirichlet = tuple(prior for prior in self.priors if not isinstance(prior, Ridge))
        priors = (limits.budget and dirichlet) or self.priors
        return replace(self, limits=limits, priors=priors)

    def learn(self, log: Log, timing: Timing) -> Solution:
        start = None if timing.initial is None else timing.start(log.states)
        part = thinned(log, _MOST_FITTED, start)
        compared = thinned(log, _MOST_COMPARED)
        untried = Untried.of(compared, as_matrix(logged_columns(log), compared.states))
        *better, last = self.fittings(log, timing)
        for fitting in better:
            with suppress(ConvergenceError):  # Ridge weights are signed, so values may not settle.
                return self._solved(fitting, part, untried, timing)
        return self._solved(last, part, untried, timing)

    def _solved(
        self, fitting: Fitting, log: Log, untried: Untried | None, timing: Timing
    ) -> Solution:
        """With no action that like cases never got, unless no other is open."""
        problem = self.problem(fitting(log), timing)
        if untried is not None:
            layout, columns = problem.model.layout, cast(OnColumns, fitting.features).columns
            offered = problem.offered or layout.menu.selection
            grid = untried.at(as_matrix(columns, layout.states), len(layout.actions) + 1)
            is_tried = ~grid[offered.line, layout.choices.action[offered.index]]
            kept = is_tried | (np.bincount(offered.line, is_tried) == 0)[offered.line]
            start = starts_from_lengths(kept)[offered.start]
            problem = replace(
                problem, offered=Menu.of(1, start, offered.index[kept], None).selection
            )
        return replace(problem.solve(self.criterion), untried=untried)

    def fittings(self, log: Log, timing: Timing) -> list[Fitting]:
        """The best first."""
        progress.report("Learning features", 0)
        columns, random = logged_columns(log), np.random.default_rng(0)
        seen = for_features(thinned(log, _MOST_COMPARED))
        points = as_matrix(columns, seen.states)
        _, value = grow(seen, points, timing.pace, _TREES, None, random)
        trial = _Trial(seen, points, value, Timing(timing.pace), random)
        return [
            replace(
                self.fitting, prior=each.prior, features=OnColumns(columns, each.kept, each.inner)
            )
            for each in trial.scores(self.priors)
        ]


class _Score(NamedTuple):
    error: float
    kept: Ints
    inner: Features
    prior: Prior | FactorPrior


class _Trial:
    """Judges models by how well they predict reward + discount · `value` on a third of the log.

    All are given the same values. By its own, a model would do best by making them flat.
    """

    def __init__(
        self, log: Log, points: Array, value: Floats, timing: Timing, random: np.random.Generator
    ) -> None:
        self.points, self.value, self.timing, self.random = points, value, timing, random
        given = (log.cluster, log.episode)
        units = [np.unique(each, return_inverse=True)[1] for each in given if each is not None]
        unit = next((each for each in units if each.max() >= _FEWEST_UNITS), np.arange(len(log)))
        is_held = (random.permutation(unit.max() + 1) % 3 == 1)[unit]
        self.taught, self.held = log.take(~is_held), log.take(is_held)

    def scores(self, priors: tuple[Prior | FactorPrior, ...]) -> list[_Score]:
        """Of each map, with its best prior, the least error first.

        Dirichlet factors cost more than ridge, so beside it they are tried on the best map alone.
        """
        ridges = [prior for prior in priors if isinstance(prior, FactorPrior)]
        scores = [self._best(*each, ridges or priors) for each in self._maps(bool(ridges))]
        if ridges and (others := [prior for prior in priors if prior not in ridges]):
            best = min(scores, key=lambda each: each.error)
            scores.append(self._best(best.kept, best.inner, others))
        scores.sort(key=lambda each: each.error)
        smooth = next(each for each in scores if not isinstance(each.inner, Forest))
        if smooth is not scores[0] and self._wins_return_match(smooth, scores[0]):
            return [smooth, *scores]
        return scores

    def _wins_return_match(self, smooth: _Score, forest: _Score) -> bool:
        """The values came from trees, whose steps other trees fit best. So a smooth map that lost
        gets a second trial, on its own values, and the two ratios of errors are multiplied."""
        own, rival = (
            fit_design(self._design(each.kept, each.inner), each.prior) for each in (smooth, forest)
        )
        try:
            value = Problem(own, self.timing, tol=1e-3).solve(Mean()).values[0]
        except ConvergenceError:
            return False
        return smooth.error * self._error(own, value) < forest.error * self._error(rival, value)

    def _maps(self, can_add: bool) -> Iterator[tuple[Ints, Features]]:
        """Forests, and smooth maps of the coordinates that matter most in one.

        Args:
            can_add: Whether the factors' effects can add up, as with ridge, or only be averaged.
        """
        log, random, every = self.taught, self.random, np.arange(self.points.shape[1])
        target = targets(log, self.value, self.timing.discount)
        yield every, plant(log, self.points, target, _TREES, None, random)[0]
        boosted, importance = plant(log, self.points, target, _BOOSTED, None, random, _RATE)
        ranked = np.argsort(-importance, kind="stable")
        if can_add:
            yield every, boosted
        if can_add and len(kept := ranked[:8]) < len(ranked):
            yield kept, plant(log, self.points[:, kept], target, _BOOSTED, None, random, _RATE)[0]
        size = np.sqrt(len(log) / len(log.actions))  # About as many factors as an action can bear.
        fine = int(np.clip(size / 3, 4, 24))
        for count in np.unique(np.minimum([1, 2, 3, 4, 16], len(ranked))):
            kept = ranked[:count]
            own = self.points[log.state][:, kept].astype(float)
            if can_add:
                common = _grids(own, int(np.clip(3 * fine // count, 4, fine)))
                for knots in (1, 2, 4)[: 2 + (count > 2)]:  # An action's effect may be constant.
                    yield kept, Additive(log.actions, _grids(own, knots), common)
            if count <= 3:  # With three, as many anchors in all as with two.
                for knots in {4, fine} if count < 3 else {round(fine ** (2 / 3))}:
                    yield kept, Anchors(log.actions, _grids(own, knots))
            if 1 < count <= 4:
                yield kept, bases_at(own, log.actions, int(min(2 * size, 128)), None, 12, random)

    def _design(self, kept: Ints, inner: Features) -> Design:
        numbered = replace(self.taught, states=pd.RangeIndex(len(self.points)))
        return design(
            numbered, lambda state, action: inner(self.points[state][:, kept], action), None
        )

    def _best(self, kept: Ints, inner: Features, priors: Sequence[Prior | FactorPrior]) -> _Score:
        seen = self._design(kept, inner)
        errors = [self._error(fit_design(seen, prior), self.value) for prior in priors]
        return _Score(min(errors), kept, inner, priors[int(np.argmin(errors))])

    def _error(self, model: Model, value: Floats) -> float:
        (stage,), held, discount = model.stages(self.timing), self.held, self.timing.discount
        layout, rows = model.layout, np.empty(model.layout.rows.size)
        backup = prepare(Mean(), stage, Task())
        backup.run_on(np.arange(len(rows)), layout.ahead(value, discount), rows)
        # An action with no evidence is not a choice, and gets the worst value.
        q = np.append(layout.choice_values(rows), rows.min())
        errors = q[layout.find_choices(held.state, held.action)] - targets(held, value, discount)
        return float(held.count @ errors**2)


def _grids(points: Floats, knots: int) -> list[Floats]:
    """For each coordinate, at evenly spread quantiles."""
    levels = np.linspace(0, 1, knots)
    return [np.unique(each) for each in np.quantile(points, levels, axis=0, method="nearest").T]

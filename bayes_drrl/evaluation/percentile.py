"""Aim at the percentile of the return itself, where the other criteria optimise a bound on it."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayes_drrl.criteria.mean import Mean
from bayes_drrl.criteria.var import posterior_bound
from bayes_drrl.evaluation.policy_search import SEED, Search
from bayes_drrl.evaluation.returns import Returns
from bayes_drrl.planning.solution import Solution, chances_of
from bayes_drrl.planning.solve import Planner, Problem
from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.posteriors.posterior import Posterior, require_posterior
from bayes_drrl.posteriors.sampled import SampledPosterior
from bayes_drrl.problem.selection import Selection
from bayes_drrl.problem.timing import Initial, Timing
from bayes_drrl.support import checks, progress
from bayes_drrl.support.errors import InputError

_CEILING_DRAWS = 400


@dataclass(frozen=True)
class Percentile(Planner):
    """Maximise the return that is reached with posterior probability `confidence`.

    The problem is not convex. The search starts from the best policy of the other criteria, and
    changes actions for as long as the percentile rises. The objective is then taken on draws that
    played no part in that: fresh ones, or the last quarter of those stored.

    Args:
        draws: How many to make of a Dirichlet posterior.
    """

    confidence: float = 0.95
    draws: int = 2000

    def __post_init__(self) -> None:
        checks.level("confidence", self.confidence)
        checks.whole("draws", self.draws)

    def plan(self, problem: Problem) -> "PercentileSolution":
        model = require_posterior(problem.model)
        if model.layout.mixing is not None:
            raise InputError("Percentile needs a tabular posterior. With features, use VaR.")
        if problem.limits.budget:
            raise InputError("A budget cannot be combined with Percentile. Plan with VaR instead.")
        planning, held_out, draws = model, model, self.draws
        if isinstance(model, SampledPosterior):
            (planning, held_out), draws = model.split(0.75), model.draws
        search = Search(replace(problem, model=planning), 1 - self.confidence, draws)
        nominal = problem.solve(Mean())
        selection = problem.held or nominal.match(model.layout).selection
        if problem.held is None and not isinstance(model, MDP):
            selection = Selection.single(search.run().ravel())
        check = replace(search, problem=replace(problem, model=held_out), seed=SEED + 1)
        values = check.mean_values(selection)
        mean = nominal.initial @ np.where(nominal.initial > 0, values[0], 0.0)
        values += check.returns([selection])[0].lower(self.confidence) - mean
        parts: dict[str, Any] = {
            field.name: getattr(nominal, field.name) for field in fields(nominal)
        } | {
            "chances": chances_of(model.layout, selection),
            "criterion": f"Percentile(confidence={self.confidence:g})",
            "meaning": posterior_bound(self.confidence),
            "values": values,
            "error_bound": nominal.error_bound if isinstance(model, MDP) else np.inf,
            "nature": None,
        }
        solution = PercentileSolution(**parts, confidence=self.confidence)
        for step in range(len(values)):
            following = problem.timing.following(values, step)
            assert nominal.nature is not None
            solution.known_rows[step] = nominal.nature.answer(step, following, nominal.discount)[1]
        return solution


@dataclass(frozen=True, eq=False, repr=False)
class PercentileSolution(Solution):
    """A percentile belongs to the start distribution, not to each state. So `value` is the
    policy's value in the mean model, lowered everywhere by as much as gives the objective. That
    comes from draws, so `error_bound` is infinite, and no one model is its worst case.
    """

    confidence: float

    @cached_property
    def upper_bound(self) -> float:
        """No policy's percentile is above this, but for Monte Carlo error in 1% of runs."""
        model = require_posterior(self.model)
        best = clairvoyant(model, draws=_CEILING_DRAWS, seed=SEED + 2, **self.timing.keywords)
        if best.is_exact:
            return best.mean
        from scipy.stats import binom

        effective = int(len(best.samples) * best.efficiency)
        share = binom.ppf(0.99, effective, 1 - self.confidence) / effective
        return float(np.quantile(best.samples, share, method="higher"))


def clairvoyant(
    model: Posterior,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    initial: Initial | None = None,
    draws: int | None = None,
    seed: int = 0,
) -> Returns:
    """The best return in each draw, by its own best policy. No one policy does better in any."""
    timing = Timing.of(require_posterior(model).states, discount, horizon, initial)
    source, count = model.source(draws, seed)
    layout, every_row = model.layout, np.arange(model.layout.rows.size)
    best = np.empty(count)
    for draw in range(count):
        probability, bonus = source.draw(every_row, range(draw, draw + 1), seed)
        reward = layout.rows.reward + (0.0 if bonus is None else layout.rows.spread(bonus[0]))
        drawn = MDP(replace(layout, rows=layout.rows._replace(reward=reward)), probability[0])
        best[draw] = Problem(drawn, timing).solve(Mean()).objective
        progress.report("Solving each draw", draw + 1, count)
    efficiency = source.efficiency if isinstance(source, SampledPosterior) else 1.0
    return Returns(best, isinstance(model, MDP), efficiency)

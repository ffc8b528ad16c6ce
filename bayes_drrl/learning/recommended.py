"""The learner that `validate` uses for a table when it is given no other."""

from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np

from bayes_drrl.criteria.charged import Charged
from bayes_drrl.learning.learner import Tabular
from bayes_drrl.learning.pooled import Pooling, pool
from bayes_drrl.logs.log import Log
from bayes_drrl.planning.evaluator import Evaluator
from bayes_drrl.planning.limits import Limits
from bayes_drrl.planning.solution import Solution
from bayes_drrl.planning.solve import Problem
from bayes_drrl.problem.timing import Timing
from bayes_drrl.support.arrays import Floats

RECOMMENDED = "the recommended learner"
_FEWEST = 3
_PROOF = 0.25  # What a unit of gain that can be shown is worth, beside the gain itself.
_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Recommended(Tabular):
    """Pool the rows, and plan for their mean, less a charge for leaving the best-tried action.

    Where the best action rests on under three transitions, its own and borrowed, it names none,
    unless practice there could break a limit.
    """

    def learn(self, log: Log, timing: Timing) -> Solution:
        pooling = pool(self.fitted(log), timing.pace)
        pooled, charge = pooling.posterior, _most_promising(pooling, timing, self.limits)
        model = self.by_step(pooled, log, timing)
        layout = model.layout
        parent = pooled.layout.find_choices(layout.choice_state, layout.choices.action)
        solution = self.problem(model, timing).solve(Charged(np.append(charge, 0.0)[parent]))
        line = np.arange(solution.chances.lines)
        choice = pooled.layout.find_choices(line % layout.end, solution.advised.ravel())
        is_thin = pooled.layout.rows.total(pooled.concentration)[choice] < _FEWEST
        is_limited = np.bincount(layout.choice_state, self.limits.forbidden(layout)) > 0
        is_thin &= ~is_limited[line % layout.end] & (self.limits.budget is None)
        return replace(
            solution,
            chances=solution.chances.take(np.where(is_thin, -1, line)),
            criterion=RECOMMENDED,
            meaning="The return in the pooled model, less a charge for thin evidence: not a bound.",
        )


def _most_promising(pooling: Pooling, timing: Timing, limits: Limits) -> Floats:
    """The charge whose policy has the best estimated gain, with a bonus for what it can show.

    Rows that only their donors vouch for may be good, but the log cannot prove it. A row adds
    occupancy² × variance to the promise's variance, and each round charges for that at the
    occupancies so far: mean–variance planning, by successive linearisation.
    """
    model, rough = pooling.posterior, Timing(timing.pace, None, timing.initial)
    layout, charge = model.layout, pooling.charge
    problem = Problem(model, rough, tol=1e-3).within(replace(limits, budget=None))
    # The promise sees a row's own outcomes alone, and so may linger where one visit stayed put.
    logged = replace(model, concentration=model.counts + 1e-3 * model.concentration)
    stays = layout.rows.next_state == layout.rows.spread(layout.choice_state)
    lingering = 1 / (1 - rough.discount * layout.rows.total(logged.mean * stays))
    visits, arrivals, best = (
        layout.rows.total(model.counts),
        np.zeros(layout.end),
        (-np.inf, charge),
    )
    for _ in range(_ROUNDS):
        chosen = problem.solve(Charged(charge)).match(layout).selection
        pooled, own = (Evaluator(each, chosen, rough, chosen.index) for each in (model, logged))
        value, occupancy = pooled.values(pooled.mean)[0, 0], own.occupancy(own.mean)[0, 0]
        ahead = layout.ahead(value, rough.discount)
        fall = layout.rows.total(model.mean * layout.rows.values(ahead)) - ahead[-1]
        # That of a Dirichlet row with one more visit, which had the worst outcome logged anywhere.
        variance = (pooling.deviation**2 + fall**2 / (visits + 2)) / (visits + 1)
        error = np.sqrt(occupancy**2 @ variance[chosen.index])
        gain = pooled.initial @ (value - pooling.practice)
        # Borrowed outcomes can hide a loop that all the rows' own outcomes show.
        seen = own.initial @ (own.values(own.mean)[0, 0] - pooling.practice)
        gain = seen if (is_refuted := seen < -abs(gain)) else gain
        best = max(best, (gain + _PROOF * max(gain - 2 * error, 0.0), charge), key=itemgetter(0))
        if not (is_refuted or 0.15 * gain < error < gain):
            break  # Most of the gain shows already, or none will.
        arrivals = np.maximum(arrivals, occupancy / lingering[chosen.index])
        added = arrivals[layout.choice_state] * lingering * variance
        charge = pooling.charge + _PROOF * 2 * added / (error + 1e-300)
    return best[1]

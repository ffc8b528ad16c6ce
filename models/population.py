"""Population: exponential growth, which is deliberately wrong, fitted to 300 steps."""

import numpy as np
import pymc as pm
from var_study import repeat, report, score

import bayes_drrl as bd
from bayes_drrl.domains import population
from bayes_drrl.domains.simulate import simulate

LOGS = 4
# A quadratic in the size, given by its values at three sizes.
KNOTS = np.vander(np.arange(51), 3) @ np.linalg.inv(np.vander([10, 25, 40]))


def build(untreated, treated):
    growth = np.column_stack([np.full(51, untreated), KNOTS @ treated])
    return population.model(growth, logistic=False)


def study(seed):
    truth = population.model()
    best = bd.solve(truth, bd.Mean(), discount=population.DISCOUNT)
    log = simulate(truth, best, episodes=1, steps=300, seed=seed)
    steps = log.take(log.state > 0)
    size, action = steps.state, steps.action

    with pm.Model():
        untreated = pm.Normal("untreated", 1, 1)
        treated = pm.Normal("treated", 1, 0.5, shape=(3, 4))
        quadratic = (KNOTS[size] * treated.T[action - 1]).sum(axis=1)
        growth = pm.math.where(action == 0, untreated, quadratic)
        # Growth plus arrivals, taken as Normal: rounding and the cut at 0 are left out.
        spread = np.hypot(population.GROWTH_SD[action] * size, 1.5)
        pm.Normal("next", growth * size + 3, spread, observed=steps.next_state)
        trace = pm.sample(8000, tune=500, chains=2, cores=1, random_seed=seed, progressbar=False)

    # A region at δ = 0.05 over 255 rows needs 5,100 effective draws. Thinned ones count for more.
    thinned = trace.sel(draw=slice(None, None, 2))
    planning, held_out = bd.SampledPosterior.from_parameters(thinned, build).split(0.9)
    return score(planning, held_out, log, truth, population.DISCOUNT)


if __name__ == "__main__":
    report("Population", repeat(study, LOGS))

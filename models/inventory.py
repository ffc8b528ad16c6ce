"""Inventory: one unknown rate of demand, learnt from four demands."""

import numpy as np
import pymc as pm
from var_study import repeat, report, score

import bayes_drrl as bd
from bayes_drrl.domains import inventory
from bayes_drrl.domains.simulate import simulate

LOGS = 10


def study(seed):
    truth = inventory.model()
    # Four days that start with a full shelf show the demand, unless it sells out.
    log = simulate(truth, np.zeros(21, int), episodes=4, steps=1, initial={20: 1}, seed=seed)

    with pm.Model():
        rate = pm.Gamma("rate", alpha=4, beta=1 / 6)
        pm.Censored("sold", pm.Poisson.dist(rate), None, 20, observed=log.state - log.next_state)
        trace = pm.sample(12_000, tune=500, chains=2, cores=1, random_seed=seed, progressbar=False)

    # A region at δ = 0.05 over 231 rows needs 4,620 effective draws. Thinned ones count for more.
    thinned = trace.sel(draw=slice(None, None, 3))
    planning, held_out = bd.SampledPosterior.from_parameters(thinned, inventory.model).split(0.85)
    return score(planning, held_out, log, truth, inventory.DISCOUNT)


if __name__ == "__main__":
    report("Inventory", repeat(study, LOGS))

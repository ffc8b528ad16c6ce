"""River swim: one unknown law of the current, learnt from 15 steps."""

import numpy as np
import pymc as pm
from var_study import repeat, report, score

import bayes_drrl as bd
from bayes_drrl.domains import river_swim
from bayes_drrl.domains.simulate import simulate

LOGS = 16


def study(seed):
    truth = river_swim.model()
    log = simulate(truth, episodes=1, steps=15, initial={0: 1}, seed=seed)
    swims = log.to_frame().query("action == 1")
    # At either end, two moves lead to the same state.
    reached = np.clip(swims[["state"]].to_numpy() + np.array([-1, 0, 1]), 0, 19)
    explains = reached == swims[["next_state"]].to_numpy()

    with pm.Model():
        moves = pm.Dirichlet("moves", np.ones(3))
        pm.Potential("swims", pm.math.log((moves * explains).sum(axis=1)).sum())
        trace = pm.sample(
            5000,
            tune=500,
            chains=2,
            cores=1,
            target_accept=0.9,
            random_seed=seed,
            progressbar=False,
        )

    planning, held_out = bd.SampledPosterior.from_parameters(trace, river_swim.model).split(0.8)
    return score(planning, held_out, log, truth, river_swim.DISCOUNT)


if __name__ == "__main__":
    report("River swim", repeat(study, LOGS))

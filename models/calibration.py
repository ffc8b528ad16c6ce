"""Simulation-based calibration of the ready models.

Draw a truth from the prior and a log from the truth. If the posterior is right, the truth's rank
among its draws is uniform.
"""

from itertools import count, islice

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats
from var_study import save

import bayes_drrl as bd
from bayes_drrl.domains import river_swim
from bayes_drrl.domains.simulate import simulate, simulate_counts
from bayes_drrl.inference import Hierarchical, LatentFactors, SharedMoves

SHORT = {"draws": 400, "chains": 1, "tune": 300}
MIX = np.array([[0.9, 0.1], [0.6, 0.4], [0.2, 0.8]])


def shared_moves(random, seed):
    moves = random.dirichlet(np.ones(3))
    log = simulate(river_swim.model(moves, states=3), episodes=2, steps=15, seed=seed)
    posterior = SharedMoves(log, {0: [-1], 1: [-1, 0, 1]}, reward=lambda *_: 0).fit(400, seed=seed)
    left, _, right = posterior.probability[4:7]  # Of swimming in the middle state.
    return {"left": (left < moves[0]).mean(), "right": (right < moves[2]).mean()}


def hierarchical(random, seed):
    strength, laws = random.lognormal(np.log(10), 1.5), random.dirichlet(np.ones(3), 3)
    rows = np.array([random.dirichlet(strength * law, 4) for law in laws])
    truth = bd.MDP.from_arrays(rows.clip(min=1e-300), 0)
    # The support is read from the log, so every outcome is listed, with next to no count.
    tables = [simulate_counts(truth, 6, seed).to_frame(), truth.to_frame().assign(count=1e-9)]
    model = Hierarchical(bd.read_log(pd.concat(tables)), prior=bd.Cautious(0))
    trace = model.sample(seed=seed, **SHORT)
    posterior = model.posterior(trace, seed=seed, insist=True)
    # Ranks of the outcome that is likeliest in the log: the others may underflow to 0.
    common = tables[0].query("state == 0 and action == 0").nlargest(1, "count").next_state.item()
    return {
        "strength": float((trace.posterior["strength"] < strength).mean()),
        "law": float((trace.posterior["shared"][..., 0] < laws[0, 0]).mean()),
        "row": (posterior.probability[common] < rows[0, 0, common]).mean(),
    }


def factors(random, seed, by_nuts=False):
    truth = random.dirichlet(np.full(3, 0.25), 2)
    log = simulate_counts(bd.MDP.from_arrays((MIX @ truth)[:, None], 0), 15, seed)
    seen = np.array([np.bincount(log.next_state, log.count * w[log.state], 3) for w in MIX.T])
    if (
        seen.min() < 1
    ):  # The prior is then not 0.25. Choosing logs by their data keeps ranks uniform.
        return None
    arguments = {"log": log, "features": lambda states, _: MIX[states], "prior": bd.Cautious(0)}
    if by_nuts:
        posterior = LatentFactors(**arguments).fit(seed=seed, insist=True, **SHORT)
    else:
        posterior = bd.fit(**arguments).sample(400, seed=seed)
    return {"factor": (posterior.probability[0] < truth[0, 0]).mean()}


MODELS = {
    "Shared moves": (shared_moves, 500),
    "Hierarchical": (hierarchical, 50),
    "Factors by Gibbs": (factors, 200),
    "Factors by NUTS": (lambda *given: factors(*given, by_nuts=True), 30),
}

if __name__ == "__main__":
    figure, panels = plt.subplots(1, len(MODELS), figsize=(11, 3.4), sharey=True)
    for panel, (name, (run, runs)) in zip(panels, MODELS.items(), strict=True):
        results = (run(np.random.default_rng(seed), seed) for seed in count())
        for quantity, ranks in pd.DataFrame(islice(filter(None, results), runs)).items():
            p_value = stats.kstest(ranks, "uniform").pvalue
            print(f"{name:18}{quantity:10}{runs:4} runs   Kolmogorov–Smirnov p = {p_value:.2f}")
            panel.ecdf(ranks, label=quantity)
        level, band = np.array([0, 1]), stats.kstwo.ppf(0.95, runs)
        panel.fill_between(level, level - band, level + band, color="0.9")
        panel.set(title=f"{name}, {runs} runs", xlabel="rank of the truth", ylim=(0, 1))
        panel.legend(loc="upper left")
    save(figure, "Calibration", "Cumulative ranks, within the 95% band of a uniform law")

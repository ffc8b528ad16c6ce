"""Figure 2(b) of the latent-space paper: DRVI-L's error against the features and the log's size."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from cluster import workers
from var_study import save

import bayes_drrl as bd
from bayes_drrl.domains import put_option as put

SEEDS, RADIUS = 20, 0.01
WIDTHS, EPISODES = (11, 31, 61, 121, 301, 601), (30, 100, 300, 1000, 3000, 10_000, 30_000)
EXACT = bd.solve(put.model(), bd.KLBall(RADIUS), horizon=put.HORIZON)


def error(log, d):
    """The mean distance from the exact robust value, over the starting prices."""
    found = bd.drvi_l(log, put.features(d), radius=RADIUS, horizon=put.HORIZON, payoffs=put.PAYOFFS)
    return EXACT.initial @ np.abs(found.values[0] - EXACT.values[0])


def errors(episodes):
    logs = (put.log(episodes, seed) for seed in range(SEEDS))
    return np.mean([[error(log, d) for d in WIDTHS] for log in logs], axis=0)


if __name__ == "__main__":
    index, columns = pd.Index(EPISODES, name="episodes"), pd.Index(WIDTHS, name="d")
    with workers() as pool:
        table = pd.DataFrame(pool.map(errors, EPISODES), index, columns)
    print(table.round(3).to_string())

    figure, axes = plt.subplots(figsize=(6.5, 4.2))
    table.plot(ax=axes, marker="o", loglog=True, grid=True, ylabel="mean error of the first value")
    save(figure, "Put error", f"DRVI-L on the put option at ρ = {RADIUS}: means over {SEEDS} logs")

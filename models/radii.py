"""How far below its mean VaR and credible regions put a well-observed row, against the theory."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from var_study import save

import bayes_drrl as bd

ALPHA, VISITS = 0.05, 100_000
CRITERIA = {
    "VaR": bd.VaR(1 - ALPHA),
    "KL region": bd.CredibleRegion("kl", 1 - ALPHA),
    "L1 region": bd.CredibleRegion("l1", 1 - ALPHA),
}


def radii(outcomes):
    """In posterior standard deviations of the row's value."""
    reward = np.linspace(0, 1, outcomes)[None, None]
    counts = np.full(reward.shape, VISITS / outcomes)
    row = bd.DirichletPosterior.from_arrays(counts, reward, 0).sample(20_000)
    spread = reward.std() / np.sqrt(VISITS + 1)
    found = {name: bd.solve(row, each, discount=0).objective for name, each in CRITERIA.items()}
    return {name: (reward.mean() - value) / spread for name, value in found.items()} | {
        "Theorem 3": bd.theory.var_radius(ALPHA),
        "Theorem 4": bd.theory.credible_radius(ALPHA, outcomes),
    }


if __name__ == "__main__":
    sizes = pd.Index([2, 3, 5, 10, 20, 35, 50, 75, 100], name="outcomes")
    table = pd.DataFrame([radii(outcomes) for outcomes in sizes], sizes)
    print(table.round(2).to_string())

    figure, axes = plt.subplots(figsize=(6.5, 4.2))
    table[["Theorem 3", "Theorem 4"]].plot(ax=axes)
    table[list(CRITERIA)].plot(ax=axes, style=["o", "s", "^"], color=["C0", "C1", "C2"], grid=True)
    axes.set(xlabel="outcomes of the row", ylabel="standard deviations below the mean", ylim=0)
    save(figure, "Radii", f"Radii at α = {ALPHA}, after {VISITS:,} transitions")

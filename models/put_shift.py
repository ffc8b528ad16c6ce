"""Figure 2(a) of the latent-space paper: what the put option returns when prices rise more."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from cluster import workers
from var_study import save

import bayes_drrl as bd
from bayes_drrl.domains import put_option as put

SEEDS, CHANCES = 10, np.linspace(0.3, 0.7, 9).round(2)
SETTINGS = {"horizon": put.HORIZON, "payoffs": put.PAYOFFS}
TRUTHS = {p: put.model(p) for p in CHANCES}
START = pd.Series(put.model().layout.initial, put.model().states)


def scores(solution):
    returns = {p: bd.evaluate(solution, truth).mean for p, truth in TRUTHS.items()}
    return {"estimate": solution.objective} | returns


def one_log(seed):
    log, features, settings = put.log(1000, seed), put.features(61), SETTINGS | {"initial": START}
    dirichlet, ball = bd.fit(log, features=features, payoffs=put.PAYOFFS), bd.KLBall(0.01)
    solutions = {
        "PEVI": bd.pevi(log, features, **settings),
        **{
            f"PDRVI-L, ρ = {radius}": bd.pdrvi_l(log, features, radius=radius, **settings)
            for radius in (0.01, 0.05, 0.1)
        },
        "DRVI-L, ρ = 0.01": bd.drvi_l(log, features, radius=0.01, **settings),
        "the same, by step": bd.drvi_l(log, features, radius=0.01, by_step=True, **settings),
        "Dirichlet, ρ = 0.01": bd.solve(dirichlet, ball, horizon=put.HORIZON, initial=START),
        "exact, ρ = 0.01": bd.solve(put.model(), ball, horizon=put.HORIZON),
    }
    return pd.DataFrame({name: scores(each) for name, each in solutions.items()}).T


if __name__ == "__main__":
    with workers() as pool:
        grouped = pd.concat(pool.map(one_log, range(SEEDS))).groupby(level=0, sort=False)
    mean, spread = grouped.mean(), grouped.std()
    cells = mean.map("{:.3f}".format) + " ± " + spread.map("{:.3f}".format)
    print(
        f"Mean ± sd over {SEEDS} logs\n{cells[['estimate', 0.4, 0.5, 0.55, 0.6, 0.7]].to_string()}"
    )

    figure, axes = plt.subplots(figsize=(6.5, 4.2))
    for name in mean.index[:4]:
        centre, reach = (each.loc[name, list(CHANCES)].to_numpy() for each in (mean, spread))
        axes.plot(CHANCES, centre, "o-", label=name)
        axes.fill_between(CHANCES, centre - reach, centre + reach, alpha=0.2)
    axes.set(xlabel="p, the chance that the price rises", ylabel="exact return", ylim=0)
    axes.grid(alpha=0.3)
    axes.legend()
    save(figure, "Put shift", f"The put option, learnt at p = 0.5: mean ± sd over {SEEDS} logs")

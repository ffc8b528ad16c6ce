"""Why PDRVI-L is erratic on a 70%-random CartPole log, by varying one thing at a time."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from cluster import workers
from threadpoolctl import threadpool_limits
from var_study import save

import bayes_drrl as bd
from bayes_drrl.domains import cartpole

SEEDS = 10


def drawn_uniformly(log, seed):
    visited = log.points[log.state]
    centres = np.random.default_rng(seed).choice(visited, 128, replace=False)
    return bd.features.RadialBases(log.actions, centres, 0.6 * visited.std(axis=0), nearest=64)


def trial(log, features, **settings):
    solution = bd.pdrvi_l(log, features, radius=0.01, **{"discount": cartpole.DISCOUNT} | settings)
    return cartpole.returns(solution, episodes=10, seed=SEEDS).mean()


def one_seed(seed):
    logs = {f"{share:.0%}": cartpole.log(10_000, seed, random_share=share) for share in (0.3, 0.7)}
    first, returns = cartpole.log(10_000, 0, random_share=0.7), {}
    with threadpool_limits(1):  # The processes already fill the cores.
        for share, log in logs.items():
            features = bd.features.radial_bases(log, seed=seed)
            returns[f"{share}, defaults"] = trial(log, features)
            returns[f"{share}, uniform centres"] = trial(log, drawn_uniformly(log, seed))
            returns[f"{share}, no pessimism"] = trial(log, features, ridge=0.01, penalty=0)
            returns[f"{share}, discount 0.99"] = trial(log, features, discount=0.99)
        returns["70%, one log, new centres"] = trial(
            first, bd.features.radial_bases(first, seed=seed)
        )
    return returns, {share: log.points.std(axis=0) for share, log in logs.items()}


if __name__ == "__main__":
    with workers() as pool:
        returns, spreads = zip(*pool.map(one_seed, range(SEEDS)), strict=True)
    table = pd.DataFrame(returns)
    print(table.agg(["mean", "min", "max"]).T.round(1).to_string())
    spread = pd.concat(map(pd.DataFrame, spreads)).groupby(level=0).mean()
    spread.index = ["position", "speed", "angle", "spin"]
    print(f"Standard deviations of the logged states\n{spread.T.round(3).to_string()}")

    figure, axes = plt.subplots(figsize=(7.5, 4.2))
    for name in reversed(table.columns):
        axes.plot(table[name], [name] * SEEDS, "o", color=f"C{int(name[0] == '7')}", alpha=0.5)
    axes.set(xlabel="return with no perturbation", ylabel="random share of the log, and variant")
    axes.grid(alpha=0.3)
    save(figure, "CartPole features", f"PDRVI-L on CartPole: {SEEDS} seeds")

"""Figure 3 of the latent-space paper: CartPole, when some actions are replaced by random ones."""

import matplotlib.pyplot as plt
import pandas as pd
from cluster import workers
from threadpoolctl import threadpool_limits
from var_study import save

import bayes_drrl as bd
from bayes_drrl.domains import cartpole

SEEDS, EPISODES, DISCOUNT = 10, 20, cartpole.DISCOUNT
SHARES = pd.Index([0, 0.3, 0.4, 0.5, 0.7], name="share of random actions")


def one_log(seed):
    log = cartpole.log(10_000, seed)
    features = bd.features.radial_bases(log, 256, seed=seed)
    with threadpool_limits(1):  # The processes already fill the cores.
        policies = {
            "PDRVI-L": bd.pdrvi_l(log, features, radius=0.01, discount=DISCOUNT),
            "PEVI": bd.pevi(log, features, discount=DISCOUNT),
            "RAPI": bd.baselines.rapi(log, features, contamination=0.1, discount=DISCOUNT),
            "RFQI": bd.baselines.rfqi(log, radius=0.1, discount=DISCOUNT, seed=seed),
            "logging controller": cartpole.controller,
        }
        trial = {"episodes": EPISODES, "seed": SEEDS + seed}
        returns = {
            name: [cartpole.returns(policy, random_share=share, **trial).mean() for share in SHARES]
            for name, policy in policies.items()
        }
    return pd.DataFrame(returns, SHARES)


if __name__ == "__main__":
    with workers() as pool:
        table = pd.concat(pool.map(one_log, range(SEEDS)))
    grouped = table.groupby(level=0)
    mean, spread = grouped.mean(), grouped.std()
    cells = mean.map("{:.1f}".format) + " ± " + spread.map("{:.1f}".format)
    print(f"Mean ± sd over {SEEDS} logs\n{cells.T.to_string()}")
    lead = (table["PDRVI-L"] - table["PEVI"]).groupby(level=0).agg(["mean", "sem"])
    print(f"PDRVI-L less PEVI, on the same logs and episodes\n{lead.T.round(1).to_string()}")

    figure, axes = plt.subplots(figsize=(6.5, 4.2))
    mean.plot(ax=axes, style=["o-"] * 4 + ["k:"], grid=True, ylabel="return", ylim=(0, 210))
    for name in mean.columns[:4]:
        axes.fill_between(SHARES, mean[name] - spread[name], mean[name] + spread[name], alpha=0.15)
    save(figure, "CartPole", f"CartPole: mean ± sd over {SEEDS} logs")

"""Figure 2(c) of the latent-space paper: DRVI-L's running time against the number of features."""

import timeit

import matplotlib.pyplot as plt
import pandas as pd
from var_study import save

import bayes_drrl as bd
from bayes_drrl.domains import put_option as put

WIDTHS = pd.Index([31, 61, 121, 201, 301, 401, 501, 601], name="d")


def milliseconds(log, d):
    """The best of several fits, of which the first may have to compile."""
    features, settings = put.features(d), {"horizon": put.HORIZON, "payoffs": put.PAYOFFS}
    timer = timeit.Timer(lambda: bd.drvi_l(log, features, radius=0.01, **settings))
    return 1000 * min(timer.repeat(number=1, repeat=15))


if __name__ == "__main__":
    logs = {f"{episodes:,} episodes": put.log(episodes) for episodes in (1000, 10_000)}
    times = {name: [milliseconds(log, d) for d in WIDTHS] for name, log in logs.items()}
    table = pd.DataFrame(times, WIDTHS)
    print(f"Milliseconds\n{table.round(1).to_string()}")

    figure, axes = plt.subplots(figsize=(6.5, 4.2))
    table.plot(
        ax=axes, marker="o", grid=True, ylabel="milliseconds", ylim=(0, 1.1 * table.max().max())
    )
    save(figure, "Put time", "DRVI-L on the put option: time to fit and solve")

"""Does `Percentile` beat the other criteria at their own game, on draws that none of them saw?

python models/percentile.py
"""

from importlib import import_module

import numpy as np
import pandas as pd
from cluster import workers

import bayes_drrl as bd
from bayes_drrl.domains.simulate import simulate

DOMAINS = ["river_swim", "population", "inventory", "machine_replacement"]
LOGS = 8
OTHERS = [
    *(bd.Mean(), bd.VaR(), bd.VaR(alpha=0.05), bd.GaussianVaR(), bd.CVaR(), bd.WorstCase()),
    *(bd.CredibleRegion("l1", weighted=True), bd.CredibleRegion("linf", weighted=True)),
]


def trial(name: str, seed: int) -> dict[str, float]:
    """The 5% percentile of the return: the best rival's, `Percentile`'s, and the ceiling."""
    domain = import_module(f"bayes_drrl.domains.{name}")
    if name == "icu_sepsis":
        log, problem = domain.log(), {"discount": 1, "initial": domain.initial()}
    else:
        log = simulate(domain.model(), episodes=20, steps=50, seed=seed)
        problem = {"discount": domain.DISCOUNT}
    posterior, draws = bd.fit(log), 4000 if name == "icu_sepsis" else 20_000
    table = bd.compare(posterior, [bd.Percentile(), *OTHERS], draws=draws, seed=seed, **problem)
    ceiling = bd.clairvoyant(posterior, draws=1000, seed=seed, **problem)
    own, *rivals = table["percentile"]
    return {
        "best other": max(rivals),
        "Percentile": own,
        "ceiling": np.quantile(ceiling.samples, 0.05),
    }


if __name__ == "__main__":
    runs = [("icu_sepsis", 0), *((name, seed) for name in DOMAINS for seed in range(LOGS))]
    with workers() as pool:
        trials = pd.DataFrame(pool.map(trial, *zip(*runs, strict=True)), [name for name, _ in runs])
    gain, by_domain = (
        trials["Percentile"] - trials["best other"],
        trials.groupby(level=0, sort=False),
    )
    table = by_domain.mean()
    table["least gain"], table["most gain"] = (
        gain.groupby(level=0).min(),
        gain.groupby(level=0).max(),
    )
    table["gap closed"] = gain.groupby(level=0).mean() / (table["ceiling"] - table["best other"])
    print(table.to_string(float_format="{:.4g}".format))

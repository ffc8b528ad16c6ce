"""Which criterion gives the best policies on the real system? This chooses `validate`'s default.

python models/default_criterion.py
"""

from functools import partial

import numpy as np
import pandas as pd
from cluster import workers

import bayes_drrl as bd
from bayes_drrl.domains import icu_sepsis, inventory, machine_replacement, population, river_swim
from bayes_drrl.domains.simulate import simulate

CRITERIA = [bd.Mean(), *(bd.VaR(alpha=alpha) for alpha in (0.4, 0.3, 0.2, 0.1, 0.05)), bd.VaR()]
SMALL = [(20, 50), (200, 50)]
DOMAINS = [  # With the sizes of their logs, as (episodes, steps), and the number of logs.
    (river_swim, SMALL, 200),
    (population, SMALL, 200),
    (inventory, SMALL, 200),
    (machine_replacement, SMALL, 200),
    (icu_sepsis, [(2_600, 500), (26_000, 500)], 20),
]


def shares_of_gain(name: str, episodes: int, steps: int, seeds: range) -> np.ndarray:
    """Each criterion's true return, from 0 for the logged policy to 1 for the best."""
    domain = next(domain for domain, _, _ in DOMAINS if domain.__name__ == name)
    truth, timing = domain.model(), {"discount": domain.DISCOUNT}
    behaviour = domain.log() if domain is icu_sepsis else None
    best = bd.solve(truth, bd.Mean(), **timing)
    shares = []
    for seed in seeds:
        log = simulate(truth, behaviour, episodes=episodes, steps=steps, seed=seed)
        posterior = bd.fit(log)
        policies = [log, *(bd.solve(posterior, criterion, **timing) for criterion in CRITERIA)]
        logged, *true = (
            bd.evaluate(p, truth, initial=best.initial, **timing).mean for p in policies
        )
        shares.append((np.array(true) - logged) / (best.objective - logged))
    return np.mean(shares, axis=0)


if __name__ == "__main__":
    with workers() as pool:
        jobs = {
            (domain.__name__.rpartition(".")[2], episodes): pool.submit(
                partial(shares_of_gain, domain.__name__, episodes, steps, range(logs))
            )
            for domain, sizes, logs in DOMAINS
            for episodes, steps in sizes
        }
    table = pd.DataFrame({key: job.result() for key, job in jobs.items()}, map(repr, CRITERIA)).T
    table.loc[("mean", ""), :] = table.mean()
    print(table.rename_axis(["domain", "episodes"]).to_string(float_format="{:.3f}".format))

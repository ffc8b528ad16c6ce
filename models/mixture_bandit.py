"""Figure 1 of the latent-space paper: robustify each action and project, or each factor."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from var_study import save

import bayes_drrl as bd
from bayes_drrl.domains import mixture_bandit as bandit

SPREADS = {"sd 0.5": 0.5, "variance 0.5": 0.5**0.5}
PAIRS, PROJECTED, FACTORS = "(s, a)-rectangular", "its projection (RTA)", "d-rectangular"


def values(model, radius):
    return bd.solve(model, bd.KLBall(radius), horizon=1).q.values.ravel()


def curves(spread, radius):
    mix, pairs = bandit.features(0, bandit.ACTIONS), values(bandit.model(spread), radius)
    projected = mix @ np.linalg.lstsq(mix, pairs)[0]
    factors = values(bandit.latent_model(spread), radius)
    index = pd.Index(bandit.ACTIONS, name="action")
    return pd.DataFrame({PAIRS: pairs, PROJECTED: projected, FACTORS: factors}, index)


if __name__ == "__main__":
    ends = {radius: curves(0.5, radius).loc[[0, 1]].unstack() for radius in (0.1, 0.5, 1, 2.05, 3)}
    print(pd.DataFrame(ends).T.rename_axis("ρ").round(3).to_string())
    for name, spread in SPREADS.items():
        radii = np.arange(0.005, 8, 0.01)
        leads = pd.DataFrame([-curves(spread, each).diff().sum() for each in radii], radii)
        wrong = leads[leads[PAIRS] * leads[PROJECTED] < 0]
        print(
            f"{name}: the projection reverses the ends for ρ from {wrong.index.min():.3f} to "
            f"{wrong.index.max():.3f}, which costs at most {wrong[PAIRS].abs().max():.3f}; the "
            f"factors reverse them {(leads[PAIRS] * leads[FACTORS] < 0).sum()} times."
        )

    figure, panels = plt.subplots(1, 2, figsize=(10, 4))
    for panel, radius in zip(panels, (0.5, 2.05), strict=True):
        table = curves(0.5, radius)
        table.plot(ax=panel, style=["-", "--", "-"], title=f"ρ = {radius}", grid=True)
        panel.set_ylabel("robust value")
    save(figure, "Mixture bandit", "The mixture bandit, with a standard deviation of 0.5")

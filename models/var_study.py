"""What the studies share: the line-up of criteria, its table and its figure."""

from contextlib import nullcontext
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from cluster import workers
from scipy import stats

import bayes_drrl as bd

FIGURES = Path(__file__).parent.parent / "docs" / "figures"
DELTAS = (0.05, 0.15, 0.3)


def repeat(study, logs):
    """`study` of each seed. Here they run in turn, since each fills the cores."""
    with workers(local=nullcontext) as pool:
        return list((map if pool is None else pool.map)(study, range(logs)))


def score(planning, held_out, log, truth, discount):
    """Every criterion at every δ, planned on some draws and scored on others."""
    # Hoeffding sets use the counts alone, on the outcomes that the model allows.
    counted = bd.fit(log, bd.Symmetric(1, planning.to_frame()))
    start = bd.solve(truth, bd.Mean(), discount=discount).initial
    shared = {"discount": discount, "initial": start, "held_out": held_out, "truth": truth}
    tables = {}
    for delta in DELTAS:
        table = bd.compare(planning, confidence=1 - delta, **shared)
        hoeffding = {"Hoeffding": bd.Hoeffding(1 - delta)}
        table.loc[["Hoeffding"]] = bd.compare(counted, hoeffding, confidence=1 - delta, **shared)
        if table.note.any():
            raise SystemExit(table.note.max())
        tables[delta] = table[["promised", "percentile", "held", "true_return"]]
    return pd.concat(tables, names=["δ"])


def report(name, scores):
    """Print and plot the means over the logs, with 95% intervals."""
    by_log = pd.concat(dict(enumerate(scores)), names=["log"])
    by_log["gap"] = by_log.promised - by_log.promised.xs("VaR", level="criterion")
    grouped = by_log.groupby(["δ", "criterion"], sort=False)
    mean, margin = grouped.mean(), grouped.sem() * stats.t.ppf(0.975, len(scores) - 1)
    written = ("{:,.0f}" if mean.promised.abs().max() > 200 else "{:.1f}").format
    cells = mean.map(written) + " ± " + margin.map(written)
    cells["held"] = mean.held.map("{:.3f}".format)
    cells = cells.rename(columns={"gap": "promised − VaR's", "true_return": "true return"})
    print(f"{name}, {len(scores)} logs\n{cells.to_string()}")

    figure, panels = plt.subplots(1, 3, figsize=(11, 4.2), sharex=True, sharey=True)
    for panel, delta in zip(panels, DELTAS, strict=True):
        centre, reach = mean.loc[delta], margin.loc[delta]
        place = np.arange(len(centre))
        for column, shift, marker, label in [
            ("promised", -0.15, "o", "promised"),
            ("percentile", 0.15, "s", "δ-percentile of the return, on held-out draws"),
        ]:
            panel.errorbar(centre[column], place + shift, None, reach[column], marker, label=label)
        panel.set(title=f"δ = {delta}", xlabel="return", ylim=(len(place) - 0.5, -0.5))
        panel.set_yticks(place, centre.index)
        panel.locator_params(axis="x", nbins=4)
        panel.grid(alpha=0.3)
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    save(figure, name, f"{name}: means over {len(scores)} logs, with 95% intervals")


def save(figure, name, title):
    """Write a study's figure to docs/figures."""
    figure.suptitle(title)
    figure.set_layout_engine("constrained")
    FIGURES.mkdir(parents=True, exist_ok=True)
    figure.savefig(FIGURES / f"{name.lower().replace(' ', '-')}.png", dpi=100)

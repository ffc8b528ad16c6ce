"""ICU-Sepsis: what each criterion promises, and earns. It needs the extra `sepsis`."""

import matplotlib.pyplot as plt
import pandas as pd
from scipy import stats
from var_study import repeat, save

import bayes_drrl as bd
from bayes_drrl.domains import icu_sepsis
from bayes_drrl.domains.simulate import simulate_counts

LOGS = 5
CRITERIA = {
    "Mean": bd.Mean(),
    "VaR, α = 0.05": bd.VaR(alpha=0.05),
    "CVaR, α = 0.05": bd.CVaR(alpha=0.05),
    "VaR, 95%": bd.VaR(0.95),
    "L1 region, 95%": bd.CredibleRegion("l1"),
    "KL region, 95%": bd.CredibleRegion("kl"),
    "Hoeffding, 95%": bd.Hoeffding(),
}


def study(log, truth):
    timing = {"discount": icu_sepsis.DISCOUNT, "initial": icu_sepsis.initial()}
    return bd.compare(bd.fit(log), CRITERIA, draws=200, truth=truth, **timing)


if __name__ == "__main__":
    truth, real = icu_sepsis.model(), icu_sepsis.log()
    # The benchmark is made of the real counts, so only fresh logs can be scored against it.
    visits = real.to_frame().groupby(["state", "action"])["count"].sum()
    runs = pd.concat(repeat(lambda seed: study(simulate_counts(truth, visits, seed), truth), LOGS))
    grouped = runs[["promised", "true_return"]].groupby("criterion", sort=False)
    mean, margin = grouped.mean(), grouped.sem() * stats.t.ppf(0.975, LOGS - 1)
    table = mean.map("{:.3f}".format) + " ± " + margin.map("{:.3f}".format)
    table.insert(0, "promised, real counts", study(real, None).promised.round(3))
    clinicians = bd.evaluate(real, truth, discount=icu_sepsis.DISCOUNT).mean
    print(table.to_string(), f"Clinicians: {clinicians:.3f}", sep="\n")

    figure, axes = plt.subplots(figsize=(6.5, 4.2))
    for column, marker in (("promised", "o"), ("true_return", "s")):
        label = column.replace("_", " ")
        axes.errorbar(mean[column], mean.index, None, margin[column], marker, label=label)
    axes.axvline(clinicians, color="grey", label="clinicians")
    axes.set(xlabel="chance of survival")
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3)
    save(figure, "Sepsis", f"ICU-Sepsis: {LOGS} simulated logs of the real size")

"""Where a closed form exists, the route through PyMC must agree with it."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayes_drrl as bd
from bayes_drrl.domains import inventory

DEMANDS = np.array([8, 12, 9, 13])
COUNTS = np.array([[[6, 2], [1, 5]], [[3, 3], [0, 4]]])
REWARD = np.array([[0.0, -0.3], [1.0, 0.6]])


@pytest.fixture(scope="module")
def trace():
    states = ["low", "high"]
    with pm.Model(coords={"state": states, "action": ["wait", "push"], "next": states}):
        rate = pm.Gamma("rate", alpha=4, beta=1 / 6)
        pm.Poisson("demand", rate, observed=DEMANDS)
        chance = pm.Dirichlet("chance", np.ones((2, 2, 2)), dims=("state", "action", "next"))
        pm.Multinomial("counts", COUNTS.sum(axis=-1), chance, observed=COUNTS)
        return pm.sample(
            1500, tune=500, chains=2, cores=1, target_accept=0.9, random_seed=0, progressbar=False
        )


def test_inventory_agrees_with_the_gamma_posterior(trace):
    posterior = bd.SampledPosterior.from_parameters(trace, inventory.model)
    exact = stats.gamma(4 + DEMANDS.sum(), scale=1 / (1 / 6 + len(DEMANDS)))
    policy = np.full(21, 10)
    returns = bd.evaluate(policy, posterior, discount=inventory.DISCOUNT)
    # Under a standing order the return grows with demand, so its quantiles are those of the rate.
    for level in (0.05, 0.5, 0.9):
        at = bd.evaluate(policy, inventory.model(exact.ppf(level)), discount=inventory.DISCOUNT)
        error = np.sqrt(level * (1 - level) / (posterior.draws * posterior.efficiency))
        assert (returns.samples < at.mean).mean() == pytest.approx(level, abs=4 * error)


@pytest.mark.parametrize("criterion", [bd.Mean(), bd.VaR(alpha=0.1), bd.CVaR(alpha=0.2)])
def test_rows_agree_with_the_dirichlet_posterior(trace, criterion):
    posterior = bd.SampledPosterior.from_trace(trace, "chance", REWARD)
    exact = bd.DirichletPosterior.from_arrays(COUNTS + 1, REWARD)
    found, wanted = (bd.solve(each, criterion, discount=0.8) for each in (posterior, exact))
    independent = int(posterior.draws * posterior.efficiency)
    repeats = [
        bd.solve(exact.sample(independent, seed=seed), criterion, discount=0.8).objective
        for seed in range(20)
    ]
    assert found.objective == pytest.approx(wanted.objective, abs=4.5 * np.std(repeats))
    assert list(found.policy.state) == ["low", "high"]


def test_var_promises_more_than_the_regions_and_keeps_its_promise(trace):
    posterior = bd.SampledPosterior.from_parameters(trace, inventory.model)
    planning, held_out = posterior.split(0.85)
    criteria = {"VaR": bd.VaR(0.6), "kl": bd.CredibleRegion("kl", 0.6)} | {
        f"{shape} {weighted}": bd.CredibleRegion(shape, 0.6, weighted)
        for shape in ("l1", "linf")
        for weighted in (False, True)
    }
    table = bd.compare(planning, criteria, discount=inventory.DISCOUNT, held_out=held_out)
    assert (table.promised.drop("VaR") < table.promised["VaR"]).all()
    assert (table.held >= 0.6).all()

"""Which hidden factor each transition came from: its expectation by EM, and draws by Gibbs."""

from typing import NamedTuple

import numpy as np

from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats, Ints
from bayes_drrl.support.compiling import kernel


class Links(NamedTuple):
    """Groups of like transitions, and the outcomes that could have produced each.

    The candidates of group g are `start[g]:start[g + 1]`. Each is an `outcome` of one `factor`,
    which the features pick with probability `weight`.
    """

    start: Ints
    count: Floats  # type: ignore[assignment]
    factor: Ints
    outcome: Ints
    weight: Floats


def expected_shares(links: Links, prior: Floats, prior_total: Floats) -> Floats:
    """The expected number of transitions behind each candidate, by EM."""
    shares = links.weight * np.repeat(links.count, np.diff(links.start))
    # Long logs are of continuous states, where further rounds would only sharpen noise.
    for _ in range(int(np.clip(3e8 / len(shares), 20, 2000))):
        if _reassign(links, prior, prior_total, shares) < 1e-6 * links.count.sum():
            break
    return shares


@kernel
def _reassign(links: Links, prior: Floats, prior_total: Floats, shares: Floats) -> float:
    """One round of EM, in place. Gives the mass that moved."""
    counts, totals = prior.copy(), prior_total.copy()
    for link in range(len(shares)):
        counts[links.outcome[link]] += shares[link]
        totals[links.factor[link]] += shares[link]
    moved, odds = 0.0, np.empty(len(totals))
    for group in range(len(links.count)):
        first, last, total = links.start[group], links.start[group + 1], 0.0
        for link in range(first, last):
            chance = counts[links.outcome[link]] / totals[links.factor[link]]
            odds[link - first] = links.weight[link] * chance
            total += odds[link - first]
        for link in range(first, last):
            share = links.count[group] * odds[link - first] / total
            moved += abs(share - shares[link])
            shares[link] = share
    return moved


class Sampler:
    """Collapsed Gibbs sampling: the factors are integrated out, and transitions move one by one.

    Attributes:
        concentration: Of each outcome, given the present assignment.
    """

    def __init__(
        self,
        links: Links,
        prior: Floats,
        prior_total: Floats,
        shares: Floats,
        random: np.random.Generator,
    ) -> None:
        if (links.count != np.round(links.count)).any():
            raise ValueError("Drawing latent factors needs whole counts; the log has fractions.")
        checks.fits_in_memory("Drawing latent factors", 40 * links.count.sum(), "Use fewer rows.")
        self.links, self.random = links, random
        self.group = np.repeat(np.arange(len(links.count)), links.count.astype(np.int64))
        # Start from EM: the transitions of a group are laid along its candidates' shares.
        places = np.arange(len(self.group)) + random.random(len(links.count))[self.group]
        found = np.searchsorted(np.cumsum(shares), places)
        self.link = found.clip(links.start[self.group], links.start[self.group + 1] - 1)
        self.concentration = prior + np.bincount(links.outcome[self.link], minlength=len(prior))
        self.totals = prior_total + np.bincount(links.factor[self.link], minlength=len(prior_total))
        self.prior = prior

    def advance(self, sweeps: int) -> Floats:
        """Move every transition `sweeps` times, and give the concentrations."""
        for _ in range(sweeps):
            chance = self.random.random(len(self.group))
            _sweep(self.links, self.group, self.link, chance, self.concentration, self.totals)
        return np.maximum(self.concentration, self.prior)  # Rounding must not eat a tiny prior.


@kernel
def _sweep(
    links: Links, groups: Ints, assigned: Ints, chance: Floats, counts: Floats, totals: Floats
) -> None:
    odds = np.empty(len(totals))
    for transition, group in enumerate(groups):
        first, last, link = links.start[group], links.start[group + 1], assigned[transition]
        counts[links.outcome[link]] -= 1
        totals[links.factor[link]] -= 1
        total = 0.0
        for link in range(first, last):
            total += links.weight[link] * counts[links.outcome[link]] / totals[links.factor[link]]
            odds[link - first] = total
        link = first
        for place in range(last - first - 1):
            link += odds[place] < chance[transition] * total
        assigned[transition] = link
        counts[links.outcome[link]] += 1
        totals[links.factor[link]] += 1


def memory(series: Floats) -> float:
    """How many steps of a (step, quantity) chain are worth one independent draw, by batch means."""
    batches = 20
    length, spread = len(series) // batches, series.var(axis=0)
    moving = spread > 1e-12 * spread.max()
    if length < 2 or not moving.any():
        return 1.0
    means = series[: batches * length, moving].reshape(batches, length, -1).mean(axis=1)
    return max(1.0, float(np.mean(length * means.var(axis=0, ddof=1) / spread[moving])))

"""Stand-ins for noisy rewards, for a set that reads their tails."""

from dataclasses import replace

import numpy as np

from bayes_drrl.logs.tally import REWARD_POINTS
from bayes_drrl.posteriors.dirichlet import DirichletPosterior
from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.problem.layout import Layout
from bayes_drrl.problem.rows import Rows
from bayes_drrl.support.arrays import Floats, owners, starts_of_runs

# With mean 0 and variance 1, the lowest share p of any law sums to no less than −√(p(1 − p))
# (Scarf, 1958). These points keep within 0.5% of that curve, from p = 0.01 to 0.99.
_EDGES = np.sin(np.linspace(0, np.pi / 2, 33)) ** 2
_MASSES = np.diff(_EDGES)
_POINTS = -np.diff(np.sqrt(_EDGES * (1 - _EDGES))) / _MASSES


def with_widest_tails(model: Posterior) -> tuple[Layout, Floats]:
    """The layout and its mean chances, with the points that `tally` made of many rewards replaced
    by others, whose every lower tail is as heavy as their mean and variance allow."""
    layout, rows, chance = model.layout, model.layout.rows, model.mean
    if not isinstance(model, DirichletPosterior):
        return layout, chance
    row, counts = owners(rows.start), model.counts
    runs = starts_of_runs(row, rows.next_state, counts > 0)
    # Rewards that were logged as they stand have whole counts.
    is_tallied = np.add.reduceat(np.abs(counts - counts.round()), runs[:-1]) > 1e-6
    first = runs[:-1][is_tallied & (np.diff(runs) == REWARD_POINTS)]
    if not len(first):
        return layout, chance
    old = first[:, None] + np.arange(REWARD_POINTS)
    mass = chance[old].sum(axis=1, keepdims=True)
    mean = (chance[old] * rows.reward[old]).sum(axis=1, keepdims=True) / mass
    variance = (chance[old] * (rows.reward[old] - mean) ** 2).sum(axis=1, keepdims=True) / mass

    copies = np.ones(len(chance), np.int64)
    copies[old], copies[first] = 0, len(_POINTS)
    source = np.repeat(np.arange(len(chance)), copies)
    reward, chance, is_new = rows.reward[source], chance[source], copies[source] > 1
    reward[is_new] = (mean + np.sqrt(variance) * _POINTS).ravel()
    chance[is_new] = (mass * _MASSES).ravel()
    widened = Rows(starts_of_runs(row[source]), rows.next_state[source], reward)
    return replace(layout, rows=widened, origin=None, entries=None), chance

"""Stand-ins for noisy rewards, for a set that reads their tails."""

from dataclasses import replace

import numpy as np

from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.problem.layout import Layout
from bayes_drrl.problem.rows import Rows
from bayes_drrl.support.arrays import Floats, owners, starts_of_runs

# With mean 0 and variance 1, the lowest share p of any law sums to no less than −√(p(1 − p))
# (Scarf, 1958). These points are chords of that curve, stretched to pass it from p = 0.03 to 0.97.
_EDGES = np.sin(np.linspace(0, np.pi / 2, 33)) ** 2
_MASSES = np.diff(_EDGES)
_POINTS = -1.011 * np.diff(np.sqrt(_EDGES * (1 - _EDGES))) / _MASSES


def with_widest_tails(model: Posterior) -> tuple[Layout, Floats]:
    """The layout and its mean chances. Where rewards stand in for many, they are replaced by others
    whose lower tails are as heavy as their mean and variance allow."""
    layout, rows, chance = model.layout, model.layout.rows, model.mean
    if not layout.stand_ins:
        return layout, chance
    row = owners(rows.start)
    runs = starts_of_runs(row, rows.next_state)
    groups, is_wide = rows._replace(start=runs), np.diff(runs) >= layout.stand_ins
    share = groups.normalised(chance + 1e-300)
    mass, mean, variance = (
        each[is_wide, None]
        for each in (
            groups.total(chance),
            groups.total(share * rows.reward),
            groups.variance(share, rows.reward),
        )
    )
    copies = np.where(groups.spread(is_wide), 0, 1)
    copies[runs[:-1][is_wide]] = len(_POINTS)
    source = np.repeat(np.arange(len(chance)), copies)
    reward, chance, is_new = rows.reward[source], chance[source], copies[source] > 1
    reward[is_new] = (mean + np.sqrt(variance) * _POINTS).ravel()
    chance[is_new] = (mass * _MASSES).ravel()
    widened = Rows(starts_of_runs(row[source]), rows.next_state[source], reward)
    return replace(layout, rows=widened, origin=None, entries=None), chance

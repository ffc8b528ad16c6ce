"""How much more to log, and where, before a gain of the estimated size would show."""

from dataclasses import dataclass
from math import ceil, inf

import numpy as np
import pandas as pd

from bayes_drrl.logs.log import NO_ACTION, label_columns
from bayes_drrl.questions.scored import Scored
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats
from bayes_drrl.support.figures import figure, percent
from bayes_drrl.support.notebook import card
from bayes_drrl.validation.promise import Promise


@dataclass(frozen=True, eq=False, repr=False)
class MoreData:
    """What `more_data` advises.

    Attributes:
        units: How many more to log as before: 0 if the gain already shows, ∞ if there is none.
        unit: The log's independent unit: "episode", "cluster" or "transition".
        where: The states and actions to try, with the `share` of new decisions that each should
            get and the number `logged` so far. It is empty for states that are measurements.
    """

    units: float
    unit: str
    gain: float
    power: float
    where: pd.DataFrame

    def __repr__(self) -> str:
        if self.units == 0:
            return "The log already shows a gain. More data would narrow the promise."
        if self.units == inf:
            return "No gain is estimated, so no amount of data can be expected to show one."
        return (
            f"If the true gain is {figure(self.gain)}, about {self.units:,.0f} more {self.unit}s, "
            f"logged as before, would show it with a chance of {percent(self.power)}."
        )

    def _repr_html_(self) -> str:
        return card(repr(self), [], self.where)


def more_data(promise: Promise, power: float = 0.8, gain: float | None = None) -> MoreData:
    """A power analysis for the promise's policy, and where new decisions would narrow it most.

    The part of the gain's margin that is standard errors falls as one over the root of the data,
    and the part that guards against unlogged outcomes as one over the data. A row adds to the
    gain's variance (the policies' difference in occupancy)² · variance / visits, and new decisions
    are shared out so as to make that sum least (Neyman allocation).

    Args:
        power: The chance that the old and new data together show the gain.
        gain: The true gain to plan for. By default, the estimated one.

    Example:
        >>> pilot = bd.validate(log.take(log.episode < 10), discount=0.9)
        >>> episodes = bd.more_data(pilot, power=0.8, gain=1.0).units
    """
    scored, power = Scored(promise), checks.level("power", power)
    gain = promise.improvement if gain is None else checks.number("gain", gain, 0)
    sample = scored.sample
    size = promise.log.transitions if sample.unit is None else int(sample.unit.max()) + 1
    more = 0.0 if promise.shows_gain else _growth(scored, gain, power)
    units = ceil(more * size) if more < inf else inf
    return MoreData(
        units,
        sample.unit_name,
        gain,
        power,
        _where(scored, more if 0 < more < inf else 1),
    )


def _growth(scored: Scored, gain: float, power: float) -> float:
    """The new data, as a multiple of the old."""
    from scipy.special import ndtr, ndtri

    promise, errors = scored.promise, ndtri((1 + scored.promise.confidence) / 2)
    margin = promise.improvement - promise.improvement_lower
    # Near the estimate a bound moves by a standard error for each unit of z, clusters allowed for.
    near, far = (
        scored.route.bound(scored.policy, scored.baseline, ndtr(-z), 1) for z in (0.1, 0.3)
    )
    error = min(max((near - far) / 0.2, 0.0), margin / errors)
    more = np.geomspace(1e-3, 1e9, 6000)
    pooled = (promise.improvement + more * gain - ndtri(power) * error * np.sqrt(more)) / (1 + more)
    left = errors * error / np.sqrt(1 + more) + (margin - errors * error) / (1 + more)
    is_enough = (pooled > left) & (gain > 0) & (margin > 1e-8 * gain)
    return float(more[is_enough.argmax()]) if is_enough.any() else inf


def _deviation(scored: Scored) -> Floats:
    """Of what one transition of each row says of the gain."""
    model, world = scored.model, scored.world
    difference = scored.appraisals[0].minus(scored.appraisals[1])
    slope, rows, visits = scored.slope(difference), world.rows, model.totals
    mean = rows.total(world.outcome * slope)
    variance = rows.total(world.outcome * (slope - rows.spread(mean)) ** 2)
    # A thin row may have been quiet by chance, so each gets one visit of the typical variance.
    weight = difference.visits**2
    typical = visits @ variance / max((visits - 1).clip(0) @ weight, 1e-300)
    return np.sqrt((visits * variance + typical * weight) / visits.clip(1))


def _where(scored: Scored, more: float) -> pd.DataFrame:
    model, log, visits = scored.model, scored.sample.log, scored.model.totals
    is_open = (model.action != NO_ACTION) & (model.action < len(log.actions))
    is_open &= scored.sample.cell is None
    added = _filled(_deviation(scored) * is_open, visits, more * visits[is_open].sum())
    pairs = {"state": model.state[model.row_node], "action": model.action}
    frame = pd.DataFrame({**pairs, "share": added / max(added.sum(), 1e-300), "logged": visits})
    frame = frame[is_open].groupby(list(pairs), as_index=False).sum()
    frame = frame[frame["share"] > 0].sort_values("share", ascending=False)
    columns = label_columns(log.states, frame["state"].to_numpy())
    columns["action"] = log.actions.to_numpy()[frame["action"]]
    return pd.DataFrame(columns | {name: frame[name].to_numpy() for name in ("share", "logged")})


def _filled(deviation: Floats, visits: Floats, total: float) -> Floats:
    """Add `total` visits, so that each row that gets any ends in proportion to `deviation`."""
    order = np.flatnonzero(deviation > 0)
    order = order[np.argsort(visits[order] / deviation[order])]
    levels = (total + np.cumsum(visits[order])) / np.cumsum(deviation[order])
    return (levels.min() * deviation - visits).clip(0) if len(order) else 0 * visits

"""RTA and RAPI: take the worst case of each logged pair first, and regress it afterwards."""

from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np
import pandas as pd

from bayes_drrl.criteria.criterion import Backup, Task
from bayes_drrl.criteria.kl import KLBall
from bayes_drrl.criteria.mean import Mean
from bayes_drrl.linear.methods import Method, Settings
from bayes_drrl.linear.ridge import RidgeCriterion, RidgeModel, RidgeStage, regressed_parts
from bayes_drrl.logs.log import END, Log
from bayes_drrl.logs.tally import tally
from bayes_drrl.planning.solution import Solution
from bayes_drrl.problem.encoder import Design, Features
from bayes_drrl.problem.rows import Rows
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats, Ints, starts_of_runs


def rta(log: Log, features: Features, *, radius: float, **settings: Unpack[Settings]) -> Solution:
    """Robustify, then approximate (Tamar et al. 2014), with a KL ball around each logged pair.

    A pair that was logged once has one outcome, which nature cannot move. So where states never
    repeat, this is least-squares value iteration. The arguments are those of `drvi_l`.
    """
    radius = checks.number("radius", radius)
    method = Method.of(log, features, settings)

    def criterion(model: RidgeModel) -> _EachPair:
        parts = zip(model.regressions, regressed_parts(method.seen.log, model.by_step), strict=True)
        return _EachPair(method.seen, {id(fitted): part for fitted, part in parts}, radius)

    return method.plan(f"RTA(radius={radius:g})", criterion)


def rapi(
    log: Log, features: Features, *, contamination: float, **settings: Unpack[Settings]
) -> Solution:
    """The fixed point of robust approximate policy iteration, under R-contamination.

    What follows a pair is worth (1 − R)·E[V] + R·min V, with R the `contamination`. The other
    arguments are those of `drvi_l`.
    """
    share = checks.number("contamination", contamination, 0, 1)
    method = Method.of(log, features, settings)
    return method.plan(f"RAPI(contamination={share:g})", lambda fit: _Contaminated(share, fit.ends))


@dataclass(frozen=True, eq=False, repr=False)
class _EachPair(RidgeCriterion):
    design: Design
    parts: dict[int, Ints | slice]  # The transitions behind each regression, by its identity.
    radius: float

    def on_ridge(self, model: RidgeStage) -> Backup:
        (inverse, _, reward), (low, high) = model.regression, model.following
        log, part = self.design.log, self.parts[id(model.regression)]
        choice = self.design.choice[part]
        counted = tally(choice, log.next_state[part], np.zeros(len(choice)), log.count[part])
        target = np.where(counted.next_state == END, len(log.states), counted.next_state)
        pairs = Rows(starts_of_runs(counted.row), target.astype(np.uint32), counted.reward)
        weights = self.design.mixing.weights[pd.unique(counted.row)]
        visits = pairs.total(counted.count)
        every, worst = np.arange(pairs.size), np.empty(pairs.size)
        ball = KLBall(self.radius).exact(
            replace(model.layout, rows=pairs),
            pairs.normalised(counted.count),
            np.full(pairs.size, self.radius),
        )

        def run(which: Ints, ahead: Floats, values: Floats) -> None:
            ball.run(every, ahead.clip(low, high) - low, worst)
            values[:] = reward + low + inverse @ ((visits * worst) @ weights)

        return Backup(model.layout, run, np.empty(0), cost=0, monotone=False)


@dataclass(frozen=True)
class _Contaminated(RidgeCriterion):
    share: float
    ends: bool

    def on_ridge(self, model: RidgeStage) -> Backup:
        plain, reached = model.backup(Mean(), Task()), model.layout.end + self.ends

        def run(which: Ints, ahead: Floats, values: Floats) -> None:
            ahead = ahead.clip(*model.following)
            plain.run(which, (1 - self.share) * ahead + self.share * ahead[:reached].min(), values)

        return replace(plain, run=run)

"""The worst that the posterior allows."""

from dataclasses import dataclass

import numpy as np

from bayes_drrl.criteria import draws
from bayes_drrl.criteria.criterion import Backup, Criterion, Task
from bayes_drrl.criteria.intervals import between
from bayes_drrl.criteria.mean import Mean
from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.posteriors.sampled import SampledPosterior


@dataclass(frozen=True)
class WorstCase(Criterion):
    """Each row is its worst draw or, for Dirichlet rows, its worst outcome: VaR as α falls to 0."""

    def backup(self, model: Posterior, task: Task) -> Backup:
        if isinstance(model, MDP):
            return Mean().backup(model, task)
        if isinstance(model, SampledPosterior):
            return draws.order_statistic(model, 1)
        return between(model.layout, np.zeros_like(model.mean), np.ones_like(model.mean))

    @property
    def meaning(self) -> str:
        return "A lower bound on the return in every model that the posterior holds."

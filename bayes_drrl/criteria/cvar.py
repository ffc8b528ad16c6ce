"""Conditional value at risk: the mean of each row's lower tail."""

from dataclasses import dataclass

from bayes_drrl.criteria import draws
from bayes_drrl.criteria.criterion import Backup, Criterion, Task
from bayes_drrl.criteria.mean import Mean
from bayes_drrl.criteria.var import dirichlet_backup
from bayes_drrl.posteriors.dirichlet import DirichletPosterior
from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.support import checks


@dataclass(frozen=True, kw_only=True)
class CVaR(Criterion):
    """Each row is worth the mean of p·w over the lowest `alpha` of the posterior.

    It is never above `VaR` at the same `alpha`. Dirichlet rows need no draws.
    """

    alpha: float = 0.05

    def __post_init__(self) -> None:
        if self.alpha != 1:
            checks.level("alpha", self.alpha)

    def backup(self, model: Posterior, task: Task) -> Backup:
        if isinstance(model, MDP) or self.alpha == 1:
            return Mean().backup(model, task)
        if isinstance(model, DirichletPosterior):
            return dirichlet_backup(model, float(self.alpha), average=True)
        sampled = draws.stored_draws(model, self.alpha)
        return draws.tail_mean(sampled, draws.tail_count(self.alpha, sampled.draws))

"""From a log to a posterior."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from bayes_drrl.fitting.factors import fit_factors
from bayes_drrl.logs.log import Log, require_log
from bayes_drrl.logs.measurements import refuse_measurements
from bayes_drrl.posteriors.dirichlet import DirichletPosterior
from bayes_drrl.posteriors.posterior import Model
from bayes_drrl.priors.conjugate import Allowed, Rewards, add_log, warn_of_omissions
from bayes_drrl.priors.priors import Cautious, Prior
from bayes_drrl.problem.encoder import Design, Features, Payoffs, design
from bayes_drrl.support.errors import InputError

DEFAULT_PRIOR = Cautious()


class FactorPrior(ABC):
    """A prior on latent factors that does its own fitting, such as `Ridge`."""

    @abstractmethod
    def fit(self, design: Design) -> Model:
        """The model of a log that is seen through features."""


def fit(
    log: Log,
    prior: Prior | FactorPrior = DEFAULT_PRIOR,
    features: Features | None = None,
    *,
    allowed: Allowed | None = None,
    rewards: Rewards | None = None,
    payoffs: Payoffs | None = None,
) -> Any:
    """The posterior over the dynamics, given a log.

    Args:
        log: From `read_log`.
        prior: `Cautious`, `Symmetric` or `Concentrations`; with features, `Cautious` or `Ridge`.
        features: `features(states, actions)` gives an (n, d) array whose rows are probabilities:
            the mix of d latent factors behind each pair. Without it, each pair has its own row.
        allowed: Actions to allow though they were never logged: {state: [actions]}, or "all".
            It only adds to the logged actions; `forbid` in `solve` and `validate` rules some out.
        rewards: The reward of each pair, where it is known: a function of a state and an action,
            or {(state, action): reward}. It replaces the logged rewards.
        payoffs: With features, actions that end the episode for a known payoff, such as
            {"exercise": function of the states}. They need not have been logged.

    Example:
        >>> frequencies = bd.fit(log, bd.Cautious(0))
        >>> pooled = bd.fit(log, bd.Pooled(discount=0.9))
    """
    fitting = Fitting(prior, features, allowed, rewards, payoffs)
    fitting.check(log)
    return fitting(log)


@dataclass(frozen=True, eq=False)
class Fitting:
    """The arguments of `fit`, ready for a log or for any part of one."""

    prior: Prior | FactorPrior = DEFAULT_PRIOR
    features: Features | None = None
    allowed: Allowed | None = None
    rewards: Rewards | None = None
    payoffs: Payoffs | None = None

    def check(self, log: Log) -> None:
        """Raise unless they suit each other and the whole log, however thin its parts are."""
        require_log(log)
        if not isinstance(self.prior, Prior | FactorPrior):
            raise InputError(
                f"prior must be Cautious, Symmetric, Concentrations or Ridge, not {self.prior!r}."
            )
        if self.features is None:
            if isinstance(self.prior, FactorPrior) or self.payoffs:
                raise InputError("Ridge and payoffs= need features=; see bd.features.")
            refuse_measurements(log)
            warn_of_omissions(log, self.allowed)
        elif not (
            self.allowed is self.rewards is None and isinstance(self.prior, Cautious | FactorPrior)
        ):
            raise InputError(
                "With features the prior is Cautious or Ridge, and allowed= and rewards= do not "
                "apply."
            )

    def __call__(self, log: Log) -> Model:
        if self.features is None:
            assert isinstance(self.prior, Prior)
            return DirichletPosterior.of(add_log(log, self.prior, self.allowed, self.rewards))
        return fit_design(design(log, self.features, self.payoffs), self.prior)


def fit_design(seen: Design, prior: Prior | FactorPrior) -> Model:
    """The latent factors of a log that is seen through features."""
    if isinstance(prior, FactorPrior):
        return prior.fit(seen)
    return fit_factors(seen, prior.pseudo_count)

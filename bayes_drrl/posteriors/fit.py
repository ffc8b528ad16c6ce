"""From a log to a posterior."""

from bayes_drrl.data.log import Log
from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.posteriors.priors import Cautious, Prior
from bayes_drrl.posteriors.tabular import Allowed, Rewards, fit_tabular

_DEFAULT_PRIOR = Cautious()


def fit(
    log: Log,
    prior: Prior = _DEFAULT_PRIOR,
    *,
    allowed: Allowed | None = None,
    rewards: Rewards | None = None,
) -> Posterior:
    """The posterior over the dynamics, given a log."""
    if not isinstance(log, Log):
        raise ValueError(f"fit takes a Log, not a {type(log).__name__}. Make one with read_log.")
    return fit_tabular(log, prior, allowed, rewards)

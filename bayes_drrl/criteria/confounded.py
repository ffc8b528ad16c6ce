"""The rows that a hidden cause of the logged actions could be concealing."""

from dataclasses import dataclass

import numpy as np

from bayes_drrl.criteria.intervals import Box
from bayes_drrl.criteria.reward_tails import with_widest_tails
from bayes_drrl.logs.log import NO_ACTION
from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.problem.layout import Layout, PerRow
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats
from bayes_drrl.support.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Confounded(Box):
    """The marginal sensitivity model: a hidden cause changed the odds of each logged action.

    If the behaviour policy took a row's action with the chance b, each of its probabilities lies
    between (b + (1 − b)/odds)·p̄ and (b + (1 − b)·odds)·p̄. The cause is drawn afresh at each step;
    one that lasts through an episode can do more harm. A row of current practice does not move.

    A fitted posterior keeps only the moments of noisy rewards, so the bound allows them any law
    with their mean and variance. For Gaussian ones that overstates the harm by a quarter or more.

    Args:
        odds: The most, at least 1, by which the cause multiplies or divides the odds of an action.
        propensity: b, given like the radius of `L1Ball`. By default it is the row's share of its
            state's logged transitions. Where nothing was logged it is 0, which suits any behaviour.

    Example:
        >>> doubted = bd.solve(posterior, bd.Confounded(1.5), discount=0.9, policy=promise.solution)
    """

    odds: float
    propensity: PerRow | None = None

    stays_because = "a hidden cause can only reweight outcomes that happen"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("odds", self.odds, low=1)

    def parameters(self, model: Posterior) -> tuple[Layout, list[Floats], list[Floats]]:
        if model.layout.mixing is not None:
            raise InputError(
                "Confounded needs a row for each state and action, and latent factors have none. "
                "Fit without features."
            )
        layout, mean = with_widest_tails(model)
        is_practice = layout.choices.action == NO_ACTION
        factors = (self._factor(layout, odds) for odds in (1 / self.odds, self.odds))
        lower, upper = (layout.rows.spread(np.where(is_practice, 1.0, each)) for each in factors)
        return layout, [lower * mean, np.minimum(upper * mean, 1)], []

    def _factor(self, layout: Layout, odds: float) -> Floats:
        """b + (1 − b)·odds, for each row."""
        if self.propensity is not None:
            chance = layout.per_row("propensity", self.propensity)
            if not (valid := (chance >= 0) & (chance <= 1)).all():
                row = int(np.argmin(valid))
                raise InputError(
                    f"The propensity of {layout.describe(row)} is {chance[row]}, not in [0, 1]."
                )
            return chance + (1 - chance) * odds
        offered, evidence = layout.menu.selection, layout.menu.evidence
        if evidence is None:
            return np.full(layout.rows.size, float(odds))
        line, size = offered.line, layout.rows.size
        chance = evidence / np.bincount(line, evidence)[line].clip(min=1e-300)
        # A row that pools several steps is the mean of what each shows, which is the truth over
        # that step's factor. So its own factor is their harmonic mean.
        shown = np.bincount(offered.index, evidence / (chance + (1 - chance) * odds), size)
        visits = np.bincount(offered.index, evidence, size)
        return np.divide(visits, shown, np.full(size, float(odds)), where=shown > 0)

    @property
    def meaning(self) -> str:
        return (
            f"A lower bound on the return if a hidden cause, drawn afresh at each step, changed "
            f"the odds of the logged actions by a factor of at most {self.odds:g}. It leaves out "
            f"sampling error."
        )

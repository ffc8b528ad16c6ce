"""The theorems of the VaR framework: what it can lose, and how much smaller its sets are."""

import numpy as np
from scipy import special

from bayes_drrl.criteria.criterion import Criterion, Task, prepare
from bayes_drrl.criteria.var import VaR
from bayes_drrl.planning.nature import Nature
from bayes_drrl.planning.solution import Solution
from bayes_drrl.planning.solve import solve
from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats
from bayes_drrl.support.errors import InputError


def loss_bound(model: Posterior, *, discount: float, confidence: float = 0.95) -> float:
    """How far the VaR objective can lie below the best percentile that any policy reaches.

    It is the widest VaR₁₋α − VaR_α of any row, over 1 − γ, for the solution at
    α = (1 − confidence) / (2 × the number of rows).
    """
    alpha, solution = _reference(model, discount, confidence)
    low, high = (_row_values(solution, VaR(alpha=level)) for level in (alpha, 1 - alpha))
    return float((high - low).max() / (1 - discount))


def asymptotic_loss_bound(model: Posterior, *, discount: float, confidence: float = 0.95) -> float:
    """The limit of `loss_bound` as data grow: 2 Φ⁻¹(1 − α) σ / ((1 − γ) √N).

    σ is the standard deviation of a row's outcome values and N its number of transitions; the row
    with the largest σ/√N counts.
    """
    layout = model.layout
    if layout.evidence is None or layout.mixing is not None:
        raise InputError("The asymptotic bound needs each row's counts: use a Dirichlet posterior.")
    alpha, solution = _reference(model, discount, confidence)
    rows = layout.rows
    outcome = rows.values(layout.ahead(solution.values[0], discount))
    variance = rows.variance(model.mean, outcome) / np.maximum(layout.evidence, 1)
    return float(2 * var_radius(alpha) * np.sqrt(variance.max()) / (1 - discount))


def var_radius(alpha: float) -> float:
    """The limiting radius of a VaR set, in posterior standard deviations: Φ⁻¹(1 − α)."""
    return float(-special.ndtri(checks.level("alpha", alpha)))


def credible_radius(alpha: float, outcomes: int) -> float:
    """The limiting radius of the smallest credible region, in the same unit: √χ²₁₋α.

    A row of K outcomes has K − 1 degrees of freedom, since its probabilities sum to 1.
    """
    freedom = checks.whole("outcomes", outcomes, low=2) - 1
    return float(np.sqrt(special.chdtri(freedom, checks.level("alpha", alpha))))


def _reference(model: Posterior, discount: float, confidence: float) -> tuple[float, Solution]:
    if checks.number("discount", discount, 0, 1) == 1:
        raise InputError("The loss bounds need a discount below 1.")
    alpha = (1 - checks.level("confidence", confidence)) / (2 * model.layout.rows.size)
    return alpha, solve(model, VaR(alpha=alpha), discount=discount)


def _row_values(solution: Solution, criterion: Criterion) -> Floats:
    backup = prepare(criterion, solution.model, Task())
    return Nature([backup]).answer(0, solution.values[0], solution.discount).row_values

"""Bayesian credible regions: balls that hold every row at once with a stated probability."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Literal, NamedTuple, cast

import numpy as np
from scipy import special

from bayes_drrl.criteria import draws, region_bounds
from bayes_drrl.criteria.criterion import Backup, Criterion, Task
from bayes_drrl.criteria.kl import KLBall
from bayes_drrl.criteria.l1 import L1Ball
from bayes_drrl.criteria.linf import LinfBall
from bayes_drrl.criteria.per_state import require_table
from bayes_drrl.criteria.sets import AmbiguitySet
from bayes_drrl.criteria.var import posterior_bound
from bayes_drrl.posteriors.dirichlet import DirichletPosterior
from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.posteriors.sampled import SampledPosterior
from bayes_drrl.problem.rows import Rows
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats, Ints
from bayes_drrl.support.compiling import kernel
from bayes_drrl.support.errors import InputError
from bayes_drrl.support.threads import run_all, split

# The confidence rests on the tails of all rows together, so many rows need few tail draws each.
_TAIL_DRAWS, _FEWEST_A_ROW, _MOST_A_ROW = 150, 2, 10
_MOST_SIMULATED = 20_000_000  # Draws × outcomes.
_SUM, _MAXIMUM, _ENTROPY = range(3)


class _Shape(NamedTuple):
    ball: Callable[..., AmbiguitySet]
    distance: int
    bound: Callable[[Rows, Floats, Floats, float], Floats]
    weights: Callable[[Posterior, Floats, float], Floats] | None  # From the stakes and α.
    summed_bound: Callable[[Rows, Ints, Floats, Floats, float], Floats] | None = None


def _by_stake(source: Posterior, stake: Floats, alpha: float) -> Floats:
    """The weighted L1 distance is then the least that bounds the change in the row's value."""
    return _relative(source.layout.rows, stake).clip(min=0.01)


def _by_reach(source: Posterior, stake: Floats, alpha: float) -> Floats:
    """Make each side of the L∞ box as long as its own outcome's probability strays.

    That probability is taken as Beta. The outcomes share α in proportion to stake × standard
    deviation, which in the normal limit about minimises the loss of value over the box.
    """
    rows, mean = source.layout.rows, source.mean.clip(1e-12, 1 - 1e-12)
    if isinstance(source, SampledPosterior):
        drawn = source.probability
        variance = np.einsum("kd,kd->k", drawn, drawn, dtype=float) / source.draws - source.mean**2
        total = (mean * (1 - mean) / variance.clip(min=1e-24) - 1).clip(1e-3, 1e9)
    else:
        total = rows.spread(rows.total(cast(DirichletPosterior, source).concentration))
    risk = _relative(rows, stake * np.sqrt(mean * (1 - mean) / (total + 1))).clip(min=0.01)
    beta = (total * mean, total * (1 - mean), alpha / 2 * rows.normalised(risk))
    reach = np.maximum(mean - special.betaincinv(*beta), special.betainccinv(*beta) - mean)
    return _relative(rows, 1 / _relative(rows, reach).clip(min=1e-3))


def _relative(rows: Rows, amounts: Floats) -> Floats:
    """As shares of their row's largest; 1 where that is 0."""
    largest = rows.spread(np.maximum.reduceat(amounts, rows.start[:-1]))
    return np.divide(amounts, largest, np.ones_like(amounts), where=largest > 0)


_SHAPES = {
    "l1": _Shape(L1Ball, _SUM, region_bounds.l1_radius, _by_stake, region_bounds.l1_cvar),
    "linf": _Shape(LinfBall, _MAXIMUM, region_bounds.linf_radius, _by_reach),
    "kl": _Shape(KLBall, _ENTROPY, region_bounds.kl_radius, None, region_bounds.kl_cvar),
}


@dataclass(frozen=True, repr=False)
class CredibleRegion(Criterion):
    """Balls around the posterior mean that hold all rows at once with probability `confidence`.

    Each radius is the 1 − (1 − confidence)/rows quantile of a draw's distance from the mean. For
    Dirichlet rows it is simulated where enough draws are affordable, and bounded from above where
    they are not. The bound for "linf" is all but exact, and is always used.

    The weighted regions follow Behzadian, Russel, Petrik and Ho (2021).

    Args:
        shape: "l1", "linf" or "kl".
        weighted: For the two norms: solve once, then weight the outcomes so that the set is
            narrow along the values found, and size it again.
        per_state: For "l1" and "kl": one s-rectangular ball for each state, whose radius is the
            1 − (1 − confidence)/states quantile of the sum of its rows' distances.
        solver: "kernel" or "cvxpy".

    Example:
        >>> robust = bd.solve(posterior, bd.CredibleRegion("l1", 0.95, weighted=True), discount=0.9)
    """

    shape: Literal["l1", "linf", "kl"]
    confidence: float = 0.95
    weighted: bool = False
    _: KW_ONLY
    per_state: bool = False
    solver: Literal["kernel", "cvxpy"] = "kernel"

    def __post_init__(self) -> None:
        if self.shape not in _SHAPES:
            raise InputError(
                f"shape must be one of {checks.show_some(_SHAPES)}, not {self.shape!r}."
            )
        checks.level("confidence", self.confidence)
        if self.weighted and _SHAPES[self.shape].weights is None:
            raise InputError("A KL region has no weights. Use weighted=True with 'l1' or 'linf'.")
        if self.per_state and _SHAPES[self.shape].summed_bound is None:
            raise InputError("An L∞ box has no budget to share. Use per_state with 'l1' or 'kl'.")

    def radii(self, model: Posterior, weights: Floats | None = None) -> Floats:
        """The radius of each row, or of each state, under these weights of the outcomes."""
        return self._radii(model, self._source(model), weights)

    def backup(self, model: Posterior, task: Task) -> Backup:
        shape, rows, source = _SHAPES[self.shape], model.layout.rows, self._source(model)
        options = {"solver": self.solver} | ({"per_state": True} if self.per_state else {})
        ball = shape.ball(self._radii(model, source, None), **options)
        if self.weighted and shape.weights and task.pilot and not isinstance(model, MDP):
            outcome = task.pilot(ball)
            stake = np.abs(outcome - rows.spread(rows.total(model.mean * outcome)))
            weights = shape.weights(source, stake, self._alpha(model))
            ball = shape.ball(self._radii(model, source, weights), weights, **options)
        backup = ball.backup(model, task)
        if isinstance(model, SampledPosterior) and model.bonus is not None:
            place = draws.safe_rank(self._alpha(model), model, self) - 1
            low = np.partition(model.bonus, place)[:, place]
            return backup.shifted(low - model.bonus.mean(axis=1, dtype=np.float64))
        return backup

    def _source(self, model: Posterior) -> Posterior:
        """What the radii are read from."""
        if isinstance(model, MDP | DirichletPosterior):
            return model
        return draws.stored_draws(model, self._alpha(model))

    def _radii(self, model: Posterior, source: Posterior, weights: Floats | None) -> Floats:
        rows, shape, alpha = model.layout.rows, _SHAPES[self.shape], self._alpha(model)
        scale = np.ones(len(rows.reward)) if weights is None else weights
        start = rows.start
        if self.per_state:
            start = start[require_table(model.layout).choices.start]
        balls = len(start) - 1
        alpha *= rows.size / balls
        if isinstance(source, DirichletPosterior):
            rank = min(max(math.ceil(_TAIL_DRAWS / balls), _FEWEST_A_ROW), _MOST_A_ROW)
            count = math.ceil(rank / alpha)
            if self.shape == "linf" or count * len(scale) > _MOST_SIMULATED:
                if self.per_state and shape.summed_bound:
                    return shape.summed_bound(rows, start, source.concentration, scale, alpha)
                return shape.bound(rows, source.concentration, scale, alpha)
            drawn = source.sample(count).probability
        elif isinstance(source, SampledPosterior):
            drawn, rank = source.probability, draws.safe_rank(alpha, source, self)
        else:
            return np.zeros(balls)

        found = np.empty(balls)

        def measure(part: slice) -> None:
            arguments = (drawn, model.mean, scale, shape.distance, rank, found[part])
            _furthest(start[part.start : part.stop + 1], *arguments)

        run_all(measure, split(start, drawn.shape[1]))
        return found

    def _alpha(self, model: Posterior) -> float:
        """The chance that one row may leave its ball; uncertain rewards take half of it."""
        return (1 - self.confidence) / model.layout.rows.size / (1 + (model.mean_bonus is not None))

    @property
    def meaning(self) -> str:
        return posterior_bound(self.confidence)

    def __repr__(self) -> str:
        options = ", weighted=True" * self.weighted + ", per_state=True" * self.per_state
        return f"CredibleRegion({self.shape!r}, confidence={self.confidence:g}{options})"


@kernel
def _furthest(
    start: Ints,
    drawn: Floats,
    centre: Floats,
    weights: Floats,
    distance: int,
    rank: int,
    found: Floats,
) -> None:
    """For each row, the `rank`-th greatest distance of an (outcome, draw) array from the centre."""
    far = np.empty(drawn.shape[1])
    for row in range(len(found)):
        far[:] = 0
        for k in range(start[row], start[row + 1]):
            chance, mean, weight = drawn[k], centre[k], weights[k]
            if distance == _SUM:
                for draw in range(len(far)):
                    far[draw] += weight * abs(chance[draw] - mean)
            elif distance == _MAXIMUM:
                for draw in range(len(far)):
                    far[draw] = max(far[draw], weight * abs(chance[draw] - mean))
            else:
                # The linear terms sum to 0, and cancel the error of draws stored in float32.
                for draw in range(len(far)):
                    ratio = (chance[draw] + 1e-300) / (mean + 1e-300)
                    far[draw] += chance[draw] * np.log(ratio) - chance[draw] + mean
        top = np.zeros(rank)  # The greatest so far, rising.
        for value in far:
            if value > top[0]:
                place = 1
                while place < rank and top[place] < value:
                    top[place - 1], place = top[place], place + 1
                top[place - 1] = value
        found[row] = top[0]

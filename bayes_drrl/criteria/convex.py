"""The worst case over any convex set, through cvxpy."""

import inspect
from collections.abc import Callable, Hashable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayes_drrl.criteria.convex_game import cvxpy_game
from bayes_drrl.criteria.criterion import Backup, Criterion, Task
from bayes_drrl.criteria.leaving import with_every_state
from bayes_drrl.criteria.programs import IN_THE_SET, Constraints, cvxpy_backup
from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.support.arrays import Array, Floats, owners
from bayes_drrl.support.errors import InputError

if TYPE_CHECKING:
    import cvxpy as cp


class Row(NamedTuple):
    """What the definition of a `ConvexSet` may know of a row.

    With `per_state`, `action` and `evidence` are arrays with an entry for each outcome.
    """

    state: Hashable
    """For a latent factor, None."""
    action: Hashable | Array
    """For a latent factor, its number."""
    next_states: Array
    """One label an outcome; None for the end of the episode and for the unseen outcome."""
    evidence: float | Floats
    """The number of logged transitions, or NaN."""


@dataclass(frozen=True)
class ConvexSet(Criterion):
    """Nature picks each row from a set of your own.

    Args:
        constraints: A function of `p`, the row's probabilities as a cvxpy vector, and `centre`,
            their posterior mean as an array, that returns cvxpy constraints. If it needs a third
            argument, that is the `Row`. That `p` is a distribution goes without saying.
        leave_support: Whether `p` also covers all other states, which have 0 in `centre`.
        per_state: Whether the set is s-rectangular. `p` and `centre` then hold all the rows of a
            state, end to end, and the best policy may be randomised.

    >>> import cvxpy as cp
    >>> ellipsoid = bd.ConvexSet(lambda p, centre: [cp.norm2(p - centre) <= 0.1])
    """

    constraints: Callable[..., Constraints]
    _: KW_ONLY
    leave_support: bool = False
    per_state: bool = False

    def __post_init__(self) -> None:
        if (
            not callable(self.constraints)
            or len(inspect.signature(self.constraints).parameters) < 2
        ):
            raise InputError("constraints must be a function of (p, centre) or (p, centre, row).")

    def backup(self, model: Posterior, task: Task) -> Backup:
        layout, mean = model.layout, model.mean
        if self.leave_support:
            layout, (mean,) = with_every_state(layout, [mean])
        parameters = inspect.signature(self.constraints).parameters.values()
        wants_row = sum(parameter.default is parameter.empty for parameter in parameters) > 2
        names = np.append(layout.states.to_flat_index().to_numpy(object), [None, None])

        owner = owners(layout.rows.start)
        evidence = np.full(layout.rows.size, np.nan) if layout.evidence is None else layout.evidence

        def define(p: "cp.Expression", unit: int, span: slice) -> Constraints:
            centre = mean[span].copy()
            if not wants_row:
                return self.constraints(p, centre)
            reached, row = names[layout.rows.next_state[span]], owner[span]
            if layout.mixing is not None:
                return self.constraints(p, centre, Row(None, unit, reached, np.nan))
            action, state = layout.action_labels(layout.choices.action[row]), layout.choice_state
            if self.per_state:
                return self.constraints(p, centre, Row(names[unit], action, reached, evidence[row]))
            known = Row(names[state[unit]], action[0], reached, evidence[unit])
            return self.constraints(p, centre, known)

        if self.per_state:
            return cvxpy_game(model, layout, mean, define)
        return cvxpy_backup(layout, define).shifted(model.mean_bonus)

    @property
    def meaning(self) -> str:
        return IN_THE_SET

    def __repr__(self) -> str:
        options = ", leave_support=True" * self.leave_support + ", per_state=True" * self.per_state
        return f"ConvexSet({getattr(self.constraints, '__name__', '…')}{options})"

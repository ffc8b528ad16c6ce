"""Which rewards are summed, and from where."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayes_drrl.problem.from_arrays import as_distribution
from bayes_drrl.problem.layout import Layout
from bayes_drrl.problem.stated import read_initial
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables import labels
from bayes_drrl.tables.files import Source, is_source

Initial: TypeAlias = Mapping[Hashable, float] | pd.Series | ArrayLike | Source

ALMOST_ONE = 1 - 2.0**-40
"""Stands in for a discount of 1. It gives endless loops finite values, by which they are found,
and it makes a policy prefer collecting a reward now to waiting for it for ever."""


def is_endless(total: Floats | float, rewards: ArrayLike) -> Any:
    """Whether it comes of a loop with no way out, which `ALMOST_ONE` values at 10¹² rewards."""
    return ~(np.abs(total) <= 1e9 * np.abs(rewards).max())


class Start(NamedTuple):
    """The weight of each of some states at the start."""

    states: pd.Index
    shares: Floats


@dataclass(frozen=True, eq=False)
class Timing:
    """The return: Σ discountᵗ·reward, over `horizon` steps or until the episode ends.

    Whatever depends on the step has a leading axis of length `steps`, which is 1 with no horizon.

    Attributes:
        initial: The probability of each state at the start, by label; None for the model's own.
        average: Whether the return is instead the reward per step in the long run.
    """

    discount: float
    horizon: int | None = None
    initial: Start | None = None
    average: bool = False

    @classmethod
    def of(
        cls,
        states: pd.Index,
        discount: float | None = None,
        horizon: int | None = None,
        initial: Initial | Start | None = None,
        average: bool = False,
    ) -> "Timing":
        """From a user's arguments, which are checked here and nowhere else."""
        if average and not (discount is None and horizon is None):
            raise InputError("The long-run average has no discount or horizon. Leave them out.")
        if discount is None and horizon is None and not average:
            raise InputError("Give a discount (1 where episodes end), a horizon, or both.")
        return cls(
            1.0 if discount is None else checks.number("discount", discount, 0, 1),
            None if horizon is None else checks.whole("horizon", horizon),
            None if initial is None else _by_label(initial, states),
            bool(average),
        )

    @property
    def steps(self) -> int:
        """The number of steps that have values of their own."""
        return self.horizon or 1

    @property
    def is_finite(self) -> bool:
        """Whether there is a horizon."""
        return self.horizon is not None

    @property
    def is_episodic(self) -> bool:
        """Whether only the end of an episode limits the sum: a stochastic shortest path."""
        return self.discount == 1 and not (self.is_finite or self.average)

    @property
    def contraction(self) -> float:
        """The discount as solvers apply it."""
        return self.discount if self.is_finite else min(self.discount, ALMOST_ONE)

    @property
    def pace(self) -> float:
        """A discount below 1 that looks about as far ahead, where rough values will do."""
        return min(self.discount, 1 - 1 / (self.horizon or 1e4))

    @property
    def keywords(self) -> dict[str, Any]:
        """As the public functions take it."""
        if self.average:
            return {"average": True, "initial": self.initial}
        return {"discount": self.discount, "horizon": self.horizon, "initial": self.initial}

    def duration(self, step: int = 0) -> float:
        """The discounted number of steps from `step` on, if the episode does not end."""
        left = (self.horizon or np.inf) - step
        return left if self.discount == 1 else (1 - self.discount**left) / (1 - self.discount)

    def start(self, states: pd.Index, default: Floats | None = None) -> Floats:
        """One probability a state: as given, else the `default`, else uniform."""
        if self.initial is None:
            return np.full(len(states), 1 / len(states)) if default is None else default
        named, shares = self.initial
        if named is not states:
            codes = labels.require(states, named[shares != 0], "state", "initial")
            shares = np.bincount(codes, shares[shares != 0], len(states))
        return as_distribution(shares, len(states))

    def on(self, layout: Layout) -> "Timing":
        """With the start spelt out for the states of `layout`."""
        start = self.start(layout.states, layout.initial)
        return replace(self, initial=Start(layout.states, start))

    def following(self, values: Floats, step: int) -> Floats:
        """Of values by step, those of the states that `step` leads to."""
        if not self.is_finite:
            return values[0]
        return values[step + 1] if step + 1 < self.steps else np.zeros_like(values[0])

    def position(self, step: int) -> int:
        """The place, along the axis of steps, of a step that a user named."""
        if not self.is_finite:
            return 0
        if checks.whole("step", step, low=0) >= self.steps:
            raise InputError(f"step is {step}, but the steps run from 0 to {self.steps - 1}.")
        return step

    def require_steps(self, steps: int, owner: str) -> None:
        """Raise unless something that differs over so many `steps` covers the horizon."""
        if 1 < steps < (self.horizon or np.inf):
            raise InputError(f"{owner} has {steps} steps, so give a horizon within them.")


def _by_label(initial: Initial | Start, states: pd.Index) -> Start:
    if isinstance(initial, Start):
        return initial
    if is_source(initial):
        initial = read_initial(initial, states)
    if isinstance(initial, Mapping):
        named = pd.Index(list(initial), tupleize_cols=False)
        initial = pd.Series(list(initial.values()), named, np.float64)
    if isinstance(initial, pd.Series):
        return Start(initial.index, initial.to_numpy(np.float64))
    return Start(states, as_distribution(np.asarray(initial), len(states)))

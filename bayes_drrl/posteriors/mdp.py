"""A model whose probabilities are known."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from bayes_drrl.posteriors.from_arrays import Extras, as_weights, check_sums, layout_from_arrays
from bayes_drrl.posteriors.layout import Layout
from bayes_drrl.posteriors.posterior import Draws, Posterior
from bayes_drrl.support.arrays import Floats, Ints, elements


@dataclass(frozen=True, eq=False, repr=False)
class MDP(Posterior):
    """A Markov decision process: a posterior with all its mass on one model."""

    layout: Layout
    mean: Floats

    @classmethod
    def from_arrays(
        cls,
        probability: ArrayLike,
        reward: ArrayLike,
        next_state: ArrayLike | None = None,
        **extras: Unpack[Extras],
    ) -> "MDP":
        """Build a model from (state, action, successor) arrays.

        Args:
            probability: A zero is outside the support, and a row of zeros forbids its action.
            reward: (state, action) or (state, action, successor).
            next_state: The state that each successor stands for. By default, all states in order.
            terminated: True where the transition ends the episode; shaped like `reward`.
            states: Labels for the states. By default 0, 1, …
            actions: Labels for the actions.
            initial: The start distribution, one probability a state. By default, uniform.
        """
        weights = as_weights("probability", probability)
        support = weights > 0
        layout = layout_from_arrays(support, reward, next_state, **extras)
        return cls.checked(layout, weights[support].astype(np.float64, copy=False))

    @classmethod
    def checked(cls, layout: Layout, probability: Floats) -> "MDP":
        """A model from one probability for each outcome of `layout`; rows must sum to 1."""
        check_sums(layout, probability)
        return cls(layout, layout.rows.normalised(probability))

    def draw(self, rows: Ints, which: range, seed: int) -> Draws:
        positions, _ = elements(self.layout.rows.start, rows)
        return Draws(np.tile(self.mean[positions], (len(which), 1)))

    def source(self, draws: int | None, seed: int) -> tuple[Posterior, int]:
        return self, 1

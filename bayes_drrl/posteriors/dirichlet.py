"""Independent Dirichlet rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayes_drrl.logs.log import Log
from bayes_drrl.posteriors.gammas import draw_rows
from bayes_drrl.posteriors.posterior import Draws, Posterior, generator
from bayes_drrl.posteriors.sampled import SampledPosterior
from bayes_drrl.priors.conjugate import Rewards
from bayes_drrl.priors.priors import DirichletRows, Prior
from bayes_drrl.priors.updating import update
from bayes_drrl.problem.from_arrays import Extras, as_weights, layout_from_arrays, on_support
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats, Ints

# Stored draws choose policies and streamed draws score them, so one seed must not serve both.
_STREAMED, _STORED = 0, 1


@dataclass(frozen=True, eq=False, repr=False)
class DirichletPosterior(DirichletRows, Posterior):
    """Every row is Dirichlet, independently of the others."""

    @classmethod
    def of(cls, rows: DirichletRows) -> "DirichletPosterior":
        """With these parameters."""
        return cls(rows.layout, rows.concentration, rows.counts, rows.episodes, rows.findings)

    @classmethod
    def from_arrays(
        cls,
        concentration: ArrayLike,
        reward: ArrayLike,
        next_state: ArrayLike | None = None,
        **extras: Unpack[Extras],
    ) -> "DirichletPosterior":
        """Build from concentrations on the axes (state, action, successor), taken as evidence.

        The other arguments are those of `MDP.from_arrays`.
        """
        weights = as_weights("concentration", concentration)
        support = weights > 0
        layout = layout_from_arrays(support, reward, next_state, **extras)
        kept = on_support(weights, support)
        return cls(replace(layout, evidence=layout.rows.total(kept)), kept, kept)

    @cached_property
    def mean(self) -> Floats:  # type: ignore[override]
        return self.layout.rows.normalised(self.concentration)

    def draw(self, rows: Ints, which: range, seed: int) -> Draws:
        return Draws(self._draw(rows, which, generator(seed, _STREAMED)))

    def _draw(self, rows: Ints, which: range, random: np.random.Generator) -> Floats:
        key = random.integers(2**63, dtype=np.uint64)
        return draw_rows(
            self.layout.rows.start, self.concentration, rows, which.start, len(which), key
        )

    def sample(self, draws: int, *, seed: int = 0) -> SampledPosterior:
        """Store draws. They are independent of those that `evaluate` makes from the same seed."""

        def block(which: range) -> Floats:
            return self._draw(np.arange(self.layout.rows.size), which, generator(seed, _STORED))

        return SampledPosterior.from_blocks(self.layout, checks.whole("draws", draws), block)

    def update(
        self, log: Log, prior: Prior | None = None, *, rewards: Rewards | None = None
    ) -> "DirichletPosterior":
        """The posterior after a further log, which may bring new states and actions.

        Under a `Cautious` prior it equals `fit` on both logs together. A posterior from arrays
        keeps its support and its rewards, and only gains counts.

        Args:
            prior: By default, the concentrations that were not logged stay as they are. Give the
                prior again to extend it to new rows and new rewards.
            rewards: As for `fit`; needed for pairs that are new, if rewards were given there.
        """
        return self.of(update(self, log, prior, rewards))

    def __repr__(self) -> str:
        return "\n- ".join([super().__repr__(), *self.findings])

    def to_frame(self) -> pd.DataFrame:
        return super().to_frame().assign(count=self.counts, concentration=self.concentration)


def draw_dirichlet(
    start: Ints, concentration: Floats, draws: int, random: np.random.Generator
) -> Floats:
    """(draw, outcome) probabilities of the rows that `start` cuts `concentration` into."""
    every, key = np.arange(len(start) - 1), random.integers(2**63, dtype=np.uint64)
    return draw_rows(start, np.require(concentration, float, "C"), every, 0, draws, key)

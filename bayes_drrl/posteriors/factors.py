"""Dirichlet latent factors: each transition came from one factor, picked by the features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_drrl.posteriors import gibbs
from bayes_drrl.posteriors.dirichlet import draw_dirichlet
from bayes_drrl.posteriors.gathering import room_for_draws
from bayes_drrl.posteriors.posterior import Draws, Posterior, generator
from bayes_drrl.posteriors.sampled import SampledPosterior
from bayes_drrl.problem.layout import Layout
from bayes_drrl.support import checks, progress
from bayes_drrl.support.arrays import Floats, Ints
from bayes_drrl.support.threads import run_all

_WARM_UP, _MOST_THINNING = 400, 20
_CHAINS, _DRAWS_A_TURN = 4, 25  # Fixed, so that the draws do not depend on the threads.


@dataclass(frozen=True, eq=False, repr=False)
class FactorPosterior(Posterior):
    """Dirichlet factors that overlap, so that the factor behind each transition is uncertain.

    Its `mean` comes from EM. Treating those expected counts as a Dirichlet would understate the
    uncertainty, so criteria that need draws get them by Gibbs sampling.

    Attributes:
        prior: The prior concentration of every outcome.
        links: The logged transitions, and the outcomes that could have produced them.
        shares: The expected number of transitions behind each of those candidates.
    """

    layout: Layout
    prior: Floats
    links: gibbs.Links
    shares: Floats

    @cached_property
    def mean(self) -> Floats:  # type: ignore[override]
        counts = np.bincount(self.links.outcome, self.shares, len(self.prior))
        return self.layout.rows.normalised(self.prior + counts)

    def sample(self, draws: int, *, seed: int = 0) -> SampledPosterior:
        """Store draws. They are independent of those that `evaluate` makes from the same seed."""
        return self._run(checks.whole("draws", draws), generator(seed, 1))

    def source(self, draws: int | None, seed: int) -> tuple[Posterior, int]:
        _, count = super().source(draws, seed)
        return self._run(count, generator(seed, 0)), count

    def draw(self, rows: Ints, which: range, seed: int) -> Draws:
        stored = self._run(len(which), generator(seed, 2, which.start))
        return stored.draw(rows, range(len(which)), 0)

    def _run(self, draws: int, random: np.random.Generator) -> SampledPosterior:
        rows = self.layout.rows
        stored = room_for_draws(len(self.prior), draws)
        sampler = gibbs.Sampler(self.links, self.prior, rows.total(self.prior), self.shares, random)
        # Mixing is judged on a quantity like those that criteria take: a mean over the outcomes.
        probe = np.arange(len(self.prior)) - rows.spread(rows.start[:-1])

        def step(chain: gibbs.Sampler, sweeps: int) -> Floats:
            return draw_dirichlet(rows.start, chain.advance(sweeps), 1, chain.random)[0]

        warm_up = np.array([rows.total(step(sampler, 1) * probe) for _ in range(_WARM_UP)])
        thinning = min(int(gibbs.memory(warm_up)), _MOST_THINNING)
        probed = np.empty((draws, rows.size))

        def fill(turn: tuple[gibbs.Sampler, Ints]) -> None:
            for draw in turn[1]:
                stored[:, draw] = drawn = step(turn[0], thinning)
                probed[draw] = rows.total(drawn * probe)

        # Each chain fills one stretch of the draws, so that their order shows its memory.
        chains = [sampler.fork(own) for own in random.spawn(_CHAINS)]
        stretches = np.array_split(np.arange(draws), _CHAINS)
        for done in range(0, len(stretches[0]), _DRAWS_A_TURN):
            turns = [stretch[done : done + _DRAWS_A_TURN] for stretch in stretches]
            run_all(fill, list(zip(chains, turns, strict=True)))
            progress.report("Drawing factors", min((done + _DRAWS_A_TURN) * _CHAINS, draws), draws)
        return SampledPosterior(self.layout, stored, efficiency=1 / gibbs.memory(probed))

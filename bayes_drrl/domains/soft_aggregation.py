"""Random models that are exactly linear: P(·|s, a) = Σᵢ φᵢ(s, a) ψᵢ, with linear rewards."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from bayes_drrl.criteria.criterion import Criterion
from bayes_drrl.evaluation.simulate import simulate
from bayes_drrl.logs.log import Log
from bayes_drrl.planning.solution import Solution
from bayes_drrl.planning.solve import solve
from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.problem.layout import Choices, Layout, Mixing
from bayes_drrl.problem.rows import Rows
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats, Ints
from bayes_drrl.support.errors import InputError

DISCOUNT = 0.9


@dataclass(frozen=True, eq=False)
class Problem:
    """A soft state aggregation. States and actions are 0, 1, …, and the start is uniform.

    Attributes:
        weights: φ, as (state, action, factor).
        factors: ψ, as (factor, next state).
        rewards: θ, one for each factor.
        strays: (state, action): where the mass that no factor explains leads.
    """

    weights: Floats
    factors: Floats
    rewards: Floats
    strays: Ints

    def features(self, states: ArrayLike, actions: ArrayLike) -> Floats:
        """The true feature map."""
        return self.weights[np.asarray(states), np.asarray(actions)]

    def model(self, misspecification: float = 0.0) -> MDP:
        """The tabular truth, with each row within `misspecification` of the linear one in L1."""
        stray = checks.number("misspecification", misspecification, 0, 2) / 2
        elsewhere = np.eye(len(self.weights))[self.strays]
        probability = (1 - stray) * self.weights @ self.factors + stray * elsewhere
        return MDP.from_arrays(probability, self.weights @ self.rewards)

    def latent_model(self) -> MDP:
        """The truth with the factors as its rows, so that an ambiguity set is d-rectangular."""
        states, actions, width = self.weights.shape
        rows = Rows(
            np.arange(width + 1) * states,
            np.tile(np.arange(states, dtype=np.uint32), width),
            np.repeat(self.rewards, states),
        )
        choices = Choices(np.arange(states + 1) * actions, np.tile(np.arange(actions), states))
        weights = sparse.csr_array(self.weights.reshape(-1, width))
        mixing = Mixing(weights, np.zeros(states * actions))
        layout = Layout(pd.RangeIndex(states), pd.RangeIndex(actions), choices, rows, mixing=mixing)
        return MDP.checked(layout, self.factors.ravel())

    def log(
        self,
        transitions: int,
        seed: int = 0,
        *,
        policy: Floats | None = None,
        misspecification: float = 0.0,
    ) -> Log:
        """Single steps from uniform states.

        Args:
            policy: (state, action) probabilities; by default even. A skewed one covers in part.
        """
        truth = self.model(misspecification)
        return simulate(truth, policy, episodes=transitions, steps=1, seed=seed)

    def worth(self, policy: Solution, criterion: Criterion) -> float:
        """The exact value of a discounted solution's policy, under `criterion` on each factor."""
        if policy.horizon is not None:
            raise InputError("worth takes a solution without a horizon.")
        states = np.arange(len(self.weights))
        followed = replace(self, weights=self.features(states, policy.act(states))[:, None])
        return solve(followed.latent_model(), criterion, discount=policy.discount).objective


def problem(
    states: int = 30, actions: int = 4, factors: int = 6, *, overlap: float = 0.3, seed: int = 0
) -> Problem:
    """A random problem with rewards in [0, 1].

    Args:
        overlap: The Dirichlet concentration of the features. Near 0, each pair has one factor.
    """
    pairs = checks.whole("states", states), checks.whole("actions", actions)
    checks.positive("overlap", overlap)
    random = np.random.default_rng(seed)
    return Problem(
        random.dirichlet(np.full(checks.whole("factors", factors), overlap), pairs),
        random.dirichlet(np.full(states, 0.3), factors),
        random.random(factors),
        random.integers(states, size=pairs),
    )

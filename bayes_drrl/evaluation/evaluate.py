"""The return of any policy over the posterior."""

import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np

from bayes_drrl.evaluation.returns import Returns
from bayes_drrl.planning.evaluator import Evaluator, followable
from bayes_drrl.planning.solution import Solution
from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.posteriors.posterior import Posterior, blocks, require_posterior
from bayes_drrl.posteriors.sampled import SampledPosterior
from bayes_drrl.problem.selection import Selection
from bayes_drrl.problem.stated import Rule
from bayes_drrl.problem.timing import Initial, Timing, is_endless
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats, Ints
from bayes_drrl.support.errors import EndlessError
from bayes_drrl.support.executors import spread


def evaluate(
    policy: Rule,
    model: Posterior,
    *,
    draws: int | None = None,
    seed: int = 0,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    initial: Initial | None = None,
    executor: Executor | None = None,
) -> Returns:
    """Solve for the policy's expected return in each of many models drawn from `model`.

    Args:
        policy: A `Solution`; a `Log`, for the policy that it records; {state: action} or
            {state: {action: probability}}; a table or file with the columns state and action,
            and optionally probability and step; an array of actions or of probabilities; or a
            function of the state.
        model: A posterior, or an `MDP` for the exact return.
        draws: By default 2,000, or all that a `SampledPosterior` holds.
        seed: Fixes the draws.
        discount: As for `solve`. A solution brings its own, as it does `horizon`, `average`
            and `initial`.
        executor: Where to run blocks of draws. It does not change the result.

    Example:
        >>> returns = bd.evaluate(promise.solution, posterior)
        >>> returns.lower(0.95) < returns.mean
        True
    """
    policy = getattr(policy, "solution", policy)  # That of a promise.
    if isinstance(policy, Solution):
        if policy.timing.average:
            average = average or (discount is None and horizon is None)
        elif not average:
            discount = policy.discount if discount is None else discount
            horizon = policy.horizon if horizon is None else horizon
        initial = policy.timing.initial if initial is None else initial
    timing = Timing.of(require_posterior(model).states, discount, horizon, initial, average)
    (returns,) = evaluate_all([policy], model, timing, draws, seed, executor)
    if returns.in_sample:
        warnings.warn(
            "The policy is scored on draws that helped to choose it, which flatters it. Plan on "
            "one part of posterior.split() and score on the other.",
            stacklevel=2,
        )
    return returns


def evaluate_all(
    policies: Sequence[Rule],
    model: Posterior,
    timing: Timing,
    draws: int | None,
    seed: int,
    executor: Executor | None = None,
) -> list[Returns]:
    """Like `evaluate`, for several policies at once."""
    selections, gaps = zip(*(followable(p, model.layout, timing) for p in policies), strict=True)
    scores = evaluate_selections(selections, model, timing, draws, seed, executor)
    return [
        replace(returns, in_sample=_was_planned_on(policy, model), undecided=tuple(undecided))
        for returns, policy, undecided in zip(scores, policies, gaps, strict=True)
    ]


def evaluate_selections(
    selections: Sequence[Selection],
    model: Posterior,
    timing: Timing,
    draws: int | None,
    seed: int,
    executor: Executor | None = None,
) -> list[Returns]:
    """Like `evaluate_all`, given the chance of each of the model's choices."""
    if draws is not None:
        size = 8 * checks.whole("draws", draws)
        checks.fits_in_memory("The returns of so many draws", size, "Ask for fewer.")
    used = model.layout.rows_of(np.concatenate([selection.index for selection in selections]))
    source, count = model.source(draws, checks.whole("seed", seed, low=0))
    evaluators = [Evaluator(source, selection, timing, used) for selection in selections]
    cut = blocks(count, len(evaluators[0].layout.rows.reward) + model.layout.end)
    score = partial(_score, source, evaluators, used, seed)
    samples = np.hstack(spread(score, cut, executor, "Evaluating"))
    if timing.is_episodic and isinstance(source, SampledPosterior):
        _check_totals(samples, source)
    efficiency = source.efficiency if isinstance(source, SampledPosterior) else 1.0
    return [Returns(own, isinstance(model, MDP), efficiency) for own in samples]


def _score(
    source: Posterior, evaluators: list[Evaluator], used: Ints, seed: int, which: range
) -> Floats:
    drawn = source.draw(used, which, seed)
    return np.array([(each.values(drawn)[0] * each.initial).sum(axis=1) for each in evaluators])


def _check_totals(samples: Floats, source: SampledPosterior) -> None:
    """Stored draws differ in support, so some may never end though their mean does."""
    paid = max(np.abs(source.layout.rows.reward).max(), np.abs(source.mean_reward).max())
    if (endless := is_endless(samples, paid).any(axis=0)).any():
        raise EndlessError(
            f"In draw {np.argmax(endless)} the episode never ends and its rewards never stop, so "
            f"they have no total. Use a discount below 1, or a horizon."
        )


def _was_planned_on(policy: Rule, source: Posterior) -> bool:
    planned = policy.model if isinstance(policy, Solution) else None
    if not (isinstance(planned, SampledPosterior) and isinstance(source, SampledPosterior)):
        return False
    return bool(np.isin(source.fingerprints, planned.fingerprints).any())

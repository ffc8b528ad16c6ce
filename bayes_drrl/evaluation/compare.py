"""Several criteria on one problem, side by side."""

import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from functools import partial

import numpy as np
import pandas as pd

from bayes_drrl.criteria.credible import CredibleRegion
from bayes_drrl.criteria.criterion import Criterion
from bayes_drrl.criteria.cvar import CVaR
from bayes_drrl.criteria.gaussian_var import GaussianVaR
from bayes_drrl.criteria.hoeffding import Hoeffding
from bayes_drrl.criteria.mean import Mean
from bayes_drrl.criteria.var import VaR
from bayes_drrl.criteria.worst_case import WorstCase
from bayes_drrl.evaluation.evaluate import evaluate, evaluate_all
from bayes_drrl.planning.evaluator import reachable
from bayes_drrl.planning.linear_systems import least_size
from bayes_drrl.planning.solution import Solution
from bayes_drrl.planning.solve import Problem
from bayes_drrl.posteriors.posterior import Posterior, require_model, require_posterior
from bayes_drrl.posteriors.sampled import SampledPosterior
from bayes_drrl.problem.timing import Initial, Timing
from bayes_drrl.support import checks, progress
from bayes_drrl.support.errors import Error, InputError
from bayes_drrl.support.executors import spread


def line_up(confidence: float = 0.95) -> dict[str, Criterion]:
    """The criteria that `compare` runs by default."""
    return {
        "VaR": VaR(confidence),
        "Gaussian VaR": GaussianVaR(confidence),
        "CVaR": CVaR(alpha=round(1 - confidence, 12)),
        "Mean": Mean(),
        "Worst case": WorstCase(),
        "L1 region": CredibleRegion("l1", confidence),
        "Weighted L1 region": CredibleRegion("l1", confidence, weighted=True),
        "Linf region": CredibleRegion("linf", confidence),
        "Weighted Linf region": CredibleRegion("linf", confidence, weighted=True),
        "KL region": CredibleRegion("kl", confidence),
        "L1 region per state": CredibleRegion("l1", confidence, per_state=True),
        "KL region per state": CredibleRegion("kl", confidence, per_state=True),
        "Hoeffding": Hoeffding(confidence),
    }


def compare(
    model: Posterior,
    criteria: Mapping[str, Criterion] | Iterable[Criterion] | None = None,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    initial: Initial | None = None,
    confidence: float = 0.95,
    draws: int | None = None,
    seed: int = 0,
    held_out: Posterior | None = None,
    truth: Posterior | None = None,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """Solve under each criterion, and score all the policies on the same fresh draws.

    Args:
        model: The posterior. Stored draws are split, half to plan on and half to score on,
            unless `held_out` is given.
        criteria: By name, or as a list. By default VaR, Gaussian VaR, CVaR, the mean, the worst
            case, seven credible regions and Hoeffding sets, at `confidence`.
        held_out: The posterior to score on.
        truth: A model in which to find each policy's true return; its mean, if uncertain.

    The other arguments are those of `solve` and `evaluate`.

    Returns:
        One row a criterion: the `promised` objective; the `mean` of the return over the draws and
        its `percentile` at 1 − `confidence`; the share of draws in which the promise `held`; the
        `true_return`, given `truth`; the `seconds` to solve; and a `note`, which says why a
        criterion could not run.

    Example:
        >>> criteria = {"VaR": bd.VaR(), "Region": bd.CredibleRegion("l1")}
        >>> bd.compare(posterior, criteria, discount=0.9, draws=200)["promised"].idxmax()
        'VaR'
    """
    require_model(model)
    checks.level("confidence", confidence)
    if criteria is None:
        criteria = line_up(confidence)
    if not isinstance(criteria, Mapping):
        listed = list(criteria) if isinstance(criteria, Iterable) else [criteria]
        names = [repr(criterion) for criterion in listed]
        if len(set(names)) < len(names):
            names = [f"{number}. {name}" for number, name in enumerate(names, 1)]
        criteria = dict(zip(names, listed, strict=True))
    if not criteria:
        raise InputError("criteria is empty. Leave it out for the default line-up.")
    timing = Timing.of(model.states, discount, horizon, initial).on(model.layout)
    aside = ""
    if held_out is None and isinstance(model, SampledPosterior):
        (model, held_out), aside = model.split(), " (Half of the draws are held out to score on.)"
    held_out = model if held_out is None else held_out
    attempt = partial(_attempt, Problem(model, timing))
    if executor is None:  # One at a time, so that each is timed with all the cores.
        attempts: list[tuple[Solution | str, float]] = []
        for criterion in criteria.values():
            progress.report("Comparing", len(attempts), len(criteria))
            attempts.append(attempt(criterion))
    else:
        attempts = spread(attempt, list(criteria.values()), executor, "Comparing")
    results, seconds = zip(*attempts, strict=True)

    columns = ["promised", "mean", "percentile", "held", *["true_return"] * (truth is not None)]
    table = pd.DataFrame(np.nan, pd.Index(list(criteria), name="criterion"), columns)
    table["seconds"] = seconds
    table["note"] = [
        result + aside * ("draws" in result) if isinstance(result, str) else ""
        for result in results
    ]
    solved = {n: s for n, s in zip(criteria, results, strict=True) if isinstance(s, Solution)}
    if not solved:
        return table
    scores = evaluate_all(
        list(solved.values()), require_posterior(held_out), timing, draws, seed, executor
    )
    for (name, solution), returns in zip(solved.items(), scores, strict=True):
        table.loc[name, columns[:4]] = [
            solution.objective,
            returns.mean,
            np.quantile(returns.samples, 1 - confidence),
            (returns.samples >= solution.objective - _slack(solution)).mean(),
        ]
        if truth is not None:
            table.loc[name, "true_return"] = evaluate(solution, truth).mean
        if returns.in_sample:
            table.loc[name, "note"] = "Scored on draws that also chose the policy."
    return table


def _slack(solution: Solution) -> float:
    """An exact promise can miss by the solver's error, in the states that the policy can reach."""
    layout = solution.model.layout
    met = solution.values[:, reachable(layout, solution.match(layout).selection, solution.initial)]
    least = least_size(layout.rows.reward)  # The solver's scale for a state that is worth nothing.
    return 2 * Problem.tol * np.abs(met).max(initial=least, where=np.isfinite(met))


def _attempt(problem: Problem, criterion: Criterion) -> tuple[Solution | str, float]:
    began = time.perf_counter()
    try:
        solution = problem.solve(criterion)
    except Error as error:
        return str(error), np.nan
    return solution, time.perf_counter() - began

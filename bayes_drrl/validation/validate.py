"""Choose a policy, and bound its return on the system that made the log."""

import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_drrl.fitting.fit import DEFAULT_PRIOR, FactorPrior, Fitting
from bayes_drrl.learning.arguments import Method, learner_of
from bayes_drrl.learning.learner import Tabular
from bayes_drrl.logs.log import NO_ACTION, Log, require_log
from bayes_drrl.logs.measurements import is_measured, refuse_identifiers
from bayes_drrl.logs.tally import relabel
from bayes_drrl.planning.limits import Budget, Forbid, Limits
from bayes_drrl.planning.solution import Solution
from bayes_drrl.priors.conjugate import Allowed, Rewards, known_rewards
from bayes_drrl.priors.priors import Prior
from bayes_drrl.problem.encoder import Features, Payoffs
from bayes_drrl.problem.policy import Policy
from bayes_drrl.problem.stated import Rule, as_policy
from bayes_drrl.problem.timing import Initial, Timing
from bayes_drrl.support import checks
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables import labels
from bayes_drrl.validation.abstraction import grouped, with_payoffs
from bayes_drrl.validation.bounding import bounded
from bayes_drrl.validation.diagnosis import Diagnosis
from bayes_drrl.validation.promise import Promise
from bayes_drrl.validation.sample import Sample


def validate(
    log: Log,
    criterion: Method | None = None,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    initial: Initial | None = None,
    policy: Rule | None = None,
    baseline: Rule | None = None,
    forbid: Forbid | None = None,
    budget: Budget | None = None,
    confidence: float = 0.95,
    reward_range: tuple[float, float] | None = None,
    seed: int = 0,
    prior: Prior | FactorPrior | Callable[[Log], Any] | None = None,
    features: Features | None = None,
    allowed: Allowed | None = None,
    rewards: Rewards | None = None,
    payoffs: Payoffs | None = None,
    executor: Executor | None = None,
) -> Promise:
    """Learn a policy from the log, or take a given one, and bound what it earns.

    This is off-policy evaluation with confidence bounds, which rest on no prior. They come from the
    model's profile likelihood or, where the log contradicts that, from doubly robust scores. The
    luck of a learnt policy is measured by cross-validation, and taken off.

    The profile likelihood is that of Owen (2001), the scores are those of Jiang and Li (2016), and
    luck is the optimism of Efron (2004).

    Args:
        log: From `read_log`.
        criterion: By default, the recommended learner. Else any criterion; a ready model of
            `inference`; or your own function from a log to a `Solution` or to a posterior.
        initial: As for `solve`. Where it is left to the logged episodes, its error counts too.
        policy: A rule to bound in place of a learnt one: anything that `evaluate` takes. Where it
            names no action, current practice goes on.
        baseline: Likewise, the rule that the gain is over. By default the behaviour policy.
        confidence: The share of repeated logs in which each bound holds.
        reward_range: The least and the most that one step can pay, or for a log of costs can cost.
            By default, nothing worse or better can happen than was logged.
        seed: Fixes the folds of the cross-validation.
        prior: As for `fit`; or, to plan in it under `criterion`, a ready model or a function from
            a log to a posterior. By default `Pooled`, or `Cautious` given a criterion.
        executor: Where to run the folds. It does not change the result.

    The other arguments are those of `fit` and `solve`.

    Example:
        >>> promise = bd.validate(log, discount=0.9)
        >>> promise.shows_gain
        True
        >>> guideline = bd.validate(log, discount=0.9, policy=lambda wear: int(wear >= 4))
    """
    timing = Timing.of(require_log(log).states, discount, horizon, initial)
    checks.level("confidence", confidence)
    checks.whole("seed", seed, low=0)
    log = _with_knowledge(log, timing, rewards)
    rule, rival = _stated(policy, log), _stated(baseline, log)
    fitting = Fitting(DEFAULT_PRIOR, features, allowed, rewards, payoffs)
    limits = Limits(forbid, budget)
    learner = learner_of(log, timing, criterion, prior, rule, fitting).within(limits)
    sample, diagnosis = Sample.of(log, timing, _range(log, reward_range)), None
    if isinstance(learner, Tabular) and sample.covers_horizon:
        diagnosis = Diagnosis(sample)
        learner = replace(learner, steps_differ=diagnosis.symptoms.steps.failed)
    solution = learner.learn(log, timing)
    whole = _sample_for(solution, sample)
    scored = whole if solution.model.layout.extend is None else grouped(whole, solution)
    diagnosis = diagnosis if diagnosis and scored is sample else Diagnosis(scored)
    if scored.cell is not None and diagnosis.periods > 1:
        diagnosis = Diagnosis(grouped(whole, solution, diagnosis.periods))
    promise = Promise(solution, log, confidence, diagnosis.checks, rival, limits=limits)
    learner = learner.within(replace(limits, is_strict=False))
    return bounded(promise, learner, diagnosis, seed, executor)


def _stated(rule: Rule | None, log: Log) -> Policy | None:
    rule = getattr(rule, "solution", rule)  # That of a promise.
    if rule is None:
        return None
    policy = as_policy(rule, log.states, log.actions)
    if isinstance(rule, Mapping):
        unknown = policy.states[labels.find(log.states, policy.states) == labels.MISSING]
        omitted = log.states[labels.find(policy.states, log.states) == labels.MISSING]
        if len(unknown) and len(omitted):
            warnings.warn(
                f"The rule names the state {checks.show_some(unknown)}, which the log does not "
                f"have, and leaves {checks.show_some(omitted)} to practice. Check the spelling.",
                stacklevel=3,
            )
    return policy


def _with_knowledge(log: Log, timing: Timing, rewards: Rewards | None) -> Log:
    """The log with any known rewards, once it is seen to answer the question."""
    refuse_identifiers(log)
    if log.study_length and (timing.horizon or np.inf) > log.study_length:
        raise InputError(
            f"Every episode that lasts {log.study_length} steps is marked as terminated there, "
            f"whatever its state. If nothing later counts, give horizon={log.study_length}. If "
            f"only the study ended, mark those rows as truncated."
        )
    last = log.action[:0] if log.step is None else log.action[log.step >= timing.steps]
    if timing.is_finite and len(last) and (last == NO_ACTION).all():
        raise InputError(
            f"The final rewards, in rows with no action, are a step of their own, which this "
            f"horizon leaves out. Give horizon={timing.steps + 1}, or drop those rewards."
        )
    _refuse_dead_ends(log, timing)
    if rewards is not None:
        return replace(log, reward=known_rewards(rewards, log.state, log.action, log))
    if log.may_be_averaged:
        raise InputError(
            "Each line of counts has a reward of its own, as means do, and a promise needs their "
            "spread. Name the column of their standard deviations (reward_sd=, or --reward-sd), or "
            "give 0 there if the rewards are exact."
        )
    return log


def _refuse_dead_ends(log: Log, timing: Timing) -> None:
    """Raise if a state is often reached, with steps to go, and never left: it may be an ending."""
    goes_on = log.next_state >= 0
    if log.step is not None and timing.is_finite:
        goes_on &= log.step < timing.steps - 1
    arrivals = np.bincount(log.next_state[goes_on], log.count[goes_on], len(log.states))
    arrivals[log.state] = 0
    is_common = arrivals.max() >= max(10, 0.005 * log.transitions)
    # Measurements also pile up where they are clipped.
    if is_common and "truncated" not in log.columns and not is_measured(log):
        raise InputError(
            f"The state {checks.show(log.states[arrivals.argmax()])} is reached "
            f"{arrivals.max():,.0f} times and never left. If episodes end there, mark the rows "
            f"that lead to it as terminated; if only their records do, as truncated."
        )


def _range(log: Log, given: tuple[float, float] | None) -> tuple[float, float] | None:
    if given is None:
        return None
    if np.shape(given) != (2,):
        raise InputError("reward_range must be two numbers: the least and the most.")
    ends = [checks.number("reward_range", end, -np.inf) for end in given]
    low, high = sorted(-end if log.is_cost else end for end in ends)
    if "reward_sd" not in log.columns and not low <= log.reward.min() <= log.reward.max() <= high:
        raise InputError(f"The log has a step outside reward_range, {tuple(given)}. Widen it.")
    return low, high


def _sample_for(solution: Solution, sample: Sample) -> Sample:
    """With the solution's states and actions too."""
    extends = solution.model.layout.extend is not None  # Then it acts in any state.
    states = sample.states if extends else labels.union(sample.states, solution.states)
    actions = labels.union(sample.log.actions, solution.actions)
    if states is not sample.states or actions is not sample.log.actions:
        log = relabel(sample.logged_lines, states, actions)
        sample = Sample.of(log, sample.timing, sample.reward_range)
    return with_payoffs(sample, solution)

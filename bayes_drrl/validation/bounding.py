"""From a learnt policy to its promise: a bound for a given policy, less the price of choosing."""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from bayes_drrl.learning.learner import Learner
from bayes_drrl.logs.log import END, Log
from bayes_drrl.problem.selection import Selection
from bayes_drrl.problem.timing import is_endless
from bayes_drrl.support.checks import show
from bayes_drrl.validation.by_model import ByModel
from bayes_drrl.validation.diagnosis import MOST_BLIND, Diagnosis
from bayes_drrl.validation.luck import CrossValidation, Luck
from bayes_drrl.validation.promise import Promise
from bayes_drrl.validation.route import Route
from bayes_drrl.validation.sample import Sample
from bayes_drrl.validation.use import Use

_FEWEST_TRANSITIONS = 5


def bounded(
    promise: Promise, learner: Learner, diagnosis: Diagnosis, seed: int, executor: Executor | None
) -> Promise:
    """Fill in the figures of a promise that has only its policy so far."""
    sample, log = diagnosis.sample, promise.log
    policy, baseline = sample.chances(promise.solution), sample.chances(promise.baseline)
    scored = [policy] if promise.baseline is None else [policy, baseline]
    route = diagnosis.route(scored, log.propensity if sample.propensities_vary else None)
    practice = baseline if promise.baseline is None else sample.chances(None)
    logged = route.estimate(practice) if sample.earned is None else sample.earned
    promise = replace(promise, logged=logged)
    given = {"policy": policy} if not learner.chooses else {}
    given |= {} if promise.baseline is None else {"baseline": baseline}
    if obstacle := diagnosis.obstacle or _obstacle(diagnosis.plain, given):
        return replace(promise, withheld=obstacle)
    # A ban can force the policy where the log has not been at that step.
    if promise.limits.forbid and (obstacle := _obstacle(ByModel(route.model), {"policy": policy})):
        return replace(promise, withheld=obstacle)

    seen, rival = route.estimate(policy), route.estimate(baseline)
    tail, luck = (1 - promise.confidence) / 2, Luck()
    given_lower = route.bound(policy, None, tail, 1)
    if learner.chooses:
        luck = CrossValidation(learner, log, route, seed).luck(
            policy, practice, seen - given_lower, executor
        )
    estimate, lower = seen - luck.mean, luck.lowered(seen, given_lower, tail)
    gain = estimate - rival
    if is_endless(abs(lower) + abs(gain), sample.rewards):
        return replace(promise, logged=np.nan, withheld=_ENDLESS)
    upper = route.bound(policy, None, tail, -1)
    gain_lower = luck.lowered(seen - rival, route.bound(policy, baseline, tail, 1), tail)
    is_rounding = gain <= 1e-8 * (abs(estimate) + np.abs(log.reward).max())
    is_blind = (route if isinstance(route, ByModel) else diagnosis.plain).blind_share(policy)[0] > 0
    least, budget = _least_return(route), promise.limits.budget
    return replace(
        promise,
        estimate=max(estimate, least),
        lower=max(min(lower, estimate), least),
        upper=max(upper, estimate),
        improvement=gain,
        improvement_lower=max(
            min(gain_lower, 0.0 if is_rounding else gain),
            least + _least_return(route, -1),
        ),
        luck=luck.mean,
        assumptions=tuple(_assumptions(promise, route, learner, is_blind)),
        route=route,
        use=Use.of(budget, promise.solution, log, sample, promise.confidence) if budget else None,
    )


_ENDLESS = (
    "The log cannot rule out that episodes go on for ever under this policy or under practice. Use "
    "a horizon, or a discount below 1."
)


def _obstacle(route: ByModel, given: dict[str, Selection]) -> str:
    model = route.model
    if model.sample.log.transitions < _FEWEST_TRANSITIONS:
        return "The log is too short. Log more decisions."
    for name, rule in given.items():
        share, node = route.blind_share(rule)
        if share > MOST_BLIND:
            sample, state = model.sample, model.state[node]
            if sample.cell is not None:  # The middle one of the group stands for it.
                members = sample.cell.take(np.array([state])).index
                state = members[len(members) // 2]
            return (
                f"In {share:.0%} of its decisions the {name} takes an action that was never logged "
                f"in that situation, as in {_named(sample, state)}. Log such actions, or leave "
                f"those states to practice."
            )
    return ""


def _named(sample: Sample, state: int) -> str:
    states, like = sample.states, "state" if sample.cell is None else "cases like"
    if states.nlevels == 1:
        return f"{like} {show(states[state])}"
    cells = zip(states.names, states[state], strict=True)
    return f"{like} ({', '.join(f'{name} {show(cell)}' for name, cell in cells)})"


def _never_switches(log: Log) -> bool:
    later = log.previous >= 0
    return bool(later.any() and (log.action[later] == log.action[log.previous[later]]).all())


def _least_return(route: Route, sign: int = 1) -> float:
    """The return, times `sign`, were every reward the least that was logged or stated."""
    sample = route.model.sample
    low = (sign * sample.rewards).min()
    if (low >= 0 and (sample.log.next_state == END).any()) or low == 0:
        return float(low)
    return float(low * sample.timing.duration())


def _assumptions(promise: Promise, route: Route, learner: Learner, is_blind: bool) -> list[str]:
    sample, log = route.model.sample, promise.log
    unconfounded = (
        "The state holds all that drove both the logged choice and its outcome. A hidden cause of "
        "both (confounding) breaks the promise, and no log can rule one out."
    )
    units = f"{sample.unit_name.capitalize()}s are independent"
    assumed = {
        unconfounded: log.propensity is None,
        "The logged propensities are the chances with which actions were taken.": (
            log.propensity is not None
        ),
        "The past matters only through what is scored as the state (the Markov property).": (
            isinstance(route, ByModel) and sample.timing.horizon != 1
        ),
        "Earlier actions have no effect beyond the state. Every episode kept to one action, so the "
        "log cannot show that.": (
            isinstance(route, ByModel)
            and not route.model.context.lags
            and sample.timing.horizon != 1
            and _never_switches(log)
        ),
        f"{units}{', given their state and action' * (sample.unit is None)}, and the system will "
        f"behave as it did, on average, over the time of the log.": True,
        "No outcome is worse than the worst one logged, or better than the best. If rewards can go "
        "further, state their range.": sample.reward_range is None,
        "No reward lies outside the stated range.": sample.reward_range is not None,
        "Where a record stops or skips a step, that is at random, given its last state, action and "
        "reward. If episodes end there, mark those rows as terminated.": sample.earned is None,
        "No episode ever ends. If some did, by death, sale or churn, name the column that marks it "
        "as terminated.": not (log.next_state == END).any() and not sample.timing.is_finite,
        "An action that was never logged in its situation is taken to have the worst outcome.": (
            is_blind
        ),
        "The log has no episodes in order, so the Markov property could not be checked.": (
            log.episode is None and sample.timing.horizon != 1 and not (log.next_state == END).all()
        ),
        "States that a regression tree cannot tell apart behave alike.": sample.cell is not None,
        "The rule was not chosen by looking at this log.": not learner.chooses,
        "This is the one run that was made: trying options until the bound is high voids it.": (
            learner.chooses
        ),
    }
    return [text for text, applies in assumed.items() if applies]

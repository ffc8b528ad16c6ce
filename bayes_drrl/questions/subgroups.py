"""The promise for each group of starting states."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_drrl.logs.log import Log, state_names
from bayes_drrl.questions.scored import Scored
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Flags, Floats
from bayes_drrl.support.errors import InputError
from bayes_drrl.support.threads import run_all
from bayes_drrl.tables import labels
from bayes_drrl.validation.abstraction import grouped, with_payoffs
from bayes_drrl.validation.by_episode import FEWEST_EFFECTIVE, ByEpisode
from bayes_drrl.validation.by_model import ByModel
from bayes_drrl.validation.diagnosis import periods_of
from bayes_drrl.validation.empirical import EmpiricalModel
from bayes_drrl.validation.promise import Promise
from bayes_drrl.validation.route import Route
from bayes_drrl.validation.sample import Sample

_MOST_GROUPS, _FEWEST_EPISODES = 50, 5


def subgroups(
    promise: Promise, by: str | Mapping[Hashable, Hashable] | Callable[[Any], Hashable]
) -> pd.DataFrame:
    """A line for each group, with its `share` of the starts and the figures of a `Promise`.

    The bounds of a column hold for all groups together, at the promise's confidence (Bonferroni).
    Each pays for all of the policy's luck, since that may lie in any one group.

    Args:
        by: A column of the state; or a mapping or a function from the starting state to its group.

    Example:
        >>> table = bd.subgroups(promise, lambda wear: "worn" if wear > 3 else "sound")
    """
    scored = Scored(promise)
    sample = scored.sample
    start = sample.start if sample.cell is None else _starts(promise.log, sample.is_estimated)
    group, names = pd.factorize(_labels(promise, sample.states, by).where(start > 0), sort=True)
    if not 0 < len(names) <= _MOST_GROUPS:
        raise InputError(f"That makes {len(names):,} groups. Give from 1 to {_MOST_GROUPS}.")
    tail = (1 - promise.confidence) / 2 / len(names)

    def line(code: int) -> list[float]:
        share = start[group == code].sum() / start.sum()
        figures = [np.nan, -np.inf, np.nan, -np.inf]
        if route := _route(scored, group == code):
            policy, baseline = map(route.model.sample.chances, (promise.solution, promise.baseline))
            luck = promise.luck
            estimate = route.estimate(policy) - luck
            gain = estimate - route.estimate(baseline)
            lower, least = (
                route.bound(policy, each, tail, 1) - luck / share for each in (None, baseline)
            )
            figures = [estimate, min(lower, estimate), gain, min(least, gain)]
        return [share, *figures]

    columns = ["share", "estimate", "lower", "improvement", "improvement_lower"]
    index = pd.Index(names, name=by if isinstance(by, str) else "group").infer_objects()
    return pd.DataFrame(run_all(line, range(len(names))), index, columns)


def _starts(log: Log, is_estimated: bool) -> Floats:
    """In the user's own states, where they were scored in groups."""
    if log.start_counts is None or log.step is None or not is_estimated:
        raise InputError(
            "Subgroups of measurements are made of the logged episodes. Name the column of their "
            "ids (episode=, or --episode), and leave initial out."
        )
    return log.start_counts


def _labels(promise: Promise, states: pd.Index, by: Any) -> pd.Series:
    if isinstance(by, Mapping | pd.Series):
        given, found = dict(by.items()), pd.Series(None, range(len(states)), object)
        found.iloc[labels.require(states, list(given), "state", "by")] = list(given.values())
        return found
    if callable(by):
        return pd.Series([by(state) for state in labels.as_arguments(states)], dtype=object)
    names = (
        state_names(states) if states.nlevels > 1 else promise.log.columns.get("state", ["state"])
    )
    if by not in names:
        raise InputError(
            f"Groups are made from the starting state, whose columns are "
            f"{checks.show_some(names)}; not {by!r}. Add that column to the state."
        )
    return pd.Series(states.get_level_values(list(names).index(by)), dtype=object)


def _route(scored: Scored, is_member: Flags) -> Route | None:
    """The promise's own route: on the group's episodes, or else on all rows from its start."""
    sample, promise = scored.sample, scored.promise
    log = sample.logged_lines if sample.cell is None else promise.log
    if not sample.is_estimated or log.episode is None or log.step is None:
        begun = replace(sample, start=sample.start * is_member)
        return ByModel(EmpiricalModel(begun, scored.model.context))
    is_first = (log.step == 0) & is_member[log.state]
    if log.count[is_first].sum() < _FEWEST_EPISODES:
        return None
    lines = np.isin(log.episode, log.episode[is_first])
    own, context = replace(log.take(lines), starts=None), scored.model.context
    if own.cluster is not None and np.ptp(own.cluster) == 0:
        return None
    # The worst outcome is that of the whole log, though this group may not have met it.
    ends = sample.reward_range or (log.reward.min(), log.reward.max())
    part = Sample.of(own, sample.timing, ends)
    if sample.cell is not None:  # The whole log's groups of states would mix in other episodes.
        part = with_payoffs(part, promise.solution)
        part = grouped(part, promise.solution, periods_of(context))
    context = context._replace(now=context.now[lines], then=context.then[lines])
    route = ByModel(EmpiricalModel(part, context))
    if not isinstance(scored.route, ByEpisode):
        return route
    # Where few episodes acted as a policy would, the scores hide how much they can vary.
    episodes = ByEpisode(route, own.propensity)
    size = min(
        map(episodes.effective_size, map(part.chances, (promise.solution, promise.baseline)))
    )
    return episodes if size >= FEWEST_EFFECTIVE else None

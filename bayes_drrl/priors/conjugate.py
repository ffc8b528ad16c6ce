"""The conjugate posterior: one Dirichlet row for each allowed state-action pair."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from bayes_drrl.logs.log import END, MISSING, NO_ACTION, Log
from bayes_drrl.logs.missing import completed
from bayes_drrl.logs.tally import lowest_into, relabel, stand_ins, summarise
from bayes_drrl.priors.priors import DirichletRows, Prior
from bayes_drrl.problem.layout import Layout, tabulate
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import (
    Flags,
    Floats,
    Ints,
    joint_key,
    number_keys,
    owners,
    sorting_order,
    starts_of_runs,
)
from bayes_drrl.support.checks import show
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables import labels

Allowed: TypeAlias = Literal["all"] | Mapping[Hashable, Iterable[Hashable]]
Rewards: TypeAlias = (
    Callable[[Hashable, Hashable], float] | Mapping[tuple[Hashable, Hashable], float]
)


class Outcomes(NamedTuple):
    """Outcomes on their way to becoming rows."""

    row: Ints
    next_state: Ints
    reward: Floats
    counts: Floats
    concentration: Floats

    def take(self, which: Ints | Flags) -> "Outcomes":
        """Some of them."""
        return Outcomes(*(column[which] for column in self))

    def joined(self, other: "Outcomes") -> "Outcomes":
        """Both, sorted by row, as these already are."""
        if (other.row[1:] < other.row[:-1]).any():
            other = other.take(np.argsort(other.row, kind="stable"))
        places = np.searchsorted(self.row, other.row, side="right")
        places += np.arange(len(places))
        is_own = np.ones(len(self.row) + len(places), bool)
        is_own[places] = False
        columns: list[Floats] = []
        for own, added in zip(self, other, strict=True):
            columns.append(column := np.empty(len(is_own), np.result_type(own, added)))
            column[is_own], column[places] = own, added
        return Outcomes(*columns)

    def with_unseen(
        self, rows: Ints, unseen: int, reward: Floats | float, concentration: Floats | float
    ) -> "Outcomes":
        """Add the unseen outcome to `rows`."""
        fills = (unseen, reward, 0.0, concentration)
        return self.joined(Outcomes(rows, *(np.full(len(rows), fill) for fill in fills)))


def add_log(
    log: Log, prior: Prior, allowed: Allowed | None, rewards: Rewards | None
) -> DirichletRows:
    """The prior's rows, with the counts of the log added; see `fit`."""
    log, asked = _allow(completed(log), allowed)
    counted = summarise(log if rewards is None else replace(log, reward=np.zeros(len(log))))
    imagined = prior.imagine(log, *_decode(_union(_runs(_pairs(counted)), asked), log))
    if imagined is not None:
        states = labels.union(log.states, imagined.states)
        actions = labels.union(log.actions, imagined.actions)
        state, action = _decode(asked, log)
        state = labels.find(states, log.states)[state]
        action = labels.find(actions, log.actions)[action]
        log = relabel(log, states, actions)
        asked = _encode(state, action, log)
        counted = summarise(relabel(counted, states, actions))
        imagined = relabel(imagined, states, actions)

    outcomes = Outcomes(
        _pairs(counted), counted.next_state, counted.reward, counted.count, counted.count
    )
    is_lost = outcomes.next_state == MISSING
    lost, outcomes = outcomes.take(is_lost), outcomes.take(~is_lost) if is_lost.any() else outcomes
    stated: Ints = np.empty(0, np.int64)
    if imagined is not None:
        worst = (outcomes if len(outcomes.row) else lost).reward.min()
        outcomes, stated = _add_prior(outcomes, imagined, prior.closed, worst), _pairs(imagined)
    informed = _union(_runs(outcomes.row), lost.row)
    pairs = _union(informed, asked)
    can_act = np.bincount(_decode(pairs, log)[0], minlength=len(log.states)) > 0
    floor = reward_floor(outcomes.next_state, outcomes.reward * (rewards is None), can_act)

    unseen = len(log.states) + 1
    if len(lost.row):
        # Their rewards count, and for want of better they lead where the unseen outcome does.
        floor[-1] = floor[-1] if np.isfinite(floor).any() else lost.reward.min()
        floor = np.where(np.isfinite(floor), np.minimum(floor, lost.reward.min()), np.inf)
        unknown, above = np.full(len(lost.row), unseen), lost.reward - floor.min()
        outcomes = outcomes.joined(lost._replace(next_state=unknown, reward=above))
    paid = np.zeros(len(pairs))
    if rewards is not None:
        paid = known_rewards(rewards, *_decode(pairs, log), log)
        outcomes = outcomes._replace(reward=paid[np.searchsorted(pairs, outcomes.row)])
    # A row with no outcome at all is the unseen one for certain, whatever its pseudo-count.
    weight = np.where(np.isin(pairs, informed), prior.pseudo_count, prior.pseudo_count or 1.0)
    wanted = (weight > 0) & ~np.isin(pairs, stated)
    outcomes = outcomes.with_unseen(pairs[wanted], unseen, paid[wanted], weight[wanted])
    if len(idle := np.flatnonzero(~can_act)):
        outcomes = outcomes.with_unseen(_encode(idle, NO_ACTION, log), unseen, paid.min(), 1.0)

    state, action = _decode(outcomes.row, log)
    choices, rows = tabulate(len(log.states), state, action, outcomes.next_state, outcomes.reward)
    layout = Layout(
        log.states,
        log.actions,
        choices,
        rows,
        floor=floor if wanted.any() or len(idle) or len(lost.row) else None,
        initial=log.initial,
        evidence=rows.total(outcomes.counts).round(6),
        stand_ins=stand_ins(counted) if len(counted) else 0,
    )
    episodes = 0.0 if log.start_counts is None else float(log.start_counts.sum())
    return prior.refine(DirichletRows(layout, outcomes.concentration, outcomes.counts, episodes))


def reward_floor(next_state: Ints, reward: Floats, can_act: Flags) -> Floats:
    """`Layout.floor`, from the outcomes that end or that lead to a state with evidence."""
    floor = lowest_into(next_state, reward, len(can_act))
    informed = np.where(np.append(can_act, True), floor, np.inf)
    return informed if np.isfinite(informed).any() else floor


def _encode(state: Ints, action: Ints | int, log: Log) -> Ints:
    return joint_key(state, action, len(log.actions) + 1) + 1


def _decode(pairs: Ints, log: Log) -> tuple[Ints, Ints]:
    state = pairs // (len(log.actions) + 1)  # Unlike divmod, this is vectorised.
    return state, pairs - state * (len(log.actions) + 1) - 1


def _pairs(log: Log) -> Ints:
    return _encode(log.state, log.action, log)


def _runs(ordered: Ints) -> Ints:
    return ordered[starts_of_runs(ordered)[:-1]] if len(ordered) else ordered


def _union(distinct: Ints, others: Ints) -> Ints:
    """`np.union1d`, without the hashing that is slow on so many keys."""
    return _runs(np.sort(np.append(distinct, others))) if len(others) else distinct


def warn_of_omissions(log: Log, allowed: Allowed | None) -> None:
    """A list that leaves out a logged action reads as if it ruled that action out."""
    if not isinstance(allowed, Mapping):
        return
    log, asked = _allow(log.take(log.action != NO_ACTION), allowed)
    is_omitted = np.isin(log.state, _decode(asked, log)[0]) & ~np.isin(_pairs(log), asked)
    if is_omitted.any():
        state, action = (each[is_omitted.argmax()] for each in (log.state, log.action))
        warnings.warn(
            f"allowed= only adds actions: in state {checks.show(log.states[state])} the logged "
            f"action {checks.show(log.actions[action])} stays open though it is not listed. To "
            f"rule it out, give forbid= to solve or validate. To keep it, list it too.",
            stacklevel=4,
        )


def _allow(log: Log, allowed: Allowed | None) -> tuple[Log, Ints]:
    """The log with any new labels, and the pairs that are allowed whether logged or not."""
    if allowed is None:
        return log, np.empty(0, np.int64)
    if isinstance(allowed, str) and allowed == "all":
        shape = (len(log.states), len(log.actions))
        remedy = "List the allowed actions of each state."
        checks.fits_in_memory("Every action in every state", 150 * shape[0] * shape[1], remedy)
        return log, _encode(np.arange(shape[0])[:, None], np.arange(shape[1]), log).ravel()
    if not isinstance(allowed, Mapping) or not all(
        map(pd.api.types.is_list_like, allowed.values())
    ):
        raise InputError('allowed must be "all", or map each state to a list of actions.')
    pairs = [(state, action) for state, actions in allowed.items() for action in actions]
    if not pairs:
        return _allow(log, None)
    named_states, named_actions = (pd.Index(list(part)) for part in zip(*pairs, strict=True))
    states = labels.union(log.states, named_states.unique())
    log = relabel(log, states, labels.union(log.actions, named_actions.unique()))
    state, action = labels.find(log.states, named_states), labels.find(log.actions, named_actions)
    return log, np.unique(_encode(state, action, log))


def known_rewards(rewards: Rewards, state: Ints, action: Ints, log: Log) -> Floats:
    """The stated reward of each of these pairs."""
    if not (callable(rewards) or isinstance(rewards, Mapping | pd.Series)):
        raise InputError(
            "rewards must be a function of (state, action), or map such pairs to rewards."
        )
    pairs, pair = number_keys(_encode(state, action, log))
    state, action = _decode(pairs, log)
    named = list(zip(log.states[state].tolist(), log.actions[action].tolist(), strict=True))
    if (action == NO_ACTION).any():
        raise InputError("rewards= cannot state the rewards of the log's rows with no action.")
    paid = np.array(
        [rewards(*pair) if callable(rewards) else rewards.get(pair) for pair in named], np.float64
    )
    if not np.isfinite(paid).all():
        state_label, action_label = named[np.argmin(np.isfinite(paid))]
        raise InputError(
            f"rewards gives no finite reward for state {show(state_label)}, "
            f"action {show(action_label)}."
        )
    return paid[pair]


def _add_prior(logged: Outcomes, imagined: Log, closed: bool, worst: float) -> Outcomes:
    """Add imagined transitions. One without a reward shares the rewards logged for its next
    state; failing that it pays the lowest logged in its row, or else the `worst` of all."""
    width = len(imagined.states) + 1
    row = _pairs(imagined)
    logged_key = logged.row * width + logged.next_state - END
    key = row * width + imagined.next_state - END
    groups = starts_of_runs(logged_key)
    group = pd.Index(logged_key[groups[:-1]]).get_indexer(key)
    if closed and not (is_stated := np.bincount(group + 1, minlength=len(groups))[1:]).all():
        at = groups[np.argmin(is_stated)]
        (state,), (action,) = _decode(logged.row[[at]], imagined)
        target = logged.next_state[at]
        raise InputError(
            f"In the log, action {show(imagined.actions[action])} leads from state "
            f"{show(imagined.states[state])} to "
            f"{'the end' if target == END else show(imagined.states[target])}, which is outside "
            f"the prior's support. Widen the support."
        )
    shares = np.isnan(imagined.reward) & (group >= 0)
    added = np.bincount(group[shares], imagined.count[shares], len(groups) - 1)
    scale = 1 + added / np.add.reduceat(logged.counts, groups[:-1])
    logged = logged._replace(concentration=logged.counts * scale[owners(groups)])

    lowest = pd.Series(logged.reward).groupby(logged.row).min()
    cautious = lowest.reindex(row, fill_value=worst).to_numpy()
    reward = np.where(np.isnan(imagined.reward), cautious, imagined.reward)
    new = Outcomes(row, imagined.next_state, reward, np.zeros(len(row)), imagined.count)
    # Only where a next state gains an outcome can two of them be alike.
    is_met = np.isin(owners(groups), group[~shares], kind="table")
    met = pd.DataFrame(logged.take(is_met).joined(new.take(~shares))._asdict())
    merged = met.groupby(["row", "next_state", "reward"], as_index=False).sum()
    both = logged.take(~is_met).joined(Outcomes(*(merged[name].to_numpy() for name in merged)))
    return both.take(sorting_order(joint_key(both.row, both.next_state - END, width)))

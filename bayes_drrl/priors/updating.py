"""Add a further log to a Dirichlet posterior."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_drrl.logs.log import END, MISSING, NO_ACTION, Log, require_log
from bayes_drrl.logs.missing import completed
from bayes_drrl.logs.tally import relabel, summarise
from bayes_drrl.priors.conjugate import Rewards, add_log
from bayes_drrl.priors.priors import DirichletRows, Prior
from bayes_drrl.problem.layout import Layout
from bayes_drrl.support.arrays import Flags, Floats, Ints, owners
from bayes_drrl.support.checks import show
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables import labels

_COLUMNS = ("state", "action", "reward", "next_state", "count")


@dataclass(frozen=True, eq=False)
class _Recovered(Prior):
    """The part of a posterior that was not logged."""

    imagined: Log | None
    pseudo_count: float = Prior.pseudo_count

    def imagine(self, log: Log, state: Ints, action: Ints) -> Log | None:
        return self.imagined


def update(
    posterior: DirichletRows, log: Log, prior: Prior | None, rewards: Rewards | None
) -> DirichletRows:
    """See `DirichletPosterior.update`."""
    layout = posterior.layout
    require_log(log)
    if layout.mixing is not None:
        raise InputError("Latent factors have no conjugate update. Fit both logs together.")
    if layout.by_step is not None:
        raise InputError("Rows that belong to steps have no update. Fit both logs together.")
    if layout.origin is not None and prior is None and rewards is None:
        return _within_support(posterior, log)

    states = labels.union(layout.states, log.states)
    actions = labels.union(layout.actions, log.actions)
    earlier = as_log(layout, posterior.counts, with_lost=True)
    old, new = (relabel(each, states, actions) for each in (earlier, completed(log)))
    joined: list[Any] = [np.append(getattr(old, name), getattr(new, name)) for name in _COLUMNS]
    real = np.flatnonzero(layout.choices.action != NO_ACTION)
    untried = real[layout.rows.total(posterior.counts)[real] == 0]
    allowed: dict = {}
    for state, action in _pairs(layout, untried):
        allowed.setdefault(state, []).append(action)
    if rewards is None and _has_known_rewards(posterior):
        paid = layout.rows.reward[layout.rows.start[real]]
        rewards = dict(zip(_pairs(layout, real), paid, strict=True))
    both = Log(states, actions, *joined)
    fitted = add_log(both, prior or _prior_of(posterior), allowed, rewards)
    found = (layout.stand_ins, fitted.layout.stand_ins, 2 * ("reward_sd" in log.columns))
    fewest = min(filter(None, found), default=0)
    fitted = replace(fitted, layout=replace(fitted.layout, stand_ins=fewest))
    return _with_starts(fitted, posterior, log)


def as_log(layout: Layout, count: Floats, with_lost: bool = False) -> Log:
    """A table of counts, from one count for each outcome.

    The unseen outcome is left out, or else gives lines whose next state is missing.
    """
    rows = layout.rows
    kept = np.flatnonzero((count > 0) & (with_lost | (rows.next_state != layout.unseen)))
    row, reached = owners(rows.start)[kept], rows.next_state[kept].astype(np.int64)
    state, action = layout.choice_state[row], layout.choices.action[row]
    reached[reached == layout.end] = END
    reward = rows.reward[kept]
    if layout.floor is not None:
        reward = reward + layout.floor.min() * (reached == layout.unseen)
    reached[reached == layout.unseen] = MISSING
    return Log(layout.states, layout.actions, state, action, reward, reached, count[kept])


def _pairs(layout: Layout, rows: Ints) -> list[tuple]:
    state, action = layout.choice_state[rows], layout.choices.action[rows]
    return list(zip(layout.states[state].tolist(), layout.actions[action].tolist(), strict=True))


def _prior_of(posterior: DirichletRows) -> Prior:
    layout, rows = posterior.layout, posterior.layout.rows
    imagined = as_log(layout, posterior.concentration - posterior.counts)
    beside_others = _never_logged(posterior) & (rows.lengths > 1)[owners(rows.start)]
    if beside_others.any():
        pseudo_count = float(posterior.concentration[beside_others.argmax()])
    else:
        pseudo_count = Prior.pseudo_count if len(imagined) else 0.0
    return _Recovered(imagined if len(imagined) else None, pseudo_count)


def _has_known_rewards(posterior: DirichletRows) -> bool:
    """With `fit(rewards=…)` the floor is 0, and the unseen outcome pays its row's reward."""
    return bool(posterior.layout.rows.reward[_never_logged(posterior)].any())


def _never_logged(posterior: DirichletRows) -> Flags:
    """The prior's unseen outcomes. Lines with no next state lead there too, but have counts."""
    layout = posterior.layout
    return (layout.rows.next_state == layout.unseen) & (posterior.counts == 0)


def _with_starts(fitted: DirichletRows, earlier: DirichletRows, log: Log) -> DirichletRows:
    """Pool the first states of both, by their episodes or, if those are not known, their size."""
    episodes = 0.0 if log.start_counts is None else float(log.start_counts.sum())
    is_counted = earlier.episodes > 0 or earlier.layout.initial is None
    weights = (
        (earlier.episodes, episodes) if is_counted else (earlier.counts.sum(), log.transitions)
    )
    starts = np.zeros(len(fitted.layout.states))
    sources: list[Layout | Log] = [earlier.layout, log]
    for source, weight in zip(sources, weights, strict=True):
        if source.initial is not None:
            starts[labels.find(fitted.layout.states, source.states)] += weight * source.initial
    if not starts.any():
        return fitted
    layout = replace(fitted.layout, initial=starts / starts.sum())
    return replace(fitted, layout=layout, episodes=sum(weights) * is_counted)


def _within_support(posterior: DirichletRows, log: Log) -> DirichletRows:
    """Count each transition as the outcome with its next state and the nearest reward."""
    layout, rows = posterior.layout, posterior.layout.rows
    log = summarise(relabel(completed(log).decisions(), layout.states, layout.actions))
    reached = np.where(log.next_state == END, layout.end, log.next_state)
    logged_key = layout.find_choices(log.state, log.action) * layout.unseen + reached
    listed_key = owners(rows.start) * layout.unseen + rows.next_state
    logged = pd.DataFrame({"key": logged_key, "reward": log.reward})
    listed = pd.DataFrame({"key": listed_key, "reward": rows.reward})
    matched = pd.merge_asof(
        logged.reset_index(names="line").sort_values("reward"),
        listed.reset_index(names="outcome").sort_values("reward"),
        on="reward",
        by="key",
        direction="nearest",
    )
    if len(outside := matched.line[matched.outcome.isna()]):
        at = outside.min()
        target = "the end" if reached[at] == layout.end else show(layout.states[reached[at]])
        raise InputError(
            f"In the log, action {show(log.actions[log.action[at]])} leads from state "
            f"{show(log.states[log.state[at]])} to {target}, where the concentration is 0. "
            f"Widen the support."
        )
    added = np.bincount(matched.outcome.astype(int), log.count[matched.line], len(rows.reward))
    counts = posterior.counts + added
    layout = replace(layout, evidence=rows.total(counts))
    return DirichletRows(layout, posterior.concentration + added, counts)

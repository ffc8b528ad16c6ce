"""Rows over a finite horizon, whose evidence belongs to the step at which it was logged."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from bayes_drrl.logs.log import NO_ACTION, Log
from bayes_drrl.logs.missing import completed
from bayes_drrl.logs.tally import relabel, tally
from bayes_drrl.posteriors.dirichlet import DirichletPosterior
from bayes_drrl.priors.conjugate import Outcomes
from bayes_drrl.problem.layout import Choices, Menu
from bayes_drrl.problem.rows import Rows
from bayes_drrl.support.arrays import (
    Floats,
    Ints,
    elements,
    joint_key,
    number_keys,
    owners,
    sorting_order,
    starts_from_lengths,
    starts_of_runs,
)


def by_step(pooled: DirichletPosterior, log: Log, steps: int, differ: bool) -> DirichletPosterior:
    """At each step, open only the actions that were logged then, and those that never were.

    A state that no episode was in at some step has the one choice of practice there.

    Args:
        pooled: The posterior of all steps together.
        differ: Whether each step has rows of its own. The pooled row is then their prior.
    """
    layout, states = pooled.layout, pooled.layout.end
    log = completed(relabel(log, layout.states, layout.actions))
    assert log.step is not None and layout.evidence is not None
    step, log = log.step[log.step < steps], log.take(log.step < steps)
    choice, size = layout.find_choices(log.state, log.action), layout.rows.size
    granted = np.flatnonzero(layout.evidence == 0)
    always = (np.arange(steps)[:, None] * size + granted).ravel()
    keys, offer = number_keys(np.append(joint_key(step, choice, size), always))
    evidence = np.bincount(offer[: len(log)], log.count, len(keys)).round(6)
    line, parent = keys // size * states + layout.choice_state[keys % size], keys % size
    is_bare = np.bincount(line, minlength=steps * states) == 0
    bare = np.unique(np.flatnonzero(is_bare) % states)

    whole = Outcomes(
        owners(layout.rows.start), *layout.rows[1:], pooled.counts, pooled.concentration
    )
    base: Ints = np.arange(size)
    own = whole
    if differ:
        own, base = _own_rows(whole, pooled, log, offer[: len(log)], keys), parent
    state = np.append(layout.choice_state[base], bare)
    action = np.append(layout.choices.action[base], np.full(len(bare), NO_ACTION))
    # Practice has the outcomes of all the state's rows, each as often as its action was taken.
    mixed = whole.take(np.isin(layout.choice_state[whole.row], bare))
    weight = (layout.evidence / layout.rows.total(pooled.concentration))[mixed.row]
    mixed = mixed._replace(
        row=len(base) + np.searchsorted(bare, layout.choice_state[mixed.row]),
        counts=0 * mixed.counts,
        concentration=mixed.concentration * weight + 1e-9,
    )
    order = np.lexsort((action, state))
    place = np.argsort(order)
    outcomes = Outcomes(*map(np.concatenate, zip(own, mixed, strict=True)))
    outcomes = outcomes._replace(row=place[outcomes.row])
    outcomes = outcomes.take(sorting_order(outcomes.row))
    rows = Rows(
        starts_of_runs(outcomes.row), outcomes.next_state.astype(np.uint32), outcomes.reward
    )

    offered = np.arange(len(keys)) if differ else parent
    offered = np.append(
        offered, len(base) + np.searchsorted(bare, np.flatnonzero(is_bare) % states)
    )
    line = np.append(line, np.flatnonzero(is_bare))
    listed = np.argsort(line, kind="stable")
    evidence = np.append(evidence, np.zeros(is_bare.sum()))[listed]
    stepped = replace(
        layout,
        choices=Choices(starts_from_lengths(np.bincount(state)), action[order]),
        rows=rows,
        evidence=rows.total(outcomes.counts).round(6),
        by_step=Menu.of(steps, starts_of_runs(line[listed]), place[offered[listed]], evidence),
    )
    return replace(
        pooled, layout=stepped, concentration=outcomes.concentration, counts=outcomes.counts
    )


def _own_rows(
    whole: Outcomes, pooled: DirichletPosterior, log: Log, row: Ints, keys: Ints
) -> Outcomes:
    """Each step's own counts, and the pooled row with its rewards moved by what that step adds."""
    layout, (step, parent) = pooled.layout, np.divmod(keys, pooled.layout.rows.size)
    surprise = log.reward - pooled.mean_reward[parent[row]]
    shift = np.bincount(step[row], log.count * surprise, step.max() + 1)
    shift = shift / np.bincount(step[row], log.count, step.max() + 1).clip(1e-300)
    target = np.where(log.next_state < 0, layout.end, log.next_state)
    counted = tally(row, target, log.reward, log.count)
    moves = sparse.csr_array((log.count, (row, target)), shape=(len(keys), layout.end + 1))
    strength = _strength(surprise - shift[step[row]], row, log.count, moves, parent)
    positions, start = elements(layout.rows.start, parent)
    prior = whole.take(positions)._replace(row=owners(start))
    is_unseen = prior.next_state == layout.unseen
    prior = prior._replace(
        reward=prior.reward + shift[step[prior.row]] * ~is_unseen,
        counts=0 * prior.counts,
        concentration=strength * pooled.mean[positions],
    )
    return Outcomes(*counted, counted.count).joined(prior)


def _strength(
    surprise: Floats, row: Ints, count: Floats, moves: sparse.csr_array, parent: Ints
) -> float:
    """How many transitions the other steps are worth to one: the less of what rewards and next
    states allow, each by its overdispersion between steps."""
    visits = np.bincount(row, count, len(parent))
    total = np.bincount(parent, visits)[parent]
    free = (1 - visits / total.clip(1e-300)) * (visits > 0)
    mean = np.bincount(row, count * surprise, len(parent)) / visits.clip(1e-300)
    noise = count @ (surprise - mean[row]) ** 2 / max((visits - 1).clip(0).sum(), 1)
    spread = (visits @ mean**2 - noise * free.sum()) / max(free @ visits, 1e-300)
    strength = noise / spread if spread > 1e-12 * np.abs(surprise).max() ** 2 else np.inf
    family = sparse.csr_array((np.ones(len(parent)), (parent, np.arange(len(parent)))))
    shared, cells = family @ moves, moves.tocoo()
    expected = shared[parent[cells.row], cells.col] * visits[cells.row] / total[cells.row]
    pearson = (cells.data**2 / expected).sum() - visits.sum()
    freedom = (np.diff(shared.indptr)[parent] - 1) * free
    excess = (pearson - freedom.sum()) / max(freedom @ (visits - 1).clip(0), 1e-300)
    strength = min(strength, 1 / excess - 1 if excess > 0 else np.inf)
    return float(np.clip(strength, 0.01, total.mean()))

"""Read a model from a table of transitions and their probabilities."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_drrl.data.files import Source
from bayes_drrl.data.labels import MISSING, drop_unused, encode
from bayes_drrl.data.log import END
from bayes_drrl.data.spelling import read_labels, read_states
from bayes_drrl.data.table import Table
from bayes_drrl.posteriors.from_arrays import check_sums
from bayes_drrl.posteriors.layout import NO_ACTION, Layout, tabulate
from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.posteriors.sampled import SampledPosterior, room_for_draws
from bayes_drrl.support.arrays import Floats, Ints, owners, starts_of_runs

_COLUMNS = ("state", "action", "next_state", "probability", "reward")


def read_mdp(source: Source, *, verbatim: bool = False) -> MDP | SampledPosterior:
    """Read a table with the columns state, action, next_state, probability and reward.

    CRAAM's names (idstatefrom, idaction, idstateto, idoutcome) are understood. An optional column
    `terminated` marks transitions that end the episode; a state that has no rows of its own ends
    it too. With a column `draw`, the result is a posterior of equally likely draws.
    For `verbatim`, see `read_log`.
    """
    table = Table.read(source, [*_COLUMNS, "terminated", "draw"], verbatim=verbatim)
    table.refuse_empty("a model needs at least one transition")
    here, taken, there, chance, paid = (table.column(role) for role in _COLUMNS)
    ended = table.endings()
    states, state, next_state, _ = read_states(table, [here], [there], ended, may_stop=ended)
    actions, action = read_labels(table, taken)
    draw_column = table.optional("draw")
    _, (draw,) = encode(pd.Series(np.zeros(len(table))) if draw_column is None else draw_column)
    for codes, column in ((action, taken), (draw, draw_column)):
        table.refuse(codes == MISSING, column, "Fill it in.")
    table.refuse((next_state == MISSING) & ~ended, there, "Fill it in, or mark it terminated.")
    states, (state, next_state) = drop_unused(states, state, np.where(ended, END, next_state))

    draws = int(draw.max()) + 1
    final = np.repeat(np.setdiff1d(np.arange(len(states)), state), draws)

    def with_final_states(column: np.ndarray, filler: float | Ints) -> np.ndarray:
        return np.concatenate([column, np.broadcast_to(filler, final.shape)])

    return stack_draws(
        states,
        actions,
        with_final_states(draw, np.arange(len(final)) % draws),
        with_final_states(state, final),
        with_final_states(action, NO_ACTION),
        with_final_states(next_state, END),
        with_final_states(table.numbers(paid), 0.0),
        with_final_states(table.amounts(chance), 1.0),
        as_point=draw_column is None,
    )


def stack_draws(
    states: pd.Index,
    actions: pd.Index,
    draw: Ints,
    state: Ints,
    action: Ints,
    next_state: Ints,
    reward: Floats,
    probability: Floats,
    *,
    as_point: bool = False,
) -> MDP | SampledPosterior:
    """One model from the outcomes of its draws, which may differ in support and in rewards."""
    order = np.lexsort((reward, draw, next_state, action, state))
    draw, state, action, next_state = (codes[order] for codes in (draw, state, action, next_state))
    reward, probability = reward[order], probability[order]
    # One draw may reach a next state with several rewards: the n-th is the same outcome in all.
    repeats = starts_of_runs(state, action, next_state, draw)
    nth = np.arange(len(order)) - repeats[owners(repeats)]
    key = owners(starts_of_runs(state, action, next_state)) * (nth.max() + 1) + nth
    _, first, outcome = np.unique(key, return_index=True, return_inverse=True)
    mass = np.bincount(outcome, probability)
    # A row of zeros stays, so that the check of sums names it.
    rows = starts_of_runs(state[first], action[first])
    kept = (mass > 0) | (np.add.reduceat(mass, rows[:-1]) == 0)[owners(rows)]
    drift = np.bincount(outcome, probability * (reward - reward[first][outcome]))
    typical = reward[first] + drift / np.where(mass > 0, mass, 1)
    first = first[kept]
    shape = tabulate(len(states), state[first], action[first], next_state[first], typical[kept])
    layout = Layout(states, actions, *shape)
    if as_point:
        return MDP.checked(layout, mass[kept])

    draws = int(draw.max()) + 1
    listed = kept[outcome]
    column = (np.cumsum(kept) - 1)[outcome[listed]]
    stored = room_for_draws(len(first), draws)
    stored[column, draw[listed]] = probability[listed]
    check_sums(layout, stored.T, first_draw=0)
    posterior = SampledPosterior(layout, stored)
    if (surplus := (probability * (reward - typical[outcome]))[listed]).any():
        cell = owners(layout.rows.start)[column] * draws + draw[listed]
        bonus = np.bincount(cell, surplus, layout.rows.size * draws).reshape(-1, draws)
        posterior = replace(posterior, bonus=bonus.astype(np.float32))
    return posterior

"""Read a model from a table of transitions and their probabilities."""

import numpy as np
import pandas as pd

from bayes_drrl.logs.log import END, NO_ACTION
from bayes_drrl.logs.roles import LIKE_TERMINATED, DecisionTable, endings
from bayes_drrl.logs.states import read_states
from bayes_drrl.posteriors.gathering import Gathering
from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.posteriors.sampled import SampledPosterior
from bayes_drrl.support.arrays import Ints
from bayes_drrl.support.checks import show
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables.files import Source
from bayes_drrl.tables.labels import MISSING, drop_unused, encode
from bayes_drrl.tables.spelling import read_labels

_COLUMNS = ("state", "action", "next_state", "probability", "reward")


def read_mdp(source: Source, *, verbatim: bool = False) -> MDP | SampledPosterior:
    """Read a table with the columns state, action, next_state, probability and reward.

    CRAAM's names (idstatefrom, idaction, idstateto, idoutcome) are understood. An optional column
    `terminated` marks transitions that end the episode; a state that has no rows of its own ends
    it too. With a column `draw`, the result is a posterior of equally likely draws.
    For `verbatim`, see `read_log`.
    """
    table = DecisionTable.read(
        source, [*_COLUMNS, "terminated", "draw", *LIKE_TERMINATED], verbatim=verbatim
    )
    table.refuse_empty("a model needs at least one transition")
    here, taken, there, chance, paid = (table.column(role) for role in _COLUMNS)
    ended = endings(table)
    states, state, next_state, _ = read_states(table, [here], [there], ended, may_stop=ended)
    actions, action = read_labels(table, taken)
    draw_column = table.optional("draw")
    draws, (draw,) = encode(pd.Series(np.zeros(len(table))) if draw_column is None else draw_column)
    for codes, column in ((action, taken), (draw, draw_column)):
        table.refuse(codes == MISSING, column, "Fill it in.")
    table.refuse((next_state == MISSING) & ~ended, there, "Fill it in, or mark it terminated.")
    states, (state, next_state) = drop_unused(states, state, np.where(ended, END, next_state))

    columns = (state, action, next_state, table.numbers(paid), table.amounts(chance))
    final = np.setdiff1d(np.arange(len(states)), state)
    resting = [np.broadcast_to(fill, final.shape) for fill in (final, NO_ACTION, END, 0.0, 1.0)]

    def model(lines: Ints) -> MDP:
        own = (
            np.append(column[lines], rest) for column, rest in zip(columns, resting, strict=True)
        )
        return MDP.from_outcomes(states, actions, *own)

    if draw_column is None:
        return model(np.arange(len(table)))
    gathering = Gathering(len(draws))
    for label, lines in zip(draws, pd.Series(draw).groupby(draw).indices.values(), strict=True):
        try:
            gathering.add(model(lines))
        except InputError as error:
            raise InputError(f"{table.name}, draw {show(label)}: {error}") from None
    return SampledPosterior(*gathering.stored())

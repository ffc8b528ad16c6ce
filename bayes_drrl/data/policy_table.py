"""Policies and start distributions as users write them."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_drrl.data.files import Source
from bayes_drrl.data.labels import MISSING, encode, encode_together
from bayes_drrl.data.log import Log
from bayes_drrl.data.table import Table
from bayes_drrl.support.arrays import Floats, Ints


class PolicyTable(NamedTuple):
    """The chance of each action in each state, at every step or at one."""

    states: pd.Index
    actions: pd.Index
    state: Ints
    action: Ints
    probability: Floats
    step: Ints | None = None

    @classmethod
    def of_log(cls, log: Log) -> "PolicyTable":
        """Each action as often as it was logged in its state."""
        share = log.count / np.bincount(log.state, log.count)[log.state]
        return cls(log.states, log.actions, log.state, log.action, share)

    @classmethod
    def of_mapping(cls, policy: Mapping[Hashable, object]) -> "PolicyTable":
        """From {state: action} or {state: {action: probability}}. An action of None is no entry."""
        entries = [
            (state, action, share)
            for state, rule in policy.items()
            for action, share in (rule.items() if isinstance(rule, Mapping) else [(rule, 1.0)])
            if not pd.isna(action)
        ]
        if not entries:
            raise ValueError("The policy is empty.")
        states, actions, shares = zip(*entries, strict=True)
        state, state_labels = pd.Index(states, tupleize_cols=False).factorize()
        action_labels, (action,) = encode(pd.Series(actions))
        return cls(state_labels, action_labels, state, action, np.array(shares, np.float64))


def read_policy(source: Source, states: pd.Index) -> PolicyTable:
    """Read the columns state and action, and optionally probability and step."""
    table = Table.read(source, [*_state_names(states), "action", "probability", "step"])
    labels, state = _read_states(table, states)
    actions, (action,) = encode(table.column("action"))
    decided = action != MISSING
    chance, step = table.optional("probability"), table.optional("step")
    share = np.ones(len(table)) if chance is None else table.amounts(chance, decided)
    when = None
    if step is not None:
        when = table.amounts(step)
        table.refuse(when != np.floor(when), step, "Steps are whole numbers, from 0.")
        when = when[decided].astype(np.int64)
    return PolicyTable(labels, actions, state[decided], action[decided], share[decided], when)


def read_initial(source: Source, states: pd.Index) -> pd.Series:
    """Read the columns state and probability."""
    table = Table.read(source, [*_state_names(states), "probability"])
    labels, state = _read_states(table, states)
    return pd.Series(table.amounts(table.column("probability")), labels[state])


def _state_names(states: pd.Index) -> list[str]:
    return list(states.names) if states.nlevels > 1 else ["state"]


def _read_states(table: Table, states: pd.Index) -> tuple[pd.Index, Ints]:
    if not len(table):
        raise ValueError(f"{table.name} is empty.")
    columns = [table.column("state", name) for name in _state_names(states)]
    labels, (state,) = encode_together(columns)
    table.refuse(state == MISSING, columns[0], "Every row needs its state.")
    return labels, state

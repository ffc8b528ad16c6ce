"""Policies and start distributions as users write them."""

import sys
from collections.abc import Callable, Hashable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bayes_drrl.logs.log import Log, state_names
from bayes_drrl.logs.roles import DecisionTable
from bayes_drrl.problem.policy import Policy
from bayes_drrl.problem.selection import Selection
from bayes_drrl.support.arrays import Array, Ints
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables.files import Source
from bayes_drrl.tables.labels import MISSING, as_arguments, encode, encode_together, find, require
from bayes_drrl.tables.spelling import is_padded, refuse_twins
from bayes_drrl.tables.table import Table

Rule: TypeAlias = (
    Policy | Log | Mapping[Hashable, Any] | pd.Series | Source | Array | Callable[[Any], Any]
)
"""Any way of stating a policy."""


def as_policy(rule: Rule, states: pd.Index, actions: pd.Index) -> Policy:
    """The policy that `rule` states. Arrays and functions are about these states and actions."""
    if isinstance(rule, Policy):
        return rule
    if isinstance(rule, Log):
        return Policy.of_log(rule)
    if isinstance(rule, Mapping | pd.Series):
        return _of_mapping(dict(rule.items()))
    if "xarray" in sys.modules and isinstance(rule, sys.modules["xarray"].DataArray):
        states = rule.get_index("state")
        if "action" in rule.dims:
            chances = rule.transpose(..., "state", "action")
            return _of_chances(states, rule.get_index("action"), chances)
        return _of_actions(states, np.atleast_2d(rule.transpose(..., "state")))
    if _is_action(rule, actions):
        named: Any = str(rule) if isinstance(rule, PathLike) else rule
        (code,) = require(actions, [named], "action", "The policy")
        return Policy(states, actions, Selection.single(np.full(len(states), code)))
    if callable(rule):
        return _of_mapping({state: rule(state) for state in as_arguments(states)})
    if isinstance(rule, np.ndarray | list | tuple):
        grid, shape = np.asarray(rule), (len(states), len(actions))
        if grid.shape == shape[:1]:
            return _of_actions(states, grid[None])
        if grid.shape == shape:
            return _of_chances(states, actions, grid)
        raise InputError(
            f"The policy has the shape {grid.shape}. Give one action a state, {shape[:1]}, or "
            f"(state, action) probabilities, {shape}."
        )
    return read_policy(rule, states, actions)


def _is_action(rule: object, actions: pd.Index) -> bool:
    """Or is meant as one: text that is no action is taken for a file only if it looks like one."""
    if not isinstance(rule, str | PathLike):
        return isinstance(rule, int | float | np.number)
    is_known, path = find(actions, [str(rule)])[0] != MISSING, Path(rule)
    if path.exists():
        return bool(is_known) and isinstance(rule, str)
    return bool(is_known) or not path.suffix


def _of_mapping(rule: Mapping[Hashable, object]) -> Policy:
    """From {state: action} or {state: {action: probability}}. An action of None is no entry."""
    entries = [
        (state, action, share)
        for state, advice in rule.items()
        for action, share in (advice.items() if isinstance(advice, Mapping) else [(advice, 1.0)])
        if not pd.isna(action)
    ]
    if not entries:
        raise InputError("The policy is empty.")
    states, actions, shares = zip(*entries, strict=True)
    state, state_labels = pd.Index(states, tupleize_cols=False).factorize()
    action_labels, (action,) = encode(pd.Series(actions))
    return Policy.of_entries(state_labels, action_labels, state, action, np.array(shares, float))


def _of_actions(states: pd.Index, actions: Array) -> Policy:
    """From a (step, state) array of action labels."""
    codes, distinct = pd.factorize(actions.ravel())
    step, state = np.divmod(np.flatnonzero(codes >= 0), len(states))
    named = pd.Index(distinct)
    return Policy.of_entries(states, named, state, codes[codes >= 0], np.ones(len(state)), step)


def _of_chances(states: pd.Index, actions: pd.Index, chances: Array) -> Policy:
    grid = np.asarray(chances, np.float64).reshape(-1, len(states), len(actions))
    step, state, action = np.nonzero(grid)
    return Policy.of_entries(states, actions, state, action, grid[step, state, action], step)


def read_policy(source: Source, states: pd.Index, actions: pd.Index | None = None) -> Policy:
    """Read the columns state and action, and optionally probability and step.

    `states` and `actions` are the model's, whose spelling the table must follow.
    """
    table, labels, state = _read_states(source, states, "action", "probability", "step")
    named, (action,) = encode(taken := table.column("action"))
    refuse_twins(table.name, "action", named, known=actions)
    decided = action != MISSING
    if not decided.any():
        raise InputError(f"{table.name} names no action in any of its rows.")
    chance, step = table.optional("probability"), table.optional("step")
    share = np.ones(len(table)) if chance is None else table.amounts(chance, decided)
    if chance is not None:
        table.refuse(~decided & (share > 0), taken, "The row has a probability, so fill it in.")
    when = None
    if step is not None and "step" not in states.names:
        time = table.amounts(step)
        bad = (time != np.floor(time)) | (time > 2**31)
        table.refuse(bad, step, "Steps are whole numbers, from 0.")
        when = time[decided].astype(np.int64)
    return Policy.of_entries(labels, named, state[decided], action[decided], share[decided], when)


def read_initial(source: Source, states: pd.Index) -> pd.Series:
    """Read the columns state and probability."""
    table, labels, state = _read_states(source, states, "probability")
    return pd.Series(table.amounts(table.column("probability")), labels[state])


def _read_states(source: Source, states: pd.Index, *others: str) -> tuple[Table, pd.Index, Ints]:
    names = state_names(states)
    table = DecisionTable.read(source, [*names, *others], verbatim=is_padded(states))
    table.refuse_empty("it needs a row for at least one state")
    columns = [table.column("state", name).rename(name) for name in names]
    if len(columns) == 1:
        table.refuse(columns[0].isna().to_numpy(), columns[0], "Every row needs its state.")
    labels, (state,) = encode_together(columns)
    refuse_twins(table.name, "state", labels, known=states)
    return table, labels, state

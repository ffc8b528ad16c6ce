"""What a row of a log means.

A row is a decision, with its reward and what followed. That is one of three things:

- a **known** state: the one given, or else that of the episode's very next step;
- the **end** of the episode, after which nothing is earned;
- **missing**: the record stops or skips a step. The decision and its reward still count.

An episode's last row may have no action. It then gives the state that was reached; and if such rows
hold rewards, each is a last step with no choice. Every episode's first row counts as a start.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_drrl.logs import ambiguities
from bayes_drrl.logs.episodes import Clock, Timeline, calendar, stable_numbers, timeline
from bayes_drrl.logs.log import END, MISSING, NO_ACTION, Log
from bayes_drrl.logs.roles import Roles, endings
from bayes_drrl.logs.states import read_states
from bayes_drrl.support.arrays import Flags, Floats, Ints
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables import labels
from bayes_drrl.tables.dates import read_times
from bayes_drrl.tables.spelling import is_absent, read_labels
from bayes_drrl.tables.table import Table

WORD_FOR_NEXT_STATE = "with NA or the like for the next state"
ZERO_COUNT = "with a count of zero"
_LOST = (
    "It must be a finite number. If the record stops before that outcome is known, empty the "
    "row's action too: its state then still counts, and so does the episode so far."
)


def log_of_table(
    table: Table,
    roles: Roles,
    known: Log | None = None,
    context: Flags | None = None,
    clock: Clock | None = None,
) -> Log:
    """The decisions of a table.

    Args:
        known: A log that this one will join, and whose labels it may therefore use.
        context: Rows that inform their neighbours, but are counted in another table.
        clock: What other tables of the same log have shown about its steps.
    """
    found = roles.find(table)
    column = {role: columns[0] for role, columns in found.items()}
    paid_column, there = (
        column["cost" if "cost" in column else "reward"],
        found.get("next_state", []),
    )
    if "episode" not in column and not there:
        raise InputError(
            f"{table.name} has no column 'next_state', and no column 'episode' from which next "
            f"states could be derived. Name one of them. If each row is a case with one decision, "
            f"name its id as the episode, and use a horizon of 1."
        )
    ended = endings(table, roles.terminated, claimed=roles.names())
    cut_off = table.flags(column.get("truncated"))
    known_states, known_actions = (None, None) if known is None else (known.states, known.actions)
    may_stop = cut_off | ("episode" in column)
    states, origin, target, worded = read_states(
        table, found["state"], there, ended, may_stop, known_states
    )
    target = np.where(ended, END, np.where(target == labels.MISSING, MISSING, target))
    actions, taken = read_labels(table, column["action"], known_actions, is_absent(paid_column))
    acted, own = taken != labels.MISSING, np.ones(len(table), bool) if context is None else ~context

    is_last, line = ended | cut_off, None
    if "episode" in column:
        line = timeline(table, column, is_last, clock or Clock(), own)
        ambiguities.check_episodes(table, column, line, origin, target, cut_off)
        found |= {"step": [line.column]} if line.column is not None else {}
        is_last[line.order] |= ~line.continues
        before, after = line.successions
        target[before] = np.where(target[before] == MISSING, origin[after], target[before])
    elif "count" not in column:
        ambiguities.check_chances(table, origin, taken)
    table.refuse(~acted & (~is_last | (target >= 0)), column["action"], "Fill in the action.")
    count = np.ones(len(table))
    if "count" in column:
        count = np.nan_to_num(table.amounts(column["count"], acted), nan=1.0)
        if roles.count is None:
            ambiguities.check_counts(table, column, count, (origin, taken, target), paid_column)
    if line is not None and paid_column.hasnans:
        table.refuse(
            is_last & acted & (count != 0) & paid_column.isna().to_numpy(), paid_column, _LOST
        )
    reward = table.numbers(paid_column, acted & (count != 0)) * (-1 if "cost" in column else 1)

    is_step, folded = np.zeros((2, len(table)), bool)
    if line is not None and not acted.all():
        is_garbled = ~acted & np.isnan(reward) & ~is_absent(paid_column)
        table.refuse(is_garbled, paid_column, "It must be a finite number, or empty.")
        reward = np.where(acted, reward, np.nan_to_num(reward))
        ends = ambiguities.final_endings(table, column, acted, origin, reward, ended, cut_off)
        is_step, folded = _final_rows(line, ends, acted, origin, target, reward)
    used = own & (acted | is_step) & (count != 0)
    unused = {
        "with a final state but no action": ~acted & ~is_step & ~folded,
        "with a final reward, which was added to the decision before": folded,
        ZERO_COUNT: acted & (count == 0),
    }
    lost = used & (target == MISSING)
    skips = np.zeros(len(table), bool) if line is None else line.unsorted(line.gap_follows)
    missing = {
        WORD_FOR_NEXT_STATE: lost & worded,
        "followed by a missing step": lost & ~worded & skips,
        "cut off before the next state": lost & ~worded & ~skips,
    }

    rows = np.flatnonzero(used) if line is None else line.order[used[line.order]]
    lone = np.empty(0, np.int64) if line is None else line.order[line.step == 0]
    lone = lone[(own & ~acted & ~is_step)[lone]]
    states, (state, reached, starts) = labels.drop_unused(
        states, origin[rows], target[rows].clip(min=END), origin[lone]
    )
    actions, (action,) = labels.drop_unused(actions, taken[rows])
    log = Log(
        states,
        actions,
        state,
        action,
        reward[rows],
        np.where(target[rows] == MISSING, MISSING, reached),
        count[rows],
        unused=_sizes(unused, own),
        missing=_sizes(missing, own),
        starts=np.bincount(starts, count[lone], len(states)) if len(lone) else None,
        columns={role: tuple(str(c.name) for c in columns) for role, columns in found.items()},
    )
    log = replace(log, **_places(table, column, line, rows), **_design(table, column, rows))
    return _with_spread(log, table, column.get("reward_sd"), roles, rows)


def _final_rows(
    line: Timeline, ends: Flags, acted: Flags, origin: Ints, target: Ints, reward: Floats
) -> tuple[Flags, Flags]:
    """Of rows with no action: those that are steps, and those whose reward joins the step before.

    It is a step if its state explains its reward, to within 5%. If not, the decision before
    must be credited with it. `target` and `reward` are changed to match.
    """
    final = np.flatnonzero(~acted & ends)
    paid = pd.Series(reward[final]).groupby(origin[final])
    is_explained = (
        paid.transform("std").fillna(0) <= 0.05 * paid.transform("mean").abs()
    ).to_numpy()
    is_step = ~acted & ~np.isin(origin, origin[acted]) & (reward != 0)
    is_step[final] &= is_explained
    before, after = line.successions
    joins = (~acted & ends & ~is_step)[after]
    before, after = before[joins], after[joins]
    target[final], target[before] = END, END
    reward[before] += reward[after]
    folded = np.zeros(len(acted), bool)
    folded[after] = reward[after] != 0
    return is_step, folded


def _sizes(reasons: dict[str, Flags], own: Flags) -> dict[str, int]:
    return {why: size for why, rows in reasons.items() if (size := int((rows & own).sum()))}


def _places(table: Table, column: dict, line: Timeline | None, rows: Ints) -> dict:
    """Where each decision stands in its episode and in time."""
    if line is not None:
        time = None if line.time is None else line.time[rows]
        return {"episode": line.episode[rows], "step": line.unsorted(line.step)[rows], "time": time}
    if "step" not in column:
        return {"time": None if (time := calendar(table)) is None else time[rows]}
    time, is_date = read_times(table, column["step"])
    return {"time": time[rows]} if is_date else {"step": pd.factorize(time[rows], sort=True)[0]}


def _design(table: Table, column: dict, rows: Ints) -> dict:
    """What the table says of how it came about: the logger's chances, and the independent units."""
    known, is_used = {}, np.bincount(rows, minlength=len(table)) > 0
    if "propensity" in column:
        is_used &= column["action"].notna().to_numpy()
        chance = np.where(is_used, table.numbers(column["propensity"], is_used), 1.0)
        remedy = "It is the chance of the action that was taken, so above 0 and at most 1."
        table.refuse((chance <= 0) | (chance > 1), column["propensity"], remedy)
        known["propensity"] = chance[rows]
    if "cluster" in column:
        names, cluster = read_labels(table, column["cluster"])
        table.refuse(is_used & (cluster == labels.MISSING), column["cluster"], "Fill it in.")
        known["cluster"] = stable_numbers(names)[cluster[rows]] if table.is_chunk else cluster[rows]
    return known


def _with_spread(log: Log, table: Table, sd: pd.Series | None, roles: Roles, rows: Ints) -> Log:
    """A line of averaged rewards becomes two, with its mean and its sample standard deviation."""
    if sd is None:
        if not isinstance(roles.reward_sd, str | None) and roles.reward_sd != 0:
            raise InputError("reward_sd must name a column, or be 0 where rewards are exact.")
        return replace(log, may_be_averaged=roles.reward_sd is None and ambiguities.averaged(log))
    if "count" not in log.columns:
        raise InputError(f"{table.name}: reward_sd needs the column count, of rewards averaged.")
    several = log.count > 1
    needed = np.bincount(rows[several], minlength=len(table)) > 0
    spread = np.where(several, table.amounts(sd, needed)[rows], 0.0)
    reach = spread * np.sqrt(1 - 1 / log.count.clip(min=1))
    line = np.repeat(np.arange(len(log)), 1 + (reach > 0))
    side = np.where(np.diff(line, prepend=-1) > 0, -1.0, 1.0)
    return replace(
        log.take(line),
        reward=log.reward[line] + side * reach[line],
        count=(log.count / (1 + (reach > 0)))[line],
        unused=log.unused,
        missing=log.missing,
    )


def censor_study_end(log: Log) -> Log:
    """Where the step and not the state explains the last endings, only the study ended there.

    That is so if no episode passes a step, and those that reach it all end, in states where earlier
    episodes went on far too often for chance. What would have followed is then missing.
    """
    if log.step is None or not len(log) or not (is_last := log.step == log.step.max()).any():
        return log
    if (log.next_state[is_last] >= 0).any() or not (is_end := log.next_state == END).any():
        return log
    earlier = np.bincount(log.state, log.count * ~is_last, len(log.states))
    endings = np.bincount(log.state, log.count * (~is_last & is_end), len(log.states))
    if log.states.nlevels == 1 and np.median(earlier[log.state]) > 1:
        is_seen = earlier[log.state] > 0
        rate = ((endings + 0.5) / (earlier + 1))[log.state]
    else:  # States that hardly recur can only be judged together.
        is_seen = (earlier[log.state] > 0) | (np.median(earlier[log.state]) <= 1)
        rate = np.full(len(log), (endings.sum() + 0.5) / (earlier.sum() + 1))
    cut = is_last & is_end & is_seen & (log.action != NO_ACTION)
    if not earlier.any() or log.count[cut] @ np.log(rate[cut]) > np.log(1e-3 / log.step.max()):
        return log
    length = int(log.step.max()) + 1
    why = f"marked as terminated at the end of the study, after {length} steps"
    missing = {**log.missing, why: int(log.count[cut].sum())}
    next_state = np.where(cut, MISSING, log.next_state)
    return replace(log, next_state=next_state, missing=missing, study_length=length)

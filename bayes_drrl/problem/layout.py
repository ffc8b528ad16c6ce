"""The part of a model that is certain: its states, its choices, and its rows' outcomes."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from bayes_drrl.logs.log import END, NO_ACTION, label_columns
from bayes_drrl.problem.rows import Rows
from bayes_drrl.problem.selection import Selection
from bayes_drrl.support.arrays import (
    Array,
    Flags,
    Floats,
    Ints,
    joint_key,
    look_up,
    owners,
    starts_of_runs,
)
from bayes_drrl.support.checks import show
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables import labels

PerRow: TypeAlias = ArrayLike | Mapping[tuple[Hashable, Hashable], float] | pd.Series


class Choices(NamedTuple):
    """State s may take the actions `action[start[s]:start[s + 1]]`, in rising order."""

    start: Ints
    action: Ints


class Entries(NamedTuple):
    """What each entry of a model's arrays would lead to. They broadcast to the arrays' shape."""

    next_state: Array
    reward: Floats
    terminated: Flags


class Menu(NamedTuple):
    """The choices that are open in each state, at each of `steps` steps or at all of them.

    Attributes:
        selection: Of the open choices, in the order of their actions and with equal shares.
        evidence: The number of logged transitions behind each of its entries.
    """

    steps: int
    selection: Selection
    evidence: Floats | None

    @classmethod
    def of(cls, steps: int, start: Ints, choice: Ints, evidence: Floats | None) -> "Menu":
        """From the choices of each line, end to end."""
        options = np.diff(start)
        return cls(steps, Selection(start, choice, np.repeat(1 / options, options)), evidence)

    @property
    def practice(self) -> Selection:
        """Each open choice as often as it was logged; all alike where none was."""
        if self.evidence is None:
            return self.selection
        visits = np.bincount(line := self.selection.line, self.evidence)[line]
        share = np.divide(self.evidence, visits, self.selection.share.copy(), where=visits > 0)
        return self.selection._replace(share=share)


class Mixing(NamedTuple):
    """How choices draw on latent factors: q = weights @ row values + payoff.

    Attributes:
        bounds: The range of possible values, where signed weights or penalties could leave it.
    """

    weights: sparse.csr_array
    payoff: Floats
    bounds: tuple[float, float] | None = None

    def choice_values(self, row_values: Floats) -> Floats:
        """q, for every choice."""
        q = self.weights @ row_values + self.payoff
        if self.bounds is None:
            return q
        # An estimate below the range is raised to a hair above its bottom, in the order it had.
        low, high = self.bounds
        raised = np.flatnonzero((q <= low) & (self.weights.indptr[1:] > self.weights.indptr[:-1]))
        span = max(high - low, abs(low), 1e-100)
        q[raised] = low + 1e-12 * span / (1 + np.log1p((low - q[raised]) / span))
        return q


@dataclass(frozen=True, eq=False, repr=False)
class Layout:
    """States, choices and rows. In a tabular model, row i belongs to choice i.

    Attributes:
        floor: The lowest logged reward on the way into each state, then into the end; infinite
            where there is none. It prices the unseen outcome, and is None in a model without one.
        initial: The model's own start distribution.
        evidence: The number of logged transitions behind each choice.
        mixing: Set where the rows are latent factors.
        extend: With `mixing`: the choices and mixing of any other states, given as points.
        by_step: Set where what is open depends on the step. A state may then have a choice of
            the same action for each step.
        origin: For a model built from arrays, which of their entries became outcomes.
        entries: With `origin`, where it leaves some out: a set may still give those probability.
        stand_ins: Where a next state has so many rewards or more, they may stand in for others,
            whose tails they lack. 0 if all rewards are exact.
    """

    states: pd.Index
    actions: pd.Index
    choices: Choices
    rows: Rows
    floor: Floats | None = None
    initial: Floats | None = None
    evidence: Floats | None = None
    mixing: Mixing | None = None
    extend: Callable[[Array], tuple[Choices, Mixing]] | None = None
    origin: Flags | None = None
    entries: Entries | None = None
    by_step: Menu | None = None
    stand_ins: int = 0

    @cached_property
    def end(self) -> int:
        """The `next_state` of an outcome that ends the episode."""
        return len(self.states)

    @property
    def unseen(self) -> int:
        """The `next_state` of the unseen outcome."""
        return len(self.states) + 1

    @cached_property
    def can_end(self) -> bool:
        """Whether an episode can end anywhere."""
        ends_by_choice = self.mixing is not None and self.has_payoff.any()
        return bool(ends_by_choice or (self.rows.next_state == self.end).any())

    @cached_property
    def choice_state(self) -> Ints:
        """The state of each choice."""
        return owners(self.choices.start)

    @cached_property
    def rows_per_policy(self) -> int:
        """The most rows that one deterministic policy can rest on."""
        if self.mixing is None:
            return len(self.states)
        widest = int(np.diff(self.mixing.weights.indptr).max())
        return max(1, min(self.rows.size, len(self.states) * widest))

    def ahead(self, value: Floats, discount: float) -> Floats:
        """What follows each kind of outcome, discounted: every state, the end, the unseen.

        `value` may have leading axes.
        """
        ahead = np.zeros((*value.shape[:-1], self.end + 2))
        np.multiply(value, discount, out=ahead[..., : self.end])
        if self.floor is not None:
            ahead[..., -1] = (self.floor + ahead[..., :-1]).min(axis=-1)
        return ahead

    @cached_property
    def menu(self) -> Menu:
        """The choices that are open, by step and state."""
        every = np.arange(len(self.choices.action))
        return self.by_step or Menu.of(1, self.choices.start, every, self.evidence)

    def find_entries(self, state: Ints, action: Ints, step: Ints | int = 0) -> Ints:
        """The place in the `menu` of each pair of codes, or -1 where the action is not open."""
        width, offered = len(self.actions) + 1, self.menu.selection
        known = joint_key(offered.line, self.choices.action[offered.index], width) + 1
        line = np.minimum(step, self.menu.steps - 1) * self.end + state
        return look_up(known, joint_key(line, action, width) + 1)

    def find_choices(self, state: Ints, action: Ints, step: Ints | int = 0) -> Ints:
        """The choice for each pair of codes, or -1 where the action is not open."""
        return np.append(self.menu.selection.index, -1)[self.find_entries(state, action, step)]

    def choice_values(self, row_values: Floats) -> Floats:
        """The value of every choice, given that of every row."""
        return row_values if self.mixing is None else self.mixing.choice_values(row_values)

    def mix(self, selection: Selection) -> tuple[Selection, Floats]:
        """From weights on choices, those on rows; and what each line earns for certain besides."""
        if self.mixing is None:
            return selection, np.zeros(selection.lines)
        weights = selection.matrix(len(self.choices.action)) @ self.mixing.weights
        return Selection.of_matrix(weights), selection.average(self.mixing.payoff)

    def rows_of(self, choices: Ints) -> Ints:
        """The rows that these choices rest on, each once."""
        used = self.mix(Selection.single(choices))[0].index
        return np.flatnonzero(np.bincount(used, minlength=self.rows.size))

    @cached_property
    def has_payoff(self) -> Flags:
        """The choices that end the episode for a known payoff, and so rest on no row."""
        every = Selection.single(np.arange(len(self.choices.action)))
        return np.diff(self.mix(every)[0].start) == 0

    def describe(self, row: int) -> str:
        """A row, as messages name it."""
        if self.mixing is not None:
            return f"factor {row}"
        state, action = self.states[self.choice_state[row]], self.choices.action[row]
        taken = "" if action == NO_ACTION else f", action {show(self.actions[action])}"
        return f"state {show(state)}{taken}"

    def per_row(self, name: str, given: PerRow) -> Floats:
        """One number for each row: from one for all, a (state, action) array, or a mapping."""
        if isinstance(given, Mapping | pd.Series):
            return self._per_row_by_label(name, dict(given.items()))
        values = np.asarray(given, np.float64)
        if values.shape in ((), (self.rows.size,)):
            return np.full(self.rows.size, values)
        grid = (len(self.states), len(self.actions))
        if values.shape == grid and self.mixing is None:
            return values[self.choice_state, self.choices.action]
        raise InputError(
            f"{name} has the shape {values.shape}. Give one number, one for each of the "
            f"{self.rows.size} rows, or a (state, action) array of shape {grid}."
        )

    def _per_row_by_label(self, name: str, given: dict[tuple[Hashable, Hashable], float]) -> Floats:
        if self.mixing is not None:
            raise InputError(f"Give {name} as one number, or as an array with one for each factor.")
        if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in given):
            raise InputError(f"The keys of {name} must be (state, action) pairs.")
        state = labels.require(self.states, [pair[0] for pair in given], "state", name)
        action = labels.require(self.actions, [pair[1] for pair in given], "action", name)
        choice = self.find_choices(state, action)
        values = np.where(self.choices.action == NO_ACTION, 0.0, np.nan)
        values[choice[choice >= 0]] = np.array(list(given.values()), np.float64)[choice >= 0]
        if np.isnan(values[missing := int(np.isnan(values).argmax())]):
            raise InputError(f"{name} has no entry for {self.describe(missing)}.")
        return values

    def per_outcome(self, name: str, given: ArrayLike) -> Floats:
        """One number for each outcome: from one for all, a flat array, or the model's own shape."""
        values = np.asarray(given, np.float64)
        count = len(self.rows.reward)
        if values.shape in ((), (count,)):
            return np.full(count, values)
        if self.origin is not None and values.shape in (self.origin.shape, self.origin.shape[-1:]):
            values = np.broadcast_to(values, self.origin.shape)
            if count == values.size:
                return np.require(values.ravel(), requirements="W")
            return values[self.origin]
        shaped = "" if self.origin is None else f", or an array of shape {self.origin.shape}"
        raise InputError(
            f"{name} has the shape {values.shape}. Give one number, or one for each of the "
            f"{count} outcomes in the order of the model's to_frame(){shaped}."
        )

    def action_labels(self, codes: Ints) -> Array:
        """Labels for action codes, with None for `NO_ACTION`."""
        named = self.actions.to_numpy()[codes]
        absent = codes == NO_ACTION
        return np.where(absent, np.array(None), named) if absent.any() else named

    def to_frame(self) -> pd.DataFrame:
        """One line an outcome."""
        row = owners(self.rows.start)
        columns: dict[str, Array] = {"factor": row}
        if self.mixing is None:
            columns = label_columns(self.states, self.choice_state[row])
            columns["action"] = self.action_labels(self.choices.action[row])
        if (
            self.by_step
            and (np.bincount(self.by_step.selection.index, None, self.rows.size) == 1).all()
        ):
            offered = self.by_step.selection  # Each row belongs to one step.
            columns = {"step": offered.line[np.argsort(offered.index)][row] // self.end} | columns
        columns |= label_columns(self.states, self.rows.next_state, prefix="next_")
        columns |= {"reward": self.rows.reward, "terminated": self.rows.next_state == self.end}
        if self.floor is not None:
            columns["unseen"] = self.rows.next_state == self.unseen
        return pd.DataFrame(columns)


def tabulate(
    state_count: int, state: Ints, action: Ints, next_state: Ints, reward: Floats
) -> tuple[Choices, Rows]:
    """Choices and rows from outcomes that are sorted by state, then action, and miss no state."""
    start = starts_of_runs(state, action)
    choice_start = np.searchsorted(state[start[:-1]], np.arange(state_count + 1))
    target = np.where(next_state == END, state_count, next_state).astype(np.uint32)
    rows = Rows(start, target, np.require(reward, np.float64, ["C", "W"]))
    return Choices(choice_start, action[start[:-1]].astype(np.int64)), rows

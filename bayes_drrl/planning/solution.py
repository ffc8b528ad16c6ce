"""A policy, with what it is worth."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_drrl.fitting.features import OnColumns
from bayes_drrl.fitting.overlap import Untried
from bayes_drrl.logs.columns import Column, as_matrix, columns_of
from bayes_drrl.logs.log import NO_ACTION, as_points, label_columns
from bayes_drrl.planning.cases import Cases, codes_of, labels_of, points_of
from bayes_drrl.planning.limits import OfPair
from bayes_drrl.planning.loops import made_finite
from bayes_drrl.planning.nature import Answer, Nature, step_by_step
from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.posteriors.posterior import Model
from bayes_drrl.problem.layout import Choices, Layout
from bayes_drrl.problem.policy import Policy
from bayes_drrl.problem.selection import Selection
from bayes_drrl.problem.timing import Timing
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Array, Flags, Floats, Ints, owners, starts_from_lengths
from bayes_drrl.support.errors import InputError
from bayes_drrl.support.notebook import card

if TYPE_CHECKING:
    import xarray as xr

_STATES_AT_ONCE = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Policy):
    """A policy, with its values under a criterion.

    Attributes:
        model: What was solved.
        criterion: The criterion, as it is written in code.
        meaning: What `objective` means, and what that rests on.
        values: (step, state), with one step where the horizon is not finite; see `value`.
        error_bound: No entry of `value` is further than this from the exact one.
        sweeps: How many times the solver applied the Bellman operator; 0 if that is not known.
        is_held: Whether the policy was given. Features then say nothing of it in other states.
        ban: What is forbidden, for a policy that also acts in other states than the model's.
        untried: Likewise, where the log never shows an action, so that it is not advised.
    """

    model: Model
    criterion: str
    meaning: str
    timing: Timing
    values: Floats
    error_bound: float
    sweeps: int
    nature: Nature | None
    is_held: bool = field(default=False, kw_only=True)
    ban: OfPair | None = field(default=None, kw_only=True)
    untried: Untried | None = field(default=None, kw_only=True)

    @property
    def discount(self) -> float:
        """As it was solved with."""
        return self.timing.discount

    @property
    def horizon(self) -> int | None:
        """As it was solved with."""
        return self.timing.horizon

    @property
    def initial(self) -> Floats:
        """The probability of each state at the start."""
        return self.timing.start(self.states)

    @property
    def objective(self) -> float:
        """initial · value."""
        return float((self.initial * np.where(self.initial > 0, self.values[0], 0.0)).sum())

    @cached_property
    def value(self) -> "xr.DataArray":
        """The value of each state, at each step of a finite horizon."""
        return self._labelled("value", self.values)

    @cached_property
    def policy(self) -> "xr.DataArray":
        """The likeliest action in each state; None where it names none."""
        return self._labelled("policy", self.model.layout.action_labels(self.advised))

    @cached_property
    def probability(self) -> "xr.DataArray":
        """The chance of each action; all 0 where it names none, and current practice goes on."""
        size = 8 * self.values.size * len(self.actions)
        checks.fits_in_memory("probability", size, "Use to_frame().")
        chances = self.chances.matrix(len(self.actions)).toarray()
        return self._labelled("probability", chances.reshape(*self.values.shape, -1))

    @cached_property
    def evidence(self) -> "xr.DataArray":
        """The number of logged transitions behind each recommended action; NaN if unknown."""
        return self._labelled("evidence", self.backing)

    @cached_property
    def advised(self) -> Ints:
        """`policy`, as (step, state) codes."""
        return self.chances.likeliest().reshape(self.values.shape)

    @cached_property
    def backing(self) -> Floats:
        """`evidence`, as a (step, state) array."""
        return self.backing_of(np.arange(self.values.size), self.advised.ravel()).reshape(
            self.values.shape
        )

    @cached_property
    def q(self) -> "xr.DataArray":
        """The value of each action in each state; NaN where the action is not allowed."""
        size = 8 * self.values.size * len(self.model.actions)
        checks.fits_in_memory("q", size, "Ask q_values for the states that you need.")
        return self._labelled("q", np.stack([self._q(step) for step in range(len(self.values))]))

    def q_values(self, states: Cases, step: int = 0) -> Floats:
        """(state, action) values. With features, the states need not have been logged."""
        step = self.timing.position(step)
        layout = self._stages[step].layout
        if layout.extend is None:
            return self._q(step, codes_of(states, self.states))
        choices, mixing = layout.extend(points_of(states, self.states))
        return _grid(layout, choices, mixing.choice_values(self.row_values(step)))

    def act(self, states: Cases, step: int = 0) -> Array:
        """The action to take in each of `states`; None where there is no evidence for any."""
        layout = self.model.layout
        if layout.extend is None or self.is_held:
            return layout.action_labels(
                self.advised[self.timing.position(step), codes_of(states, self.states)]
            )
        return layout.action_labels(self._best(states, self._barred(states), step))

    def at(self, states: pd.Index) -> Selection:
        is_listed = self.model.layout.extend is None or self.is_held
        if is_listed or states is self.states or states.equals(self.states):
            return super().at(states)
        action = np.empty((self.steps, len(states)), np.int64)
        for first in range(0, len(states), _STATES_AT_ONCE):
            part = slice(first, first + _STATES_AT_ONCE)
            points = as_points(states[part])
            barred = self._barred(points)
            action[:, part] = [self._best(points, barred, step) for step in range(self.steps)]
        return of_actions(action.ravel())

    def with_practice(self) -> Policy:
        layout = self.model.layout
        if layout.evidence is None or np.diff(self.chances.start).all():
            return self
        practice = chances_of(layout, layout.menu.practice)
        return (
            Policy(self.states, self.actions, self.chances.filled(practice))
            if layout.extend is None
            else self
        )

    def worst_case_model(self, step: int | None = None) -> MDP:
        """The model that nature answers with: in it, the policy is worth exactly `value`.

        With a horizon, each step has rows of its own. Given a `step`, the model has only those.
        """
        model = self._worst_at(self.timing.position(step or 0))
        if step is None and (steps := self.timing.steps) > 1:
            if model.layout.mixing is not None:
                raise InputError("Nature's factors differ by step. Give one, as in step=0.")
            size = 100 * steps * len(model.mean)
            checks.fits_in_memory("A model for every step", size, "Give one step.")
            model = step_by_step([model, *map(self._worst_at, range(1, steps))])
        return replace(model, layout=replace(model.layout, initial=self.initial))

    def _worst_at(self, step: int) -> MDP:
        layout, _, worst = answer = self._answer(step)
        if len(worst) != len(layout.rows.reward) or worst.min() < -1e-12:
            raise InputError(f"{self.criterion} values rows by weights that are not probabilities.")
        return answer.model(layout.ahead(made_finite(self.following(step)), self.discount))

    def to_frame(self) -> pd.DataFrame:
        """One line a state (and step): the action, its value and its evidence.

        A randomised policy has a line for each of its actions, with the `probability`.
        """
        layout, states = self.model.layout, len(self.states)
        chances = self.chances.filled(Selection.single(np.array([NO_ACTION])))
        line = chances.line
        columns: dict[str, Array] = {"step": line // states} if self.timing.is_finite else {}
        columns |= label_columns(self.states, line % states)
        columns["action"] = layout.action_labels(chances.index)
        if len(line) > chances.lines:
            columns["probability"] = chances.share * (chances.index != NO_ACTION)
        columns["value"] = self.values.ravel()[line]
        if layout.evidence is not None:
            columns["evidence"] = self.backing_of(line, chances.index)
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        horizon = f", horizon={self.horizon}" * self.timing.is_finite
        timing = "average=True" if self.timing.average else f"discount={self.discount:g}{horizon}"
        return (
            f"Solution({self.criterion}, {len(self.model.states):,} states, "
            f"{timing}, objective={self.objective:.6g})"
        )

    def _repr_html_(self) -> str:
        frame = self.to_frame() if self.values.size <= 1_000_000 else None
        return card(repr(self), [self.meaning], frame)

    def __getstate__(self) -> dict[str, Any]:
        # Compiled criteria do not pickle, so the values of the rows travel in their place.
        known = {step: self.row_values(step) for step in range(len(self.values))}
        return vars(self) | {"known_rows": known, "nature": None}

    @cached_property
    def _stages(self) -> list[Model]:
        return self.model.stages(self.timing)

    @cached_property
    def known_rows(self) -> dict[int, Floats]:
        """The `row_values` found so far, or read from a file."""
        return {}

    def following(self, step: int) -> Floats:
        """The values by which the rows of this step are backed up."""
        relative = None if self.nature is None else self.nature.relative
        return self.timing.following(self.values, step) if relative is None else relative

    def row_values(self, step: int) -> Floats:
        """The value of every row at this step."""
        if step not in self.known_rows:
            self.known_rows[step] = self._answer(step).row_values
        return self.known_rows[step]

    def _answer(self, step: int) -> Answer:
        if self.nature is None:
            raise InputError(
                f"This solution of {self.criterion} has no worst-case model: it was stored, or no "
                f"one operator gave it. Solve again under a criterion, with policy=solution."
            )
        return self.nature.answer(step, self.following(step), self.discount)

    def backing_of(self, line: Ints, action: Ints) -> Floats:
        """The evidence for any actions, in these lines of `chances`."""
        layout = self.model.layout
        if layout.menu.evidence is None:
            return np.full(len(line), np.nan)
        entry = layout.find_entries(line % layout.end, action, line // layout.end)
        return np.append(layout.menu.evidence, 0.0)[entry]

    @property
    def learnt_features(self) -> OnColumns | None:
        """The model's feature map, if it was learnt on the columns of the state."""
        features = getattr(self.model.layout.extend, "features", None)
        return features if isinstance(features, OnColumns) else None

    @cached_property
    def state_columns(self) -> Sequence[Column]:
        """By which new cases are read."""
        features = self.learnt_features
        return columns_of(self.states) if features is None else features.columns

    def _barred(self, states: Cases) -> Flags:
        """(case, action): what is forbidden; and what was not tried, if anything else is left."""
        barred = np.zeros((1, len(self.actions)), bool)
        if self.ban:
            cases = labels_of(states, self.states, self.state_columns)
            actions = self.actions.tolist()
            found = [[bool(self.ban(case, action)) for action in actions] for case in cases]
            barred = np.array(found, bool).reshape(-1, len(actions))
        if self.untried is None:
            return barred
        points = states if isinstance(states, pd.Index) else points_of(states, self.states)
        both = barred | self.untried.at(as_matrix(self.state_columns, points), len(self.actions))
        return np.where(both.all(axis=1, keepdims=True), barred, both)

    def _best(self, states: Cases, barred: Flags, step: int) -> Ints:
        q = np.where(barred, np.nan, self.q_values(states, step))
        best = np.nan_to_num(q, nan=-np.inf).argmax(axis=1)
        return np.where(np.isnan(q).all(axis=1), NO_ACTION, best)

    def _q(self, step: int, states: Ints | None = None) -> Floats:
        layout = self._stages[step].layout
        offered = layout.menu.selection.at(step, layout.end)
        start, choice, _ = offered if states is None else offered.take(states)
        q = layout.choice_values(self.row_values(step))
        return _grid(layout, Choices(start, layout.choices.action[choice]), q[choice])

    def _labelled(self, name: str, by_step: Array) -> "xr.DataArray":
        import xarray as xr

        states = self.model.states
        coordinates: dict[str, Any] = {"step": pd.RangeIndex(len(by_step)), "state": states}
        if states.nlevels > 1:
            taken = {"step", "state", "action"}
            names = [f"{level}_" if level in taken else level for level in states.names]
            coordinates["state"] = states.set_names(names)
        if by_step.ndim == 3:
            coordinates["action"] = self.model.actions
        if not self.timing.is_finite:
            by_step = by_step[0]
            del coordinates["step"]
        # Filled afterwards, since on the way in xarray would turn None among text into NaN.
        array = xr.DataArray(np.empty_like(by_step), list(coordinates.items()), name=name)
        array.values[...] = by_step
        return array


def _grid(layout: Layout, choices: Choices, q: Floats) -> Floats:
    """One value a choice, spread over (state, action)."""
    grid = np.full((len(choices.start) - 1, len(layout.actions)), np.nan)
    real = choices.action != NO_ACTION
    grid[owners(choices.start)[real], choices.action[real]] = q[real]
    return grid


def chances_of(layout: Layout, selection: Selection) -> Selection:
    """From the chances of choices, those of their actions."""
    action = layout.choices.action[selection.index]
    if (kept := (action != NO_ACTION) & (selection.share > 0)).all():
        return selection._replace(index=action)
    start = starts_from_lengths(kept)[selection.start]
    return Selection(start, action[kept], selection.share[kept])


def of_actions(action: Ints) -> Selection:
    """The chances of a policy that takes one action in each line, or names none."""
    named = action != NO_ACTION
    return Selection(starts_from_lengths(named), action[named], np.ones(named.sum()))

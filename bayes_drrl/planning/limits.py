"""What a policy must not do, and what it may use up."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, cast

import numpy as np
import pandas as pd

from bayes_drrl.logs.log import NO_ACTION
from bayes_drrl.posteriors.posterior import Model
from bayes_drrl.problem.layout import Layout, Menu
from bayes_drrl.problem.selection import Selection
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Flags, Floats, Ints, joint_key, number_keys
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables import labels

OfPair: TypeAlias = Callable[[Hashable, Hashable], float]
Forbid: TypeAlias = Mapping[Hashable, Hashable | Iterable[Hashable]] | OfPair | list[Hashable]


class BudgetError(InputError):
    """No policy can meet the budget."""


@dataclass(frozen=True, eq=False)
class Budget:
    """A limit on the expected use of a resource, which makes the MDP a constrained one.

    It is met by pricing the use (Altman, 1999).

    Args:
        use: Maps actions to amounts, with 0 for those left out; or a function of state and action.
        limit: On the expected total, summed like the rewards.
        per_decision: Whether the limit is on the mean over the decisions instead: that total,
            divided by the like total of decisions.

    Example:
        >>> repairs = bd.Budget({1: 1}, 0.05, per_decision=True)  # In at most 5% of decisions.
        >>> frugal = bd.solve(model, bd.Mean(), discount=0.9, budget=repairs)
    """

    use: Mapping[Hashable, float] | OfPair
    limit: float
    per_decision: bool = False

    def __post_init__(self) -> None:
        checks.number("The budget's limit", self.limit, -np.inf)
        if not (callable(self.use) or isinstance(self.use, Mapping | pd.Series)):
            raise InputError("use must map actions to amounts, or be a function of state, action.")

    def amounts(self, states: pd.Index, actions: pd.Index, state: Ints, action: Ints) -> Floats:
        """The use of each pair of codes."""
        if callable(self.use):
            used = _of_pairs(self.use, states, actions, state, action)
        else:
            given, of_action = dict(self.use.items()), np.zeros(len(actions) + 1)
            named = labels.require(actions, list(given), "action", "The budget")
            of_action[named] = [checks.number("A use", each, -np.inf) for each in given.values()]
            used = of_action[action]
        if not np.isfinite(used).all():
            raise InputError("The budget's use must be a finite number for every state and action.")
        return used


@dataclass(frozen=True)
class Listed:
    """Forbids some `actions` in every state, and some `pairs` of a state and an action."""

    actions: tuple[Hashable, ...]
    pairs: frozenset[tuple[Hashable, Hashable]] = frozenset()

    def __call__(self, state: Hashable, action: Hashable) -> bool:
        return action in self.actions or (state, action) in self.pairs


@dataclass(frozen=True, eq=False)
class Limits:
    """The arguments `forbid` and `budget`.

    Attributes:
        is_strict: Whether limits that cannot be met are refused. A part of a log may lack the
            actions that meet them, and then comes as near as it can.
    """

    forbid: Forbid | None = None
    budget: Budget | None = None
    is_strict: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.budget, Budget | None):
            raise InputError(f"budget must be a Budget(use, limit), not {self.budget!r}.")
        if not (
            callable(self.forbid) or isinstance(self.forbid, Mapping | pd.Series | list | None)
        ):
            raise InputError(
                "forbid must list actions, map states to them, or be a function of both."
            )

    def __bool__(self) -> bool:
        return not (self.forbid is None and self.budget is None)

    def ban(self, actions: pd.Index) -> OfPair | None:
        """What is forbidden, where that also speaks of states that the model lacks."""
        if isinstance(self.forbid, list):
            codes = labels.require(actions, self.forbid, "action", "forbid")
            return Listed(tuple(actions[codes].tolist()))
        return self.forbid if callable(self.forbid) else None

    def forbidden(self, layout: Layout) -> Flags:
        """For each choice. That of going on with practice is forbidden if practice may be."""
        states, actions = layout.states, layout.actions
        state, action = layout.choice_state, layout.choices.action
        if self.forbid is None:
            return np.zeros(len(state), bool)
        if ban := self.ban(actions):
            banned = _of_pairs(ban, states, actions, state, action) != 0
        else:
            pairs: list[tuple[Any, Any]] = [
                (name, each)
                for name, listed in cast(Mapping[Any, Any], self.forbid).items()
                for each in (listed if pd.api.types.is_list_like(listed) else [listed])
            ]
            where = labels.require(states, [pair[0] for pair in pairs], "state", "forbid")
            what = labels.require(actions, [pair[1] for pair in pairs], "action", "forbid")
            width = len(actions) + 1
            banned = np.isin(joint_key(state, action, width), joint_key(where, what, width))
        return banned | ((action == NO_ACTION) & (np.bincount(state, banned) > 0)[state])

    def permitted(self, model: Model) -> tuple[Model, Selection | None]:
        """The choices that are left, and a model in which they are open."""
        layout = model.layout
        if layout.mixing is not None and self.forbid is not None and not self.ban(layout.actions):
            raise InputError(
                "With features the policy also acts in states that were never logged. Give forbid "
                "as a function of a state and an action, or as a list of actions."
            )
        if not (banned := self.forbidden(layout)).any():
            return model, None
        state, menu = layout.choice_state, layout.menu
        if (is_stuck := np.bincount(state, ~banned) == 0).any() and self.is_strict:
            raise InputError(
                f"Every action that is open in state {checks.show_some(layout.states[is_stuck])} "
                f"is forbidden. Leave one, or open one that was never logged with allowed=."
            )
        banned &= ~is_stuck[state]
        line, choice = menu.selection.line, menu.selection.index
        is_bare = np.bincount(line, ~banned[choice]) == 0
        if is_bare.any():
            # At a step where only forbidden actions were logged, those of other steps are opened.
            key = joint_key(state, layout.choices.action + 1, len(layout.actions) + 1)
            spare = np.flatnonzero(~banned)[np.unique(key[~banned], return_index=True)[1]]
            of_state = Selection.of_entries(state[spare], spare, np.ones(len(spare)), layout.end)
            lent = of_state.take(np.flatnonzero(is_bare) % layout.end)
            kept = ~is_bare[line] | (layout.choices.action[choice] != NO_ACTION)
            line = np.append(line[kept], np.flatnonzero(is_bare)[lent.line])
            choice = np.append(choice[kept], lent.index)
            assert menu.evidence is not None
            evidence = np.append(menu.evidence[kept], np.zeros(len(lent.index)))
            order = np.lexsort((key[choice], line))
            line, choice = line[order], choice[order]
            start = np.searchsorted(line, np.arange(len(is_bare) + 1))
            opened = replace(layout, by_step=Menu.of(menu.steps, start, choice, evidence[order]))
            model = replace(model, layout=opened)  # type: ignore[type-var]
        line, choice = line[~banned[choice]], choice[~banned[choice]]
        start = np.searchsorted(line, np.arange(len(is_bare) + 1))
        return model, Menu.of(menu.steps, start, choice, None).selection


NO_LIMITS = Limits()


def _of_pairs(
    function: OfPair, states: pd.Index, actions: pd.Index, state: Ints, action: Ints
) -> Floats:
    """One call for each distinct pair; 0 where there is no action."""
    pairs, place = number_keys(joint_key(state, action + 1, len(actions) + 1))
    state, action = np.divmod(pairs, len(actions) + 1)
    found, acts = np.zeros(len(pairs)), action > 0
    named = zip(
        labels.as_arguments(states[state[acts]]), actions[action[acts] - 1].tolist(), strict=True
    )
    found[acts] = [function(*pair) for pair in named]
    return found[place]

"""A policy that people can read: the best shallow decision tree in a fitted model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from itertools import compress

import numpy as np
import pandas as pd

from bayes_drrl.criteria.criterion import Criterion
from bayes_drrl.criteria.mean import Mean
from bayes_drrl.learning.small_trees import best_tree, every_tree, is_small
from bayes_drrl.learning.tree import Tree
from bayes_drrl.learning.tree_search import TreeSearch
from bayes_drrl.linear.ridge import RidgeStage
from bayes_drrl.logs.columns import Column, columns_of, find_rows, values_of
from bayes_drrl.logs.log import NO_ACTION
from bayes_drrl.planning.cases import Cases
from bayes_drrl.planning.loops import made_finite
from bayes_drrl.planning.solution import Solution, chances_of, of_actions
from bayes_drrl.planning.solve import Planner, Problem
from bayes_drrl.posteriors.posterior import require_posterior
from bayes_drrl.problem.selection import Selection
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Array, Flags, Floats, Ints
from bayes_drrl.support.errors import ConvergenceError, EndlessError, InputError
from bayes_drrl.support.notebook import card

_MOST_VALUED = 12  # Trees, each of which costs a policy evaluation.
_MOST_STEPS = 300


@dataclass(frozen=True)
class Rules(Planner):
    """Plan for a decision tree over the state's columns, which is the same at every step.

    The loss of a policy is the sum, over the states that it visits, of its actions' disadvantages.
    So the tree with the best sum is found, valued in the model, and found again under its own
    visits and values. Of all the trees met, the one of the highest value is kept. Where
    states are few, every tree is tried too.

    Each search is the policy learning of Athey and Wager (2021).

    Args:
        depth: The most questions asked of one case.
        criterion: By which trees are valued.
        columns: Those of the whole log, where the model has only a part of it. `validate` sets it.

    Example:
        >>> rules = bd.validate(log, bd.Rules(depth=1), discount=0.9).solution.rules
    """

    depth: int = 2
    criterion: Criterion = field(default_factory=Mean)
    columns: Sequence[Column] | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        checks.whole("depth", self.depth, low=0)
        if not isinstance(self.criterion, Criterion):
            raise InputError(f"Rules takes a criterion, such as Mean(), not {self.criterion!r}.")

    def plan(self, problem: Problem) -> "RuleSolution":
        if problem.held is not None:
            raise InputError("Rules finds a policy of its own. Leave policy= out.")
        columns = self.columns or columns_of(problem.model.states)
        values, menu = values_of(columns, problem.model.states), _Menu(problem)
        free, search = problem.solve(self.criterion), TreeSearch(columns, values)
        valued: list[tuple[Tree, Solution, Floats]] = []
        met, waiting = set(), [(free, _occupancy(free))]

        def value(tree: Tree) -> None:
            if (key := (action := tree.decide(values)).tobytes()) not in met:
                met.add(key)
                with suppress(EndlessError, ConvergenceError):
                    own = replace(problem, held=menu.following(action)).solve(self.criterion)
                    waiting.append((own, _occupancy(own)))
                    valued.append((tree, *waiting[-1]))

        while waiting and len(met) < _MOST_VALUED:
            solution, visits = waiting.pop(0)
            for guide in dict.fromkeys([solution, free]):
                value(search.best(menu.scores(guide, visits), self.depth))
        questions, actions = (
            [each for ladder in search.ladders for each in ladder],
            len(free.actions),
        )
        if menu.open.lines == len(free.states) and is_small(free, len(questions), self.depth):
            every = every_tree(questions, values, actions, self.depth)
            trees = [tree for key, tree in every.items() if not any(compress(key, menu.is_closed))]
            taking = [menu.following(np.full(len(free.states), each)) for each in range(actions)]
            value(best_tree(trees, values, taking, free))
        if not valued:
            raise EndlessError(
                f"No rule of depth {self.depth} was found that has a finite return. Use a deeper "
                f"one, a horizon, or a discount below 1."
            )
        tree, best, visits = max(valued, key=lambda each: each[1].objective)
        parts = {each.name: getattr(best, each.name) for each in fields(best)}
        parts |= {"chances": menu.advice(tree.decide(values)), "criterion": f"Rules({self.depth})"}
        parts["ban"] = problem.limits.ban(free.actions)
        shares = visits.sum(axis=0) / visits.sum()
        loss = max(free.objective - best.objective, 0.0)
        return RuleSolution(
            **parts, tree=tree.weighed(values, shares), columns=columns, gives_up=loss
        )


@dataclass(frozen=True, eq=False, repr=False)
class RuleSolution(Solution):
    """A solution whose policy is a decision tree. It acts in any case whose columns it can read.

    Attributes:
        gives_up: What the unrestricted policy is worth in the same model, beyond `objective`. That
            policy has more room to be lucky, so the real loss is as a rule smaller.
    """

    tree: Tree
    columns: Sequence[Column]
    gives_up: float

    @property
    def state_columns(self) -> Sequence[Column]:
        return self.columns

    @property
    def rules(self) -> str:
        """The tree as text, in the user's columns and units."""
        lines = list(self.tree.lines(self.columns, self.actions))
        if (self.advised != self.tree.decide(values_of(self.columns, self.states))).any():
            lines.append(
                "Where that action has no evidence or is barred, current practice goes on."
            )
        return "\n".join(lines)

    def act(self, states: Cases, step: int = 0) -> Array:
        return self.model.layout.action_labels(self._decide(states)[self.timing.position(step)])

    def at(self, states: pd.Index) -> Selection:
        if states is self.states or states.equals(self.states):
            return self.chances
        return of_actions(self._decide(states).ravel())

    def _decide(self, states: Cases) -> Ints:
        """(step, case). A state of the model keeps its exception to the rule, if it has one."""
        values, own = values_of(self.columns, states), values_of(self.columns, self.states)
        action = self.tree.decide(values)
        if self.ban or self.untried:
            is_barred = self._barred(states)[np.arange(len(action)), action]
            action = np.where(is_barred, NO_ACTION, action)
        action = np.tile(action, (self.steps, 1))
        if len(odd := np.flatnonzero((self.advised != self.tree.decide(own)).any(axis=0))):
            found = find_rows([each[odd] for each in own], values)
            action[:, found >= 0] = self.advised[:, odd[found[found >= 0]]]
        return action

    def _repr_html_(self) -> str:
        return card(
            repr(self),
            [self.meaning],
            pd.DataFrame({"rule": self.rules.replace("  ", "\u00a0\u00a0").splitlines()}),
        )


class _Menu:
    """The open choices of a problem. Where a rule's action is not one, practice goes on."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.layout = problem, problem.model.layout
        layout, states = self.layout, self.layout.end
        self.open = offered = problem.offered or layout.menu.selection
        self.line = line = offered.line
        self.state, self.action = line % states, layout.choices.action[offered.index]
        # A rule must not name an action that is barred in every state.
        self.is_closed = np.bincount(self.action + 1, minlength=len(layout.actions) + 1)[1:] == 0
        entry = layout.find_entries(self.state, self.action, line // states)
        tried = np.ones(len(line)) if layout.menu.evidence is None else layout.menu.evidence[entry]
        self.practice = (tried + 1e-12) / np.bincount(line, tried + 1e-12)[line]

    def _taken(self, action: Ints) -> tuple[Flags, Flags]:
        """The entries that the rule takes, and the lines that have one."""
        is_taken = self.action == action[self.state]
        return is_taken, np.bincount(self.line, is_taken, self.open.lines) > 0

    def following(self, action: Ints) -> Selection:
        """The chance of each choice, given the rule's action in each state."""
        is_taken, is_open = self._taken(action)
        share = np.where(is_open[self.line], is_taken, self.practice)
        kept = share > 0
        return Selection.of_entries(
            self.line[kept], self.open.index[kept], share[kept], self.open.lines
        )

    def advice(self, action: Ints) -> Selection:
        """The chance of each action by step. Practice is spelt out only under a ban."""
        lines = np.arange(self.problem.timing.steps * self.layout.end) % self.open.lines
        is_named = self._taken(action)[1] | bool(self.problem.offered and self.problem.limits)
        chances = chances_of(self.layout, self.following(action))
        return chances.take(np.where(is_named[lines], lines, -1))

    def scores(self, solution: Solution, visits: Floats) -> Floats:
        """(state, action): the advantage over practice under `solution`, times the `visits`."""
        layout, scores = self.layout, np.zeros((self.layout.end, len(self.layout.actions) + 1))
        for step, weight in enumerate(visits):
            now = self.line // layout.end == min(step, self.open.lines // layout.end - 1)
            state = self.state[now]
            q = made_finite(layout.choice_values(solution.row_values(step)))[self.open.index[now]]
            usual = np.bincount(state, q * self.practice[now], layout.end)
            scores[state, self.action[now]] += weight[state] * (q - usual[state])
        # Of trees that tie, the clearer one names no action that would not be taken.
        is_open = np.zeros(scores.shape, bool)
        is_open[self.state, self.action] = True
        scores -= 1e-6 * np.abs(scores).mean() * ~is_open
        scores[:, np.flatnonzero(self.is_closed)] = -np.abs(scores).sum() - 1e-300
        return np.ascontiguousarray(scores[:, :NO_ACTION])


def _occupancy(solution: Solution) -> Floats:
    """(step, state) discounted visits in the mean model, roughly.

    Every state gets a trace, so that a rule is sensible where it does not expect to be.
    """
    layout, timing = solution.model.layout, solution.timing
    mix, rows = layout.mix(solution.match(layout).selection)[0], layout.rows
    stages, present = solution.model.stages(timing), solution.initial
    visits = np.full((timing.steps, layout.end), 1e-4 / layout.end)
    for step in range(timing.horizon or _MOST_STEPS):
        visits[step % timing.steps] += present
        stage = stages[step % timing.steps]
        entered = mix.at(step, layout.end).share_out(present, rows.size)
        if isinstance(stage, RidgeStage):
            arrived = stage.regression.arrivals @ (stage.regression.inverse @ entered)
        else:
            flow = rows.spread(entered) * require_posterior(stage).mean
            arrived = np.bincount(rows.next_state, flow, layout.end)
        present = timing.discount * arrived[: layout.end].clip(min=0)
        if present.sum() < 1e-3:
            break
    return visits

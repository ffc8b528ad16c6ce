"""Where states are few, every tree can be valued, so that the best is found for certain."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import sparse

from bayes_drrl.learning.tree import Question, Tree
from bayes_drrl.planning.loops import made_finite
from bayes_drrl.planning.solution import Solution
from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.problem.selection import Selection
from bayes_drrl.support.arrays import Floats, Ints

_MOST_TREES, _MOST_ENTRIES = 100_000, 20_000_000


def is_small(free: Solution, questions: int, depth: int) -> bool:
    """Whether all trees of so many questions can be valued at once."""
    model, trees = free.model, len(free.actions)
    for _ in range(min(depth, 4)):
        trees = len(free.actions) + questions * trees**2
    policies = min(trees, len(free.actions) ** min(len(free.states), 64))
    entries = policies * len(free.states) ** 2 * free.steps
    is_plain = isinstance(model, Posterior) and model.layout.menu.steps == 1
    return is_plain and trees <= _MOST_TREES and entries <= _MOST_ENTRIES


def every_tree(
    questions: Sequence[Question], values: Sequence[Floats], actions: int, depth: int
) -> dict[tuple[int, ...], Tree]:
    """A tree for each policy that one can state. The key has the states of each action, as bits."""
    sets = [
        sum(1 << int(state) for state in np.flatnonzero(each.answer(values[each.column])))
        for each in questions
    ]

    @cache
    def trees(states: int, depth: int) -> dict[tuple[int, ...], Tree]:
        if not depth:
            return {
                tuple(states * (a == b) for b in range(actions)): Tree(a) for a in range(actions)
            }
        found = dict(trees(states, depth - 1))
        for holds, question in {
            states & each: q for each, q in zip(sets[::-1], questions[::-1], strict=True)
        }.items():
            if holds in (0, states):
                continue
            for yes_sets, yes in trees(holds, depth - 1).items():
                for no_sets, no in trees(states & ~holds, depth - 1).items():
                    if (key := tuple(map(int.__or__, yes_sets, no_sets))) not in found:
                        found[key] = Tree(yes.action, 0.0, question, (yes, no))
        return found

    return trees((1 << len(values[0])) - 1, depth)


def returns_of(taken: Ints, taking: list[Selection], free: Solution) -> Floats:
    """Of (rule, state) actions, in the mean of the model of `free`.

    Args:
        taking: Each action's choices in every state.
    """
    model, timing, states = free.model, free.timing, len(free.states)
    assert isinstance(model, Posterior)
    rows, layout = model.layout.rows, model.layout
    chance = sparse.csr_array((model.mean, rows.next_state, rows.start), (rows.size, states + 2))
    ahead = layout.ahead(made_finite(free.following(0)), timing.discount)
    ahead[:states] = 0  # What is left is the worth of the unseen outcome.
    paid = rows.total(model.mean * rows.values(ahead)) + (
        0 if model.mean_bonus is None else model.mean_bonus
    )
    mixes = [layout.mix(each) for each in taking]
    moves = np.array([(mix.matrix(rows.size) @ chance).toarray()[:, :states] for mix, _ in mixes])
    rewards = np.array([mix.average(paid) + payoff for mix, payoff in mixes])
    pairs = taken, np.arange(states)
    moves, rewards = timing.contraction * moves[pairs], rewards[pairs][..., None]
    value = rewards if timing.is_finite else np.linalg.solve(np.eye(states) - moves, rewards)
    for _ in range(timing.steps - 1):
        value = rewards + moves @ value
    return value[..., 0] @ free.initial

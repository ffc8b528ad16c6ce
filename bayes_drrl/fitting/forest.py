"""The leaves of a forest as latent factors: a pair puts 1/T on its leaf in each of T trees.

The trees are extra-trees (Geurts, Ernst and Wehenkel, 2006), grown for each action on reward plus
discounted value. With the trees held, values are those of fitted Q-iteration; they then give the
next trees their targets.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from bayes_drrl.logs.log import END, Log
from bayes_drrl.support.arrays import Array, Floats, Ints
from bayes_drrl.support.compiling import kernel
from bayes_drrl.tables import labels

LEAF = -1
_MOST_FACTORS = 2000  # By default. Ridge inverts a matrix of this size.
_ROUNDS, _MOST_SWEEPS, _FEWEST_IN_LEAF = 3, 100, 5


@dataclass(frozen=True, eq=False)
class Forest:
    """A feature map of numbers. Its nodes are plain arrays, in which children follow parents.

    Attributes:
        root: (action, tree).
        coordinate: That by which each node splits, or `LEAF`.
        children: (node, 2): for values up to the `threshold`, and above it.
    """

    actions: pd.Index
    root: Ints
    coordinate: Ints
    threshold: Floats
    children: Ints

    @cached_property
    def _factor(self) -> Ints:
        return np.cumsum(self.coordinate == LEAF, dtype=np.int32) - np.int32(1)

    def __call__(self, states: ArrayLike, actions: ArrayLike) -> sparse.csr_array:
        code, distinct = pd.factorize(np.asarray(actions))
        action = labels.require(self.actions, distinct, "action", "The call")[code]
        return self.weights(np.asarray(states), action)

    def weights(self, points: Array, action: Ints) -> sparse.csr_array:
        """For the codes of actions."""
        nodes = (self.coordinate, self.threshold, self.children)
        leaf = _descend(np.ascontiguousarray(points, np.float32), self.root[action], *nodes)
        start = np.arange(len(leaf) + 1, dtype=np.int32) * leaf.shape[1]
        parts = (np.full(leaf.size, 1 / leaf.shape[1]), self._factor[leaf.ravel()], start)
        return sparse.csr_array(parts, shape=(len(leaf), self._factor[-1] + 1))


@kernel
def _descend(
    points: Array, node: Ints, coordinate: Ints, threshold: Floats, children: Ints
) -> Ints:
    for case in range(len(node)):
        for tree in range(node.shape[1]):
            at = node[case, tree]
            while coordinate[at] != LEAF:
                at = children[at, int(points[case, coordinate[at]] > threshold[at])]
            node[case, tree] = at
    return node


def targets(log: Log, value: Floats, discount: float) -> Floats:
    """Reward plus discounted value, for each transition."""
    return log.reward + discount * np.where(log.next_state == END, 0.0, value[log.next_state])


def grow(
    log: Log,
    points: Array,
    discount: float,
    trees: int,
    leaves: int | None,
    random: np.random.Generator,
) -> tuple[Forest, Floats]:
    """Grow and solve in turn: the last forest, and the value of each of the states at `points`."""
    sweeps = int(min(2 / (1.001 - discount), _MOST_SWEEPS))
    value = np.full(len(points), log.reward.mean() * sweeps / 2)
    for _ in range(_ROUNDS):
        target = targets(log, value, discount)
        forest, _ = plant(log, points, target, trees, leaves, random)
        taken = forest.weights(points[log.state], log.action).T @ sparse.diags_array(log.count)
        mass = taken.sum(axis=1).clip(1e-300)
        tried = [forest.weights(points, np.full(len(points), a)) for a in np.unique(log.action)]
        for _ in range(sweeps):
            means = taken @ targets(log, value, discount) / mass
            value = np.max([weights @ means for weights in tried], axis=0)
    return forest, value


def plant(
    log: Log,
    points: Array,
    target: Floats,
    trees: int,
    leaves: int | None,
    random: np.random.Generator,
    rate: float = 0.0,
) -> tuple[Forest, Floats]:
    """Trees that predict each action's `target`, and the variance explained by each coordinate.

    At a `rate` above 0 they are boosted: each is grown on what those before it have left. Such
    trees find small interactions beside a large effect, but they must be added, not averaged.
    """
    from sklearn.tree import ExtraTreeRegressor

    # A trace of noise splits regions whose targets are still all alike, where values will differ.
    target = (target - target.mean()) / (target.std() or 1.0) + random.normal(0, 1e-3, len(log))
    roots, parts, size, importance = [], [], 0, np.zeros(points.shape[1])
    for action in range(len(log.actions)):
        lines = np.flatnonzero(log.action == action)
        if not len(lines):  # One leaf, which no transition informs.
            roots.append([size] * trees)
            parts.append((np.array([LEAF]), np.zeros(1), np.zeros((1, 2), np.int64)))
            size += 1
            continue
        usual = min(6 * np.sqrt(len(lines)), _MOST_FACTORS / len(log.actions)) / trees
        most = leaves or int(np.clip(usual, 2, 64))
        own, starts = np.ascontiguousarray(points[log.state[lines]], np.float32), []
        for seed in random.integers(2**31, size=trees):
            tree = ExtraTreeRegressor(
                max_leaf_nodes=most,
                min_samples_leaf=_FEWEST_IN_LEAF if log.count.max() <= _FEWEST_IN_LEAF else 1,
                max_features=None,
                random_state=seed,
            )
            nodes = tree.fit(own, target[lines], log.count[lines], check_input=False).tree_
            if rate:
                target[lines] -= rate * tree.predict(own, check_input=False)
            children = np.column_stack([nodes.children_left, nodes.children_right])
            coordinate = np.where(children[:, 0] < 0, LEAF, nodes.feature)
            parts.append((coordinate, nodes.threshold, children.clip(min=0) + size))
            importance += len(lines) * nodes.compute_feature_importances(normalize=False)
            starts.append(size)
            size += nodes.node_count
        roots.append(starts)
    joined = map(np.concatenate, zip(*parts, strict=True))
    return Forest(log.actions, np.array(roots), *joined), importance

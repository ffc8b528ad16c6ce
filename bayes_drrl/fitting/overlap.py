"""Where measurements lack overlap (positivity): regions in which an action was never logged.

Features carry an action's value into such a region, and nothing in the log can check it there. The
regions are the pure leaves of a tree that predicts whether the logger took the action.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_drrl.logs.log import Log
from bayes_drrl.support.arrays import Array, Flags, Floats, Ints, number_keys

# A region can be bare by chance. So it must hold so many independent decisions, in which an action
# with a chance of 5% would show ten times; as many more as that takes for an action that is rarer
# in the whole log; and such a share of that log.
_FEWEST, _EXPECTED, _SMALLEST = 200, 10, 0.02


@dataclass(frozen=True, eq=False)
class Untried:
    """Boxes, in each of which one `action` was never logged.

    Attributes:
        low, high: (box, coordinate). A box holds its upper ends.
    """

    action: Ints
    low: Floats
    high: Floats

    @classmethod
    def of(cls, log: Log, points: Array) -> "Untried | None":
        """Given the coordinates of the log's states. None if every action was tried all over."""
        from sklearn.tree import DecisionTreeClassifier

        boxes, cases = [], points[log.state]
        for action in range(len(log.actions)):
            is_taken = log.action == action
            if not is_taken.any() or is_taken.all():
                continue
            needed = max(_FEWEST / log.transitions, _EXPECTED / (log.count @ is_taken))
            if (share := max(needed * _design_effect(log, is_taken), _SMALLEST)) <= 0.5:
                tree = DecisionTreeClassifier(
                    criterion="entropy", min_weight_fraction_leaf=share, random_state=0
                )
                nodes = tree.fit(cases, is_taken, log.count).tree_
                everywhere = np.outer([-np.inf, np.inf], np.ones(points.shape[1]))
                boxes += [(action, *ends) for ends in _bare(nodes, 0, everywhere)]
        return cls(*map(np.array, zip(*boxes, strict=True))) if boxes else None

    def at(self, points: Array, actions: int) -> Flags:
        """(case, action): whether it was never logged in like cases."""
        found = np.zeros((len(points), actions), bool)
        for action, low, high in zip(self.action, self.low, self.high, strict=True):
            cut = np.isfinite(low) | np.isfinite(high)
            own = points[:, cut]
            found[:, action] |= ((low[cut] < own) & (own <= high[cut])).all(axis=1)
        return found


def _design_effect(log: Log, is_taken: Flags) -> float:
    """How many decisions count as one, where an episode or a cluster tends to keep its action."""
    unit = log.episode if log.cluster is None else log.cluster
    if unit is None:
        return 1.0
    surplus = is_taken - np.average(is_taken, weights=log.count)
    totals = np.bincount(number_keys(unit)[1], log.count * surplus)
    return max(float(totals @ totals / (log.count @ surplus**2)), 1.0)


def _bare(nodes: Any, node: int, ends: Floats) -> Iterator[Floats]:
    """The lower and upper ends of the leaves below `node` that never show the action."""
    if nodes.value[node, 0, 1] == 0:
        yield ends
    elif nodes.children_left[node] >= 0:
        for child, end in ((nodes.children_left[node], 1), (nodes.children_right[node], 0)):
            narrowed = ends.copy()
            narrowed[end, nodes.feature[node]] = nodes.threshold[node]
            yield from _bare(nodes, child, narrowed)

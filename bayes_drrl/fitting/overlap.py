"""Where measurements lack overlap (positivity): regions in which an action was never logged.

Features carry an action's value into such a region, and nothing in the log can check it there. The
regions are the pure leaves of a tree that predicts whether the logger took the action.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_drrl.logs.log import Log
from bayes_drrl.support.arrays import Array, Flags, Floats, Ints

_EXPECTED = 10  # Times that a region would show the action, were it as common there as anywhere.
_SMALLEST = 0.02  # Of the log. Among many smaller regions, some would be bare by chance.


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
            share = max(_EXPECTED / max(log.count @ is_taken, 1), _SMALLEST)
            if share <= 0.5 and not is_taken.all():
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


def _bare(nodes: Any, node: int, ends: Floats) -> Iterator[Floats]:
    """The lower and upper ends of the leaves below `node` that never show the action."""
    if nodes.value[node, 0, 1] == 0:
        yield ends
    elif nodes.children_left[node] >= 0:
        for child, end in ((nodes.children_left[node], 1), (nodes.children_right[node], 0)):
            narrowed = ends.copy()
            narrowed[end, nodes.feature[node]] = nodes.threshold[node]
            yield from _bare(nodes, child, narrowed)

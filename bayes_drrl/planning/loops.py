"""Where a policy never ends: the closed classes of its chain, which matter without a discount."""

from typing import NamedTuple

import numpy as np

from bayes_drrl.planning.chain import Chain
from bayes_drrl.problem.layout import Layout
from bayes_drrl.problem.selection import Selection
from bayes_drrl.problem.timing import ALMOST_ONE
from bayes_drrl.support.arrays import Flags, Floats, Ints
from bayes_drrl.support.checks import show
from bayes_drrl.support.compiling import kernel
from bayes_drrl.support.errors import EndlessError


class Loops(NamedTuple):
    """The nodes of a chain that never reach an end, by whether their rewards add up to anything."""

    chain: Chain
    resting: Flags
    endless: Flags

    @classmethod
    def of_policy(
        cls,
        layout: Layout,
        mixed: tuple[Selection, Floats],
        probability: Floats,
        bonus: Floats | float,
        ahead: Floats,
    ) -> "Loops":
        """Of a policy as `Layout.mix` gives it, with the unseen outcome led to where it is worst.

        Args:
            bonus: What each row pays beyond the rewards of its outcomes.
        """
        rows, (mix, payoff) = layout.rows, mixed
        chain, unseen = Chain.of(layout, mix, probability[None], ALMOST_ONE), 0.0
        if layout.floor is not None:
            worst = int(np.argmin(layout.floor + ahead[:-1]))
            chain, unseen = chain.leading_unseen_to(worst, layout.end), layout.floor[worst]
        if _surely_ends(chain.start, chain.column, chain.weight[0]):
            return cls(chain, *np.zeros((2, chain.size), bool))
        paid = probability * (rows.reward + unseen * (rows.next_state == layout.unseen))
        row_earns = np.abs(rows.total(paid) + bonus) > 1e-12 * rows.total(np.abs(paid))
        return cls.of_chain(chain, (mix.average(row_earns) > 0) | (payoff != 0))

    @classmethod
    def of_chain(cls, chain: Chain, earns: Flags) -> "Loops":
        """The closed classes of the first draw, by whether any of their states `earns`."""
        from scipy.sparse.csgraph import connected_components

        graph = chain.graph()
        source, target = graph.coords
        count, group = connected_components(graph, connection="strong")
        is_closed = np.bincount(group[source], minlength=count) > 0
        is_closed[group[source[group[source] != group[target]]]] = False
        group = group[:-1]
        is_earning = np.bincount(group[: len(earns)], earns, count) > 0
        return cls(chain, (is_closed & ~is_earning)[group], (is_closed & is_earning)[group])


def never_ends(layout: Layout, endless: Flags) -> EndlessError:
    """The error for a total reward that does not exist."""
    return EndlessError(
        f"From state {show(layout.states[int(np.argmax(endless))])} the episode never ends and "
        f"its rewards never stop, so they have no total. Use a discount below 1 or a horizon, or "
        f"mark the transitions that end an episode as terminated."
    )


def made_finite(value: Floats) -> Floats:
    """For a criterion to work on: −∞, the value of a trap, becomes far lower than all others."""
    if not (is_trapped := value == -np.inf).any():
        return value
    lowest = -(1 + np.abs(value[~is_trapped]).max(initial=0)) / (1 - ALMOST_ONE)
    return np.where(is_trapped, lowest, value)


@kernel
def _surely_ends(start: Ints, column: Ints, weight: Floats) -> bool:
    """Whether a few passes find a way out from every node, which spares the search for loops."""
    size = len(start) - 1
    ends = np.zeros(size + 2, np.bool_)
    ends[size:] = True
    for _ in range(8):
        for node in range(size - 1, -1, -1):
            for entry in range(start[node], start[node + 1]):
                if ends[node]:
                    break
                ends[node] = ends[column[entry]] and weight[entry] != 0
        if ends.all():
            return True
    return False

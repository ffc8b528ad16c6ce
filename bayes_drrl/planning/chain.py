"""The Markov chain that is left when the policy and the rows are held fixed."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from bayes_drrl.planning.backwards import flow, transposed
from bayes_drrl.planning.linear_systems import least_size, solve_systems
from bayes_drrl.problem.layout import Layout
from bayes_drrl.problem.rows import Rows, fetch_ahead, segment
from bayes_drrl.problem.selection import Selection
from bayes_drrl.problem.timing import ALMOST_ONE
from bayes_drrl.support.arrays import Flags, Floats, Ints, owners
from bayes_drrl.support.compiling import kernel
from bayes_drrl.support.threads import run_all, split


@dataclass(frozen=True, eq=False)
class Chain:
    """x = gain + Σ weight · x[column], for several draws of the weights at once.

    The nodes are the states and, in a latent-factor model, the factors after them. With n nodes,
    column n is the end and column n + 1 the unseen outcome. Weights include the discount.
    """

    start: Ints
    column: Ints
    weight: Floats  # (draw, entry)
    discount: float
    states: int = 0  # In a latent-factor model, the nodes before the factors.

    @classmethod
    def of(cls, layout: Layout, mix: Selection, probability: Floats, discount: float) -> "Chain":
        """States lead to rows by `mix`, and rows back to states by (draw, outcome) chances."""
        rows, states = layout.rows, mix.lines
        if layout.mixing is None:
            return cls(*_assemble(rows, mix, probability, discount), discount)
        # Each factor serves many states, so it is cheaper as a node than multiplied out.
        back = np.where(rows.next_state < states, rows.next_state, rows.next_state + rows.size)
        shares = np.broadcast_to(mix.share, (len(probability), len(mix.share)))
        return cls(
            np.concatenate([mix.start, mix.start[-1] + rows.start[1:]]),
            np.concatenate([mix.index + states, back]).astype(np.uint32),
            np.concatenate([shares, discount * probability], axis=1),
            discount,
            states,
        )

    @property
    def size(self) -> int:
        return len(self.start) - 1

    def totals(
        self, gain: Floats, floor: Floats | None, accuracy: float, componentwise: bool = True
    ) -> Floats:
        """Solve for x, (draw, node), to an `accuracy` as for `solve_systems`.

        The unseen outcome is worth the least of floor + discount·x, with the end last. As x is
        linear in that worth, each place it might lead to gives one closed form.
        """
        gains = np.zeros((len(self.weight), 1 if floor is None else 2, self.size))
        gains[:, 0, : gain.shape[-1]] = gain
        if floor is None:
            return self._solve(gains, accuracy, componentwise)[:, 0]
        gains[:, 1] = self.exposure()
        solved = self._solve(gains, accuracy, componentwise)
        known, exposure = solved[:, 0], solved[:, 1]
        states = len(floor) - 1
        lasting = np.maximum(1 - exposure[:, :states], 1 - self.discount)
        earned = floor[:-1] + self.discount * known[:, :states]
        if self.discount == ALMOST_ONE:  # Noise must not pass for a reward that recurs for ever.
            noise = 1e-7 * (np.abs(known[:, :states]) + least_size(np.abs(gains[:, 0]).max(axis=0)))
            earned[(lasting < 1e-6) & (np.abs(earned) <= noise)] = 0.0
        worth = (earned / lasting).min(axis=1)
        if self.discount > 0:  # The weights into the unseen outcome hold a discount too many.
            known += exposure * (np.minimum(worth, floor[-1]) / self.discount)[:, None]
        return known

    def occupancy(self, initial: Floats, accuracy: float) -> Floats:
        """(draw, node): the discounted expected visits, to an `accuracy` as for `totals`."""
        visits = np.zeros((len(self.weight), self.size))
        visits[:, : len(initial)] = initial
        draws = zip(self.weight, visits, strict=True)
        if all(flow(self.start, self.column, weight, x, accuracy) for weight, x in draws):
            return visits
        return self.reversed().totals(initial, None, accuracy).clip(min=0)

    def exposure(self) -> Floats:
        """(draw, node): the weight on the unseen outcome."""
        entries = np.flatnonzero(self.column == self.size + 1)
        nodes = np.searchsorted(self.start, entries, side="right") - 1
        weights = np.zeros((len(self.weight), self.size))
        np.add.at(weights.T, nodes, self.weight[:, entries].T)
        return weights

    def reversed(self) -> "Chain":
        """The chain whose totals are occupancies: every move between nodes, turned round."""
        turned = transposed(self.start, self.column, self.weight)
        return Chain(*turned, self.discount, self.states)

    def _solve(self, gains: Floats, accuracy: float, componentwise: bool) -> Floats:
        """Where states far outnumber factors, solve the chain from factor to factor."""
        states, size = self.states, self.size
        if states < max(1000, 2 * (size - states)):
            return solve_systems(
                self.start, self.column, self.weight, gains, accuracy, componentwise
            )
        solved = gains.copy()
        for weight, x in zip(self.weight, solved, strict=True):
            moves = sparse.csr_array((weight, self.column, self.start), shape=(size, size + 2))
            mix, back = moves[:states, states:size], moves[states:, :states]
            inner, known = back @ mix, x[:, states:] + x[:, :states] @ back.T
            pattern = (inner.indptr.astype(np.int64), inner.indices.astype(np.uint32))
            known = np.ascontiguousarray(known[None])
            x[:, states:] = solve_systems(
                *pattern, inner.data[None], known, accuracy, componentwise
            )[0]
            x[:, :states] += x[:, states:] @ mix.T
        return solved

    def leading_unseen_to(self, state: int, states: int) -> "Chain":
        """The chain in which the unseen outcome is a plain move to `state`, or to the end."""
        target = np.uint32(state if state < states else self.size)
        return replace(self, column=np.where(self.column == self.size + 1, target, self.column))

    def stopped_at(self, nodes: Flags) -> "Chain":
        """The chain in which these nodes lead nowhere."""
        if not nodes.any():
            return self
        return replace(self, weight=self.weight * np.repeat(~nodes, np.diff(self.start)))

    def reachable(self, origins: Ints) -> Flags:
        """The nodes that the first draw can reach from `origins`."""
        from scipy.sparse.csgraph import dijkstra

        steps = dijkstra(self.graph(), indices=origins, unweighted=True, min_only=True)
        return np.isfinite(steps[:-1])

    def graph(self) -> sparse.coo_array:
        """The moves of the first draw, with one last node for all ways out."""
        used = self.weight[0] != 0
        source, target = owners(self.start)[used], np.minimum(self.column[used], self.size)
        edges = (used[used], (source.astype(np.int32), target.astype(np.int32)))
        return sparse.coo_array(edges, shape=(self.size + 1,) * 2)


def _assemble(
    rows: Rows, mix: Selection, probability: Floats, discount: float
) -> tuple[Ints, Ints, Floats]:
    """Threads fill the room of their own nodes, and the gaps that they leave are then closed."""
    room, start, column, weight = _make_room(rows, mix, len(probability))
    # Callers that have many draws share those among the threads.
    parts = split(room, cost=3 * (len(probability) == 1))

    def fill(part: slice) -> None:
        _fill(rows, mix, probability, discount, part.start, part.stop, room, start, column, weight)

    run_all(fill, parts)
    for part in parts[1:]:
        if gap := room[part.start] - start[part.start]:
            filled = slice(room[part.start], start[part.stop])
            moved = slice(filled.start - gap, filled.stop - gap)
            column[moved], weight[moved] = column[filled], weight[filled]
            start[part.start + 1 : part.stop + 1] -= gap
    draws, width = len(probability), start[-1]
    return start, column[:width], weight[: draws * width].reshape(draws, width)


@kernel
def _make_room(rows: Rows, mix: Selection, draws: int) -> tuple[Ints, Ints, Ints, Floats]:
    room = np.zeros(len(mix.start), np.int64)
    for node in range(len(room) - 1):
        room[node + 1] = room[node]
        for place in segment(mix.start, node):
            room[node + 1] += rows.start[mix.index[place] + 1] - rows.start[mix.index[place]]
    return room, np.zeros_like(room), np.empty(room[-1], np.uint32), np.empty(draws * room[-1])


@kernel
def _fill(
    rows: Rows,
    mix: Selection,
    probability: Floats,
    discount: float,
    first: int,
    stop: int,
    room: Ints,
    start: Ints,
    column: Ints,
    weight: Floats,
) -> None:
    """Neighbouring outcomes that differ only in their reward share an entry."""
    draws, width = len(probability), np.uint64(0)
    for draw in range(draws):
        chance, filled, offset = probability[draw], np.uint64(room[first]), np.uint64(draw) * width
        for node in range(first, stop):
            last = -1
            for place in range(mix.start[node], mix.start[node + 1]):
                fetch_ahead(rows, mix.index, place, (chance,))
                share = discount * mix.share[place]
                for k in segment(rows.start, mix.index[place]):
                    target = rows.next_state[k]
                    if target == last:
                        weight[offset + filled - np.uint64(1)] += share * chance[k]
                    else:
                        column[filled], weight[offset + filled] = target, share * chance[k]
                        # Nature often gives outcomes no mass; several draws must share one pattern.
                        is_kept = (chance[k] != 0) | (draws > 1)
                        filled, last = filled + np.uint64(is_kept), target if is_kept else last
            start[node + 1] = filled
        width = filled

"""Rows that are tied to one law of relative moves."""

from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_drrl.inference.ready import ReadyModel
from bayes_drrl.logs.log import END, Log, require_log
from bayes_drrl.logs.tally import relabel
from bayes_drrl.posteriors.dirichlet import draw_dirichlet
from bayes_drrl.posteriors.posterior import generator
from bayes_drrl.posteriors.sampled import SampledPosterior
from bayes_drrl.problem.layout import Layout, tabulate
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats, Ints, elements, joint_key, owners, starts_from_lengths
from bayes_drrl.support.checks import show
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables import labels

_STREAM = 4


class SharedMoves(ReadyModel):
    """The next state is the state plus a move, whose law is the same everywhere.

    So a log says as much about states that it never reached. The law has a Dirichlet prior, and
    its posterior is drawn exactly, with no MCMC.

    A move past either end stops there, which hides its size. Such transitions count for what they
    do show. Only one end can be treated so and stay conjugate: the rows that can overshoot the
    end with fewer transitions are left out of the evidence.

    Args:
        log: Its states are whole numbers.
        moves: The possible moves, such as (0, 1, 2), with one law for all actions; or
            {action: moves}, for one law each.
        reward: A function of the state, the action and the next state.
        states: A range, by default from the lowest logged state to the highest.
        resets: {action: state}, for actions whose move starts from that state.
        concentration: The prior's, for each move.
    """

    def __init__(
        self,
        log: Log,
        moves: Sequence[int] | Mapping[Hashable, Sequence[int]],
        *,
        reward: Callable[[int, Hashable, int], float],
        states: range | None = None,
        resets: Mapping[Hashable, int] | None = None,
        concentration: float = 1.0,
    ) -> None:
        log = require_log(log).decisions()
        checks.positive("concentration", concentration)
        span = _span(log, states)
        actions = log.actions
        if isinstance(moves, Mapping):
            actions = labels.union(actions, pd.Index(list(moves)))
            law_of = labels.find(pd.Index(list(moves)), actions)
            if (law_of == labels.MISSING).any():
                raise InputError(f"moves has no entry for action {show(actions[law_of.argmin()])}.")
            laws = [_as_moves(each) for each in moves.values()]
        else:
            law_of, laws = np.zeros(len(actions), np.int64), [_as_moves(moves)]
        log = relabel(log, span, actions)

        # A link is one move of one row; several links may share an outcome.
        state, action = np.divmod(np.arange(len(span) * len(actions)), len(actions))
        origin = state.copy()
        for name, target in (resets or {}).items():
            (code,) = labels.require(actions, [name], "action", "resets")
            origin[action == code] = labels.require(span, [target], "state", "resets")[0]
        self._law_start = starts_from_lengths(np.array([len(law) for law in laws]))
        move, link_start = elements(self._law_start, law_of[action])
        link_row = owners(link_start)
        reached = (origin[link_row] + np.concatenate(laws)[move]).clip(0, len(span) - 1)
        keys, first, outcome = np.unique(
            link_row * len(span) + reached, return_index=True, return_inverse=True
        )
        row, next_state = np.divmod(keys, len(span))
        self._merge = sparse.csr_array((np.ones(len(move)), (outcome, move)))

        counts = _counts(log, keys)
        named = (
            span[state[row]].tolist(),
            actions[action[row]].tolist(),
            span[next_state].tolist(),
        )
        paid = np.array(list(map(reward, *named)), np.float64)
        if not np.isfinite(paid).all():
            at = tuple(column[np.argmin(np.isfinite(paid))] for column in named)
            raise InputError(f"reward{show(at)} is not a finite number.")
        choices, rows = tabulate(len(span), state[row], action[row], next_state, paid)
        self._layout = Layout(
            span, actions, choices, rows, initial=log.initial, evidence=rows.total(counts)
        )
        lowest, highest = move[first], move[first] + np.bincount(outcome) - 1
        self._sticks = []
        for number, law in enumerate(laws):
            own, offset = law_of[action[row]] == number, self._law_start[number]
            shown = (row[own], lowest[own] - offset, highest[own] - offset, counts[own])
            self._sticks.append(_sticks(concentration, len(law), *shown))

    def fit(self, draws: int = 4000, *, seed: int = 0) -> SampledPosterior:
        """Independent draws of every row."""

        def block(which: range) -> Floats:
            random = generator(seed, _STREAM, which.start)
            laws = [_draw_law(*sticks, len(which), random) for sticks in self._sticks]
            return (self._merge @ np.hstack(laws).T).T

        return SampledPosterior.from_blocks(self._layout, checks.whole("draws", draws), block)


def _span(log: Log, states: range | None) -> pd.Index:
    if log.states.dtype.kind not in "iu":
        raise InputError(
            f"Moves need states that are whole numbers, not {checks.show_some(log.states, 3)}."
        )
    if (log.next_state == END).any():
        raise InputError("The log has terminated transitions, which no move explains.")
    if states is None:
        states = range(log.states.min(), log.states.max() + 1)
    if not isinstance(states, range) or states.step != 1 or not states:
        raise InputError(f"states must be a range with a step of 1, not {states!r}.")
    checks.fits_in_memory(f"{len(states):,} states", 1000 * len(states), "Use wider bins.")
    return pd.RangeIndex(states)


def _as_moves(given: Sequence[int]) -> Ints:
    moves = np.unique(given)
    if moves.dtype.kind not in "iu" or not len(moves):
        raise InputError(f"moves must be whole numbers, such as (-1, 0, 1), not {given!r}.")
    return moves.astype(np.int64)


def _counts(log: Log, keys: Ints) -> Floats:
    """How often each outcome was logged."""
    row = joint_key(log.state, log.action, len(log.actions))
    outcome = pd.Index(keys).get_indexer(row * len(log.states) + log.next_state)
    if (outcome < 0).any():
        at = outcome.argmin()
        raise InputError(
            f"In the log, action {show(log.actions[log.action[at]])} leads from state "
            f"{show(log.states[log.state[at]])} to {show(log.states[log.next_state[at]])}, which "
            f"none of its moves does. Add the move, or name the action in resets."
        )
    return np.bincount(outcome, log.count, len(keys)).astype(np.float64)


def _sticks(
    concentration: float, size: int, row: Ints, lowest: Ints, highest: Ints, counts: Floats
) -> tuple[Floats, bool]:
    """The Beta posteriors of "the move is k, given that it is at least k", and whether the moves
    were reversed for it. An outcome shows that its move is among `lowest` to `highest`.

    Under a Dirichlet those chances are independent, and "at least k" is conjugate to them.
    """
    is_vague = (highest > lowest) & (highest - lowest < size - 1)
    below, above = (np.isin(row, row[is_vague & end]) for end in (lowest == 0, highest == size - 1))
    is_reversed = bool(counts[below].sum() > counts[above].sum())
    least = size - 1 - highest if is_reversed else lowest
    used = counts * ~(above if is_reversed else below)
    exactly = concentration + np.bincount(least, used * (lowest == highest), size)
    from_here = concentration + np.bincount(least, used, size)
    beyond = np.cumsum(from_here[::-1])[::-1][1:]
    return np.column_stack([exactly[:-1], beyond]).ravel(), is_reversed


def _draw_law(betas: Floats, is_reversed: bool, draws: int, random: np.random.Generator) -> Floats:
    """(draw, move) chances, by breaking a stick."""
    law = np.ones((draws, len(betas) // 2 + 1))
    if len(betas):
        pieces = draw_dirichlet(np.arange(0, len(betas) + 1, 2), betas, draws, random)
        law[:, :-1] = pieces[:, ::2]
        law[:, 1:] *= np.cumprod(pieces[:, 1::2], axis=1)
    return law[:, ::-1] if is_reversed else law

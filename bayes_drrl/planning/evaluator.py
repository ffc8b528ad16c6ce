"""Policy evaluation under many draws of the rows at once."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_drrl.logs.log import Log
from bayes_drrl.planning.average import gain_of, leaks
from bayes_drrl.planning.chain import Chain
from bayes_drrl.planning.loops import Loops, never_ends
from bayes_drrl.planning.solution import Solution
from bayes_drrl.posteriors.posterior import Draws, Posterior
from bayes_drrl.problem.layout import Layout
from bayes_drrl.problem.rows import Rows, segment
from bayes_drrl.problem.selection import Selection
from bayes_drrl.problem.stated import Rule, as_policy
from bayes_drrl.problem.timing import Timing
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Flags, Floats, Ints, owners
from bayes_drrl.support.compiling import kernel
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables import labels

_ACCURACY = 1e-9


def followable(rule: Rule, layout: Layout, timing: Timing) -> tuple[Selection, pd.Index]:
    """The rule's chance of each choice, once it is seen to have an allowed action where it can go.

    The states where it names none come second. A table must list those, to show that it means to.
    """
    policy = as_policy(rule, layout.states, layout.actions)
    timing.require_steps(policy.steps, "The policy")
    timing.require_steps(layout.menu.steps, "The model")
    selection, silent, refused = policy.match(layout)
    states, is_refused = layout.states, pd.notna(refused)
    if not (silent.any() or is_refused.any()):
        return selection, states[:0]
    reached = reachable(layout, selection, timing.start(states, layout.initial))
    if (bad := np.flatnonzero(is_refused & reached)).size:
        raise InputError(
            f"The policy takes action {checks.show(refused[bad[0]])} in state "
            f"{checks.show(states[bad[0]])}, where the model does not allow it. If it was only "
            f"never logged there, allow it with fit(log, allowed=…)."
        )
    undecided = states[silent & reached]
    unlisted = undecided[labels.find(policy.states, undecided) == labels.MISSING]
    if len(unlisted) and not isinstance(rule, Solution | Log):
        raise InputError(
            f"The policy has no action for states that it can reach: {checks.show_some(unlisted)}."
        )
    return selection, undecided


def reachable(layout: Layout, selection: Selection, initial: Floats) -> Flags:
    """The states that a policy can reach, at whatever step it takes each of its actions."""
    ever = Selection.of_entries(selection.line % layout.end, *selection[1:], layout.end)
    chain = Chain.of(layout, layout.mix(ever)[0], np.ones((1, len(layout.rows.reward))), 1.0)
    reached, floor = chain.reachable(np.flatnonzero(initial)), layout.floor
    if floor is not None and reached[owners(chain.start)[chain.column > chain.size]].any():
        # The unseen outcome may lead wherever the log has been.
        reached = chain.reachable(np.flatnonzero((initial > 0) | np.isfinite(floor[:-1])))
    return reached[: layout.end]


class Evaluator:
    """The values of one policy, given draws of the rows `used`.

    Attributes:
        trapped: The states from which it may never end, with no discount. The start avoids them,
            and their values mean nothing.

    Raises:
        EndlessError: If there is no discount, and the policy can earn for ever.
    """

    def __init__(self, model: Posterior, selection: Selection, timing: Timing, used: Ints) -> None:
        layout, bonus = model.layout, model.mean_bonus
        self.timing = replace(timing, horizon=1) if timing.discount == 0 else timing
        self.initial = timing.start(layout.states, layout.initial)
        rows, positions = layout.rows.take(used)
        self.layout = replace(layout, rows=rows)
        self.mean = Draws(model.mean[None, positions], None if bonus is None else bonus[None, used])
        mix, payoff = layout.mix(selection)
        self._mix = mix._replace(index=np.searchsorted(used, mix.index))
        self._payoff = payoff.reshape(-1, layout.end)
        self._resting: Flags | None = None
        self.trapped: Flags = np.zeros(layout.end, bool)
        if timing.is_episodic:
            self._find_loops()

    def values(self, draws: Draws, every_step: bool = False) -> Floats:
        """(step, draw, state) values: of the first step, or of every one."""
        layout, count = self.layout, len(draws.probability)
        if not self.timing.is_finite:
            gain = self._state_values(draws, np.zeros((count, layout.end + 2)), 0)

            def totals(discount: float) -> Floats:
                chain = self._chain(draws, discount)
                return chain.totals(gain, layout.floor, _ACCURACY)[None, :, : layout.end]

            if not self.timing.average:
                return totals(self.timing.contraction)
            _, earlier, later = leaks(1e-6)
            return gain_of(totals(1 - earlier), totals(1 - later), later)
        value, kept = np.zeros((count, layout.end)), []
        for step in reversed(range(self.timing.steps)):
            value = self._state_values(draws, layout.ahead(value, self.timing.discount), step)
            kept += [value] * (every_step or step == 0)
        return np.array(kept[::-1])

    def occupancy(self, draws: Draws) -> Floats:
        """(step, draw, state) discounted expected visits. The unseen outcome ends them."""
        states, rows = self.layout.end, self.layout.rows
        if not self.timing.is_finite:
            chain = self._chain(draws, self.timing.contraction)
            return chain.occupancy(self.initial, _ACCURACY)[None, :, :states]
        steps = [np.tile(self.initial, (len(draws.probability), 1))]
        for step in range(self.timing.steps - 1):
            entered = self._mix.at(step, states).share_out(steps[-1], rows.size)
            flows = self.timing.discount * rows.spread(entered) * draws.probability
            arrived = [np.bincount(rows.next_state, flow, states)[:states] for flow in flows]
            steps.append(np.array(arrived))
        return np.array(steps)

    def row_values(self, draws: Draws, ahead: Floats) -> Floats:
        """(draw, used row) expected values, given `Layout.ahead` for each draw."""
        values = _expected(self.layout.rows, draws.probability, ahead)
        return values if draws.bonus is None else values + draws.bonus

    def _state_values(self, draws: Draws, ahead: Floats, step: int) -> Floats:
        mix, payoff = self._mix.at(step, self.layout.end), self._payoff[step % len(self._payoff)]
        return mix.average(self.row_values(draws, ahead)) + payoff

    def _chain(self, draws: Draws, discount: float) -> Chain:
        chain = Chain.of(self.layout, self._mix, draws.probability, discount)
        return chain if self._resting is None else chain.stopped_at(self._resting)

    def _find_loops(self) -> None:
        layout, mean = self.layout, self.mean
        ahead: Floats = np.zeros(layout.end + 2)
        if layout.floor is not None:
            ahead = layout.ahead(self.values(mean)[0, 0], self.timing.contraction)
        mixed, bonus = (self._mix, self._payoff[0]), 0.0 if mean.bonus is None else mean.bonus[0]
        chain, resting, endless = Loops.of_policy(layout, mixed, mean.probability[0], bonus, ahead)
        if endless.any():
            if (met := endless & chain.reachable(self.initial.nonzero()[0])).any():
                raise never_ends(layout, met)
            self.trapped = chain.reversed().reachable(np.flatnonzero(endless))[: layout.end]
        if (resting | endless).any():
            self._resting = resting | endless


@kernel
def _expected(rows: Rows, probability: Floats, ahead: Floats) -> Floats:
    values = np.empty((len(probability), len(rows.start) - 1))
    for draw in range(len(probability)):
        chance, following = probability[draw], ahead[draw]
        for row in range(values.shape[1]):
            total = 0.0
            for k in segment(rows.start, row):
                total += chance[k] * (rows.reward[k] + following[rows.next_state[k]])
            values[draw, row] = total
    return values

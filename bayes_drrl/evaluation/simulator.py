"""Draw episodes from rows with known chances."""

from typing import NamedTuple

import numpy as np

from bayes_drrl.problem.rows import Rows
from bayes_drrl.problem.selection import Selection
from bayes_drrl.support.arrays import Floats, Ints, owners, starts_from_lengths
from bayes_drrl.support.compiling import inlined, kernel


class Simulator(NamedTuple):
    """The chances of outcomes, of a policy's rows and of the start, each as running totals."""

    rows: Rows
    outcome: Floats
    policy: Selection
    start: Floats

    @classmethod
    def of(cls, rows: Rows, chance: Floats, policy: Selection, start: Floats) -> "Simulator":
        """From the chances themselves. The policy's last step serves for any later ones."""
        policy = policy._replace(share=_running_totals(policy.start, policy.share))
        return cls(rows, _running_totals(rows.start, chance), policy, np.cumsum(start))

    def run(
        self, episodes: int, steps: int, random: np.random.Generator
    ) -> tuple[Ints, Ints, Ints]:
        """The outcome of every step, with its episode and its number in that."""
        outcomes, lengths = _run(self, episodes, steps, random)
        episode = owners(firsts := starts_from_lengths(lengths))
        return outcomes, episode, np.arange(len(episode)) - firsts[episode]


@kernel
def _running_totals(start: Ints, weights: Floats) -> Floats:
    totals = weights.copy()
    for segment in range(len(start) - 1):
        for k in range(start[segment] + 1, start[segment + 1]):
            totals[k] += totals[k - 1]
    return totals


@inlined
def _pick(totals: Floats, first: int, stop: int, uniform: float) -> int:
    """A place in `first:stop`, with the chances whose running totals are given."""
    target, last = uniform * totals[stop - 1], stop - 1
    while first < last:
        middle = (first + last) // 2
        first, last = (middle + 1, last) if totals[middle] <= target else (first, middle)
    return first


@kernel
def _run(
    simulator: Simulator,
    episodes: int,
    steps: int,
    random: np.random.Generator,
) -> tuple[Ints, Ints]:
    """The outcome of every step, and the length of every episode."""
    rows, outcome_totals, (plan_start, plan_row, plan_totals), start_totals = simulator
    states = len(start_totals)
    last_step = (len(plan_start) - 1) // states - 1
    outcomes, lengths, filled = np.empty(1024, np.int64), np.zeros(episodes, np.int64), 0
    for episode in range(episodes):
        state = _pick(start_totals, 0, states, random.random())
        while lengths[episode] < steps and state < states:
            at = min(lengths[episode], last_step) * states + state
            row = plan_row[_pick(plan_totals, plan_start[at], plan_start[at + 1], random.random())]
            outcome = _pick(outcome_totals, rows.start[row], rows.start[row + 1], random.random())
            if filled == len(outcomes):
                outcomes = np.concatenate((outcomes, outcomes))
            outcomes[filled] = outcome
            filled += 1
            lengths[episode] += 1
            state = int(rows.next_state[outcome])
    return outcomes[:filled], lengths

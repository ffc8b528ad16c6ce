"""The log's own frequencies as a model, with the slopes of a policy's value in each of them."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_drrl.logs.log import END, MISSING, NO_ACTION, Log
from bayes_drrl.logs.missing import impute, propensity_weights
from bayes_drrl.logs.tally import tally
from bayes_drrl.planning.chain import Chain
from bayes_drrl.planning.loops import Loops
from bayes_drrl.problem.layout import Choices, Layout
from bayes_drrl.problem.rows import Rows
from bayes_drrl.problem.selection import Selection
from bayes_drrl.problem.timing import ALMOST_ONE, Timing
from bayes_drrl.support.arrays import (
    Floats,
    Ints,
    joint_key,
    look_up,
    number_keys,
    owners,
    starts_from_lengths,
    starts_of_runs,
)
from bayes_drrl.validation.context import Context
from bayes_drrl.validation.sample import Sample
from bayes_drrl.validation.sweeps import merged, over_horizon, slopes_of


class World(NamedTuple):
    """One candidate for the truth: the probabilities of outcomes, of practice and of the start."""

    rows: Rows
    outcome: Floats
    practice: Floats
    start: Floats


class Appraisal(NamedTuple):
    """A policy's return in a world, and how it moves with that world's probabilities.

    Attributes:
        values: Of each node, at the first step.
        visits: The discounted occupancy of each row.
        advised: The part of it that the policy chose, and did not leave to practice.
        ahead: For each outcome, its row's occupancy times the discounted value of what follows.
        practice: The slope of the return in the share that practice gives to each row.
    """

    value: float
    values: Floats
    visits: Floats
    advised: Floats
    ahead: Floats
    practice: Floats

    def minus(self, other: "Appraisal | None") -> "Appraisal":
        """Of the difference between two policies."""
        if other is None:
            return self
        return Appraisal(*(own - theirs for own, theirs in zip(self, other, strict=True)))  # type: ignore[operator]


class EmpiricalModel:
    """The maximum-likelihood model. A node is a state in a context, and has a row for each action.

    Each row ends in two outcomes that were not logged, which a bound may aim wherever it likes.
    Each node ends in a blind row, for all actions never logged there. For an estimate, that row
    does what is typical of the log, and so does a line whose row never showed a next state.

    Attributes:
        lines: Those of the sample that lie within the horizon, with their `row` and `weight`.
        counts: Of every outcome.
        group: Of each node: its step where that is in the context, else 0.
    """

    def __init__(self, sample: Sample, context: Context) -> None:
        self.sample, self.context, log = sample, context, sample.log
        timing, states = sample.timing, len(log.states)
        log = _with_earlier_propensities(log, sample.logged, context.lags)
        now, then, target = context.now[sample.source], context.then[sample.source], log.next_state
        self.lines: Ints = np.arange(len(log), dtype=np.int32)
        step: Ints = np.zeros(len(log), np.int64)
        if context.is_step:
            assert log.step is not None
            self.lines = np.flatnonzero(log.step < timing.steps)
            step, target = log.step, np.where(log.step == timing.steps - 1, END, target)
            log = replace(log, next_state=target).take(self.lines)
            now, then, step = now[self.lines], then[self.lines], step[self.lines]
        self.steps = timing.steps if timing.is_finite and not context.is_step else 0
        self.discount, self._width = timing.contraction, len(log.actions) + 3

        here = joint_key(now, log.state, states)
        pair = number_keys(joint_key(here, log.action + 1, self._width))[1]
        self.weight = propensity_weights(log, pair)
        self.filled = filled = impute(replace(log, count=log.count * self.weight), pair)
        goes_on = filled.next_state >= 0
        there = joint_key(then[filled.source], filled.next_state, states)[goes_on]
        origin, start = self._starts(here, log.step, log.count)
        keys, node = number_keys(np.concatenate([here, there, origin]))
        self.node, arrival, origin = np.split(node, [len(here), len(here) + len(there)])
        self.nodes, self.state = len(keys), keys % states
        self.start_counts = np.bincount(origin, start, self.nodes)
        self.group = np.zeros(self.nodes, np.int64)
        if context.is_step:
            self.group[arrival], self.group[self.node] = step[filled.source][goes_on] + 1, step
        reached = np.where(filled.next_state == END, self.nodes, self.nodes + 1)
        reached[goes_on] = arrival
        self.node = self.node.copy()
        del here, there, pair, node, arrival, origin, now, then

        blind = np.arange(self.nodes) * self._width + self._width - 1
        self._keys, row = number_keys(
            np.append(joint_key(self.node, log.action + 1, self._width), blind)
        )
        self.row, self.blind = row[: len(log)], row[len(log) :]
        self.row_node, self.action = self._keys // self._width, self._keys % self._width - 1
        self.count, self.reward, self._target = log.count, log.reward, log.next_state
        self._lay_out(reached, (log.count * self.weight)[filled.source] * filled.share)
        self.practice_counts = np.bincount(self.row, sample.practice[self.lines], len(self._keys))
        self.node_start = np.append(0, self.blind + 1)
        is_left = np.add.reduceat(self.practice_counts, self.node_start[:-1]) > 0
        self.practice_counts[self.blind[~is_left]] = 1.0
        total = np.add.reduceat(self.practice_counts, self.node_start[:-1])
        self.world = World(
            self.rows,
            self.rows.normalised(self.counts),
            self.practice_counts / total[self.row_node],
            self.start_counts / self.start_counts.sum(),
        )

    def _starts(self, here: Ints, step: Ints | None, count: Floats) -> tuple[Ints, Floats]:
        """Each state's share of the start, spread over the contexts that episodes began in."""
        start, state = self.sample.start, here % len(self.sample.start)
        if not self.context.names:
            return np.flatnonzero(start), start[start > 0]
        is_first = np.ones(len(here), bool) if step is None else step == 0
        begun = np.bincount(state, count * is_first, len(start)) > 0
        weight = count * (is_first | (~begun[state] & (not self.context.is_step)))
        total = np.bincount(state, weight, len(start))
        lines, bare = np.flatnonzero(weight * start[state]), np.flatnonzero(start * (total == 0))
        share = weight[lines] * (start / total.clip(1e-300))[state[lines]]
        return np.append(here[lines], bare), np.append(share, start[bare])

    def _lay_out(self, reached: Ints, count: Floats) -> None:
        source, size = self.filled.source, len(self._keys)
        row, reward, group = self.row[source], self.reward[source], self.group[self.row_node]
        logged = tally(row, reached, reward, count)
        # What is typical of each group: its commonest arrival, and its mean reward.
        groups = int(self.group.max()) + 1
        width, step = self.nodes + 2, group[logged.row]
        cells, cell = number_keys(joint_key(step, logged.next_state, width))
        often = np.argsort(np.bincount(cell, logged.count * (logged.next_state <= self.nodes)))
        typical = np.full(groups, self.nodes)
        typical[cells[often] // width] = np.minimum(cells[often] % width, self.nodes)
        usual = np.bincount(step, logged.count * logged.reward, groups)
        usual = usual / np.bincount(step, logged.count, groups).clip(1e-300)

        lengths = np.bincount(logged.row, minlength=size)
        lengths[self.blind] = 1
        start = starts_from_lengths(lengths + 2)
        is_logged = np.ones(start[-1], bool)
        is_logged[start[1:] - 1] = is_logged[start[1:] - 2] = is_logged[start[self.blind]] = False
        self.logged, owner = np.flatnonzero(is_logged), owners(start)
        target, paid, self.counts = typical[group][owner], usual[group][owner], np.zeros(start[-1])
        self.lost = self.logged[logged.next_state > self.nodes]
        target[self.logged[logged.next_state <= self.nodes]] = logged.next_state[
            logged.next_state <= self.nodes
        ]
        paid[self.logged], self.counts[self.logged] = logged.reward, logged.count
        self.counts[start[self.blind]] = 1e-9
        self.rows, self.owner = Rows(start, target.astype(np.uint32), paid), owner
        runs = starts_of_runs(logged.row, logged.next_state)[:-1]
        self.outcome = self.logged[runs].astype(np.int32)[
            number_keys(joint_key(row, reached, width))[1]
        ]

    def under(self, timing: Timing) -> "EmpiricalModel":
        """The same frequencies, for a discount with no horizon."""
        other = copy(self)
        other.steps, other.discount = 0, timing.contraction
        return other

    @cached_property
    def totals(self) -> Floats:
        """The count of each row."""
        return self.rows.total(self.counts)

    def select(self, chances: Selection) -> Selection:
        """From the chances of actions in states, those of rows in nodes."""
        states = len(self.sample.log.states)
        last = chances.lines // states - 1
        step = np.arange(min(self.steps, last + 1) or 1)[:, None] + self.group
        taken = chances.take((np.minimum(step, last) * states + self.state).ravel())
        node = taken.line % self.nodes
        row = look_up(self._keys, joint_key(node, taken.index + 1, self._width))
        # A step with no choice is the same under every policy.
        fallback = np.where(self._is_forced, self.blind - 1, self.blind)
        return taken._replace(index=np.where(row < 0, fallback[node], row))

    @cached_property
    def _is_forced(self) -> Floats:
        return (np.diff(self.node_start) == 2) & (self.action[self.node_start[:-1]] == NO_ACTION)

    @cached_property
    def _layout(self) -> Layout:
        nodes, choices = pd.RangeIndex(self.nodes), Choices(self.node_start, self.action)
        return Layout(nodes, self.sample.log.actions, choices, self.rows)

    def appraise(self, advice: Selection, world: World | None = None) -> Appraisal:
        """Of the policy that follows `advice`, and practice where that leaves a share open."""
        rows, chance, share, start = world or self.world
        policy = (advice, Selection(self.node_start, np.arange(len(share)), share))
        if self.steps:
            values, occupancy = over_horizon(
                rows, chance, *policy, start, self.discount, self.steps
            )
        else:
            mix = merged(*policy)
            chain = Chain.of(replace(self._layout, rows=rows), mix, chance[None], self.discount)
            gain = mix.average(rows.total(chance * rows.reward))
            if self.discount == ALMOST_ONE:  # Any value would do for a loop that pays nothing.
                chain = chain.stopped_at(Loops.of_chain(chain, gain != 0).resting)
            values = np.append(chain.totals(gain, None, 1e-9)[0], 0.0)[None]
            occupancy = chain.occupancy(start, 1e-9)
        slopes = slopes_of(rows, chance, *policy, values, occupancy, self.discount)
        return Appraisal(float((start * values[0, :-1]).sum()), values[0, :-1], *slopes)

    def worth(self, appraisal: Appraisal) -> Floats:
        """For each line: its row's occupancy times the reward and the value of what followed."""
        ahead = appraisal.ahead[self.outcome]
        if len(ahead) > len(self.row):
            ahead = np.bincount(self.filled.source, self.filled.share * ahead)
        return appraisal.visits[self.row] * self.reward + ahead

    def unweighted_worth(self, appraisal: Appraisal, ahead: Floats) -> Floats:
        """`worth` with no occupancy, given what follows each outcome."""
        return self.worth(appraisal._replace(visits=np.ones(self.rows.size), ahead=ahead))

    def donated(self, appraisal: Appraisal) -> Floats:
        """How the next state of each line, lent to lines that miss theirs, moves their `worth`."""
        stratum, target = self.filled.stratum, self._target
        lent, lines = np.zeros(len(target)), np.flatnonzero((stratum >= 0) & (target >= 0))
        if len(lines):
            mass, size = self.count * self.weight, stratum.max() + 1
            ahead = (self.worth(appraisal) - appraisal.visits[self.row] * self.reward)[lines]
            given, donors = stratum[lines], np.bincount(stratum[lines], mass[lines], size)
            takers = np.bincount(stratum[target == MISSING], mass[target == MISSING], size)
            usual = np.bincount(given, mass[lines] * ahead)[given] / donors[given]
            lent[lines] = takers[given] / donors[given] * (ahead - usual)
        return lent


def _with_earlier_propensities(log: Log, logged: int, lags: int) -> Log:
    """Where the state holds earlier actions, the logger's chance of them must be undone too."""
    if log.propensity is None or not lags:
        return log
    joint, before = log.propensity.copy(), np.arange(logged)
    for _ in range(lags):
        before = np.where(before >= 0, log.previous[before], -1)
        joint[:logged] *= np.where(
            before >= 0, log.propensity[before], log.propensity[:logged].mean()
        )
    return replace(log, propensity=joint)

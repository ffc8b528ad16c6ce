"""Bounds by each episode's doubly robust score (Jiang and Li, 2016)."""

from functools import cached_property

import numpy as np
import pandas as pd

from bayes_drrl.logs.log import END, NO_ACTION
from bayes_drrl.logs.missing import reward_strata
from bayes_drrl.problem.selection import Selection
from bayes_drrl.support.arrays import Floats, Ints, joint_key, look_up, number_keys
from bayes_drrl.validation.by_model import ByModel
from bayes_drrl.validation.likelihood import budget, least_likely
from bayes_drrl.validation.route import Route, freedom_of

FEWEST_EFFECTIVE = 30  # Episodes, for their mean score to be about normal.
_FULL_CELL = 20  # The mean number of decisions from which a propensity is estimated.


class ByEpisode(Route):
    """A score is the model's value of the start, plus its errors along the episode.

    Each error is weighted by how much likelier the policy is than the logger to have acted so far
    as the episode did, and by the inverse chance that the record lasted so long. The mean is right
    if those chances are, whatever the model.
    """

    def __init__(self, modelled: ByModel, propensity: Floats | None) -> None:
        self._modelled, self.model = modelled, modelled.model
        sample = self.model.sample
        self._own = np.flatnonzero(self.model.lines < sample.logged)
        self._lines = self.model.lines[self._own]
        self._log = log = sample.log.take(self._lines)
        assert log.step is not None
        self._step, self._is_first = log.step, log.step == 0
        self._episode = (np.cumsum(self._is_first) - 1).clip(0)
        self._is_logged = propensity is not None
        self._propensity = self._estimated() if propensity is None else propensity[self._lines]

    @property
    def method(self) -> str:
        source = "logged" if self._is_logged else "estimated"
        return f"the episodes' doubly robust scores, with {source} propensities"

    def _estimated(self) -> Floats:
        """Each action's share in its node, given as much of the step before as the log can bear."""
        log, before, cell = self._log, self._log.previous, self.model.node[self._own]
        is_high = log.reward > np.median(log.reward)
        for mark in (log.action + 1, is_high * 1, log.state):
            part = np.where(before >= 0, mark[before] + 1, 0)
            cells, finer = number_keys(joint_key(cell, part, int(part.max()) + 1))
            cell = finer if _FULL_CELL * len(cells) <= len(log) else cell
        pair = number_keys(joint_key(cell, log.action + 1, len(log.actions) + 1))[1]
        return np.bincount(pair, log.count)[pair] / np.bincount(cell, log.count)[cell]

    @cached_property
    def _lasting(self) -> Floats:
        """The inverse chance that the record went on into each line; 0 after a gap."""
        log, before = self._log, self._log.previous
        is_over = (log.next_state == END) | (self._step == self._step.max())
        stays = np.append(before[1:] >= 0, False)
        stratum = reward_strata(self.model.row[self._own], log.reward, log.count)
        at_risk, stayed = (np.bincount(stratum, log.count * each) for each in (~is_over, stays))
        inverse = (at_risk / stayed.clip(1e-300))[stratum]
        return np.where(before >= 0, inverse[before], self._is_first)

    def _lines_in(self, policy: Selection) -> Ints:
        states = len(self._log.states)
        return np.minimum(self._step, policy.lines // states - 1) * states + self._log.state

    def weights(self, policy: Selection) -> Floats:
        """The cumulative importance weight of each line."""
        log, line = self._log, self._lines_in(policy)
        width = len(log.actions) + 2
        keys = joint_key(policy.line, policy.index + 1, width)
        order = np.argsort(keys)
        entry = look_up(keys[order], joint_key(line, log.action + 1, width))
        left = (1 - np.bincount(policy.line, policy.share, policy.lines).round(9))[line]
        ratio = np.append(policy.share[order], 0.0)[entry] / self._propensity + left
        ratio = np.where(log.action == NO_ACTION, 1.0, ratio) * self._lasting
        return pd.Series(ratio).groupby(np.cumsum(log.previous < 0)).cumprod().to_numpy()

    def effective_size(self, policy: Selection) -> float:
        """The least, over the steps, of Kish's number of episodes that the weights leave."""
        weight = self.weights(policy)
        # An episode that has ended keeps its last weight.
        ends, steps = self._log.next_state == END, int(self._step.max()) + 1
        sums = []
        for power in (1, 2):
            mass = self._log.count * weight**power
            over = np.cumsum(np.bincount(self._step[ends] + 1, mass[ends], steps + 1))[:steps]
            sums.append(np.bincount(self._step, mass, steps) + over)
        return float((sums[0] ** 2 / sums[1].clip(1e-300)).min())

    def rare_switches(self, policy: Selection) -> float:
        """How often in an episode the policy follows an action by one that hardly ever followed it.

        No weights can stand for those episodes, as in a trial where few patients leave their arm.
        """
        log, width = self._log, len(self._log.actions) + 2
        lines = np.flatnonzero(log.previous >= 0)
        before, taken = log.previous[lines], policy.take(self._lines_in(policy)[lines])
        arriving = self.weights(policy)[before] * (self._lasting * log.count)[lines]
        last, then = log.action[before] + 1, log.action[lines] + 1
        earlier, later = last[taken.line], taken.index + 1
        pairs, seen = np.unique(joint_key(last, then, width), return_counts=True)
        seen = np.append(seen, 0)[look_up(pairs, joint_key(earlier, later, width))]
        # Among many actions, some pairs are rare by chance.
        expected = np.bincount(last)[earlier] * np.bincount(then, minlength=width)[later]
        is_rare = (seen < FEWEST_EFFECTIVE) & (expected >= (5 * seen + _FULL_CELL) * len(lines))
        return float(arriving[taken.line] @ (taken.share * is_rare) / self._counts.sum())

    def scores(self, policy: Selection) -> Floats:
        """One for each episode."""
        model, own = self.model, self._own
        advice = model.select(policy)
        appraisal = model.appraise(advice)
        ahead = model.discount * np.append(appraisal.values, 0.0)[model.rows.next_state]
        q = model.rows.total(model.world.outcome * (model.rows.reward + ahead))
        plain = appraisal._replace(visits=np.ones(len(q)), ahead=ahead)
        followed = (model.worth(plain) + model.donated(plain))[own]
        # Where practice goes on, the action is part of what is random.
        node = model.node[own]
        is_advised = np.bincount(advice.line, advice.share, model.nodes)[node] > 0.5
        expected = np.where(is_advised, q[model.row[own]], appraisal.values[node])
        errors = self.weights(policy) * model.sample.timing.discount**self._step
        errors *= followed - expected
        return appraisal.values[node[self._is_first]] + np.bincount(self._episode, errors)

    @cached_property
    def _counts(self) -> Floats:
        return self._log.count[self._is_first]

    @cached_property
    def _units(self) -> Ints:
        unit = self.model.sample.unit
        assert unit is not None
        return unit[self._lines[self._is_first]]

    def estimate(self, policy: Selection) -> float:
        return float(np.average(self.scores(policy), weights=self._counts))

    def bound(self, policy: Selection, baseline: Selection | None, tail: float, sign: int) -> float:
        scores = sign * (self.scores(policy) - (0 if baseline is None else self.scores(baseline)))
        counts, units = self._counts, self._units
        error = scores - np.average(scores, weights=counts)
        totals, freedom = np.bincount(units, counts * error), freedom_of(np.bincount(units, counts))
        variance = float(totals @ totals)
        design_effect = (
            variance / float(counts @ error**2 + 1e-300) * (freedom + 1) / max(freedom, 1)
        )
        least, sample = scores.min(), self.model.sample
        if sample.reward_range is not None:
            ends = (
                sign
                * np.array(sample.reward_range)
                * min(sample.timing.duration(), self._step.max() + 1)
            )
            least = min(least, min(ends.min(), 0) - (baseline is not None) * max(ends.max(), 0))
        scores, counts = np.append(scores, least), np.append(counts, 0.0)
        start = np.array([0, len(scores)])
        chance = least_likely(start, counts, scores, budget(tail, design_effect, freedom))
        return float(sign * chance @ scores)

    def flattery(self, policy: Selection) -> Floats:
        scores, effect = self.scores(policy), np.zeros(self.model.sample.logged)
        error = scores - np.average(scores, weights=self._counts)
        effect[self._lines[self._is_first]] = error / self._counts.sum()
        return effect

"""Bounds by the model's profile likelihood, where the state is Markov."""

from functools import cached_property

import numpy as np

from bayes_drrl.logs.log import NO_ACTION
from bayes_drrl.problem.rows import Rows
from bayes_drrl.problem.selection import Selection
from bayes_drrl.support.arrays import Floats, Ints, joint_key, number_keys
from bayes_drrl.validation.empirical import Appraisal, EmpiricalModel, World
from bayes_drrl.validation.likelihood import budget, least_likely
from bayes_drrl.validation.route import Route, freedom_of

_MOST_ROUNDS, _ACCURACY = 30, 0.01


class ByModel(Route):
    """The least return over all models whose likelihood is near enough to the greatest.

    It is found by the Frank–Wolfe method. Nothing is linearised, so sticky states and long episodes
    need no special care. A row may also move mass to the worst outcome logged anywhere.
    """

    def __init__(self, model: EmpiricalModel) -> None:
        self.model = model
        self._known: dict[int, tuple[Selection, Selection, Appraisal]] = {}

    @property
    def method(self) -> str:
        names = self.model.context.names
        added = f", with {' and '.join(names)} added to the state" * bool(names)
        return f"the model's profile likelihood{added}"

    def appraised(self, policy: Selection) -> tuple[Selection, Appraisal]:
        """The policy's rows, and its appraisal in the log's own frequencies."""
        if id(policy) not in self._known:
            advice = self.model.select(policy)
            self._known[id(policy)] = policy, advice, self.model.appraise(advice)
        return self._known[id(policy)][1:]

    def estimate(self, policy: Selection) -> float:
        return self.appraised(policy)[1].value

    def blind_share(self, policy: Selection) -> tuple[float, int]:
        """The share of its decisions that take an action never logged there, and mostly where."""
        appraisal, model = self.appraised(policy)[1], self.model
        blind = appraisal.advised[model.blind] * (model.world.practice[model.blind] == 0)
        return blind.sum() / appraisal.visits.sum(), int(blind.argmax())

    def bound(self, policy: Selection, baseline: Selection | None, tail: float, sign: int) -> float:
        model = self.model
        advice, own = self.appraised(policy)
        rival, other = (None, None) if baseline is None else self.appraised(baseline)
        figure = own.minus(other)
        allowed = budget(tail, *self._design_effect(figure))

        def appraise(world: World) -> Appraisal:
            return model.appraise(advice, world).minus(rival and model.appraise(rival, world))

        rows = self._aimed(own.values, (other or own).values, sign * figure.visits)
        world, centre = model.world._replace(rows=rows), figure.value
        figure, counts, start = appraise(world), *self._likelihood
        cuts = np.cumsum([len(world.outcome), len(world.practice)])
        present = np.concatenate([world.outcome, world.practice, world.start[self._origins]])
        for _ in range(_MOST_ROUNDS):
            slope = sign * self._slope(figure, rows)
            move = least_likely(start, counts, slope, allowed) - present
            left = (move * slope).sum()  # BLAS's threads would spin on cores that others need.
            if -left <= _ACCURACY * abs(figure.value - centre) + 1e-12 * abs(centre):
                break
            for length in (1.0, 0.5, 0.2, 0.05):
                outcome, practice, begun = np.split(present + length * move, cuts)
                first = world.start.copy()
                first[self._origins] = begun
                trial = appraise(World(rows, outcome, practice, first))
                if sign * (trial.value - figure.value) < 0.25 * length * left:
                    break
            else:
                break
            figure, present = trial, present + length * move
        # What the slope still promises is charged too, so that stopping early is safe.
        return figure.value + sign * min(left, 0.0)

    @cached_property
    def _origins(self) -> Ints:
        return np.flatnonzero(self.model.start_counts * self.model.sample.is_estimated)

    @cached_property
    def _likelihood(self) -> tuple[Floats, Ints]:
        """The counts of outcomes, of practice's actions and of starts, as rows end to end."""
        model = self.model
        counts = np.concatenate(
            [model.counts, model.practice_counts, model.start_counts[self._origins]]
        )
        start = np.append(model.rows.start[:-1], len(model.counts) + model.node_start)
        return counts, np.append(start, len(counts)) if len(self._origins) else start

    def _slope(self, figure: Appraisal, rows: Rows) -> Floats:
        model = self.model
        # Practice takes no action that was never logged: those tie with its node's worst.
        practice = figure.practice * (is_taken := model.practice_counts > 0)
        mean = np.add.reduceat(practice * model.world.practice, model.node_start[:-1])
        practice = np.where(is_taken, practice, mean[model.row_node])
        outcome = figure.visits[model.owner] * rows.reward + figure.ahead
        return np.concatenate([outcome, practice, figure.values[self._origins]])

    def _aimed(self, low: Floats, high: Floats, visits: Floats) -> Rows:
        """With each row's spare outcomes the worst logged under values `low`, and the best under
        `high`. A next state that is not known is whichever of them harms the figure."""
        model, (start, target, reward) = self.model, self.model.rows
        target, reward = target.copy(), reward.copy()
        group, stated = model.group[model.row_node], model.sample.reward_range
        logged_group = group[model.owner[model.logged]]
        firsts = np.flatnonzero(np.diff(logged_group, prepend=-1))
        place = np.searchsorted(logged_group[firsts], group).clip(max=len(firsts) - 1)
        for side, values, spare in ((0, low, start[1:] - 2), (1, -high, start[1:] - 1)):
            ahead = model.discount * np.append(values, 0.0)[model.rows.next_state[model.logged]]
            paid = model.rows.reward[model.logged] * (1 - 2 * side) * (stated is None)
            extreme = model.logged[_least_of_runs(paid + ahead, firsts)][place]
            target[spare] = model.rows.next_state[extreme]
            reward[spare] = model.rows.reward[extreme] if stated is None else stated[side]
            lost = model.lost[(visits[model.owner[model.lost]] < 0) == side]
            furthest = model.logged[_least_of_runs(ahead, firsts)]
            target[lost] = model.rows.next_state[furthest[place[model.owner[lost]]]]
            if model.context.is_step:  # An action never tried at a step may pay as at any other.
                target[spare[model.blind]] = model.rows.next_state[furthest[place[model.blind]]]
                if stated is None:
                    reward[spare[model.blind]] = paid.min() * (1 - 2 * side)
        return Rows(start, target, reward)

    @cached_property
    def _concentration(self) -> Floats:
        """The chance that two transitions of a row are from one unit: its leverage."""
        model, mass = self.model, self.model.count * self.model.weight
        if model.sample.unit is None:
            squares = np.bincount(model.row, mass * model.weight, len(model.totals))
        else:
            row, cell = self._cells
            squares = np.bincount(row, np.bincount(cell, mass) ** 2, len(model.totals))
        return (squares / model.totals**2).clip(max=1)

    @cached_property
    def _cells(self) -> tuple[Ints, Ints]:
        """The row of each (row, unit) that was logged, and which of those each line is in."""
        unit = self.model.sample.unit
        assert unit is not None
        width = int(unit.max()) + 1
        cells, cell = number_keys(joint_key(self.model.row, unit[self._source], width))
        return (cells // width).astype(np.int32), cell

    @cached_property
    def _correlation(self) -> float:
        """Between two outcomes of one row and one unit (the intraclass correlation)."""
        model, (row, cell) = self.model, self._cells
        practice = model.appraise(model.select(model.sample.chances(None)))
        ahead = model.discount * np.append(practice.values, 0.0)[model.rows.next_state]
        worth, mass = model.unweighted_worth(practice, ahead), model.count * model.weight
        error = (
            worth
            - (np.bincount(model.row, mass * worth, len(model.totals)) / model.totals)[model.row]
        )
        total, squares = (np.bincount(cell, mass * error**power) for power in (1, 2))
        pairs = (np.bincount(cell, mass) - 1).clip(0) @ (squares * (self._inflation[row] > 0))
        shared = (total**2 * self._inflation[row] - squares) @ (self._inflation[row] > 0)
        return float(np.clip(shared / pairs, 0, 1)) if pairs > 0 else 0.0

    @cached_property
    def _source(self) -> Ints:
        return self.model.sample.source[self.model.lines]

    @cached_property
    def _inflation(self) -> Floats:
        """What undoes the shrinking of residuals around a row's own mean; 0 for a lone unit."""
        return np.where(self._concentration < 0.99, 1 / (1 - self._concentration).clip(0.01), 0.0)

    def _residuals(self, figure: Appraisal) -> Floats:
        model = self.model
        worth = model.worth(figure)
        mean = np.bincount(model.row, model.count * model.weight * worth, len(model.totals))
        return (worth - (mean / model.totals)[model.row]) / model.totals[model.row]

    def _design_effect(self, figure: Appraisal) -> tuple[float, float]:
        """The estimate's variance over the likelihood's own, and its degrees of freedom."""
        model, sample, row = self.model, self.model.sample, self.model.row
        residual, count = self._residuals(figure), model.count
        squares = np.bincount(row, count * model.weight * residual**2, len(model.totals))
        effect = residual + model.donated(figure) / model.totals[row]
        effect *= model.weight * np.sqrt(self._inflation[row])
        # Practice and the start are estimates too.
        habit, node = sample.practice[model.lines] / count, model.node
        decisions = np.add.reduceat(model.practice_counts, model.node_start[:-1])
        usual = np.add.reduceat(figure.practice * model.world.practice, model.node_start[:-1])
        choice = habit * (figure.practice[row] - usual[node]) / decisions[node]
        begun = (figure.values - figure.value) / model.start_counts.sum() * sample.is_estimated
        apart = model.start_counts @ begun**2
        unbiased = squares @ (model.totals / (model.totals - 1).clip(1))
        if not (assumed := unbiased + count @ choice**2 + apart) > 0:
            return 1.0, np.inf
        effect += choice
        if sample.log.episode is not None and sample.log.step is not None:
            is_first = (sample.log.step[model.lines] == 0) & (model.lines < sample.logged)
            effect, apart = effect + is_first * begun[node], 0.0
        if sample.unit is None:
            return (count @ effect**2 + apart) / assumed, np.inf
        unit = sample.unit[self._source]
        totals = np.bincount(unit, count * effect)
        variance = totals @ totals + apart
        if (lone := squares * (self._inflation == 0)).any():
            # A row that only one unit has is taken to differ between units as the others do.
            variance += lone @ (1 + (model.totals - 1).clip(0) * self._correlation)
        # Rows that are thin get their due from the likelihood, so they set no unit above the rest.
        say = np.abs(figure.visits) / (model.totals + np.median(model.totals[row]))
        return variance / assumed, freedom_of(np.bincount(unit, count * say[row]))

    def flattery(self, policy: Selection) -> Floats:
        model, appraisal = self.model, self.appraised(policy)[1]
        chosen = appraisal.advised / appraisal.visits.clip(1e-300) * self._inflation
        effect = self._residuals(appraisal) * model.weight * chosen[model.row]
        return np.bincount(self._source, effect, model.sample.logged)

    def exposure(self, policy: Selection, kept: Floats) -> tuple[float, float]:
        model, size = self.model, len(self.model.totals)
        whole = np.bincount(model.row, model.count, size).clip(1e-300)
        share = (np.bincount(model.row, kept[self._source], size) / whole).clip(0, 1)
        error = self.appraised(policy)[1].advised * np.sqrt(share / whole.clip(1))
        return 4 * float(error @ ((1 - share) * self._inflation)), error @ (self._inflation > 0)

    def unchecked_luck(self, policy: Selection) -> float:
        """A choice that rests on one unit is credited with no more than its node's practice."""
        model, appraisal = self.model, self.appraised(policy)[1]
        ahead = model.discount * np.append(appraisal.values, 0.0)
        q = model.rows.total(model.world.outcome * model.rows.values(ahead))
        usual = np.add.reduceat(q * model.world.practice, model.node_start[:-1])[model.row_node]
        is_lone = (self._inflation == 0) & (model.totals > 1e-6) & (model.action != NO_ACTION)
        return max(float((appraisal.advised * is_lone) @ (q - usual)), 0.0)


def _least_of_runs(values: Floats, firsts: Ints) -> Ints:
    """The place of the least value in each run."""
    lengths = np.diff(firsts, append=len(values))
    places = np.flatnonzero(values == np.repeat(np.minimum.reduceat(values, firsts), lengths))
    return places[np.searchsorted(places, firsts)]

"""An empirical-Bayes prior, by which rows learn from each other."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayes_drrl.criteria.charged import Charged
from bayes_drrl.learning.advantages import Regressors, shrink, tilt
from bayes_drrl.learning.arrivals import Arrivals
from bayes_drrl.learning.donors import DONORS, borrow
from bayes_drrl.logs.log import NO_ACTION, Log
from bayes_drrl.planning.evaluator import Evaluator
from bayes_drrl.planning.solve import Problem
from bayes_drrl.posteriors.dirichlet import DirichletPosterior
from bayes_drrl.priors.priors import DirichletRows, Prior
from bayes_drrl.problem.rows import sums
from bayes_drrl.problem.selection import Selection
from bayes_drrl.problem.timing import Timing
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats, Ints, owners

_MOST_ACTIONS = 32  # Rarer ones share a coefficient.
_ON_TRUST = 8  # Visits' worth of other actions' next states, beyond what the log shows they share.
_MOST_COLUMNS = 4  # Of the state, since each costs a coefficient for every action.


@dataclass(frozen=True)
class Pooled(Prior):
    """Learn from the log what its rows share, and give each row that as its prior.

    Two things are learnt. *Donors*: which other rows foresee a row's next states, such as those of
    the state's other actions, or of neighbouring states with the same move. *Advantages*: how an
    action's value within its state follows from those, from the action, and from how often the
    logger chose it. The result is a Dirichlet posterior, whose `findings` say what was shared.

    This is empirical Bayes. The prior's strengths follow Minka (2000), and the shrinkage of values
    Fay and Herriot (1979).

    Args:
        discount: Of the values that advantages are measured in. `validate` gives its own.
        pseudo_count: Of the unseen outcome, as for `Cautious`.

    Example:
        >>> findings = bd.fit(log, bd.Pooled(discount=0.9)).findings
    """

    discount: float = 0.95
    pseudo_count: float = 0.25

    def __post_init__(self) -> None:
        checks.number("discount", self.discount, 0, 1)
        checks.number("pseudo_count", self.pseudo_count)

    def imagine(self, log: Log, state: Ints, action: Ints) -> None:
        return None

    def refine(self, alone: DirichletRows) -> DirichletRows:
        return pool(DirichletPosterior.of(alone), Timing(self.discount).pace).posterior


class Pooling(NamedTuple):
    """Pooled rows, and what a cautious planner needs to know of them.

    Attributes:
        deviation: The standard deviation of each row's outcome values.
        evidence: Its visits, with those that other states lend it.
        practice: The value of each state under the behaviour policy.
    """

    posterior: DirichletPosterior
    deviation: Floats
    evidence: Floats
    practice: Floats

    @property
    def charge(self) -> Floats:
        """What to take off each row for being less tried than the best-tried of its state.

        It is the second-order term of an empirical Bernstein bound, so it fades fast.
        """
        layout, thinness = self.posterior.layout, 1 / (self.evidence + 0.25)
        least = np.minimum.reduceat(thinness, layout.choices.start[:-1])[layout.choice_state]
        return self.deviation * (thinness - least)


def pool(alone: DirichletPosterior, discount: float) -> Pooling:
    """Pool in the values of practice, plan, and pool again in the values of that plan."""
    layout, timing = alone.layout, Timing(discount)
    if not alone.counts[layout.rows.next_state <= layout.end].any():
        nothing = np.zeros(layout.rows.size)
        return Pooling(alone, nothing, nothing, np.zeros(layout.end))
    visits, every = layout.rows.total(alone.counts) + 1e-9, np.arange(layout.rows.size)
    share = visits / np.bincount(layout.choice_state, visits)[layout.choice_state]
    evaluator = Evaluator(alone, Selection(layout.choices.start, every, share), timing, every)
    practice = evaluator.values(evaluator.mean)[0, 0]
    pooler = _Pooler(alone, practice)
    first = pooler.pooled(discount * practice)
    planned = Problem(first.posterior, timing, tol=1e-3).solve(Charged(first.charge)).values[0]
    del first
    return pooler.pooled(discount * planned)


class _Pooler:
    """The part of pooling that is the same whatever the values."""

    def __init__(self, alone: DirichletPosterior, practice: Floats) -> None:
        self.arrivals = arrivals = Arrivals(alone)
        self.layout = layout = alone.layout
        self.state, self.visits = layout.choice_state, arrivals.visits
        self.borrowed = borrow(
            layout, arrivals.row, arrivals.target, arrivals.count, arrivals.kinds
        )
        self.taker = owners(self.borrowed.start).astype(np.int32)
        self.tried = np.flatnonzero((self.visits > 0) & (layout.choices.action != NO_ACTION))
        self.practice = practice

    def _lent(self, values: Floats) -> Floats:
        return sums(self.borrowed.start, values)

    def pooled(self, ahead: Floats) -> Pooling:
        """With advantages measured in these discounted values of the states."""
        arrivals, borrowed, state, visits = self.arrivals, self.borrowed, self.state, self.visits
        worth = arrivals.pay + np.append(ahead, np.zeros(arrivals.kinds))
        own, lent, tried = worth[arrivals.target], worth[borrowed.target], self.tried
        earned, strength = arrivals.total(own), self._lent(borrowed.far)
        centre = (earned + self._lent(borrowed.far * lent)) / (visits + strength).clip(1e-300)
        squares = arrivals.total((own - centre[arrivals.row]) ** 2)
        squares += self._lent(borrowed.far * (lent - centre[self.taker]) ** 2)
        moving = arrivals.moderated(squares, visits + strength)
        variance, mean = moving + arrivals.noise, earned / visits.clip(1e-300)

        change, level, habit = np.full(len(visits), np.nan), np.zeros(len(visits)), 0.0
        if len(tried) > np.count_nonzero(np.diff(state[tried])) + 1:
            usual = np.bincount(state, earned) / np.bincount(state, visits).clip(1e-300)
            foreseen = self._lent(borrowed.far * (lent - usual[state[self.taker]])) / (strength + 1)
            # A dear action often does more, so totals are shrunk. An exact reward is also evidence.
            regressors = self._regressors(foreseen, arrivals.row_pay * (not arrivals.is_noisy))
            figure = (mean + arrivals.row_pay)[tried]
            scale = arrivals.relative_variance(variance + (mean - usual[state]) ** 2)
            noise = variance[tried] / visits[tried]
            shrunk = shrink(figure, noise, scale[tried], state[tried], regressors)
            change[tried], habit = shrunk.mean - figure, shrunk.coefficients[0] * shrunk.is_clear[0]
            # The state's other actions show its level but for their noise, and their own effects.
            others = (np.bincount(state, visits)[state] - visits).clip(1e-100)
            effects = 1 + (np.bincount(state, visits**2)[state] - visits**2).clip(0) / others**2
            level = variance / (shrunk.spread * scale * effects + variance / others + 1e-300)
        # Actions of like value may lead to unlike places, and a loop would magnify the difference.
        weight = np.minimum(level, borrowed.strength[:, :2].sum(axis=1) + _ON_TRUST)
        prior = borrowed.far + weight[self.taker] * borrowed.sibling
        total = self._lent(prior)
        if arrivals.is_noisy:  # Borrowed next states say nothing of a row's own reward.
            error = moving / (visits + total + 1e-9) + arrivals.noise / (visits + level + 1e-9)
            kept = ((variance / error.clip(1e-300) - visits) / total.clip(1e-300)).clip(0, 1)
            prior, total = prior * kept[self.taker], total * kept
        # The prior carries the whole change, so that logged outcomes stay as they were.
        wanted = change * (1 + visits / total.clip(1e-6))
        by_reward = np.nan_to_num(wanted) * arrivals.noise / variance.clip(1e-300)
        tilt(borrowed.start, prior, lent, mean + wanted - by_reward)
        reach = 3 * np.sqrt(arrivals.noise)
        by_reward = by_reward.clip(-reach, reach)
        # Donors whose outcomes all lie to one side cannot be tilted that far: they weigh less.
        pull = self._lent(prior * lent) / total.clip(1e-300) + by_reward - mean
        most = (change * np.sign(pull)).clip(0) + np.sqrt(variance / (visits + total + 1e-9)) / 4
        excess = total * (np.abs(pull) - most)
        is_far = excess > visits * most
        prior *= np.divide(visits * most, excess, np.ones(len(total)), where=is_far)[self.taker]
        pay = arrivals.row_pay + by_reward
        posterior = arrivals.with_prior(self.taker, borrowed.target, prior, pay)
        posterior = replace(posterior, findings=self._findings(level, habit))
        return Pooling(posterior, np.sqrt(variance), visits + strength, self.practice)

    def _regressors(self, foreseen: Floats, paid: Floats) -> Regressors:
        """How often the logger chose it, what donors foresee, its reward, the action, and the
        action times the state's value under practice, and times its rank in each column."""
        action, visits = self.layout.choices.action[self.tried], self.visits[self.tried]
        rank = np.argsort(np.argsort(-np.bincount(action, visits))).clip(max=_MOST_ACTIONS)
        width, state = int(rank.max()) + 1, self.state[self.tried]
        scale = np.abs(self.practice).max()
        terms = [np.log(visits), *(_standard(each[self.tried], scale) for each in (foreseen, paid))]
        states = self.layout.states
        places = states.codes[:_MOST_COLUMNS] if states.nlevels > 1 else [np.arange(len(states))]
        by_action = [np.ones(len(state)), _standard(self.practice[state], scale)]
        by_action += [_standard(place[state], 1) for place in places]
        column = [0 * action + at for at in range(3)]
        column += [3 + at * width + rank[action] for at in range(len(by_action))]
        family = np.repeat(np.arange(len(column)), [1, 1, 1] + [width] * len(by_action))
        return Regressors(np.column_stack(column), np.column_stack(terms + by_action), family)

    def _findings(self, level: Floats, habit: float) -> tuple[str, ...]:
        visits = self.visits
        shared = dict(zip(DONORS, np.average(self.borrowed.strength, 0, visits), strict=True))
        shared["a state's actions are of like value"] = np.median(level[visits > 0])
        ranked = sorted(shared.items(), key=lambda item: -item[1])
        found = [f"{text}, worth {size:,.0f} visits" for text, size in ranked if size >= 1.5]
        better = "better" if habit > 0 else "worse"
        found += [f"actions that the logger chose more often are {better}"] * bool(habit)
        return tuple(found or ["rows share nothing that the log can show"])


def _standard(values: Floats, scale: float) -> Floats:
    """With mean 0 and variance 1; or all 0, if they differ by no more than rounding."""
    spread = values.std()
    return (values - values.mean()) / spread if spread > 1e-9 * scale else 0 * values

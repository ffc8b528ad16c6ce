"""Plan on the early folds of a log, score on the next, and bound the average."""

from collections.abc import Callable, Hashable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_drrl.assessment.folds import FOLDS, Deal
from bayes_drrl.assessment.influence import Fitted, Influence, Setting, influence
from bayes_drrl.assessment.lower_bound import lower_bound
from bayes_drrl.assessment.markov import MarkovCheck, check_markov
from bayes_drrl.assessment.plans import Plan, as_plan
from bayes_drrl.data.log import END, Log
from bayes_drrl.planning.episodic import EndlessError
from bayes_drrl.planning.solution import Solution
from bayes_drrl.posteriors.fit import refit
from bayes_drrl.posteriors.mixer import Mixer
from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.support.arrays import Array
from bayes_drrl.support.executors import spread

_SCORED = range(3, FOLDS)
# Some of the allowed chance of failure is kept back for the estimate's second-order error.
_SPENT = 0.8
_BANDS = 30


@dataclass(frozen=True, eq=False)
class Scorer:
    """The scoring of one method on one dealt log.

    Attributes:
        whole: The posterior of the whole log, if the planner's is the default one, which can score.
    """

    planner: Callable[[Log], Solution]
    whole: Posterior | None
    dealt: Deal
    mixer: Mixer | None
    setting: Setting

    def score_all(self, executor: Executor | None) -> list[tuple[Solution, Influence]]:
        """Each fold's policy and its score; none if some part of the log is too thin to plan on."""
        if len(np.unique(self.dealt.fold)) < FOLDS:
            return []
        try:
            if executor is not None or len(self.dealt.log) > 20_000:
                return spread(self._score, _SCORED, executor, "Validating")
            return [self._score(fold) for fold in _SCORED]  # Threads would only fight for Python.
        except EndlessError:
            return []

    def bounds(
        self, influences: list[Influence], start_is_estimated: bool, delta: float
    ) -> tuple[float, float, float, float, float]:
        """The estimate and lower bound of the return, those of the gain, and the misfit."""
        logged = self._earned() if start_is_estimated else None
        logged, delta = logged or self._logged, _SPENT * delta
        gains = [
            Influence(
                own.value - logged.value,
                own.effect - logged.effect[self.dealt.lines(fold)],
                min(own.worst, -logged.best),
                np.nan,
                own.forfeit,
            )
            for fold, own in zip(_SCORED, influences, strict=True)
        ]
        estimate, lower = self._bound(influences, start_is_estimated, delta)
        gain, gain_lower = self._bound(gains, start_is_estimated, delta)
        stretch = self._stretch(influences, lower)
        lower, gain_lower = lower - stretch, gain_lower - stretch
        # Counts may come from trajectories, whose visits depend on their outcomes. Dealing them
        # then corrects a bias that was never there, so stay below the whole log's own value.
        plain = np.mean([each.plain for each in influences])
        excess = max(estimate - plain, 0.0) * (not self.dealt.by_episode)
        rounding = 1e-8 * np.abs(logged.value).max()  # Noise from the solver is no gain.
        gain_lower = min(gain_lower - excess, 0.0) if gain <= rounding else gain_lower - excess
        misfit = self._misfit(influences, influences)
        gain_lower -= max(misfit, self._misfit(gains, influences))
        return estimate - excess, lower - excess - misfit, gain - excess, gain_lower, misfit

    def _stretch(self, influences: list[Influence], lower: float) -> float:
        """What is lost if episodes last longer than the model has it.

        A policy that was chosen for episodes which happened to end soon meets more residuals than
        were counted, so its correction and its margin both grow.
        """
        setting, log = self.setting, self.dealt.log
        pace, unlucky = np.mean([each.pace for each in influences], axis=0)
        ends = log.count[log.next_state == END].sum() * self.dealt.share_from(_SCORED[0])
        slowest = 1 / setting.duration(0)
        if not ends or pace <= slowest:
            return 0.0
        unlucky = slowest + max(unlucky - slowest, 0.0) / (1 + 2 / np.sqrt(ends))
        level = np.mean([setting.initial @ each.value for each in influences])
        return max(pace / max(unlucky, pace / 3) - 1, 0.0) * max(level - lower, 0.0)

    def _misfit(self, influences: list[Influence], valued_by: list[Influence]) -> float:
        """What features that are too coarse may have added to the return.

        Where they fit, the residuals of states of like value cancel, action by action. What does
        not cancel, beyond noise, shows a model whose occupancy cannot be trusted either. Twice
        that amount is charged: once for the visits that it counts, and once for those it misses.
        """
        if self.mixer is None:
            return 0.0
        log, lines = self.dealt.log, np.concatenate([self.dealt.lines(fold) for fold in _SCORED])
        effect, count = np.concatenate([each.effect for each in influences]), log.count[lines]
        value = np.mean([each.value for each in valued_by], axis=0)[log.state[lines]]
        band = np.searchsorted(np.quantile(value, np.linspace(0, 1, _BANDS + 1)[1:-1]), value)
        cell = band * len(log.actions) + log.action[lines]
        noise = np.sqrt(np.bincount(cell, count * effect**2))
        excess = (np.abs(np.bincount(cell, count * effect)) - 2.5 * noise).clip(min=0).sum()
        return float(2 * excess / self.dealt.share_from(_SCORED[0]))

    def _earned(self) -> Influence | None:
        """What the episodes earned, if all ran their course: true however actions were chosen."""
        log, horizon, units = self.dealt.log, self.setting.horizon, self.dealt.units
        if horizon is None or not self.dealt.by_episode or log.step is None or log.episode is None:
            return None
        steps = np.bincount(log.episode, log.count * (log.step < horizon))
        ended = np.bincount(log.episode, log.next_state == END) > 0
        if (log.count != 1).any() or not (ended | (steps == horizon)).all():
            return None
        effect = np.where(log.step < horizon, self.setting.discount**log.step * log.reward, 0.0)
        best = self._logged.best
        return Influence(np.zeros(len(log.states)), effect / units, np.nan, best, 0.0)

    def check_markov(self, log: Log, model: Posterior) -> MarkovCheck:
        """On the undealt `log`, with outcomes valued as under the logged policy."""
        return check_markov(log, model, self._logged.value, self.setting.discount)

    def _bound(
        self, influences: list[Influence], start_is_estimated: bool, delta: float
    ) -> tuple[float, float]:
        dealt, log = self.dealt, self.dealt.log
        starts = log.start_counts if start_is_estimated else None
        scores, counts, worst = [], [], []
        for fold, (value, effect, least, *_) in zip(_SCORED, influences, strict=True):
            lines, level = self.dealt.lines(fold), self.setting.initial @ value
            if starts is not None and dealt.by_episode and log.step is not None:
                is_first = log.step[lines] == 0
                effect = effect + is_first * (value[log.state[lines]] - level) / starts.sum()
                least = min(least, (value.min() - level) / starts.sum())
            score, count = dealt.per_unit(lines, effect)
            scores.append(level + score)
            counts.append(count)
            # One more unit, with one worst outcome in it.
            worst.append(level + dealt.units * least + dealt.by_episode * score.min())
        score, count = np.concatenate(scores), np.concatenate(counts)
        estimate = float(np.average(score, weights=count))
        forfeit = float(np.mean([each.forfeit for each in influences]))
        if starts is None or dealt.by_episode:
            return estimate, lower_bound(score, count, np.mean(worst), delta) - forfeit
        value = np.mean([each.value for each in influences], axis=0)
        start = lower_bound(value[starts > 0], starts[starts > 0], value.min(), delta / 2)
        shortfall = self.setting.initial @ value - start
        return estimate, lower_bound(score, count, np.mean(worst), delta / 2) - shortfall - forfeit

    def _score(self, fold: int) -> tuple[Solution, Influence]:
        seen = self.dealt.log.take(self.dealt.fold < fold)
        solution = self.planner(seen)
        model = solution.model if self.whole else self._plain_model(seen, solution)
        full = self.whole or self._plain_model(self.dealt.log, solution)
        part, whole = (Fitted(each, as_plan(solution, each.layout)) for each in (model, full))
        return solution, influence(part, whole, self.dealt, fold, self.setting)

    def _plain_model(self, seen: Log, solution: Solution) -> Posterior:
        if self.mixer is not None:
            return refit(seen, features=self.mixer.features, payoffs=self.mixer.payoffs)
        # An action that the policy takes with no evidence must be valued as the unseen outcome.
        layout = solution.model.layout
        allowed: dict[Hashable, list[Hashable]] = {}
        chosen = np.unique(solution.choices)
        chosen = chosen[layout.choices.action[chosen] >= 0]
        states, actions = layout.choice_state[chosen], layout.choices.action[chosen]
        for state, action in zip(layout.states[states], layout.actions[actions], strict=True):
            allowed.setdefault(state, []).append(action)
        return refit(seen, allowed=allowed)

    @cached_property
    def _logged(self) -> Influence:
        """The logged policy as a chain with one action. It chose nothing, so it uses every fold."""
        log = self.dealt.log
        log = replace(log, actions=pd.Index([0]), action=np.zeros_like(log.action))
        model = refit(log, features=None if self.mixer is None else partial(_blend, self.mixer))
        plan = Plan.of_choices(model.layout, model.layout.choices.start[None, :-1])
        fitted = Fitted(model, plan)
        return influence(fitted, fitted, self.dealt._replace(log=log), None, self.setting)


def _blend(mixer: Mixer, states: Array, actions: Array) -> sparse.csr_array:
    """Features of the state alone: the mean of those of its actions."""
    choices, mixing = replace(mixer, informed=None)(states)
    learnt = len(mixer.actions) - len(mixer.payoffs)
    parts = (
        np.full(len(choices.action), 1 / learnt),
        np.arange(len(choices.action)),
        choices.start,
    )
    return sparse.csr_array(parts) @ mixing.weights

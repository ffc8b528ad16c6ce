"""Let the log decide which way of scoring is valid. A check that fails changes the method."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bayes_drrl.logs.log import END
from bayes_drrl.problem.selection import Selection
from bayes_drrl.support.arrays import Floats
from bayes_drrl.validation.by_episode import FEWEST_EFFECTIVE, ByEpisode
from bayes_drrl.validation.by_model import ByModel
from bayes_drrl.validation.checks import LEVEL, Check, strongest
from bayes_drrl.validation.context import Context
from bayes_drrl.validation.empirical import EmpiricalModel
from bayes_drrl.validation.route import Route
from bayes_drrl.validation.sample import Sample
from bayes_drrl.validation.symptoms import MOMENTS, Symptoms

_FULL_ROW = 20  # With so many transitions a row, a further context costs next to nothing.
_STRATA = 8  # As many remove 98% of the bias of a linear trend (Cochran, 1968).
MOST_BLIND = 0.01  # Below this share of decisions, unlogged actions just get the worst outcome.


def periods_of(context: Context) -> int:
    """At least how many it splits the log into."""
    return _STRATA if "the period" in context.names else 1


class Diagnosis:
    """The checks of one sample, and the route that they leave for a policy.

    Attributes:
        plain: The route by the state alone.
        obstacle: Set by `route`, where none is valid: the cause, and what would help.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample, self.log, self.obstacle = sample, sample.logged_lines, ""
        self.plain = ByModel(EmpiricalModel(sample, Context.none(len(self.log))))
        self.symptoms = Symptoms(self.plain.model)

    @property
    def checks(self) -> tuple[Check, ...]:
        """All of them."""
        return self.markov, self.symptoms.steps, self.symptoms.earnings, self.symptoms.drift

    @property
    def periods(self) -> int:
        """At least how many the log is split into."""
        return periods_of(self._timed)

    @cached_property
    def markov(self) -> Check:
        """Whether earlier actions, or the previous reward or state, predict the outcome."""
        subject = "the past predicts the outcome, so that the state leaves something out"
        return strongest(subject, *self._memories)

    @cached_property
    def _memories(self) -> tuple[Check, ...]:
        """Of the previous action, reward and state, and of older actions."""
        symptoms, context = self.symptoms, self._timed
        action = symptoms.memory(context, 1, symptoms.taken)
        if self.log.propensity is not None:  # Weights undo all else that the state hides.
            return action, Check(""), Check(""), symptoms.memory(context, 3, symptoms.taken)
        hidden = (symptoms.memory(context, 1, [mark]) for mark in (self.log.reward, symptoms.value))
        return action, *hidden, symptoms.memory(context, 2, symptoms.doses)

    def route(self, policies: Sequence[Selection], propensity: Floats | None) -> Route:
        """By the model if nothing contradicts it; else by episodes; else with history added."""
        sample, context = self.sample, self._timed
        if self._extrapolates:
            self.obstacle = (
                "Outcomes still change with the step where the records stop, and most of the "
                "return comes later. Use a horizon that the log covers, or add what changes "
                "to the state."
            )
        is_whole = sample.covers_horizon or not (sample.timing.is_finite or sample.earned is None)
        has_episodes = sample.is_estimated and not (self.log.episode is None or sample.unit is None)
        switches = False
        if (self.markov.failed or propensity is not None) and is_whole and has_episodes:
            by_step = self._dated(self._by_step) if sample.covers_horizon else context
            episodes = ByEpisode(self._modelled(by_step), propensity)
            is_ample = min(map(episodes.effective_size, policies)) >= FEWEST_EFFECTIVE
            switches = max(map(episodes.rare_switches, policies)) > MOST_BLIND
            if is_ample and not switches:
                return episodes
        if self.markov.failed:
            context = self._with_history(context, switches)
        return self._modelled(context)

    def _modelled(self, context: Context) -> ByModel:
        return ByModel(EmpiricalModel(self.sample, context)) if context.names else self.plain

    @property
    def _by_step(self) -> Context:
        step = self.log.step
        assert step is not None
        return Context(step, step + 1, ("the step",), is_step=True)

    @cached_property
    def _timed(self) -> Context:
        """The context that the step and the date call for."""
        log, symptoms, context = self.log, self.symptoms, Context.none(len(self.log))
        step_matters = symptoms.steps.failed or symptoms.earnings.failed
        if log.step is not None and self.sample.covers_horizon:
            counts = log.step < self.sample.timing.steps
            rows = np.count_nonzero(np.bincount(symptoms.rows_in(self._by_step)[counts]))
            _, practice, turns = symptoms.drifts
            rows *= _STRATA * turns if practice.failed else 1  # Periods are then needed more.
            if step_matters or log.count[counts].sum() >= _FULL_ROW * rows:
                context = self._by_step
        elif log.step is not None and step_matters:
            step = np.minimum([log.step, log.step + 1], log.step.max())
            stage = np.ceil(np.log2(1.0 + step)).astype(np.int64)
            # Where practice changes with the step too, the step is a confounder.
            stage += symptoms.habits.failed * (step * _STRATA // (log.step.max() + 1))
            context = context.joined(stage[0], stage[1], "the stage of the episode")
        return self._dated(context)

    def _dated(self, context: Context) -> Context:
        """With periods, where practice drifts, if outcomes may too or periods cost little."""
        outcomes, practice, turns = self.symptoms.drifts
        if self.symptoms.moment is None or not practice.failed:
            return context
        rows = int(self.symptoms.rows_in(context).max()) + 1
        affordable = max(int(self.log.transitions / (_FULL_ROW * rows)), _STRATA)
        periods = min(_STRATA * turns, affordable, MOMENTS)
        period = self.symptoms.moment * periods // MOMENTS
        dated = context.joined(period, period, "the period")
        filled = self.symptoms.rows_in(dated).max() + 1
        is_cheap = 0.95 * rows * periods <= filled <= self.log.transitions / _FULL_ROW
        return dated if outcomes.p_value < 5 * LEVEL or is_cheap else context

    @property
    def _extrapolates(self) -> bool:
        """Whether the steps that matter most lie past a trend that the log does not see end."""
        log, timing = self.log, self.sample.timing
        if log.step is None or log.step.max() + 1 >= (timing.horizon or np.inf):
            return False
        logged = int(log.step.max()) + 1
        going_on = log.count[(log.step == logged - 1) & (log.next_state != END)].sum()
        later = going_on / log.count[log.step == 0].sum() * timing.discount**logged
        later *= timing.duration(logged) if later else 0.0
        earlier = log.count @ timing.discount**log.step / log.count[log.step == 0].sum()
        return later > earlier and self.symptoms.steps.failed and self.symptoms.late_steps.failed

    def _with_history(self, context: Context, switches: bool) -> Context:
        """Where a policy `switches` as the log seldom does, the last action may matter unseen."""
        log, before, symptoms = self.log, self.log.previous, self.symptoms
        action, reward, state, older = (check.p_value < LEVEL for check in self._memories)
        if reward:
            usual = np.bincount(symptoms.row, log.reward) / np.bincount(symptoms.row).clip(1)
            surprise = log.reward - usual[symptoms.row]
            if np.ptp(surprise) > 1e-9 * np.ptp(log.reward):
                context = context.remembering(1 * (surprise > 0), before, "the last reward")
            else:  # It is known from the state and action, so one of them matters.
                state |= not action
        if state:
            remembered = context.remembering(log.state, before, "the last state")
            if log.transitions < _FULL_ROW * (symptoms.rows_in(remembered).max() + 1):
                move = np.sign(symptoms.worth - symptoms.value).astype(np.int64) + 1
                remembered = context.remembering(move, before, "the direction of the last move")
            context = remembered
        if not (action or older or switches):
            return context
        context = context.remembering(log.action + 1, before, "the last action")
        if symptoms.memory(context, 2, symptoms.taken).failed:
            earlier = np.where(before >= 0, log.action[before] + 1, 0)
            context = context.remembering(earlier, before, "the action before that")
        marks = symptoms.taken + (symptoms.doses if log.propensity is None else [])
        # A stricter level, since this alone costs the whole promise.
        if symptoms.memory(context, 3, marks).p_value < LEVEL / 10:
            self.obstacle = (
                "Actions of three and more steps ago predict outcomes, and the episodes are too "
                "long or too few to score without a Markov state. Add to the state what those "
                "actions build up, or use a shorter horizon."
            )
        return context._replace(lags=1 + ("the action before that" in context.names))

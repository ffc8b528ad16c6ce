"""The questions that follow a promise, answered in words for the command and the page alike."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from bayes_drrl.learning.recommended import RECOMMENDED
from bayes_drrl.learning.rules import RuleSolution
from bayes_drrl.logs.log import state_names
from bayes_drrl.questions.changes import Departures
from bayes_drrl.questions.more_data import MoreData, more_data
from bayes_drrl.questions.reliance import history_gain, importance
from bayes_drrl.questions.sensitivity import Sensitivity, sensitivity
from bayes_drrl.questions.spread import spread
from bayes_drrl.questions.strength import radius_from
from bayes_drrl.questions.subgroups import subgroups
from bayes_drrl.report.wording import name, share, tally
from bayes_drrl.support.errors import Error
from bayes_drrl.support.figures import figure, percent
from bayes_drrl.validation.promise import Promise

_MOST_LINES = 300_000  # On a longer log, the slower answers are given only when asked for.
_MOST_DURATION = 500  # Likewise for episodes that take more steps to draw.


class Answer(NamedTuple):
    """A heading, some sentences, and perhaps a table of text."""

    title: str
    sentences: list[str]
    table: pd.DataFrame | None = None


@dataclass(frozen=True, eq=False)
class Answers:
    """Each is None where the question does not arise.

    Attributes:
        by: The column of the state by which to give the promise.
    """

    promise: Promise
    by: str | None = None

    @cached_property
    def departures(self) -> Departures:
        return Departures.of(self.promise)

    @property
    def is_small(self) -> bool:
        """Whether side figures cost little."""
        promise = self.promise
        return len(promise.log) <= _MOST_LINES and promise.solution.timing.steps <= _MOST_DURATION

    @cached_property
    def sensitivity(self) -> Sensitivity | None:
        return (
            sensitivity(self.promise)
            if self.promise.improvement > 1e-9 * abs(self.promise.estimate)
            else None
        )

    @cached_property
    def subgroups(self) -> pd.DataFrame | None:
        return (
            None if self.by is None or self.promise.withheld else subgroups(self.promise, self.by)
        )

    @cached_property
    def more_data(self) -> MoreData | None:
        return more_data(self.promise) if self.sensitivity and not self.promise.shows_gain else None

    @cached_property
    def spread(self) -> pd.DataFrame | None:
        timing = self.promise.solution.timing
        if self.is_small and (timing.is_episodic or timing.duration() <= _MOST_DURATION):
            with suppress(Error):  # No promise was made, or episodes are endless.
                return spread(self.promise, episodes=4000)
        return None

    @cached_property
    def hidden_cause(self) -> list[str]:
        """What belongs beside any gain from a log without propensities."""
        found = self.sensitivity if self.promise.log.propensity is None else None
        return found.hidden_cause if found else []

    @cached_property
    def limits(self) -> list[str]:
        """What the policy keeps to."""
        use, forbid = self.promise.use, self.promise.limits.forbid
        return [str(use)] * bool(use) + ["It never takes a forbidden action."] * (
            forbid is not None
        )

    @cached_property
    def rule(self) -> list[str]:
        """What a readable rule gives up."""
        if not isinstance(solution := self.promise.solution, RuleSolution):
            return []
        return [
            f"In the planning model, the rule gives up {figure(solution.gives_up)} against a "
            f"policy of any shape{' and with no budget' * bool(self.promise.limits.budget)}."
        ]

    @cached_property
    def importance(self) -> pd.Series | None:
        solution = self.promise.solution
        # A table that was given says nothing of the cases that shuffling makes.
        is_general = isinstance(solution, RuleSolution) or not solution.is_held
        is_asked = is_general and self.is_small and solution.states.nlevels > 1
        return importance(self.promise) if is_asked else None

    @cached_property
    def columns(self) -> list[str]:
        """Which columns of the state the policy heeds."""
        if (found := self.importance) is None or not found.any():
            return []
        most = ", ".join(
            f"{name(key)} ({share(each)})" for key, each in found[found > 0][:4].items()
        )
        return [f"By the share of advice that changes when a column is shuffled, it reads {most}."]

    @cached_property
    def findings(self) -> list[str]:
        """What the model learnt."""
        found = getattr(self.promise.solution.model, "findings", ())
        return [f"Found in pooling the rows: {'; '.join(found)}."] * bool(found)

    @cached_property
    def further(self) -> list[Answer]:
        """In the order in which a reader decides."""
        found = (self._groups(), self._single_case(), self._shift(), self._history(), self._next())
        return [answer for answer in found if answer]

    def _groups(self) -> Answer | None:
        if (table := self.subgroups) is None:
            return None
        promise, gain = self.promise, "Saving" if self.promise.log.is_cost else "Gain"
        columns = {
            name(self.by): [name(each) for each in table.index],
            "Share": [share(each) for each in table["share"]],
            "Cost" if promise.log.is_cost else "Return": [
                promise.shown(each) for each in table["estimate"]
            ],
            gain: [figure(each) for each in table["improvement"]],
            f"{gain}, at least": [figure(each, down=True) for each in table["improvement_lower"]],
        }
        said = (
            f"A gain is shown for {(table['improvement_lower'] > 0).sum()} of the {len(table)} "
            f"groups, by where episodes start. The bounds hold together, with "
            f"{percent(promise.confidence)} confidence."
        )
        return Answer("Who gains", [said], pd.DataFrame(columns))

    def _single_case(self) -> Answer | None:
        if (table := self.spread) is None:
            return None
        promise, heads = (
            self.promise,
            {"5%": "Worst 1 in 20", "50%": "Median", "95%": "Best 1 in 20"},
        )
        rival = "Current practice" if promise.baseline is None else "The baseline"
        columns = {"Cost" if promise.log.is_cost else "Return": ["The policy", rival]}
        columns |= {
            head: [promise.shown(each) for each in table[key]] for key, head in heads.items()
        }
        if 0 < table["loss"].mean() < 0.995 and not promise.log.is_cost:
            columns["Chance below 0"] = [share(each) for each in table["loss"]]
        if (
            table.iloc[:, 1:4].stack().round(9).nunique() < 3
        ):  # All or nothing: the mean says it all.
            return None
        said = ["The promise is about the average. One episode varies about as follows."]
        if promise.luck > 0.1 * abs(promise.improvement):
            said.append(
                f"Luck in the log flatters the policy here by about {figure(promise.luck)}."
            )
        return Answer("How a single case can go", said, pd.DataFrame(columns))

    def _shift(self) -> Answer | None:
        if not (self.sensitivity and self.is_small):
            return None
        log, said = self.promise.log, self.sensitivity.world_shift
        groups = {"the clusters": None} if "cluster" in log.columns else {}
        groups |= {} if log.time is None else {"four periods of the log": 4}  # type: ignore[dict-item]
        for words, by in groups.items():
            with suppress(Error):  # No next states to compare, or none that recur.
                radius = radius_from(log, by)
                said = [
                    *said,
                    f"The furthest of {words} lies at {radius:.2g}, beyond sampling noise.",
                ]
        return Answer("If the world shifts", said)

    def _history(self) -> Answer | None:
        promise = self.promise
        is_free = (
            not (promise.limits or promise.withheld) and promise.solution.criterion == RECOMMENDED
        )
        # It costs a second promise, for a policy that is learnt in the same way.
        if not (
            promise.markov.failed
            and is_free
            and len(promise.log) <= _MOST_LINES / 10
            and self.is_small
        ):
            return None
        try:
            longer = history_gain(promise)
        except Error:  # Such as too many states for a table.
            return None
        said = "The step before predicts outcomes, but the log shows no gain from reading it."
        if longer.shows_gain:
            said = (
                f"A policy that also reads the step before would gain at least "
                f"{figure(longer.improvement_lower, down=True)} more. Ask for one with "
                f"--history 1, or history=1 in read_log."
            )
        return Answer("Would a longer memory help?", [said])

    def _next(self) -> Answer | None:
        if (advice := self.more_data) is None:
            return None
        if (where := advice.where.head(5)).empty:
            return Answer("What to collect next", [str(advice)])
        states = where[state_names(self.promise.log.states)].itertuples(index=False, name=None)
        columns = {
            "State": [name(each) for each in states],
            "Action to try": [name(each) for each in where["action"]],
            "Share of new decisions": [share(each) for each in where["share"]],
            "Logged so far": [tally(each) for each in where["logged"]],
        }
        said = [str(advice), "Trying these would settle it sooner."]
        return Answer("What to collect next", said, pd.DataFrame(columns))

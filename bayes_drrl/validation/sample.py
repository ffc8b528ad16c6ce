"""A log as policies are scored on it: discrete states, independent units, and a start."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayes_drrl.logs.log import END, LINES, NO_ACTION, Log
from bayes_drrl.problem.policy import Policy
from bayes_drrl.problem.selection import Selection
from bayes_drrl.problem.timing import Timing
from bayes_drrl.support.arrays import Floats, Ints, joint_key, number_keys
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables import labels


@dataclass(frozen=True, eq=False)
class Sample:
    """The evidence for a promise.

    Attributes:
        log: Its first `logged` lines are the user's, in their order. Any others are derived.
        source: For each line, the logged one that it is, or was derived from.
        practice: The weight of each line in the behaviour policy.
        start: The weight of each state at the start: the number of episodes, if it `is_estimated`.
        cell: Where the user's `states` were grouped, the share of each in its group.
        cell_of: Likewise, the group of each.
        reward_range: The least and the most that one step can pay, where the user knows them.
    """

    log: Log
    logged: int
    source: Ints
    practice: Floats
    timing: Timing
    start: Floats
    is_estimated: bool
    states: pd.Index
    cell: Selection | None = None
    cell_of: Ints | None = None
    reward_range: tuple[float, float] | None = None

    @classmethod
    def of(cls, log: Log, timing: Timing, reward_range: tuple[float, float] | None) -> "Sample":
        """The log as it stands."""
        if log.cluster is not None and "cluster" in log.columns and np.ptp(log.cluster) == 0:
            raise InputError(
                "The log has a single cluster, so nothing shows how clusters differ. Add others, "
                "or leave cluster out for a promise about this one alone."
            )
        counted = log.start_counts if timing.initial is None else None
        start = timing.start(log.states) if counted is None else counted
        lines, is_estimated = np.arange(len(log), dtype=np.int32), counted is not None
        parts = (len(log), lines, log.count, timing, start, is_estimated, log.states)
        sample = cls(log, *parts, reward_range=reward_range)
        if not sample.propensities_vary:
            return replace(sample, log=replace(log, propensity=None))
        # Weighting changes what an action earns, but not what practice earned.
        practice = replace(log, action=np.full(len(log), NO_ACTION), propensity=np.ones(len(log)))
        return replace(sample, practice=0 * log.count).extended(practice, lines, log.count)

    def extended(self, more: Log, source: Ints, practice: Floats) -> "Sample":
        """With further lines, derived from the logged ones `source`."""
        present = (name for name in LINES if getattr(self.log, name) is not None)
        joined = {name: np.append(getattr(self.log, name), getattr(more, name)) for name in present}
        return replace(
            self,
            log=replace(self.log, **joined),  # type: ignore[arg-type]
            source=np.append(self.source, source),
            practice=np.append(self.practice, practice),
        )

    @property
    def rewards(self) -> Floats:
        """The ends of the stated range, or else all that were logged."""
        return np.asarray(self.reward_range or self.log.reward)

    @cached_property
    def logged_lines(self) -> Log:
        """The log without the derived lines."""
        return self.log if len(self.log) == self.logged else self.log.take(np.arange(self.logged))

    @cached_property
    def propensities_vary(self) -> bool:
        """Whether the logger knew more than the state: its chances differ within a pair."""
        log = self.log
        if log.propensity is None:
            return False
        pair = number_keys(joint_key(log.state, log.action + 1, len(log.actions) + 1))[1]
        mean = np.bincount(pair, log.propensity) / np.bincount(pair)
        return bool(np.ptp(log.propensity - mean[pair]) > 1e-9 or len(mean) > len(log) / 2)

    @cached_property
    def unit(self) -> Ints | None:
        """The cluster or episode of each logged line; None where transitions must stand in."""
        given = self.log.episode if self.log.cluster is None else self.log.cluster
        if given is None or np.ptp(given) == 0:
            return None
        return pd.factorize(given[: self.logged], sort=True)[0].astype(np.int32)

    @property
    def unit_name(self) -> str:
        """What the independent units are."""
        if self.unit is None:
            return "transition"
        return "cluster" if "cluster" in self.log.columns else "episode"

    @cached_property
    def covers_horizon(self) -> bool:
        """Whether the logged steps are the problem's: they start as it does, and last as long."""
        log, horizon = self.log, self.timing.horizon
        if horizon is None or log.step is None or log.step.max() + 1 < horizon:
            return False
        begun = np.bincount(log.state[log.step == 0], minlength=len(log.states)) > 0
        return bool(self.start[~begun].sum() <= 0.01 * self.start.sum())

    @cached_property
    def earned(self) -> float | None:
        """The mean return of the episodes, if all ran their course from the problem's start."""
        log, timing = self.logged_lines, self.timing
        if not self.is_estimated or log.step is None or log.episode is None:
            return None
        counts = log.step < (timing.horizon or np.inf)
        is_last = np.append(log.previous[1:] < 0, True)
        is_over = (log.next_state == END) | (log.step + 1 >= (timing.horizon or np.inf))
        is_over |= timing.discount ** (log.step + 1.0) < 1e-6
        if (counts & ((is_last & ~is_over) | ((log.previous < 0) & (log.step > 0)))).any():
            return None
        weight = counts * log.count * timing.discount**log.step
        return float(weight @ log.reward / self.start.sum())

    def chances(self, policy: Policy | None) -> Selection:
        """Of the log's actions in its states. An empty line, or None, stands for practice."""
        if policy is None:
            return Selection.single(np.empty(0, np.int64)).take(np.full(len(self.log.states), -1))
        chances = policy.at(self.states)
        action = labels.find(self.log.actions, policy.actions)[chances.index]
        chances = chances._replace(index=np.where(action < 0, len(self.log.actions), action))
        if self.cell is None:
            return chances
        from scipy import sparse

        # A group acts as its states do on average.
        groups = self.cell.matrix(len(self.states))
        by_step = sparse.block_diag([groups] * policy.steps, format="csr")
        return Selection.of_matrix(by_step @ chances.matrix(len(self.log.actions) + 1))

"""Priors for Dirichlet rows. Each is a list of imagined transitions, with their counts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from bayes_drrl.logs.log import END, Log, state_names
from bayes_drrl.logs.meaning import ZERO_COUNT, log_of_table
from bayes_drrl.logs.read_log import refuse_empty
from bayes_drrl.logs.roles import DecisionTable, Roles
from bayes_drrl.problem.layout import Layout
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats, Ints
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables import labels
from bayes_drrl.tables.files import Source
from bayes_drrl.tables.spelling import is_padded


@dataclass(frozen=True, eq=False, repr=False)
class DirichletRows:
    """The parameters of independent Dirichlet rows.

    Attributes:
        concentration: Of every outcome: the prior's plus the count.
        counts: The part of `concentration` that was logged.
        episodes: How many logged episodes the start distribution rests on; 0 if not known.
        findings: What a prior that learns from the log found there, in words.
    """

    layout: Layout
    concentration: Floats
    counts: Floats
    episodes: float = 0.0
    findings: tuple[str, ...] = ()


class Prior(ABC):
    """What is believed before the log is seen.

    Attributes:
        pseudo_count: Of the unseen outcome, in rows of which the prior says nothing else.
        closed: Whether a logged transition must be among the imagined ones.
    """

    pseudo_count: float = 0.25
    closed: bool = False

    @abstractmethod
    def imagine(self, log: Log, state: Ints, action: Ints) -> Log | None:
        """Transitions for the allowed pairs of `log`, with a NaN reward where it is not known."""

    def refine(self, alone: DirichletRows) -> DirichletRows:
        """Where a prior learns from the log: its work on the rows that were fitted one by one."""
        return alone


@dataclass(frozen=True)
class Cautious(Prior):
    """The default: a row may also have one outcome that was never seen, and it is a bad one.

    A row's outcomes are those logged, with their counts, and an unseen outcome with this
    pseudo-count. It is worth as little as the worst outcome logged anywhere, so a rarely tried
    action never looks good for free. `Cautious(0)` gives the raw frequencies.
    """

    pseudo_count: float = 0.25

    def __post_init__(self) -> None:
        checks.number("pseudo_count", self.pseudo_count)

    def imagine(self, log: Log, state: Ints, action: Ints) -> None:
        return None


@dataclass(frozen=True, eq=False)
class Symmetric(Prior):
    """The same concentration on every next state of a stated support.

    Args:
        concentration: Of each possible next state.
        support: A function of a state and an action that lists the possible next states (None
            for the end of the episode); a table with the columns state, action and next_state,
            and optionally reward and terminated; or "all" for every state in the log. "all" lets
            a rarely tried action reach good states for free, so it promises too much.
    """

    concentration: float
    support: Literal["all"] | Callable[[Hashable, Hashable], Iterable[Hashable]] | Source
    closed = True

    def __post_init__(self) -> None:
        if checks.number("concentration", self.concentration) == 0:
            raise InputError("concentration must be above 0. For raw frequencies use Cautious(0).")

    def imagine(self, log: Log, state: Ints, action: Ints) -> Log:
        states = log.states
        if callable(self.support):
            pairs = zip(states[state].tolist(), log.actions[action].tolist(), strict=True)
            listed = [list(dict.fromkeys(self.support(*pair))) for pair in pairs]
            named = [label for successors in listed for label in successors]
            reached = [label for label in dict.fromkeys(named) if label is not None]
            states = labels.union(states, pd.Index(reached)) if reached else states
            lengths: int | list[int] = [len(successors) for successors in listed]
            state, next_state = labels.find(states, log.states)[state], labels.find(states, named)
            next_state[[label is None for label in named]] = END
        elif isinstance(self.support, str) and self.support == "all":
            targets = np.arange(END if (log.next_state == END).any() else 0, len(states))
            checks.fits_in_memory(
                f"A prior over {len(targets):,} next states for each of {len(state):,} rows",
                150 * len(targets) * len(state),
                "State a narrower support, or use the default prior.",
            )
            lengths, next_state = len(targets), np.tile(targets, len(state))
        else:
            return _read_imagined(self.support, log, self.concentration)
        unknown, weight = (np.full(len(next_state), fill) for fill in (np.nan, self.concentration))
        origin, taken = np.repeat(state, lengths), np.repeat(action, lengths)
        return Log(states, log.actions, origin, taken, unknown, next_state, weight.astype(float))


@dataclass(frozen=True, eq=False)
class Concentrations(Prior):
    """Your own concentrations, added to the logged counts.

    Args:
        table: The columns state, action, next_state and concentration, and optionally reward
            and terminated. The pairs in it are allowed even if they were never logged.
        pseudo_count: Rows that the table does not mention get the `Cautious` prior with this.
    """

    table: Source
    pseudo_count: float = 0.25

    def __post_init__(self) -> None:
        checks.number("pseudo_count", self.pseudo_count)

    def imagine(self, log: Log, state: Ints, action: Ints) -> Log:
        return _read_imagined(self.table, log, None)


def _read_imagined(source: Source, log: Log, concentration: float | None) -> Log:
    roles = Roles(state=state_names(log.states), count="concentration", reward_sd=0)
    unread = ("episode", "step", "truncated", "cost", "propensity", "cluster")
    names = [name for name in roles.wanted() if name not in unread]
    table = DecisionTable.read(source, [*names, *roles.state], verbatim=is_padded(log.states))
    table.refuse_empty("a prior needs at least one row")
    if not roles.next_state_columns(table):
        table.column("next_state")
    if concentration is not None:
        table = table.with_column("concentration", concentration)
    is_paid = table.find("reward") is not None
    imagined = log_of_table(table if is_paid else table.with_column("reward", 0.0), roles, log)
    refuse_empty(imagined, table.name)
    if imagined.missing or imagined.unused.keys() - {ZERO_COUNT}:
        raise InputError(f"{table.name}: every row of a prior needs a next state, or terminated.")
    return imagined if is_paid else replace(imagined, reward=np.full(len(imagined), np.nan))

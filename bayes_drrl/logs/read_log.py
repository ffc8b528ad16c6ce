"""Read a table of past decisions as a `Log`."""

import pyarrow as pa

from bayes_drrl.logs.history import with_history
from bayes_drrl.logs.log import Log
from bayes_drrl.logs.meaning import censor_study_end, log_of_table
from bayes_drrl.logs.roles import Columns, DecisionTable, Roles
from bayes_drrl.support import checks
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables.files import Source


def read_log(
    source: Source,
    *,
    state: Columns = "state",
    action: str = "action",
    reward: str = "reward",
    next_state: Columns = "next_state",
    terminated: str = "terminated",
    truncated: str = "truncated",
    episode: str = "episode",
    step: str = "step",
    count: str | None = None,
    cost: str | None = None,
    reward_sd: str | float | None = None,
    propensity: str | None = None,
    cluster: str | None = None,
    history: int = 0,
    verbatim: bool = False,
) -> Log:
    """Read a log from a file or a data frame. Each keyword names a column, by default its own.

    Printing the log says which column served which role, and what was left out.

    Args:
        source: A path, or a pandas, Polars or Arrow table.
        state: One column, or several that make up the state together.
        action: The action taken.
        reward: What it paid.
        next_state: Where it led. Without it, the state of the episode's next row is used.
        terminated: Optional. True where the episode ended, so that nothing more is earned.
        truncated: Optional. True where only the record ends.
        episode: Optional. The patient, machine or run that the row belongs to.
        step: Optional. A number or a date that orders the rows of an episode.
        count: Optional. How many times the row happened; "" to pass over a column of that name.
        cost: In place of `reward`. Values inside the library are rewards, as −cost.
        reward_sd: For lines that hold the mean of `count` rewards: their sample standard
            deviation, or 0 where rewards are exact.
        propensity: Optional. The chance that the behaviour policy gave to the action that it took.
        cluster: Optional. The clinic, school or fleet. Clusters are then the independent units.
        history: Add so many previous states and actions to the state.
        verbatim: Take every label as it stands. Then `a`, `A` and ` a` are three labels, and NA
            is never a missing value.

    Example:
        >>> visits = log.to_frame().rename(columns={"state": "wear", "episode": "machine"})
        >>> bd.read_log(visits, state="wear", episode="machine").size
        '6,000 transitions in 300 episodes, 10 states, 2 actions'
    """
    columns = (state, action, reward, next_state, terminated, truncated, episode, step, count)
    roles = Roles(*columns, cost, reward_sd, propensity, cluster)
    table = DecisionTable.read(source, roles.wanted(), verbatim=verbatim)
    table.refuse_empty("a log needs at least one row")
    log = censor_study_end(refuse_empty(log_of_table(table, roles), table.name))
    del table
    pa.default_memory_pool().release_unused()  # Arrow would keep it, where NumPy cannot use it.
    return with_history(log, history) if checks.whole("history", history, low=0) else log


def refuse_empty(log: Log, name: str) -> Log:
    """The log, if it has a decision."""
    if not len(log):
        account = "; ".join(f"{rows:,} {why}" for why, rows in log.unused.items())
        raise InputError(f"{name} is empty of transitions. Its rows: {account}.")
    return log

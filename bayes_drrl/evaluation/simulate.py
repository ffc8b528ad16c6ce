"""Make logs from a model whose truth is known."""

from dataclasses import replace

import numpy as np

from bayes_drrl.evaluation.simulator import Simulator
from bayes_drrl.logs.log import END, NO_ACTION, Log
from bayes_drrl.planning.evaluator import followable
from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.posteriors.posterior import generator
from bayes_drrl.problem.layout import Layout, PerRow
from bayes_drrl.problem.stated import Rule
from bayes_drrl.problem.timing import Initial, Timing
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats, Ints, owners
from bayes_drrl.support.errors import InputError
from bayes_drrl.support.multinomial import draw_counts

_STREAM = 11  # Apart from the streams of posterior draws, which may be given the same seed.


def simulate(
    model: MDP,
    policy: Rule | None = None,
    *,
    episodes: int,
    steps: int,
    seed: int = 0,
    initial: Initial | None = None,
) -> Log:
    """Run a policy, and log what happens. The log has all of the model's states and actions.

    Args:
        policy: Anything that `evaluate` takes. By default, every allowed action is equally likely.
        steps: An episode that has not ended by then is cut off.
        initial: As for `solve`. By default the model's own.
    """
    layout = _checked(model)
    episodes, steps = checks.whole("episodes", episodes), checks.whole("steps", steps)
    if not layout.can_end:
        size = 80 * episodes * steps
        checks.fits_in_memory("So long a log", size, "Use simulate_counts.")
    timing = Timing.of(layout.states, None, steps, initial)
    start = timing.start(layout.states, layout.initial)
    chances = layout.menu.selection if policy is None else followable(policy, layout, timing)[0]
    random = generator(checks.whole("seed", seed, low=0), _STREAM)
    drawn = Simulator.of(layout.rows, model.mean, chances, start).run(episodes, steps, random)
    outcomes, episode, step = drawn
    return log_of_outcomes(model, outcomes, np.ones(len(outcomes)), episode, step)


def simulate_counts(model: MDP, visits: PerRow, seed: int = 0) -> Log:
    """A table of counts, from trying each state-action pair a set number of times.

    Args:
        visits: One number for all pairs, one for each row, a (state, action) array, or a mapping.
    """
    layout = _checked(model)
    rows, wanted = layout.rows, layout.per_row("visits", visits)
    if not ((wanted >= 0) & (wanted == np.floor(wanted)) & (wanted < 2**62)).all():
        raise InputError("visits must be whole numbers of at least 0.")
    if not wanted.any():
        raise InputError("visits are all 0, which would leave the log empty.")
    random = generator(checks.whole("seed", seed, low=0), _STREAM)
    counts = draw_counts(rows.start, wanted, model.mean, random)
    return log_of_outcomes(model, np.flatnonzero(counts), counts[counts > 0])


def log_of_outcomes(
    model: MDP, outcomes: Ints, count: Floats, episode: Ints | None = None, step: Ints | None = None
) -> Log:
    """The log in which these outcomes of the model happened."""
    layout, rows = model.layout, model.layout.rows
    row, reached = owners(rows.start)[outcomes], rows.next_state[outcomes].astype(np.int64)
    state, action = layout.choice_state[row], layout.choices.action[row]
    # A state without actions ends the episode, as the step into it is then logged to do.
    is_final = np.append(layout.choices.action[layout.choices.start[:-1]] == NO_ACTION, True)
    reached[is_final[reached]] = END
    log = Log(layout.states, layout.actions, state, action, rows.reward[outcomes], reached, count)
    log = replace(log, episode=episode, step=step)
    return log.take(action != NO_ACTION) if is_final[:-1].any() else log


def _checked(model: MDP) -> Layout:
    if not isinstance(model, MDP):
        raise InputError(f"Only an MDP can be simulated, not a {type(model).__name__}.")
    layout = model.layout
    if layout.mixing is not None or model.mean[layout.rows.next_state == layout.unseen].any():
        raise InputError(
            "A model with latent factors or an unseen outcome cannot be simulated. Build one with "
            "MDP.from_arrays or read_mdp."
        )
    return layout

"""What a single episode may bring, as against the average that is promised."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes_drrl.evaluation.simulator import Simulator
from bayes_drrl.logs.log import END
from bayes_drrl.posteriors.posterior import generator
from bayes_drrl.problem.selection import Selection
from bayes_drrl.problem.timing import ALMOST_ONE
from bayes_drrl.questions.scored import Scored
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats
from bayes_drrl.support.errors import InputError
from bayes_drrl.support.figures import percent
from bayes_drrl.validation.by_episode import ByEpisode
from bayes_drrl.validation.promise import Promise

_NEGLIGIBLE, _MOST_STEPS, _AT_ONCE = 1e-4, 200_000, 2_000_000


def spread(
    promise: Promise,
    quantiles: Sequence[float] = (0.05, 0.5, 0.95),
    *,
    loss: float = 0.0,
    episodes: int = 10_000,
    seed: int = 0,
) -> pd.DataFrame:
    """The distribution of one episode's return, under the policy and under its baseline.

    Episodes are drawn from the logged transitions, with their own rewards. Where the promise was
    scored by episodes, the logged ones are reweighted instead, which keeps what lasts within each.
    These are estimates, with no bound and no allowance for luck.

    Args:
        loss: The column `loss` is the chance of a return below this. Returns are −cost.
        episodes: How many to draw.

    Example:
        >>> bd.spread(promise, quantiles=[0.05], loss=-30).columns.tolist()
        ['mean', '5%', 'loss']
    """
    scored, lines = Scored(promise), []
    levels = [checks.level("quantiles", each) for each in quantiles]
    for chances in (scored.policy, scored.baseline):
        if isinstance(scored.route, ByEpisode):
            returns, weight = _reweighted(scored, scored.route, chances)
        else:
            returns = _drawn(scored, chances, checks.whole("episodes", episodes), seed)
            weight = np.ones(len(returns))
        order, weight = np.argsort(returns), weight / weight.sum()
        cuts = returns[order][np.searchsorted(np.cumsum(weight[order])[:-1], levels)]
        lines.append([weight @ returns, *cuts, weight @ (returns < loss)])
    names = ["policy", "practice" if promise.baseline is None else "baseline"]
    return pd.DataFrame(lines, names, ["mean", *map(percent, levels), "loss"])


def _reweighted(scored: Scored, route: ByEpisode, chances: Selection) -> tuple[Floats, Floats]:
    """The episodes that ran their course, with their importance weights."""
    model, timing = scored.model, scored.sample.timing
    log = scored.sample.log.take(model.lines[model.lines < scored.sample.logged])
    assert log.step is not None
    episode, discount = np.cumsum(log.step == 0) - 1, timing.discount**log.step
    is_last = np.append(np.diff(episode) > 0, True)
    is_whole = is_last & (
        (log.next_state == END) | (log.step == log.step.max()) | (discount < _NEGLIGIBLE)
    )
    returns = np.bincount(episode, discount * log.reward)
    return returns[episode[is_whole]], (route.weights(chances) * log.count)[is_whole]


def _drawn(scored: Scored, chances: Selection, episodes: int, seed: int) -> Floats:
    model, (rows, outcome, practice, start) = scored.model, scored.world
    habit = Selection(model.node_start, np.arange(len(practice)), practice)
    simulator = Simulator.of(rows, outcome, model.select(chances).filled(habit), start)
    fading = int(np.log(_NEGLIGIBLE) / np.log(np.clip(model.discount, 1e-300, ALMOST_ONE))) + 2
    steps, random = min(model.steps or fading, fading, _MOST_STEPS + 1), generator(seed, 18)
    weights, returns = model.discount ** np.arange(steps), []
    for first in range(0, episodes, batch := max(_AT_ONCE // steps, 1)):
        drawn, episode, step = simulator.run(min(batch, episodes - first), steps, random)
        if step.max() == _MOST_STEPS:
            raise InputError(
                f"Some episodes last over {_MOST_STEPS:,} steps. Use a horizon or a discount."
            )
        returns.append(np.bincount(episode, weights[step] * rows.reward[drawn]))
    return np.concatenate(returns)

"""How well a posterior predicts the next states of a log."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_drrl.logs.log import END, Log, label_columns, require_log
from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.posteriors.posterior import Posterior, blocks, generator, require_posterior
from bayes_drrl.posteriors.to_arviz import as_dataset
from bayes_drrl.support import checks
from bayes_drrl.support.arrays import Floats, Ints, elements, owners, starts_of_runs
from bayes_drrl.support.checks import show
from bayes_drrl.support.errors import InputError
from bayes_drrl.support.multinomial import draw_counts
from bayes_drrl.tables import labels

if TYPE_CHECKING:
    import xarray as xr

_STREAM = 5


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveCheck:
    """A log beside logs that the posterior makes up, with the same visits to each pair.

    The discrepancy is Freeman and Tukey's, Σ (√count − √expected)² over next states.

    Attributes:
        observed: The log's discrepancy from each draw.
        replicated: That of a log simulated from the same draw.
        rows: For each logged pair, the worst explained first: its `visits`, how many of them the
            model calls `impossible`, and its own `p_value`.
    """

    observed: Floats
    replicated: Floats
    rows: pd.DataFrame

    @property
    def p_value(self) -> float:
        """The share of made-up logs that fit no better than the real one. Near 0 is bad."""
        if self.rows["impossible"].any():
            return 0.0
        return float(_no_better(self.replicated, self.observed).mean())

    def to_arviz(self) -> "xr.Dataset":
        """`observed` and `replicated`, over (chain, draw)."""
        return as_dataset({"observed": ((), self.observed), "replicated": ((), self.replicated)})

    def __repr__(self) -> str:
        return f"PredictiveCheck(p_value={self.p_value:.3g}, {len(self.rows):,} pairs)"


def predictive_check(
    posterior: Posterior, log: Log, *, draws: int = 500, seed: int = 0
) -> PredictiveCheck:
    """The posterior predictive check: could the model have made this log?

    Independent rows can fit any log that they were fitted to, so check those on another.
    """
    cells = _Cells.of(posterior, log)
    visits = np.add.reduceat(cells.count, cells.start[:-1])
    if (visits != np.round(visits)).any():
        raise InputError("A predictive check needs whole counts; the log has fractions.")
    source, count = posterior.source(checks.whole("draws", draws), seed)
    count = draws if isinstance(posterior, MDP) else count  # One model still makes many logs.
    totals, no_better = np.empty((2, count)), np.zeros(len(visits))
    for which in blocks(count, max(cells.merge.shape)):
        chance = cells.chances(source.draw(cells.rows, which, seed).probability)
        made_up = draw_counts(cells.start, visits, chance, generator(seed, _STREAM, which.start))
        expected = np.sqrt(chance * visits[owners(cells.start)])
        observed, replicated = (
            np.add.reduceat((np.sqrt(counts) - expected) ** 2, cells.start[:-1], axis=1)
            for counts in (cells.count, made_up)
        )
        totals[:, which] = observed.sum(axis=1), replicated.sum(axis=1)
        no_better += _no_better(replicated, observed).sum(axis=0)
    is_impossible = cells.mean(posterior) == 0
    impossible = np.add.reduceat(cells.count * is_impossible, cells.start[:-1])
    layout = posterior.layout
    columns = label_columns(layout.states, layout.choice_state[cells.choices]) | {
        "action": layout.action_labels(layout.choices.action[cells.choices]),
        "visits": visits,
        "impossible": impossible,
        "p_value": no_better / count * (impossible == 0),
    }
    rows = pd.DataFrame(columns).sort_values("p_value", kind="stable", ignore_index=True)
    return PredictiveCheck(totals[0], totals[1], rows)


def log_score(posterior: Posterior, log: Log) -> float:
    """The mean log chance that the posterior gives to a logged next state. Higher is better.

    Use it on held-out transitions, to choose between models. A row's unseen outcome is spread
    evenly over the next states that the row does not list.
    """
    cells = _Cells.of(posterior, log)
    layout, logged = posterior.layout, cells.count > 0
    unlisted = len(layout.states) + layout.can_end - (np.diff(cells.start) - 1)
    chance = cells.mean(posterior)
    chance[cells.start[1:] - 1] /= np.maximum(unlisted, 1)
    with np.errstate(divide="ignore"):
        return float(np.average(np.log(chance[logged]), weights=cells.count[logged]))


def _no_better(replicated: Floats, observed: Floats) -> np.ndarray:
    return replicated >= observed - 1e-9


class _Cells(NamedTuple):
    """The next states of each logged choice; its last cell takes all that the model does not list.

    Attributes:
        rows: The model's rows that these choices rest on.
        merge: (cell, outcome of those rows) weights.
        certain: 1 in the cell of the end, for a choice with a known payoff.
    """

    choices: Ints
    start: Ints
    count: Floats  # type: ignore[assignment]
    rows: Ints
    merge: sparse.csr_array
    certain: Floats

    @classmethod
    def of(cls, posterior: Posterior, log: Log) -> "_Cells":
        log = require_log(log).decisions()
        if not len(log):
            raise InputError("The log shows no next state to predict. Add the column next_state.")
        layout = require_posterior(posterior).layout
        width = layout.unseen + 1
        state = labels.find(layout.states, log.states)
        action = labels.find(layout.actions, log.actions)[log.action]
        choice = layout.find_choices(state[log.state], action)
        if (lacking := (choice < 0) | (action < 0) | (state[log.state] < 0)).any():
            at = lacking.argmax()
            raise InputError(
                f"The model has no row for state {show(log.states[log.state[at]])}, action "
                f"{show(log.actions[log.action[at]])}. Leave such transitions out with log.take, "
                f"or allow the pair with allowed=."
            )
        choices, choice = np.unique(choice, return_inverse=True)
        every = sparse.eye_array(layout.rows.size, format="csr")
        weights = (every if layout.mixing is None else layout.mixing.weights)[choices]
        rows, row = np.unique(weights.indices, return_inverse=True)
        taken, _ = layout.rows.take(rows)
        size = 100 * taken.lengths[row].sum()
        checks.fits_in_memory("The next states of every logged pair", size, "Check a shorter log.")
        outcome, link_start = elements(taken.start, row)
        link = owners(link_start)
        keys = owners(weights.indptr)[link] * width + taken.next_state[outcome]
        ends = np.flatnonzero(np.diff(weights.indptr) == 0) * width + layout.end
        rest = np.arange(len(choices)) * width + layout.unseen
        cells, cell = np.unique(np.concatenate([keys, ends, rest]), return_inverse=True)
        shape = (len(cells), len(taken.reward))
        merge = sparse.csr_array((weights.data[link], (cell[: len(keys)], outcome)), shape=shape)

        start = starts_of_runs(cells // width)
        reached = np.where(state < 0, layout.unseen, state)[log.next_state]
        reached[log.next_state == END] = layout.end
        found = pd.Index(cells).get_indexer(choice * width + reached)
        count = np.bincount(
            np.where(found < 0, start[choice + 1] - 1, found), log.count, len(cells)
        )
        return cls(choices, start, count.astype(float), rows, merge, np.isin(cells, ends) * 1.0)

    def chances(self, probability: Floats) -> Floats:
        """(draw, cell) chances, from (draw, outcome) ones."""
        return (self.merge @ probability.T).T + self.certain

    def mean(self, posterior: Posterior) -> Floats:
        """The posterior mean chance of each cell."""
        return self.chances(posterior.mean[elements(posterior.layout.rows.start, self.rows)[0]])

"""What a criterion must supply to the solver."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bayes_drrl.posteriors.posterior import Model, Posterior, require_posterior
from bayes_drrl.problem.layout import Layout
from bayes_drrl.problem.selection import Selection
from bayes_drrl.support.arrays import Floats, Ints, starts_from_lengths
from bayes_drrl.support.compiling import kernel
from bayes_drrl.support.threads import run_all, split


@dataclass(frozen=True, eq=False)
class Backup:
    """A criterion, made ready for the rows of one model.

    Attributes:
        run: `run(which, ahead, values)` writes the value of each row in `which` into `values`,
            and its slope with respect to the outcomes' values into `worst`. For a set, that slope
            is nature's worst-case distribution. It steers the solver but never decides its answer.
        worst: Empty where rows have no outcomes of their own.
        cost: Rough nanoseconds an outcome, by which rows are shared among threads. At 0, all rows
            are asked for at once.
        monotone: Whether a row's value rises with its outcomes' values. The error bound and
            the skipping of hopeless actions rest on this, and on the next.
        shifts: Whether a constant added to every outcome's value is added to the row's.
        concave: Whether a row's value is the least mean over a fixed set, in which `worst` lies to
            within rounding. The mean under an old `worst` is then a close bound on the value.
        guide: A far cheaper criterion of about the same values, whose solution is a good start.
        ceiling: From `ahead`, a far cheaper upper bound on every row, for the first sweep. If
            `concave`, it must leave in `worst` a member of the set whose mean is that bound.
        game: Set where the rows of a state share one budget. `run` then gives each the whole of it.
    """

    layout: Layout
    run: Callable[[Ints, Floats, Floats], None]
    worst: Floats
    cost: float
    monotone: bool = True
    shifts: bool = True
    concave: bool = False
    guide: "Criterion | None" = None
    ceiling: Callable[[Floats], Floats] | None = None
    game: "Game | None" = None

    @classmethod
    def of_kernel(
        cls,
        layout: Layout,
        kernel: Callable[..., None],
        *arguments: Any,
        cost: float,
        concave: bool = False,
    ) -> "Backup":
        """Bind `kernel(rows, which, ahead, values, worst, *arguments)`."""
        rows, worst = layout.rows, np.zeros(len(layout.rows.reward))

        def run(which: Ints, ahead: Floats, values: Floats) -> None:
            kernel(rows, which, ahead, values, worst, *arguments)

        return cls(layout, run, worst, cost, concave=concave)

    @property
    def is_cheap(self) -> bool:
        """Whether it is one pass over the outcomes, and so costs as little as any bound on it."""
        return 0 < self.cost <= 1

    def run_on(self, which: Ints, ahead: Floats, values: Floats) -> None:
        """`run`, shared among the threads."""
        start = self.layout.rows.start
        parts = split(starts_from_lengths(start[which + 1] - start[which]), self.cost)
        run_all(lambda part: self.run(which[part], ahead, values), parts)

    def shifted(self, amount: Floats | None) -> "Backup":
        """The same, with `amount` added to the value of each row."""
        if amount is None:
            return self

        def run(which: Ints, ahead: Floats, values: Floats) -> None:
            self.run(which, ahead, values)
            _add(which, amount, values)

        game = self.game and replace(self.game, nominal=self.game.nominal.shifted(amount))
        return replace(self, run=run, ceiling=None, game=game)


@kernel
def _add(which: Ints, amount: Floats, values: Floats) -> None:
    for row in which:
        values[row] += amount[row]


Play: TypeAlias = Callable[[Selection, Ints, slice, Floats, Floats], None]
"""`play(lines, kept, states, ahead, values)` moves the rows in the lines of these states from their
nominal `values` to those of nature's answer, which goes into `Backup.worst`.

If `kept` is `HELD`, that is the answer to the policy in `lines.share`. Otherwise it is the saddle
point, whose policy goes into `lines.share`; a tie is settled for the row in `kept`, and a row that
nature leaves alone need not be written.
"""
HELD: Ints = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Game:
    """An s-rectangular set, made ready for the states of one model.

    Attributes:
        nominal: Values the rows at the centre of the set.
        cost: As for `Backup`.
    """

    nominal: Backup
    play: Play
    cost: float

    def parts(self, lines: Selection) -> list[slice]:
        """The states of each thread."""
        start = self.nominal.layout.rows.start
        lengths = start[lines.index + 1] - start[lines.index]
        return split(starts_from_lengths(lengths)[lines.start], self.cost)

    def run(
        self, lines: Selection, kept: Ints, parts: list[slice], ahead: Floats, values: Floats
    ) -> None:
        """`play` in every state."""

        def run_part(part: slice) -> None:
            which = lines.index[lines.start[part.start] : lines.start[part.stop]]
            self.nominal.run(which, ahead, values)
            self.play(lines, kept, part, ahead, values)

        run_all(run_part, parts)

    def respond(self, policy: Selection, ahead: Floats, values: Floats) -> None:
        """Nature's best response to a policy."""
        self.run(policy, HELD, self.parts(policy), ahead, values)


class Task(NamedTuple):
    """What a criterion may need to know of the problem.

    Attributes:
        uses: The most choices that the policy makes in one state, over all steps.
        pilot: Solves the same problem under another criterion; gives the value of every outcome.
        is_mirrored: Whether rewards and values are negated, so that nature's worst is the best.
    """

    uses: int = 1
    pilot: Callable[["Criterion"], Floats] | None = None
    is_mirrored: bool = False


class Criterion(ABC):
    """A way to value an uncertain row."""

    @abstractmethod
    def backup(self, model: Posterior, task: Task) -> Backup:
        """Prepare for the rows of `model`."""

    @property
    def meaning(self) -> str:
        """What the objective of a solution means, and what that rests on."""
        return "The value under this criterion, with no stated probability."


class Estimator(Model):
    """A model with no probabilities for a criterion to work on, which backs up its own rows."""

    @abstractmethod
    def backup(self, criterion: Criterion, task: Task) -> Backup:
        """Prepare for `criterion`, or raise if it has no meaning here."""


def prepare(criterion: Criterion, model: Model, task: Task) -> Backup:
    """The backup of `criterion` on any model."""
    if isinstance(model, Estimator):
        return model.backup(criterion, task)
    return criterion.backup(require_posterior(model), task)

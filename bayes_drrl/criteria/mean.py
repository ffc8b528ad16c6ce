"""The posterior mean."""

from dataclasses import dataclass

from bayes_drrl.criteria.criterion import Backup, Criterion, Task
from bayes_drrl.posteriors.posterior import Posterior
from bayes_drrl.posteriors.rows import Rows
from bayes_drrl.support.arrays import Floats, Ints
from bayes_drrl.support.compiling import kernel


@dataclass(frozen=True)
class Mean(Criterion):
    """Plan for the mean model, as if it were the truth."""

    def backup(self, model: Posterior, task: Task) -> Backup:
        rows, mean = model.layout.rows, model.mean

        def run(which: Ints, ahead: Floats, values: Floats) -> None:
            _expected(rows, which, ahead, values, mean)

        return Backup(model.layout, run, mean, cost=1).shifted(model.mean_bonus)

    @property
    def meaning(self) -> str:
        return "The return in the mean model: an estimate, not a bound."


@kernel
def _expected(rows: Rows, which: Ints, ahead: Floats, values: Floats, mean: Floats) -> None:
    for row in which:
        span = slice(rows.start[row], rows.start[row + 1])
        probability, reward, next_state = mean[span], rows.reward[span], rows.next_state[span]
        total = 0.0
        for k in range(len(reward)):
            total += probability[k] * (reward[k] + ahead[next_state[k]])
        values[row] = total

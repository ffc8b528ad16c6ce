"""What a policy uses of a budget on the real system. It is bounded as a return is."""

from dataclasses import dataclass, replace

import numpy as np

from bayes_drrl.logs.log import NO_ACTION, Log
from bayes_drrl.planning.limits import Budget
from bayes_drrl.problem.policy import Policy
from bayes_drrl.support.arrays import Floats
from bayes_drrl.support.figures import figure, percent
from bayes_drrl.validation.diagnosis import Diagnosis
from bayes_drrl.validation.route import Route
from bayes_drrl.validation.sample import Sample


@dataclass(frozen=True)
class Use:
    """In the budget's terms: a total, or a mean over the decisions.

    Attributes:
        upper: The use is at most this in `confidence` of repeated logs. The plan meets the limit in
            its own model, so this is usually above the limit.
        logged: The use of current practice.
    """

    budget: Budget
    confidence: float
    estimate: float
    upper: float
    logged: float

    @classmethod
    def of(
        cls, budget: Budget, solution: Policy, log: Log, sample: Sample, confidence: float
    ) -> "Use":
        """Score the log with each decision's use in place of its reward."""
        lines, policy, practice = sample.log, sample.chances(solution), sample.chances(None)
        # The sample's states may be groups, and its lines of practice copies with no action.
        state = lines.state if sample.cell is None else log.state[sample.source]
        action = np.where(lines.action == NO_ACTION, lines.action[sample.source], lines.action)
        used = budget.amounts(sample.states, lines.actions, state, action)
        decides = 1.0 * (action != NO_ACTION)

        advice = solution.at(sample.states)
        pairs = advice.line % len(sample.states), advice.index
        most = max(
            used.max(), budget.amounts(sample.states, solution.actions, *pairs).max(initial=-np.inf)
        )

        def route(amount: Floats, beyond: float = 0.0) -> Route:
            """A pair that the policy takes, and the log does not, may use so much `beyond` all."""
            ends = (amount.min(), amount.max() + beyond) if beyond else None
            paid = replace(sample, log=replace(lines, reward=amount), reward_range=ends)
            return Diagnosis(paid).route([policy], paid.logged_lines.propensity)

        spending, tail = route(used, most - used.max()), (1 - confidence) / 2
        estimate, logged = spending.estimate(policy), spending.estimate(practice)
        if not budget.per_decision:
            upper = spending.bound(policy, None, tail, -1)
        else:  # A ratio's error is that of use − mean · decisions, over the decisions (Fieller).
            counting = route(decides)
            decisions = counting.estimate(policy)
            estimate, logged = estimate / decisions, logged / counting.estimate(practice)
            excess = route(used - estimate * decides, most - used.max()).bound(
                policy, None, tail, -1
            )
            upper = min(estimate + excess / decisions, float(most))
        return cls(budget, confidence, estimate, max(upper, estimate), logged)

    def __str__(self) -> str:
        each = " a decision" * self.budget.per_decision
        upper = figure(self.upper, up=True)
        return (
            f"Against a budget of {self.budget.limit:g}{each}, the policy uses about "
            f"{figure(self.estimate)}, and at most {upper} with {percent(self.confidence)} "
            f"confidence. Current practice uses about {figure(self.logged)}."
        )

"""A policy, and what it can be trusted to earn on the real system."""

from dataclasses import dataclass
from functools import cached_property
from math import inf, isfinite, nan

from bayes_drrl.logs.log import Log
from bayes_drrl.planning.limits import NO_LIMITS, Limits
from bayes_drrl.planning.solution import Solution
from bayes_drrl.problem.policy import Policy
from bayes_drrl.support.errors import InputError
from bayes_drrl.support.figures import figure, percent
from bayes_drrl.support.notebook import card
from bayes_drrl.validation.checks import Check
from bayes_drrl.validation.route import Route
from bayes_drrl.validation.use import Use


@dataclass(frozen=True, eq=False, repr=False)
class Promise:
    """What `validate` found. All figures are rewards: for a log of costs, −cost.

    Attributes:
        solution: The policy that all of it is about.
        log: As it was scored.
        confidence: The share of repeated logs in which each bound holds.
        checks: What was tested; `markov` is the first.
        baseline: The policy that the gain is over; None for the behaviour policy.
        withheld: None, or why no promise is made and what would help. The bounds are then infinite.
        estimate: The policy's expected return, less the `luck` that made it look best.
        lower: The return is at least this in `confidence` of repeated logs.
        upper: Likewise, it is at most this.
        logged: What the logged episodes earned on average, where all ran their course. Otherwise
            the estimated return of taking each action as often as the log does in that state.
        improvement: The estimated gain over the baseline.
        improvement_lower: The gain is at least this in `confidence` of repeated logs.
        luck: What was taken off the estimates and lower bounds for having chosen the policy.
        assumptions: What the bounds hold under.
        route: The way of scoring that the checks left; see `method`.
        limits: What was given as `forbid` and `budget`.
        use: Given a budget, the policy's use of it, with an upper bound.
    """

    solution: Solution
    log: Log
    confidence: float
    checks: tuple[Check, ...]
    baseline: Policy | None = None
    withheld: str | None = None
    estimate: float = nan
    lower: float = -inf
    upper: float = inf
    logged: float = nan
    improvement: float = nan
    improvement_lower: float = -inf
    luck: float = 0.0
    assumptions: tuple[str, ...] = ()
    route: Route | None = None
    limits: Limits = NO_LIMITS
    use: Use | None = None

    @property
    def shows_gain(self) -> bool:
        """Whether the log shows that the policy beats the baseline."""
        return bool(self.improvement_lower > 0)

    @cached_property
    def improvement_upper(self) -> float:
        """The gain is at most this in `confidence` of repeated logs."""
        if self.route is None:
            return inf
        policy, baseline = map(self.route.model.sample.chances, (self.solution, self.baseline))
        bound = self.route.bound(policy, baseline, (1 - self.confidence) / 2, -1)
        return max(bound, self.improvement)

    @property
    def markov(self) -> Check:
        """The check of the Markov assumption. If it failed, the `method` allows for that."""
        return self.checks[0]

    @property
    def method(self) -> str:
        """How the bounds were found, in words."""
        return "" if self.route is None else self.route.method

    @property
    def by_episode(self) -> bool:
        """Whether the independent units are episodes or clusters, and not single transitions."""
        return self.route is not None and self.route.model.sample.unit is not None

    def shown(self, reward: float, *, bound: bool = False, beside: float = nan) -> str:
        """A return as the log gave it, a reward or a cost. A lower `bound` is rounded safely."""
        text = figure(reward, down=bound, beside=beside)
        if not self.log.is_cost or not isfinite(reward) or not reward:
            return text
        return text[1:] if text[0] == "-" else f"-{text}"

    @property
    def statement(self) -> str:
        """The promise, in plain words."""
        if self.withheld:
            return f"No promise is made. {self.withheld}"
        claim = "cost is at most" if self.log.is_cost else "return is at least"
        return (
            f"With {percent(self.confidence)} confidence, the policy's expected {claim} "
            f"{self.shown(self.lower, bound=True, beside=self.estimate)}. "
            f"The best estimate is {self.shown(self.estimate, beside=self.lower)}."
        )

    @property
    def comparison(self) -> str:
        """The gain over the baseline, in plain words."""
        name = "the logged policy" if self.baseline is None else "the baseline"
        if self.withheld:
            return f"Nothing can be said of a gain over {name}."
        level = self.logged if self.baseline is None else self.estimate - self.improvement
        does = "costs" if self.log.is_cost else "earns"
        rival = f"{name}, which {does} about {self.shown(level, beside=self.estimate)}"
        gain = figure(self.improvement_lower, down=True)
        if self.shows_gain:
            return f"It {'saves' if self.log.is_cost else 'gains'} at least {gain} over {rival}."
        difference = "saving" if self.log.is_cost else "difference"
        said = (
            f"The log does not show a gain over {rival}: the {difference} may be as low as {gain}"
        )
        if self.baseline is None:
            return f"{said}."
        # Between two rules, finding no difference is an answer too, if the interval is narrow.
        return f"{said}, or as high as {figure(self.improvement_upper, up=True)}."

    @property
    def grounds(self) -> list[str]:
        """The method, the checks that failed and so chose it, and the `luck`."""
        failed = [f"Found, and allowed for: {check}" for check in self.checks if check.failed]
        luck = (
            f"A policy looks better on the log that chose it (the winner's curse), so "
            f"{figure(self.luck)} was taken off. That figure comes from random splits of the log."
        )
        chosen = [luck] * bool(self.luck > 0.01 * (self.estimate - self.lower))
        return [f"The bounds come from {self.method}.", *failed, *chosen] if self.method else []

    def __str__(self) -> str:
        assumed = ["This assumes:", *(f"- {line}" for line in self.assumptions)]
        lines = [self.statement, self.comparison, *[str(self.use)] * bool(self.use), *self.grounds]
        return "\n".join([*lines, *assumed * bool(self.assumptions)])

    def __repr__(self) -> str:
        return (
            f"Promise(lower={self.lower:.6g}, estimate={self.estimate:.6g}, "
            f"improvement_lower={self.improvement_lower:.6g}, confidence={self.confidence:g})"
        )

    def _repr_html_(self) -> str:
        statement, *facts = str(self).splitlines()
        return card(statement, facts)


def require_promise(promise: Promise) -> Promise:
    """`promise`, if it is one."""
    if not isinstance(promise, Promise):
        raise InputError(f"This needs what validate returns, not a {type(promise).__name__}.")
    return promise

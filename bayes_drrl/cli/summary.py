"""What the command says of a log and of a promise."""

from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from operator import call
from typing import Any, NamedTuple

import pandas as pd

import bayes_drrl as bd
from bayes_drrl.cli.terminal import heading, say, show_table
from bayes_drrl.posteriors.dirichlet import DirichletPosterior
from bayes_drrl.report import advice
from bayes_drrl.report.answers import Answer, Answers
from bayes_drrl.support.errors import Error
from bayes_drrl.support.figures import percent
from bayes_drrl.support.threads import run_all

_MOST_LINES = 12
_DRAWS, _MOST_WORK = 500, 200_000  # Outcomes × steps, past which draws take over a second.


class OwnBounds(NamedTuple):
    """What the posterior alone says; None where it was not asked."""

    returns: bd.Returns | None = None
    percentile: float | None = None
    var: float | None = None

    @classmethod
    def of(cls, promise: bd.Promise, draws: int | None, **running: Any) -> "OwnBounds":
        solution, confidence = promise.solution, promise.confidence
        model, returns = solution.model, None
        if draws is None:
            work = (len(model.layout.rows.reward) + 1000) * solution.timing.steps
            draws = _DRAWS * (work <= _MOST_WORK)
        if not draws or not isinstance(model, DirichletPosterior):
            return cls()
        with suppress(Error):  # A side figure that cannot be had must not lose the promise.
            returns = bd.evaluate(solution, model, draws=draws, **running)
            limits: dict[str, Any] = {
                "forbid": promise.limits.forbid,
                "budget": promise.limits.budget,
            }
            var = bd.solve(model, bd.VaR(confidence), **solution.timing.keywords, **limits)
            return cls(returns, returns.lower(confidence), var.objective)
        return cls(returns)


def show_log(log: bd.Log, has_initial: bool) -> None:
    """The log's size, how it was read, and where episodes are taken to start."""
    say(f"{log.size}.", *log.account)
    if not has_initial:
        say(
            "Episodes are taken to start in every state alike; see --initial."
            if log.initial is None
            else "Episodes are taken to start as the logged ones did."
        )


def in_words(answers: Answers, is_new: bool = True) -> list[Answer]:
    """The promise, and for a policy that `is_new` all that follows from it."""
    promise, solution = answers.promise, answers.promise.solution
    if is_new and not answers.is_small:  # The two slow answers share the cores.
        run_all(call, [lambda: answers.hidden_cause, lambda: answers.departures.worth])
    said = [promise.statement]
    said += [promise.comparison, *answers.hidden_cause] if is_new or promise.baseline else []
    parts = [Answer("Promise", said + answers.limits)]
    if isinstance(solution, bd.RuleSolution):
        parts.append(Answer("The rule", [*solution.rules.splitlines(), *answers.rule]))
    if is_new:
        lines, count = advice.table(answers.departures, True, _MOST_LINES)
        said = [*advice.summary(answers.departures), *answers.columns]
        rest = "" if solution.is_held else "; --out writes all"
        said += [f"Here are the first {_MOST_LINES} of {count:,}{rest}."] * (count > _MOST_LINES)
        title = f"What would change, under {solution.criterion}"
        parts.append(Answer(title, said, lines if count else None))
    parts += answers.further if is_new or answers.by else []
    parts.append(Answer("Method", [*promise.grounds, *answers.findings]))
    parts.append(Answer("The promise assumes", [f"- {each}" for each in promise.assumptions]))
    return [part for part in parts if part.sentences]


def show(parts: list[Answer]) -> None:
    """Print them."""
    for title, sentences, table in parts:
        heading(title)
        say(*sentences)
        if table is not None:
            show_table(table)


def show_own(promise: bd.Promise, own: OwnBounds) -> None:
    """The model's own bounds."""
    solution, level = promise.solution, percent(promise.confidence)
    heading(
        "The model's own figures, which rest on its prior and on the data that chose the policy"
    )
    figures = [("Objective", promise.shown(solution.objective), solution.meaning)]
    if own.percentile is not None and own.var is not None:
        reached, var = (promise.shown(each, bound=True) for each in (own.percentile, own.var))
        figures += [
            ("Percentile", reached, f"This policy does as well in {level} of the posterior."),
            ("VaR bound", var, f"The policy of --criterion var does as well in over {level}."),
        ]
    kind = "cost" if promise.log.is_cost else "return"
    show_table(pd.DataFrame(figures, columns=["figure", kind, "meaning"]))


def promise_json(log: bd.Log, answers: Answers) -> dict[str, Any]:
    """The log and the promise, for programs. Figures are rewards: for a log of costs, −cost."""
    figures = ("confidence", "lower", "estimate", "upper", "logged", "improvement")
    figures += ("improvement_lower", "withheld", "method", "assumptions", "grounds")  # type: ignore[assignment]
    promise, starts = answers.promise, log.start_counts
    found, advised, use = answers.sensitivity, answers.more_data, promise.use
    asked = ("odds", "bound_odds", *("shift", "bound_shift") * answers.is_small)
    return {
        "promise": {name: getattr(promise, name) for name in figures}
        | {"markov_p_value": promise.markov.p_value, "luck": promise.luck}
        | {"improvement_upper": promise.improvement_upper if answers.is_small else None},
        "use": use and {name: getattr(use, name) for name in ("estimate", "upper", "logged")},
        "sensitivity": found
        and {name: getattr(found, name) for name in asked} | {"observed": found.observed.to_dict()},
        "subgroups": None if answers.subgroups is None else answers.subgroups.to_dict("index"),
        "spread": None if answers.spread is None else answers.spread.to_dict("index"),
        "more_data": advised
        and {
            "units": advised.units,
            "unit": advised.unit,
            "where": advised.where.to_dict("records"),
        },
        "transitions": log.transitions,
        "episodes": None if starts is None else starts.sum(),
        "columns": dict(log.columns),
        "is_cost": log.is_cost,
        "unused_rows": dict(log.unused),
        "missing_next_states": dict(log.missing),
    }


def as_json(log: bd.Log, answers: Answers, own: OwnBounds) -> dict[str, Any]:
    """With the policy and the model too. With a horizon, `policy` is that of the first step."""
    departures, solution = answers.departures, answers.promise.solution
    states, steps = solution.states.tolist(), solution.model.layout.action_labels(solution.advised)
    policies = [dict(zip(states, actions, strict=True)) for actions in steps.tolist()]
    return (
        promise_json(log, answers)
        | {
            "importance": None if answers.importance is None else answers.importance.to_dict(),
            "rules": getattr(solution, "rules", None),
            "criterion": solution.criterion,
            "findings": getattr(solution.model, "findings", ()),
            "objective": solution.objective,
            "objective_meaning": solution.meaning,
            "posterior_percentile": own.percentile,
            "var_bound": own.var,
            "changes": departures.changes().to_dict("records"),
            "policy": policies[0],
            "probability": _chances(solution) if (solution.chances.share < 1).any() else None,
        }
        | ({} if solution.horizon is None else {"policy_by_step": policies})
    )


def _chances(solution: bd.Solution) -> dict[Hashable, dict[Hashable, float]]:
    """Of each action in each state, at the first step."""
    states, actions = solution.states.tolist(), solution.actions.tolist()
    first, found = solution.chances.at(0, len(states)), defaultdict[Hashable, dict](dict)
    for state, action, share in zip(first.line, first.index, first.share.tolist(), strict=True):
        found[states[state]][actions[action]] = share
    return found

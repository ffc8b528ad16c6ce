"""One page, for someone who must decide whether to adopt a policy."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from bayes_drrl.criteria.var import posterior_bound
from bayes_drrl.evaluation.returns import Returns
from bayes_drrl.learning.rules import RuleSolution
from bayes_drrl.logs.log import Log, require_log
from bayes_drrl.logs.tally import relabel
from bayes_drrl.report import advice, plots
from bayes_drrl.report.answers import Answer, Answers
from bayes_drrl.report.markup import bullets, document, folded, picture, table, text
from bayes_drrl.report.plots.style import height
from bayes_drrl.report.wording import counted
from bayes_drrl.support.atomic import atomic
from bayes_drrl.support.errors import InputError
from bayes_drrl.support.figures import figure, percent
from bayes_drrl.validation.promise import Promise, require_promise

_OPEN_LINES, _MOST_LINES = 8, 1000


def write_report(
    promise: Promise,
    log: Log,
    path: str | os.PathLike[str],
    *,
    returns: Returns | None = None,
    title: str | None = None,
    unit: str | None = None,
    by: str | None = None,
) -> None:
    """Write an HTML page that needs no other file, no network and no script.

    Args:
        promise: From `validate`.
        log: The log that it was given.
        returns: From `evaluate(promise.solution, promise.solution.model)`; it adds the
            posterior's own bound.
        title: What the decision is about. By default the verdict is the title.
        unit: Of the rewards or costs, such as "dollars".
        by: A column of the state, for each of whose values the promise is given too.

    Example:
        >>> bd.write_report(promise, log, "report.html", title="When to repair", unit="euros")
    """
    solution = require_promise(promise).solution
    if not isinstance(returns, Returns | None):
        raise InputError(f"returns must come from evaluate, not be a {type(returns).__name__}.")
    relabel(require_log(log), solution.states, solution.actions)  # It refuses another log.
    write_page(Answers(promise, by), log, path, returns, title, unit)


def write_page(
    answers: Answers,
    log: Log,
    path: str | os.PathLike[str],
    returns: Returns | None,
    title: str | None = None,
    unit: str | None = None,
) -> None:
    """`write_report`, from answers that may already have been found."""
    promise = answers.promise
    parts = [
        *[text(_verdict(promise), kind="verdict")] * bool(title),
        *_summary(answers, unit),
        *_changes(answers),
        *_limits(answers),
        *(part for answer in answers.further for part in _answer(answer)),
        text("What this rests on", "h2"),
        folded("What the promise assumes", bullets(promise.assumptions), True)
        * bool(promise.assumptions),
        folded("The log, and how it was read", "".join(_evidence(answers, log))),
        folded("The model's own figures", "".join(_own_bounds(promise, returns))),
    ]
    with atomic(path) as draft:
        draft.write_text(document(title or _verdict(promise), parts), encoding="utf-8")


def _rival(promise: Promise) -> str:
    return "current practice" if promise.baseline is None else "the baseline"


def _verdict(promise: Promise) -> str:
    if promise.withheld:
        return "The log cannot judge a change of policy"
    if not promise.shows_gain:
        return f"The log does not show that the policy beats {_rival(promise)}"
    caveat = ", if no hidden cause drove the logged choices" * (promise.log.propensity is None)
    return f"The policy beats {_rival(promise)}{caveat}"


def _summary(answers: Answers, unit: str | None) -> Iterator[str]:
    promise = answers.promise
    kind = "warning" if promise.withheld else "lead"
    yield text(f"{promise.statement} {promise.comparison}", kind=kind)
    if not promise.shows_gain:
        hope = " The policy below is a candidate for a trial." * bool(promise.improvement > 0)
        yield text(f"On this evidence there is no case for replacing {_rival(promise)}.{hope}")
    solution, is_cost = promise.solution, promise.log.is_cost
    if not promise.withheld:
        yield table(_figures(promise, unit))
    span = "from the start" if solution.horizon is None else f"over {solution.horizon:,} steps"
    weighed = f", with each step counting {percent(solution.discount)} as much as the one before"
    total = "Its cost is the total" if is_cost else "Its return is the total reward"
    yield text(
        f"A policy says which action to take in each state. {total} {span}"
        f"{f', in {unit}' * bool(unit)}{weighed * (solution.discount < 1)}. The promise is about "
        f"the average: a single case can do worse. The logged policy is current practice.",
        kind="note",
    )
    if answers.hidden_cause:
        yield text(" ".join(answers.hidden_cause), kind="warning")


def _figures(promise: Promise, unit: str | None) -> pd.DataFrame:
    is_cost, estimate, gain = promise.log.is_cost, promise.estimate, promise.improvement
    bound = promise.shown(promise.lower, bound=True, beside=estimate)
    rival = promise.logged if promise.baseline is None else estimate - gain
    lines = [
        (
            "The policy",
            promise.shown(estimate, beside=promise.lower),
            f"at {'most' if is_cost else 'least'} {bound}",
        ),
        (_rival(promise).capitalize(), promise.shown(rival, beside=estimate), "–"),
        (
            "Saving" if is_cost else "Gain",
            figure(gain),
            f"at least {figure(promise.improvement_lower, down=True)}",
        ),
    ]
    what = f"Expected {'cost' if is_cost else 'return'}{f' ({unit})' * bool(unit)}"
    heads = [what, "Best estimate", f"With {percent(promise.confidence)} confidence"]
    return pd.DataFrame(lines, columns=heads)


def _changes(answers: Answers) -> Iterator[str]:
    departures, solution = answers.departures, answers.promise.solution
    yield text("What would change", "h2")
    if isinstance(solution, RuleSolution):
        yield text(solution.rules, "pre")
        leaves = sum(not node.branches for node in solution.tree.nodes())
        tree = picture(partial(plots.rules, solution), 0.5 + 0.75 * leaves, "The same rule.")
        yield folded("The rule as a tree", tree)
    yield text(" ".join([*answers.rule, *advice.summary(departures), *answers.columns]))
    lines, count = advice.table(departures, True, _MOST_LINES)
    if count:
        yield table(lines[:_OPEN_LINES])
        shared = ", shared with similar states" * bool(departures.solution.model.layout.mixing)
        yield text(
            f"Worth is the change's part of the gain, as the planning model sees it: it ranks the "
            f"changes, and is no promise. Evidence is the number of logged transitions behind the "
            f"advised action{shared}.",
            kind="note",
        )
    if count > _OPEN_LINES:
        more = table(lines[_OPEN_LINES:]) + _left_out(count)
        yield folded(counted(count - _OPEN_LINES, "smaller change"), more)
    lines, count = advice.table(departures, False, _MOST_LINES)
    if count:
        yield folded(
            "Where the advice stays with current practice", table(lines) + _left_out(count)
        )


def _left_out(count: int) -> str:
    words = (
        f"This page lists {_MOST_LINES:,} of the {count:,} lines. The policy table, from --out or "
        f"solution.to_frame(), has them all."
    )
    return text(words, kind="note") * (count > _MOST_LINES)


def _limits(answers: Answers) -> Iterator[str]:
    promise = answers.promise
    if answers.limits:
        yield text("Within the limits", "h2")
        yield text(" ".join(answers.limits))
    if promise.use and answers.is_small and not isinstance(promise.solution, RuleSolution):
        caption = "What other budgets would buy, in the mean model. The mark is this budget."
        yield folded(
            "What another budget would buy", picture(partial(_budget, promise), 3, caption)
        )


def _budget(promise: Promise, ax: Any) -> None:
    solution, (forbid, budget) = promise.solution, (promise.limits.forbid, promise.limits.budget)
    assert budget is not None
    settings: dict[str, Any] = solution.timing.keywords | {"forbid": forbid}
    plots.budget(solution.model, budget, as_cost=promise.log.is_cost, ax=ax, **settings)


def _answer(answer: Answer) -> Iterator[str]:
    yield text(answer.title, "h2")
    yield text(" ".join(answer.sentences))
    if answer.table is not None:
        yield table(answer.table)


def _evidence(answers: Answers, log: Log) -> Iterator[str]:
    promise, model = answers.promise, answers.promise.solution.model
    passed = [str(check) for check in promise.checks if not (check.failed and promise.grounds)]
    yield bullets([f"{log.size}.", *log.account, *answers.findings, *promise.grounds, *passed])
    tall = height(len(log.actions))
    caption = "The action for each state. Darker marks have more evidence."
    yield picture(partial(plots.policy, promise.solution), tall, caption)
    draw = partial(plots.coverage, log if model.layout.mixing is None else model)
    caption = "Where the log is thin. Pale cells were seldom tried, and white ones never."
    yield picture(draw, tall, caption)


def _own_bounds(promise: Promise, returns: Returns | None) -> Iterator[str]:
    solution, shown = promise.solution, promise.shown
    yield text(
        "These are not the promise. They come from the model that chose the policy, and were not "
        "tested on other data, so they can flatter it."
    )
    lines = [(f"Objective of {solution.criterion}", shown(solution.objective), solution.meaning)]
    if returns is not None:
        lines.append(("Posterior mean", shown(returns.mean), "The mean over the draws."))
        lines.append(("Posterior bound", *_posterior_bound(returns, promise)))
    yield table(pd.DataFrame(lines, columns=["Figure", "Value", "Meaning"]))
    if returns is not None and not returns.is_exact:
        named = ({"The policy": returns}, {"The policy": solution})
        caption = (
            f"The policy's return{', as minus its cost,' * promise.log.is_cost} in "
            f"{len(returns.samples):,} models drawn from the posterior."
        )
        yield picture(partial(plots.returns, *named, confidence=promise.confidence), 2.4, caption)


def _posterior_bound(returns: Returns, promise: Promise) -> tuple[str, str]:
    try:
        bound = returns.lower(promise.confidence)
    except ValueError as too_few_draws:
        return "not known", str(too_few_draws)
    flattered = " These draws also chose the policy, which flatters it." * returns.in_sample
    return promise.shown(bound, bound=True), posterior_bound(promise.confidence) + flattered

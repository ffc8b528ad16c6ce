"""solve, evaluate, compare and demo."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer
from typer import Option

import bayes_drrl as bd
from bayes_drrl.cli import summary
from bayes_drrl.cli.apply import apply
from bayes_drrl.cli.limits import Limits
from bayes_drrl.cli.methods import Choice
from bayes_drrl.cli.options import (
    Commands,
    Json,
    Problem,
    Source,
    Terms,
    check_outputs,
    output,
    promising,
    read_policy,
    running,
    with_groups,
)
from bayes_drrl.cli.summary import OwnBounds, show_log
from bayes_drrl.cli.terminal import heading, say, show_json, show_table, working
from bayes_drrl.domains import machine_replacement
from bayes_drrl.domains.simulate import simulate
from bayes_drrl.report.answers import Answers
from bayes_drrl.report.page import write_page
from bayes_drrl.support.figures import figure, percent
from bayes_drrl.tables.write_table import write_table

app = typer.Typer(
    help="Choose a policy from a log of past decisions, and learn what it can be trusted to earn.",
    cls=Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

Report = Annotated[Path | None, output("Write a page for decision makers, as HTML.", "FILE")]
Draws = Annotated[int, running("Models to draw from the posterior.", "N")]


@app.callback(invoke_without_command=True)
def _version(
    version: Annotated[bool, Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        say(bd.__version__)
        raise typer.Exit


@app.command()
@with_groups
def solve(
    source: Source,
    problem: Problem,
    choice: Choice,
    limits: Limits,
    terms: Terms,
    out: Annotated[Path | None, output("Write the policy, as CSV.", "FILE")] = None,
    save: Annotated[Path | None, output("Write the whole solution, as netCDF.", "FILE")] = None,
    report: Report = None,
    title: Annotated[str | None, output("Of the report.", "TEXT")] = None,
    unit: Annotated[str | None, output("Of rewards or costs, for the report.", "TEXT")] = None,
    draws: Annotated[
        int | None, running("For the model's own bounds: 500 if it is small, else none.", "N")
    ] = None,
    json: Json = False,
) -> None:
    """Find a policy, and the return that it can be trusted to earn.

    For example: bayes-drrl solve visits.csv --discount 0.95 --out policy.csv
    """
    with working():
        check_outputs([out, save, report], [source.log, problem.initial, terms.baseline])
        log = source.read()
        model, timing = problem.model(log), problem.timing(log)
        method = choice.method(log, problem.confidence, model["features"], timing)
        if callable(method):  # It has taken the features.
            del model["features"]
        with problem.executor() as executor:
            where: dict[str, Any] = {"seed": problem.seed, "executor": executor}
            given = timing | model | terms.keywords | limits.keywords(log) | where
            promise = bd.validate(log, method, confidence=problem.confidence, **given)
            own = OwnBounds.of(promise, draws, **where)
        answers = Answers(promise, terms.by)
        shown = summary.as_json(log, answers, own) if json else summary.in_words(answers)
        if out:
            write_table(answers.departures.policy_table(), out)
        if save:
            bd.save(promise.solution, save)
        if report:
            write_page(answers, log, report, own.returns, title, unit)
    if isinstance(shown, dict):
        show_json(shown)
    else:
        show_log(log, problem.initial is not None)
        summary.show(shown)
        summary.show_own(promise, own)


@app.command()
@with_groups
def evaluate(
    source: Source,
    problem: Problem,
    terms: Terms,
    policy: Annotated[
        Path | None,
        promising(
            "A saved solution, a table of state and action, or one action. By default, the log's.",
            "FILE|ACTION",
        ),
    ] = None,
    draws: Draws = 2000,
    json: Json = False,
) -> None:
    """Bound the return of a given policy, and find it over the posterior too.

    For example: bayes-drrl evaluate visits.csv --discount 0.95 --policy guideline.csv
    """
    with working(), problem.executor() as executor:
        log, rule = source.read(), read_policy(policy)
        if isinstance(rule, bd.Solution):  # It brings its own timing.
            discount = rule.discount if problem.discount is None else problem.discount
            problem = replace(problem, discount=discount, horizon=problem.horizon or rule.horizon)
        model, timing = problem.model(log, must_fit=True), problem.timing(log)
        given = timing | terms.keywords | {"features": model["features"]}
        promise = bd.validate(log, policy=rule or log, confidence=problem.confidence, **given)
        posterior: Any = bd.fit(log, **model) if "prior" in model else promise.solution.model
        returns = bd.evaluate(
            promise.solution, posterior, draws=draws, seed=problem.seed, executor=executor
        )
        lower, answers = returns.lower(problem.confidence), Answers(promise, terms.by)
        shown = (
            summary.promise_json(log, answers) if json else summary.in_words(answers, bool(rule))
        )
    if isinstance(shown, dict):
        figures = {"mean": returns.mean, "lower": lower, "confidence": problem.confidence}
        show_json(shown | figures | {"draws": draws, "undecided": returns.undecided})
        return
    show_log(log, problem.initial is not None)
    summary.show(shown)
    heading(f"{'Cost' if log.is_cost else 'Return'} over the posterior")
    say(
        f"Its mean is {promise.shown(returns.mean, beside=lower)}. With posterior probability "
        f"{percent(problem.confidence)} it is at {'most' if log.is_cost else 'least'} "
        f"{promise.shown(lower, bound=True, beside=returns.mean)}.",
        "Both are only as good as the prior, and flatter a policy that was chosen on this log.",
    )


@app.command()
@with_groups
def compare(
    source: Source,
    problem: Problem,
    truth: Annotated[
        Path | None, output("A table of transition probabilities to score on too.", "FILE")
    ] = None,
    out: Annotated[Path | None, output("Write the table, as CSV.", "FILE")] = None,
    draws: Draws = 2000,
    json: Json = False,
) -> None:
    """Solve under VaR, credible regions and other criteria, and score them on the same draws."""
    with working(), problem.executor() as executor:
        check_outputs([out], [source.log, problem.initial, truth])
        log = source.read()
        table = bd.compare(
            bd.fit(log, **problem.model(log, must_fit=True)),
            confidence=problem.confidence,
            draws=draws,
            seed=problem.seed,
            truth=None if truth is None else bd.read_mdp(truth, verbatim=source.verbatim),
            executor=executor,
            **problem.timing(log),
        )
        if out:
            write_table(table.reset_index(), out)
    if json:
        show_json(table.to_dict("index"))
        return
    show_log(log, problem.initial is not None)
    heading(f"{'Costs' if log.is_cost else 'Returns'} over {draws:,} fresh posterior draws")
    if log.is_cost:
        figures = table.columns.difference(["held", "seconds", "note"])
        table = table.assign(**{name: -table[name] for name in figures})
        table = table.rename(columns={"true_return": "true_cost"})
    shown = table.drop(columns="note").assign(
        held=table["held"].map("{:6.1%}".format, na_action="ignore"),
        seconds=table["seconds"].map("{:7.3f}".format, na_action="ignore"),
    )
    show_table(shown.reset_index())
    say(*(f"{name}: {note}" for name, note in table["note"].items() if note))
    say("held is the share of draws in which the policy did as well as promised.", style="dim")


app.command()(apply)


@app.command()
def demo(report: Report = None, json: Json = False) -> None:
    """Solve a simulated log of machine repairs, and check the promise against the truth."""
    with working():
        check_outputs([report], [])
        truth = machine_replacement.model()
        truth = replace(truth, layout=replace(truth.layout, actions=pd.Index(["run", "repair"])))
        log = simulate(truth, episodes=400, steps=50, seed=0)
        promise = bd.validate(log, discount=machine_replacement.DISCOUNT)
        own = OwnBounds.of(promise, draws=500)
        answers = Answers(promise)
        true_return = bd.evaluate(promise.solution, truth).mean
        if report:
            write_page(answers, log, report, own.returns)
    if json:
        show_json(summary.as_json(log, answers, own) | {"true_return": true_return})
        return
    say("400 simulated machines, repaired at random for 50 steps each. Costs count as negative.")
    show_log(log, has_initial=False)
    summary.show(summary.in_words(answers))
    summary.show_own(promise, own)
    heading("The truth, which only a simulation knows")
    say(f"The policy's expected return is {figure(true_return)}.")

"""The command that advises on new cases."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bayes_drrl as bd
from bayes_drrl.cli.options import check_outputs
from bayes_drrl.cli.terminal import say, show_table, working
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables.write_table import write_csv, write_table


def apply(
    solution: Annotated[Path, Argument(help="As solve --save wrote it.", metavar="SOLUTION")],
    table: Annotated[Path, Argument(help="New cases, with the state's columns.", metavar="TABLE")],
    out: Annotated[
        Path | None, Option(help="Write the CSV here, and print a summary.", metavar="FILE")
    ] = None,
    state: Annotated[
        str | None, Option(help="The name of a state of one column.", metavar="COLUMN")
    ] = None,
    step: Annotated[
        str | None,
        Option(
            help="With a horizon: the step, from 0, or the column that holds it.",
            metavar="N|COLUMN",
        ),
    ] = None,
) -> None:
    """Print new cases as CSV, each with the advised action and its evidence."""
    with working():
        check_outputs([out], [solution, table])
        when = int(step) if step and step.isdecimal() else step
        if not isinstance(saved := bd.load(solution), bd.Solution):
            raise InputError(f"{solution.name} holds a model, not a solution.")
        advised = bd.advise(saved, table, state=state, step=when)
        if out is None:
            write_csv(advised, sys.stdout)
            return
        write_table(advised, out)
    say(f"Wrote {len(advised):,} cases to {out}.")
    actions = advised["advised_action"].fillna("(no advice)").rename("advised action")
    show_table(actions.value_counts().reset_index(name="cases"))
    if len(unlike := advised["unlike_log"][advised["unlike_log"] != ""]):
        say("")
        show_table(unlike.rename("unlike the log").value_counts().reset_index(name="cases"))

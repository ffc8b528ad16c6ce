"""Text on the terminal. Labels are shown as they are, never as markup or control codes."""

import json
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import pandas as pd
import typer
from numba.core import event
from rich import box
from rich.console import Console
from rich.progress import Progress, TaskID
from rich.table import Table
from rich.text import Text
from threadpoolctl import threadpool_limits

from bayes_drrl.report.wording import name
from bayes_drrl.support import progress
from bayes_drrl.support.figures import figure


def plain(item: object, style: str = "") -> Text:
    """`item` as inert text."""
    if isinstance(item, float):
        item = "" if math.isnan(item) else f"{item:,.0f}" if item.is_integer() else figure(item)
    return Text(name(item), style)


def say(*lines: object, style: str = "") -> None:
    """Print lines of text."""
    for line in lines:
        Console().print(plain(line, style))


def heading(title: str) -> None:
    """Begin a section."""
    say("", title, style="bold")


def show_table(frame: pd.DataFrame) -> None:
    """Print a table."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title, column in frame.items():
        side = "right" if column.dtype.kind in "iuf" else "left"
        table.add_column(plain(title), justify=side, overflow="fold")  # type: ignore[arg-type]
    for line in frame.itertuples(index=False):
        table.add_row(*map(plain, line))
    Console().print(table)


def show_json(content: dict[str, Any]) -> None:
    """Print strict JSON, with null for a number that is not finite."""

    def strict(item: Any) -> Any:
        if isinstance(item, dict):
            return {str(key): strict(value) for key, value in item.items()}
        if isinstance(item, list | tuple):
            return [strict(value) for value in item]
        item = item.item() if isinstance(item, np.generic) else item
        return None if isinstance(item, float) and not math.isfinite(item) else item

    print(json.dumps(strict(content)))


class _CompileNotice(event.Listener):
    def __init__(self, console: Console) -> None:
        self.console, self.said = console, False

    def on_start(self, event: event.Event) -> None:
        if not self.said:
            self.said = True
            self.console.print("Compiling for this machine; later runs skip this.", style="dim")

    def on_end(self, event: event.Event) -> None:
        pass


@contextmanager
def working() -> Iterator[None]:
    """Show progress on a terminal. Bad input prints its message alone, and exits with 2."""
    console = Console(stderr=True)
    try:
        with ExitStack() as stack:
            # After a long dot product, BLAS's threads would spin on the cores that ours need.
            stack.enter_context(threadpool_limits(1, "blas"))
            stack.enter_context(event.install_listener("numba:compile", _CompileNotice(console)))
            if console.is_terminal:
                bars = stack.enter_context(Progress(console=console, transient=True))
                tasks: dict[str, TaskID] = {}

                def advance(task: str, done: int, total: int | None) -> None:
                    if task not in tasks:
                        tasks[task] = bars.add_task(task, total=total)
                    bars.update(tasks[task], completed=done, total=total)

                stack.enter_context(progress.listening(advance))
            yield
    except (ValueError, ImportError, OSError) as error:
        console.print(plain(error), soft_wrap=True)
        raise typer.Exit(2) from None

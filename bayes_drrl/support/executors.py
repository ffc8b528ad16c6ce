"""Run independent pieces of work here, or on any `concurrent.futures` executor."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from itertools import count, pairwise
from typing import TypeVar

from bayes_drrl.support import progress
from bayes_drrl.support.threads import run_all

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_SUBMISSIONS = 32  # The task's data travels with each.


def spread(
    task: Callable[[Item], Result], items: Sequence[Item], executor: Executor | None, name: str
) -> list[Result]:
    """`task` of every item, in order. For an executor of processes, `task` must pickle."""
    if executor is None:
        done = count(1)

        def reporting(item: Item) -> Result:
            result = task(item)
            progress.report(name, next(done), len(items))
            return result

        return run_all(reporting, items)

    parts = min(len(items), _MOST_SUBMISSIONS)
    cuts = [part * len(items) // parts for part in range(parts + 1)]
    futures = [executor.submit(_each, task, items[first:last]) for first, last in pairwise(cuts)]
    results: list[Result] = []
    try:
        for future in futures:
            results += future.result()
            progress.report(name, len(results), len(items))
    finally:
        for future in futures:
            future.cancel()
    return results


def _each(task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [task(item) for item in items]

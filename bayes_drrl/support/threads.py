"""Spread calls to kernels over the cores.

A plain thread pool is used, not numba's `prange`: its OpenMP layer kills forked children and its
work queue aborts under two Python threads.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import TypeVar

import numba
import numpy as np

from bayes_drrl.support.arrays import Ints

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work is counted in rough nanoseconds. Below the first figure, waking a thread costs more than
# it saves; the second keeps each call short enough for Ctrl-C to be heard.
_WORTH_SHARING = 250_000
_LONGEST_CALL = 30_000_000


def thread_count() -> int:
    """Every core that the process may use, or `NUMBA_NUM_THREADS`."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count(), thread_name_prefix="bayes_drrl")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def split(start: Ints, cost: float) -> list[slice]:
    """Cut the segments of `start` into runs of equal work, at `cost` ns an element."""
    count, work = len(start) - 1, float(start[-1]) * cost
    if work < _WORTH_SHARING:
        return [slice(0, count)]
    parts = thread_count() * (1 + int(work / _LONGEST_CALL))
    cuts = np.searchsorted(start, np.arange(1, parts) * int(start[-1]) // parts).tolist()
    return [slice(first, last) for first, last in pairwise([0, *cuts, count]) if first < last]


def run_all(task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`task` of every item, in order.

    The caller works too and never waits for a helper that has not begun, so calls may nest.
    """
    if len(items) == 1:
        return [task(items[0])]
    waiting = deque(enumerate(items))
    results: dict[int, Result] = {}

    def work() -> None:
        try:
            while True:
                try:
                    position, item = waiting.popleft()
                except IndexError:
                    return
                results[position] = task(item)
        finally:
            waiting.clear()  # After an error or Ctrl-C, nobody takes another item.

    helpers = [_pool().submit(work) for _ in range(min(thread_count(), len(items)) - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[position] for position in range(len(items))]


def interruptibly(task: Callable[[], Result]) -> Result:
    """Wait for one long library call on another thread, so that Ctrl-C is heard meanwhile.

    An interrupted call runs on unheeded, and Python waits for it before it exits. A daemon thread
    will not do: at exit, SciPy's LU would lose its memory while still at work.
    """
    if threading.current_thread() is not threading.main_thread():  # No other hears Ctrl-C.
        return task()
    helper = ThreadPoolExecutor(1)
    try:
        return helper.submit(task).result()
    finally:
        helper.shutdown(wait=False)

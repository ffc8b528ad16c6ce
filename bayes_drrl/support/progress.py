"""Long work says how far it is. The library prints nothing; the command listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

Listener: TypeAlias = Callable[[str, int, int | None], None]

_listeners: list[Listener] = []


def report(task: str, done: int, total: int | None = None) -> None:
    """Say that `done` steps of `task` are over."""
    for listener in _listeners:
        listener(task, done, total)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Pass every report made inside the block, on any thread, to `listener`."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)

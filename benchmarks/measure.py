"""Time and peak memory. Memory is read from /proc, so this needs Linux."""

import ctypes
import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

import pyarrow

Result = TypeVar("Result")


def fastest(run: Callable[[], object], budget: float = 1.0, fewest: int = 3) -> float:
    """The least seconds of three to seven runs: as many as fit in the `budget`.

    One run is not enough, even of a long job. A virtual machine can take forty times as long over
    memory that it has not touched lately, and only the first run would pay for that.
    """
    times: list[float] = []
    while len(times) < fewest or (len(times) < 7 and sum(times) < budget):
        began = time.perf_counter()
        run()
        times.append(time.perf_counter() - began)
    return min(times)


def megabytes(field: str = "VmHWM") -> float:
    """The process's peak resident memory, or with "VmRSS" its present one."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def time_and_memory(run: Callable[[], object]) -> tuple[float, float]:
    """The least seconds, and the megabytes by which one run raises resident memory."""
    # Memory that was freed but kept would be used again unseen.
    pyarrow.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Forget the peak so far.
    before = megabytes("VmRSS")
    first = fastest(run, 0, 1)
    rise = megabytes() - before
    return min(first, fastest(run, fewest=2)), rise


def apart(function: Callable[..., Result], *arguments: object, start: str = "fork") -> Result:
    """Call `function` in a process of its own, whose memory nothing else has used."""
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as process:
        return process.submit(function, *arguments).result()


def seconds(amount: float) -> str:
    return f"{1000 * amount:.3g} ms" if amount < 0.9995 else f"{amount:.3g} s"


def line(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names: str) -> None:
    print()
    line(*names)
    print("|---" + "|--:" * (len(names) - 1) + "|")

"""Every public feature, at a small, a usual and a tenfold size."""

from contextlib import suppress

import catalogue
import planners
from measure import apart, header, line, seconds, time_and_memory

import bayes_drrl as bd

FEATURES = catalogue.FEATURES | planners.FEATURES
SIZES = (20, 2_000, 20_000)
NEAR_LINEAR, LONGEST = 12, 5.0


def measure(name: str, states: int) -> tuple[float, float]:
    return time_and_memory(FEATURES[name](states))


def main(words: list[str]) -> None:
    """Where time grows faster than size, go tenfold again: a step out of the cache comes once."""
    sizes = (f"{size:,} states" for size in SIZES)
    header("Feature", *sizes, "Ratio", "Next ratio", "MB, usual", "MB, tenfold")
    for name in FEATURES:
        if not words or any(word in name for word in words):
            FEATURES[name](50)()  # Load the kernels, which the children then inherit.
            times, memory = zip(*(apart(measure, name, size) for size in SIZES), strict=True)
            ratios = [f"{times[2] / times[1]:.1f}", ""]
            if float(ratios[0]) > NEAR_LINEAR and times[2] < LONGEST:
                with suppress(bd.InputError):  # It may be past the limit on memory.
                    ratios[1] = f"{apart(measure, name, 10 * SIZES[2])[0] / times[2]:.1f}"
            rises = ["" if "command" in name else f"{each:,.1f}" for each in memory[1:]]
            line(name, *map(seconds, times), *ratios, *rises)

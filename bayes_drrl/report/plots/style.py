"""What the plots share."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_drrl.report.wording import name
from bayes_drrl.support.errors import InputError

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# Okabe and Ito's colours, which colour-blind readers tell apart.
BLUE, RED, GREEN = "#0072B2", "#D55E00", "#009E73"
ORANGE, PINK, SKY = "#E69F00", "#CC79A7", "#56B4E9"
MOST_TICKS = 30
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}

_COLOURS = (BLUE, RED, GREEN, "black", ORANGE, PINK, SKY)
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^Dv"


def axes(ax: "Axes | None", height: float = 4.0) -> "Axes":
    """`ax`, or the axes of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(7.5, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def line(number: int) -> dict[str, Any]:
    """The look of one of several lines."""
    looks = {"color": _COLOURS, "linestyle": _DASHES, "marker": _MARKERS}
    return {key: options[number % len(options)] for key, options in looks.items()}


def label_ticks(
    axis: "Axis", labels: pd.Index | Sequence[Hashable], most: int = MOST_TICKS
) -> None:
    """Name the positions 0, 1, …, or evenly spaced ones where they are many."""
    places = range(0, len(labels), -(-len(labels) // most))
    is_measured = isinstance(labels[0], float) and len(labels) > most
    names = [name(labels[place], 8 if is_measured else 24) for place in places]
    is_crowded = axis.axis_name == "x" and len(names) * (1 + max(map(len, names))) > 62  # type: ignore[attr-defined]
    slant: dict[str, Any] = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    )
    axis.set_ticks(places, names, **LITERAL, **slant)


def label_rows(ax: "Axes", labels: pd.Index | Sequence[Hashable]) -> None:
    """Name as many rows as the height of `ax` has room for."""
    inches = ax.bbox.height / ax.figure.dpi
    label_ticks(ax.yaxis, labels, max(2, int(6.2 * inches)))


def legend(ax: "Axes", entries: Mapping[Any, "Artist"], above: bool = False, **look: Any) -> None:
    """A legend outside the data, whose names stay text."""
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    if above:
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 3, "borderaxespad": 0.1}
    # The names go in afterwards, since Matplotlib hides one that starts with an underscore.
    made = ax.legend(list(entries.values()), [" "] * len(entries), frameon=False, **place, **look)
    for text, label in zip(made.get_texts(), entries, strict=True):
        text.set(text=name(label, 36), **LITERAL)


def require_named(what: str, given: object, example: str) -> None:
    """Raise unless `given` is a mapping with an entry."""
    if not isinstance(given, Mapping) or not given:
        raise InputError(f"{what} must be a dict with at least one entry, such as {example}.")


def height(rows: int) -> float:
    """Inches for a plot with so many named rows."""
    return float(np.clip(1.9 + 0.14 * rows, 3.4, 5.5))

"""What policies can be expected to earn."""

from collections.abc import Mapping
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_drrl.evaluation.returns import Returns
from bayes_drrl.planning.solution import Solution
from bayes_drrl.report.plots import style
from bayes_drrl.support import checks
from bayes_drrl.support.errors import InputError
from bayes_drrl.support.figures import percent
from bayes_drrl.validation.promise import Promise, require_promise

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def returns(
    scored: Mapping[str, Returns],
    bounds: Mapping[str, Solution | float] | None = None,
    *,
    confidence: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """The distribution of each policy's return, with its mean, its percentile and its bound.

    A bound that holds lies left of the percentile, and the gap is what it gives away.

    Args:
        scored: What `evaluate` gave for each policy, by name.
        bounds: By the same names: a number, or a solution for its objective.
    """
    style.require_named("scored", scored, '{"VaR": evaluate(solution, posterior)}')
    tail, bounds = 1 - checks.level("confidence", confidence), bounds or {}
    if not all(isinstance(each, Returns) for each in scored.values()):
        raise InputError("scored must hold what evaluate returns.")
    if unknown := [label for label in bounds if label not in scored]:
        raise InputError(f"bounds names {unknown[0]!r}; scored has {checks.show_some(scored)}.")
    ax = style.axes(ax, min(1.6 + 0.6 * len(scored), 10))
    entries: dict[str, Any] = {}
    for row, (label, each) in enumerate(scored.items()):
        samples = each.samples
        if np.ptp(samples) > 1e-9 * np.abs(samples).max():
            heights, edges = np.histogram(samples, 40)
            top = row - 0.7 * heights / heights.max()
            ax.stairs(top, edges, baseline=row, fill=True, color="#BBD8EC")
        marks = {"Mean": (each.mean, "o", style.BLUE)}
        marks[f"{percent(tail)} quantile"] = (float(np.quantile(samples, tail)), "|", "black")
        if (bound := bounds.get(label)) is not None:
            at = bound.objective if isinstance(bound, Solution) else bound
            marks["Criterion's objective"] = (at, ">", style.RED)
        for kind, (at, marker, colour) in marks.items():
            size = 16 if marker == "|" else 7
            (entries[kind],) = ax.plot(at, row, marker, color=colour, ms=size, mew=1.5)
    style.label_ticks(ax.yaxis, list(scored), len(scored))
    ax.set(xlabel="Expected return", ylim=(len(scored) - 0.7, -0.85), axisbelow=True)
    ax.grid(axis="y", color="0.85")
    style.legend(ax, entries, above=True)
    return ax


def promise(promised: Promise, *, ax: "Axes | None" = None) -> "Axes":
    """The estimated return and its lower bound, beside the return of the logged policy."""
    is_cost = require_promise(promised).log.is_cost
    ax, sign = style.axes(ax, 2.4), 1 - 2 * is_cost
    sure = f"At {'most' if is_cost else 'least'}, with {percent(promised.confidence)} confidence"
    entries: dict[str, Any] = {}
    for kind, at, row, marker, colour, lift in (
        (sure, promised.lower, 0, "<" if is_cost else ">", style.RED, -17),
        ("Best estimate", promised.estimate, 0, "o", style.BLUE, 9),
        ("Best estimate", promised.logged, 1, "o", style.BLUE, 9),
    ):
        if isfinite(at):
            (entries[kind],) = ax.plot(sign * at, row, marker, color=colour, ms=9, zorder=3)
            shown = promised.shown(at, bound=kind == sure)
            ax.annotate(shown, (sign * at, row), (0, lift), textcoords="offset points", ha="center")
    if isfinite(promised.estimate) and isfinite(promised.lower):
        ax.plot([sign * promised.lower, sign * promised.estimate], [0, 0], color="0.3")
    if isfinite(promised.logged):
        ax.axvline(sign * promised.logged, 0.55, color="0.6", linestyle=":", zorder=0)
    if promised.withheld:
        across = ax.get_yaxis_transform()
        ax.text(0.5, 0, "No promise is made", transform=across, ha="center", va="center")
    style.label_ticks(ax.yaxis, ["Recommended", "Current practice"])
    ax.margins(x=0.15)
    ax.set(xlabel=f"Expected {'cost' if is_cost else 'return'}", ylim=(1.5, -0.6))
    if entries:
        style.legend(ax, entries, above=True)
    else:
        ax.set_xticks([])
    return ax

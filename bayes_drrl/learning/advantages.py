"""Shrink noisy figures of rows towards their state's level and a regression (Fay and Herriot)."""

from typing import NamedTuple

import numpy as np

from bayes_drrl.problem.rows import segment
from bayes_drrl.support.arrays import Flags, Floats, Ints
from bayes_drrl.support.compiling import kernel


class Regressors(NamedTuple):
    """(row, term): a row puts `value` on the coefficient `column`. A `family` has one prior."""

    column: Ints
    value: Floats
    family: Ints


class Shrinkage(NamedTuple):
    """The posterior of each row's figure.

    Attributes:
        spread: τ², the variance of what neither the level nor the regression explains.
        is_clear: Which coefficients lie over two standard errors from 0.
    """

    mean: Floats
    spread: float
    coefficients: Floats
    is_clear: Flags


def shrink(
    figure: Floats, variance: Floats, scale: Floats, state: Ints, regressors: Regressors
) -> Shrinkage:
    """figure = the state's level + regression + N(0, τ²·`scale`) + N(0, `variance`).

    τ² and the variance of each family of coefficients maximise the restricted marginal likelihood.
    """
    if not (unit := max(np.sqrt(np.median(variance)), 1e-3 * figure.std())) > 1e-100:
        return Shrinkage(figure, np.inf, none := np.zeros(len(regressors.family)), none > 0)
    scaled = ((figure - figure.mean()) / unit, variance / unit**2)
    mean, spread, coefficients, error = _fit(*scaled, scale, state, regressors)
    return Shrinkage(
        figure.mean() + unit * mean,
        spread * unit**2,
        coefficients * unit,
        np.abs(coefficients) > 2 * error,
    )


@kernel
def _fit(
    figure: Floats, variance: Floats, scale: Floats, state: Ints, regressors: Regressors
) -> tuple[Floats, float, Floats, Floats]:
    """MacKay's (1992) fixed point. Rows of one state lie together."""
    column, value, family = regressors
    size, width = len(figure), len(family)
    spread, prior, coefficients = 1.0, np.ones(family.max() + 1), np.zeros(width)
    weight, left, fitted = np.empty(size), np.empty(size), np.empty(size)
    total, level = np.zeros(state[-1] + 1), np.zeros(state[-1] + 1)
    for _ in range(25):
        gram, moment, centre = np.zeros((width, width)), np.zeros(width), np.zeros(width)
        total[:], level[:] = 1e-300, 0.0
        for row in range(size):
            weight[row] = 1 / (variance[row] + spread * scale[row])
            total[state[row]] += weight[row]
            level[state[row]] += weight[row] * figure[row]
        for row in range(size):
            here = state[row]
            for term in range(column.shape[1]):
                at, share = column[row, term], weight[row] * value[row, term]
                moment[at] += share * (figure[row] - level[here] / total[here])
                centre[at] += share
                for other in range(column.shape[1]):
                    gram[at, column[row, other]] += share * value[row, other]
            if row + 1 == size or state[row + 1] != here:  # Take out the state's own level.
                for at in range(width):
                    for other in range(width if centre[at] else 0):
                        gram[at, other] -= centre[at] * centre[other] / total[here]
                centre[:] = 0.0
        for at in range(width):
            gram[at, at] += 1 / prior[family[at]]
        covariance = _inverted(gram)
        squares, learnt = np.zeros(len(prior)), np.zeros(len(prior))
        for at in range(width):
            coefficients[at] = (covariance[at] * moment).sum()
            squares[family[at]] += coefficients[at] ** 2
            learnt[family[at]] += 1 - covariance[at, at] / prior[family[at]]
        level[:] = 0.0
        for row in range(size):
            fitted[row] = 0.0
            for term in range(column.shape[1]):
                fitted[row] += value[row, term] * coefficients[column[row, term]]
            level[state[row]] += weight[row] * (figure[row] - fitted[row]) / total[state[row]]
        effects = freedom = rows = 0.0
        for row in range(size):
            left[row] = figure[row] - fitted[row] - level[state[row]]
            effects += (weight[row] * spread * left[row]) ** 2 * scale[row]
            freedom += weight[row] * spread * scale[row] * (1 - weight[row] / total[state[row]])
            rows += 1 - weight[row] / total[state[row]]
        used = spread
        freedom *= max(1 - learnt.sum() / max(rows, 1e-9), 0.05)
        # One imagined effect, as large as the usual noise, keeps τ² off 0 (Chung et al., 2013).
        spread = (effects + 1) / (freedom + 1)
        for kind in range(len(prior)):
            prior[kind] = min(max(squares[kind] / max(learnt[kind], 1e-9), 1e-6), 1e6)
    return figure - weight * variance * left, used, coefficients, np.sqrt(np.diag(covariance))


@kernel
def _inverted(matrix: Floats) -> Floats:
    """Gauss–Jordan, in place, for a positive definite one. LAPACK would wake its own threads for
    so small a job, and they then spin beside ours."""
    for pivot in range(len(matrix)):
        scale, matrix[pivot, pivot] = 1 / matrix[pivot, pivot], 1.0
        line = matrix[pivot] * scale
        for row in range(len(matrix)):
            factor, matrix[row, pivot] = matrix[row, pivot], 0.0
            for column in range(len(line)):
                matrix[row, column] -= factor * line[column]
        matrix[pivot] = line
    return matrix


@kernel
def tilt(start: Ints, mass: Floats, worth: Floats, wanted: Floats) -> None:
    """Tilt each row exponentially, in place, so that its mean worth nears the one `wanted`."""
    for row in range(len(wanted)):
        low, high, total = np.inf, -np.inf, 0.0
        for k in segment(start, row):
            if mass[k] > 0:
                low, high, total = min(low, worth[k]), max(high, worth[k]), total + mass[k]
        if np.isnan(wanted[row]) or not high - low > 1e-9 * abs(high):
            continue
        for _ in range(6):
            mean = square = 0.0
            for k in segment(start, row):
                mean += mass[k] * (worth[k] - low) / total
                square += mass[k] * (worth[k] - low) ** 2 / total
            step = (wanted[row] - low - mean) / max(square - mean**2, 1e-300) * (high - low)
            if abs(step) < 0.01:
                break
            step, now = min(max(step, -1.5), 1.5) / (high - low), 0.0
            for k in segment(start, row):
                mass[k] *= np.exp(step * (min(max(worth[k], low), high) - low))
                now += mass[k]
            for k in segment(start, row):
                mass[k] *= total / now

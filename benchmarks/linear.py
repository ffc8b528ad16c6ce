"""Time DRVI-L against one SciPy search for each factor and step, and on a million transitions."""

import resource
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

import bayes_drrl as bd
from bayes_drrl.domains import put_option

RADIUS, BOUNDS = 0.01, (0.01, 100.0)


def search(weights, value):
    """The dual of each factor, by a bounded search; and whether that found a sound maximum."""
    found, sound = np.empty(len(weights)), np.empty(len(weights), bool)
    for factor, signed in enumerate(weights):

        def loss(beta, signed=signed):
            shifted = np.clip(signed @ np.expm1(-value / beta), -1 + 1e-16, 0)
            return beta * (min(np.log1p(shifted), 0) + RADIUS)

        best = minimize_scalar(loss, bounds=BOUNDS, method="bounded")
        found[factor] = max(-best.fun, 0)
        # On a bound it was cut short, and above the plain regression it has found an artefact.
        sound[factor] = 1.01 * BOUNDS[0] < best.x < 0.99 * BOUNDS[1] and -best.fun <= signed @ value
    return found, sound


def signed_weights(log, features):
    """Λ⁻¹Φᵀ, with the transitions into one state added up."""
    mix = features(log.points, ["hold"] * len(log.states)).toarray()
    moves = np.zeros((len(mix), len(mix)))
    np.add.at(moves, (log.state, log.next_state), log.count)
    gram = mix.T @ (moves.sum(axis=1)[:, None] * mix) + np.eye(mix.shape[1])
    return mix, np.linalg.solve(gram, mix.T @ moves)


def by_search(log, features, capped=False):
    mix, weights = signed_weights(log, features)
    value = np.zeros(len(mix))
    for _ in range(put_option.HORIZON):
        found = np.minimum(search(weights, value)[0], weights @ value if capped else np.inf)
        value = np.maximum(mix @ found, put_option.exercise(log.points))
    return log.initial @ value


def put():
    log, features = put_option.log(1000), put_option.features(61)
    settings = {"radius": RADIUS, "horizon": put_option.HORIZON, "payoffs": put_option.PAYOFFS}
    solution = bd.drvi_l(log, features, **settings)
    ours = min(timeit.repeat(lambda: bd.drvi_l(log, features, **settings), number=1, repeat=20))
    theirs = min(timeit.repeat(lambda: by_search(log, features), number=1, repeat=3))
    print(f"Put option: {1e3 * ours:.1f} ms; by search {1e3 * theirs:.0f} ms; {theirs / ours:.0f}×")
    print(
        f"  objective {solution.objective:.6f}; by search {by_search(log, features):.6f}, or "
        f"{by_search(log, features, capped=True):.6f} if kept below the plain regression"
    )

    weights, gaps = signed_weights(log, features)[1], []
    for step in range(put_option.HORIZON - 1):
        found, sound = search(weights, solution.values[step + 1])
        # At its anchor, the value of holding is that of one factor.
        gaps.extend(np.abs(solution.q_values(features.grids[0], step)[:, 0] - found)[sound])
    print(
        f"  of {len(gaps)} searches that converged, {np.mean(np.array(gaps) <= 1e-4):.1%} "
        f"agree within 1e-4; the largest gap is {max(gaps):.1e}"
    )


def drifting_log(episodes, steps):
    """A noisy point in a square, which two actions push left and right; its place costs."""
    random = np.random.default_rng(0)
    push, path = random.integers(2, size=(steps, episodes)), np.empty((2, steps + 1, episodes))
    path[:, 0] = random.uniform(-1, 1, (2, episodes))
    for step, (x, y) in enumerate(path[:, :-1].swapaxes(0, 1)):
        moved = [0.9 * x + 0.2 * push[step] - 0.1, 0.9 * y + 0.2 * x]
        path[:, step + 1] = random.normal(moved, 0.05).clip(-1, 1)
    (x, y), (next_x, next_y) = path[:, :-1].reshape(2, -1), path[:, 1:].reshape(2, -1)
    columns = {"x": x, "y": y, "next_x": next_x, "next_y": next_y, "action": push.ravel()}
    return bd.read_log(pd.DataFrame(columns | {"reward": -(x**2) - y**2}), state=["x", "y"])


def million(method):
    def run(log):
        features = bd.features.anchors(log, [25, 20])
        if method == "ridge":
            return bd.pdrvi_l(log, features, radius=RADIUS, discount=0.95)
        return bd.solve(bd.fit(log, features=features), bd.KLBall(RADIUS), discount=0.95)

    run(drifting_log(100, 50))  # Compiles the kernels.
    log = drifting_log(20_000, 50)
    clock, processor = time.perf_counter(), time.process_time()
    run(log)
    clock, processor = time.perf_counter() - clock, time.process_time() - processor
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    return f"{clock:.1f} s, {processor:.1f} s of CPU, {peak:.2f} GB at the peak"


if __name__ == "__main__":
    put()
    for method in ("ridge", "Dirichlet"):
        # A fresh process, so that the peak is its own.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            measured = process.submit(million, method).result()
        print(f"A million transitions, 1,000 {method} factors: {measured}")

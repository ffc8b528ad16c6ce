"""Every public feature, at a small, a usual and a tenfold size."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import instances
import numpy as np
from measure import apart, header, line, seconds, time_and_memory

import bayes_drrl as bd

SIZES = (20, 2_000, 20_000)
FOLDER = tempfile.TemporaryDirectory()
Run = Callable[[], object]


def log(states: int) -> bd.Log:
    return bd.read_log(instances.transitions(states, 100 * states))


def saved(states: int, kind: str) -> Path:
    path, frame = Path(FOLDER.name) / f"log.{kind}", instances.transitions(states, 100 * states)
    getattr(frame, f"to_{kind}")(path, index=False)
    return path


def solving(
    model: Callable[[int], object], criterion: object, **timing: float
) -> Callable[[int], Run]:
    return lambda states: partial(
        bd.solve, model(states), criterion, **timing or {"discount": 0.95}
    )


def point(states: int, shape: Callable = instances.mixing) -> bd.MDP:
    return shape(states).mdp()


def dirichlet(states: int, shape: Callable = instances.mixing) -> bd.DirichletPosterior:
    return shape(states).dirichlet()


def sampled(states: int) -> bd.SampledPosterior:
    return dirichlet(states).sample(500)


def weighted(ball: type) -> Callable[[int], Run]:
    def prepare(states: int) -> Run:
        weights = 0.5 + np.random.default_rng(0).random((states, 4, 8))
        return partial(bd.solve, point(states), ball(0.2, weights), discount=0.95)

    return prepare


def evaluating(model: Callable[[int], object], **timing: float) -> Callable[[int], Run]:
    def prepare(states: int) -> Run:
        posterior = model(states)
        return partial(bd.evaluate, bd.solve(posterior, bd.Mean(), **timing), posterior, draws=500)

    return prepare


def linear(method: Callable, **settings: object) -> Callable[[int], Run]:
    def prepare(states: int) -> Run:
        prices = bd.read_log(instances.prices(25 * states))
        return partial(method, prices, features=bd.features.anchors(prices, 50), **settings)

    return prepare


def saving(states: int) -> Run:
    solution, path = (
        bd.solve(dirichlet(states), bd.Mean(), discount=0.95),
        Path(FOLDER.name) / "s.nc",
    )
    return lambda: (bd.save(solution, path), bd.load(path))


def reporting(states: int) -> Run:
    made = log(states)
    return partial(
        bd.write_report, bd.validate(made, discount=0.95), made, Path(FOLDER.name) / "r.html"
    )


def command(states: int) -> Run:
    words = [Path(sys.executable).with_name("bayes-drrl"), "solve", saved(states, "csv")]
    return partial(subprocess.run, [*words, "--discount", "0.95"], check=True, capture_output=True)


TAILS = {
    "VaR": bd.VaR(alpha=0.05),
    "CVaR": bd.CVaR(),
    "GaussianVaR": bd.GaussianVaR(alpha=0.05),
    "WorstCase": bd.WorstCase(),
}
SETS = {
    "Mean": bd.Mean(),
    "L1Ball": bd.L1Ball(0.2),
    "LinfBall": bd.LinfBall(0.05),
    "KLBall": bd.KLBall(0.05),
}
SHAPES = {name: getattr(instances, name) for name in ("corridor", "grid", "dense", "uneven")}
BOTH = {"L1Ball": bd.L1Ball(0.2), "VaR": bd.VaR()}

FEATURES: dict[str, Callable[[int], Run]] = {
    "read_log, CSV": lambda states: partial(bd.read_log, saved(states, "csv")),
    "read_log, Parquet": lambda states: partial(bd.read_log, saved(states, "parquet")),
    "summarise_log, Parquet": lambda states: partial(bd.summarise_log, saved(states, "parquet")),
    "fit": lambda states: partial(bd.fit, log(states)),
    "MDP.from_arrays": lambda states: instances.mixing(states).mdp,
    "sample, 500 draws": lambda states: partial(dirichlet(states).sample, 500),
    **{name: solving(point, each) for name, each in SETS.items()},
    "L1Ball, weighted": weighted(bd.L1Ball),
    "LinfBall, weighted": weighted(bd.LinfBall),
    "L1Ball by cvxpy, 1/100 size": lambda states: solving(point, bd.L1Ball(0.2, solver="cvxpy"))(
        max(states // 100, 2)
    ),
    **{f"{name}, Dirichlet": solving(dirichlet, each) for name, each in TAILS.items()},
    **{f"{name}, 500 draws": solving(sampled, each) for name, each in TAILS.items()},
    **{
        f"CredibleRegion {shape}": solving(dirichlet, bd.CredibleRegion(shape))
        for shape in ("l1", "linf", "kl")
    },
    "Hoeffding": solving(dirichlet, bd.Hoeffding()),
    "Percentile, 500 draws": solving(dirichlet, bd.Percentile(draws=500)),
    **{
        f"{name}, {shape}, discount 0.99": solving(
            partial(dirichlet, shape=build), each, discount=0.99
        )
        for shape, build in SHAPES.items()
        for name, each in BOTH.items()
    },
    **{
        f"{name}, discount 0.9999": solving(dirichlet, each, discount=0.9999)
        for name, each in BOTH.items()
    },
    **{
        f"{name}, discount 1": solving(
            lambda states: instances.mixing(states).dirichlet(True), each, discount=1
        )
        for name, each in {"L1Ball": bd.L1Ball(0.2), "VaR": bd.VaR()}.items()
    },
    "L1Ball, horizon 500": solving(point, bd.L1Ball(0.2), horizon=500),
    "VaR, horizon 20": solving(dirichlet, bd.VaR(), horizon=20),
    "evaluate, 500 draws": evaluating(dirichlet, discount=0.95),
    "evaluate, horizon 20": evaluating(dirichlet, horizon=20),
    "validate": lambda states: partial(bd.validate, log(states), discount=0.95),
    "compare, 100 draws": lambda states: partial(
        bd.compare, dirichlet(states), discount=0.95, draws=100
    ),
    "drvi_l, horizon 20": linear(bd.drvi_l, radius=0.01, horizon=20),
    "pdrvi_l, discounted": linear(bd.pdrvi_l, radius=0.01, discount=0.95),
    "pevi, discounted": linear(bd.pevi, discount=0.95),
    "fit, Dirichlet factors": linear(bd.fit),
    "save and load": saving,
    "write_report": reporting,
    "The command `solve`": command,
}


def measure(name: str, states: int) -> tuple[float, float]:
    return time_and_memory(FEATURES[name](states))


def main(words: list[str]) -> None:
    header("Feature", *(f"{size:,} states" for size in SIZES), "Ratio", "MB, usual", "MB, tenfold")
    for name in FEATURES:
        if not words or any(word in name for word in words):
            FEATURES[name](50)()  # Load the kernels, which the children then inherit.
            times, memory = zip(*(apart(measure, name, size) for size in SIZES), strict=True)
            sizes = ["" if "command" in name else f"{each:,.0f}" for each in memory[1:]]
            line(name, *map(seconds, times), f"{times[2] / times[1]:.1f}", *sizes)

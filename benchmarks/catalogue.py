"""The core features. Each takes a number of states, and gives the call that is to be timed.

against.py also runs these on other checkouts. The rest of the catalogue is in planners.py.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import instances
import numpy as np
import pandas as pd
import xarray as xr

import bayes_drrl as bd
from bayes_drrl.domains.simulate import simulate

FOLDER = tempfile.TemporaryDirectory()
Run = Callable[[], object]


def log(states: int) -> bd.Log:
    return bd.read_log(instances.transitions(states, 100 * states))


def saved(states: int, kind: str) -> Path:
    path, frame = Path(FOLDER.name) / f"log.{kind}", instances.transitions(states, 100 * states)
    getattr(frame, f"to_{kind}")(path, index=False)
    return path


def episodes(states: int) -> pd.DataFrame:
    """Shuffled rows with text labels, whose next states must be found from their episodes."""
    frame = simulate(point(states), episodes=2 * states, steps=50).to_frame()
    frame = frame[["episode", "step", "state", "action", "reward"]].sample(frac=1, random_state=0)
    return frame.assign(state="s" + frame["state"].astype(str))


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


def factors(states: int) -> object:
    return linear(bd.fit)(states)()


def of_solution(use: Callable[[bd.Solution], object]) -> Callable[[int], Run]:
    """Each call is on a copy, which has nothing cached."""

    def prepare(states: int) -> Run:
        solution = bd.solve(dirichlet(states), bd.KLBall(0.05), discount=0.95)
        return lambda: use(replace(solution))

    return prepare


def from_parameters(states: int) -> Run:
    arrays = instances.mixing(states)
    trace = xr.Dataset({"added": (("chain", "draw"), np.random.default_rng(0).random((4, 100)))})

    def build(added: float) -> bd.MDP:
        return arrays._replace(concentration=arrays.concentration + added).mdp()

    return partial(bd.SampledPosterior.from_parameters, trace, build, insist=True)


def with_prior(states: int) -> Run:
    support = point(states).to_frame()[["state", "action", "next_state"]].drop_duplicates()
    return partial(bd.fit, log(states), bd.Symmetric(1, support))


def checking(check: Callable) -> Callable[[int], Run]:
    def prepare(states: int) -> Run:
        made = log(states // 10 + 2)
        return partial(check, bd.fit(made), made)

    return prepare


def smaller(prepare: Callable[[int], Run], times: int, fewest: int) -> Callable[[int], Run]:
    return lambda states: prepare(max(states // times, fewest))


def fitted_q(states: int) -> Run:
    prices = bd.read_log(instances.prices(25 * states))
    return partial(bd.baselines.rfqi, prices, radius=0.1, discount=0.9)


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


def command_line(*words: object) -> Run:
    program = Path(sys.executable).with_name("bayes-drrl")
    return partial(subprocess.run, [program, *map(str, words)], check=True, capture_output=True)


def command(states: int) -> Run:
    return command_line("solve", saved(states, "csv"), "--discount", 0.95)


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
    "read_log, episodes with text labels": lambda states: partial(bd.read_log, episodes(states)),
    "summarise_log, Parquet": lambda states: partial(bd.summarise_log, saved(states, "parquet")),
    "fit": lambda states: partial(bd.fit, log(states)),
    "fit, Symmetric prior": with_prior,
    "update": lambda states: partial(bd.fit(log(states)).update, log(states)),
    "read_mdp": lambda states: partial(bd.read_mdp, point(states).to_frame()),
    "from_parameters, 400 draws": from_parameters,
    "simulate": lambda states: partial(simulate, point(states), episodes=2 * states, steps=50),
    "MDP.from_arrays": lambda states: instances.mixing(states).mdp,
    "sample, 500 draws": lambda states: partial(dirichlet(states).sample, 500),
    **{name: solving(point, each) for name, each in SETS.items()},
    "Intervals": solving(point, bd.Intervals(0.01, 0.3)),
    "L1Ball, weighted": weighted(bd.L1Ball),
    "LinfBall, weighted": weighted(bd.LinfBall),
    "L1Ball by cvxpy, 1/100 size": smaller(solving(point, bd.L1Ball(0.2, solver="cvxpy")), 100, 2),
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
        for name, each in BOTH.items()
    },
    "Mean, grid, discount 0.9999": solving(
        partial(point, shape=instances.grid), bd.Mean(), discount=0.9999
    ),
    "L1Ball, horizon 500": solving(point, bd.L1Ball(0.2), horizon=500),
    "VaR, horizon 20": solving(dirichlet, bd.VaR(), horizon=20),
    "Solution.q": of_solution(lambda solution: solution.q),
    "worst_case_model": of_solution(bd.Solution.worst_case_model),
    "evaluate, 500 draws": evaluating(dirichlet, discount=0.95),
    "evaluate, horizon 20": evaluating(dirichlet, horizon=20),
    "clairvoyant, 20 draws": lambda states: partial(
        bd.clairvoyant, dirichlet(states), discount=0.95, draws=20
    ),
    "predictive_check, 1/10 size": checking(bd.inference.predictive_check),
    "log_score, 1/10 size": checking(bd.inference.log_score),
    "validate": lambda states: partial(bd.validate, log(states), discount=0.95),
    "validate, Mean": lambda states: partial(bd.validate, log(states), bd.Mean(), discount=0.95),
    "compare, 100 draws": lambda states: partial(
        bd.compare, dirichlet(states), discount=0.95, draws=100
    ),
    "drvi_l, horizon 20": linear(bd.drvi_l, radius=0.01, horizon=20, ridge=1),
    "pdrvi_l, discounted": linear(bd.pdrvi_l, radius=0.01, discount=0.95, ridge=1),
    "pevi, discounted": linear(bd.pevi, discount=0.95, ridge=1),
    "pevi, default ridge": linear(bd.pevi, discount=0.95),
    "fit, Dirichlet factors": linear(bd.fit),
    "KLBall, Dirichlet factors": solving(factors, bd.KLBall(0.01)),
    "VaR, Dirichlet factors, 1/10 size": smaller(solving(factors, bd.VaR(alpha=0.05)), 10, 20),
    "evaluate, Dirichlet factors, 1/10 size": smaller(evaluating(factors, discount=0.95), 10, 20),
    "validate, features": linear(bd.validate, discount=0.95),
    "rta, discounted": linear(bd.baselines.rta, radius=0.01, discount=0.95, ridge=1),
    "rapi": linear(bd.baselines.rapi, contamination=0.1, discount=0.95, ridge=1),
    "rfqi, 1/10 size": smaller(fitted_q, 10, 20),
    "save and load": saving,
    "write_report": reporting,
    "The command `solve`": command,
}

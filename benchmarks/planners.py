"""More of the catalogue: learners, limits, games, and the questions that follow a promise."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import instances
import numpy as np
import pandas as pd
from catalogue import (
    FOLDER,
    Run,
    command_line,
    dirichlet,
    log,
    of_solution,
    point,
    saved,
    smaller,
    solving,
)

import bayes_drrl as bd

Prepare = Callable[[int], Run]
BUDGET = bd.Budget({0: 1}, 0.1, per_decision=True)


def records(states: int) -> pd.DataFrame:
    """Episodes in 40 clusters, with propensities, and with each state also as two columns."""
    frame = bd.simulate(point(states), episodes=10 * states, steps=10).to_frame()
    side = int(np.ceil(np.sqrt(states)))
    for prefix in ("", "next_"):
        frame[f"{prefix}x"], frame[f"{prefix}y"] = np.divmod(frame[f"{prefix}state"], side)
    return frame.assign(clinic=frame.episode % 40, chance=0.25)


def cohort(states: int, **columns: object) -> bd.Log:
    return bd.read_log(records(states), **columns)


def on(make: Callable[[int], object], call: Callable, *given: object, **named: object) -> Prepare:
    return lambda states: partial(call, make(states), *given, **named)


def promised(states: int, **columns: object) -> bd.Promise:
    return bd.validate(cohort(states, **columns), discount=0.95)


def anything(state: int) -> int:
    return state % 4


def advising(states: int) -> Run:
    solution = bd.solve(bd.fit(log(states)), bd.Mean(), discount=0.95)
    return partial(bd.advise, solution, instances.transitions(states, 100 * states))


def measured(states: int) -> bd.Log:
    return bd.read_log(instances.prices(25 * states))


def as_printed(states: int) -> Run:
    frame = instances.prices(25 * states)
    prices = bd.read_log(frame.assign(reward=(frame.reward + 1) / 2, step=frame.index % 20))
    settings = {"radius": 0.01, "min_beta": 0.1, "horizon": 20}
    return partial(bd.baselines.printed_drvi_l, prices, bd.features.anchors(prices, 50), **settings)


def commanding(name: str, *options: object) -> Prepare:
    return lambda states: command_line(name, saved(states, "csv"), "--discount", 0.95, *options)


def applying(states: int) -> Run:
    path = Path(FOLDER.name) / "applied.nc"
    bd.save(bd.solve(bd.fit(log(states)), bd.Mean(), discount=0.95), path)
    return command_line("apply", path, saved(states, "csv"), "--out", path.with_suffix(".csv"))


BY_COLUMNS = {"state": ["x", "y"]}
SETS = {
    "ChiSquareBall": bd.ChiSquareBall(0.1),
    "Confounded": bd.Confounded(1.5),
    "SoftRobust": bd.SoftRobust(0.1, 0.5),
    "Optimistic KLBall": bd.Optimistic(bd.KLBall(0.05)),
    "L1Ball, per state": bd.L1Ball(0.2, per_state=True),
    "KLBall, per state": bd.KLBall(0.05, per_state=True),
}
LIMITS = {
    "policy=": {"policy": anything},
    "forbid=": {"forbid": lambda state, action: action == anything(state)},
    "budget=": {"budget": BUDGET},
}
QUESTIONS = (bd.changes, bd.spread, bd.more_data)

FEATURES: dict[str, Prepare] = {
    "read_log, cost=": on(records, bd.read_log, cost="reward"),
    "read_log, cluster= and propensity=": on(
        records, bd.read_log, cluster="clinic", propensity="chance"
    ),
    "read_log, history=1": on(records, bd.read_log, history=1),
    "simulate_counts": on(point, bd.simulate_counts, 25),
    "fit, Pooled": on(log, bd.fit, bd.Pooled()),
    **{name: solving(dirichlet, each) for name, each in SETS.items()},
    "WassersteinBall, 1/10 size": smaller(solving(dirichlet, bd.WassersteinBall(0.5)), 10, 20),
    **{
        f"L1Ball, {name}": on(point, bd.solve, bd.L1Ball(0.2), discount=0.95, **limit)
        for name, limit in LIMITS.items()
    },
    "Mean, average": solving(point, bd.Mean(), average=True),
    "L1Ball, average": solving(point, bd.L1Ball(0.2), average=True),
    "Solution.probability": of_solution(lambda solution: solution.probability),
    **{
        f"validate, {name}": on(log, bd.validate, discount=0.95, **limit)
        for name, limit in (LIMITS | {"baseline=": {"baseline": anything}}).items()
    },
    "validate, horizon 10": on(cohort, bd.validate, horizon=10),
    "validate, clusters": on(partial(cohort, cluster="clinic"), bd.validate, discount=0.95),
    "validate, Rules, 1/10 size": smaller(
        on(partial(cohort, **BY_COLUMNS), bd.validate, bd.Rules(2), discount=0.95), 10, 20
    ),
    "Rules, budget=": on(point, bd.solve, bd.Rules(2), discount=0.95, budget=BUDGET),
    "validate, measurements, 1/10 size": smaller(on(measured, bd.validate, discount=0.95), 10, 20),
    "features.forest, 1/10 size": smaller(on(measured, bd.features.forest, discount=0.95), 10, 20),
    **{question.__name__: on(promised, question) for question in QUESTIONS},
    "sensitivity": on(promised, lambda promise: str(bd.sensitivity(promise))),
    "subgroups": on(promised, bd.subgroups, anything),
    "importance": on(partial(promised, **BY_COLUMNS), bd.importance),
    "history_gain, 1/10 size": smaller(on(promised, bd.history_gain), 10, 20),
    "radius_from": on(partial(cohort, cluster="clinic"), bd.radius_from),
    "advise": advising,
    **{
        method.__name__: on(log, method, discount=0.95)
        for method in (bd.baselines.spibb, bd.baselines.soft_spibb, bd.baselines.duipi)
    },
    "printed_drvi_l, horizon 20": as_printed,
    "loss_bound": on(dirichlet, bd.theory.loss_bound, discount=0.95),
    "to_table": on(point, bd.ecosystem.to_table),
    "to_quantecon": on(point, bd.ecosystem.to_quantecon),
    "to_mdptoolbox": on(point, bd.ecosystem.to_mdptoolbox),
    "to_gymnasium": on(point, bd.ecosystem.to_gymnasium),
    "The command `solve`, with limits": commanding(
        "solve", "--forbid", 1, "--use", 0, "--budget", 0.1, "--per-decision"
    ),
    "The command `evaluate`": commanding("evaluate", "--draws", 100),
    "The command `apply`": applying,
}

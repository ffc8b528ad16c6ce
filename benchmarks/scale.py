"""The largest jobs, the command's start-up, and each kernel against its limit."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import instances
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from catalogue import command_line
from measure import apart, fastest, header, line, megabytes, seconds

import bayes_drrl as bd
from bayes_drrl.support.threads import run_all


def write_log(path: Path, millions: int) -> None:
    pieces = (pa.table(instances.transitions(50_000, 10**6, seed)) for seed in range(millions))
    first = next(pieces)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for piece in pieces:
            writer.write_table(piece)


def read_and_solve(reader: str, path: Path) -> tuple[float, float]:
    began = time.perf_counter()
    bd.solve(bd.fit(getattr(bd, reader)(path)), bd.VaR(confidence=0.95), discount=0.95)
    return time.perf_counter() - began, megabytes()


def million_states() -> tuple[float, float]:
    solve = partial(bd.solve, instances.mixing(10**6).mdp(), bd.L1Ball(0.3), discount=0.95)
    return fastest(solve), megabytes()


def validating(states: int, rows: int, *criterion: object) -> tuple[float, float]:
    log = bd.read_log(instances.transitions(states, rows))
    return fastest(partial(bd.validate, log, *criterion, discount=0.95), fewest=2), megabytes()


def validation(folder: Path) -> None:
    """In the library, and as the whole command."""
    header("Log", "`validate`", "Peak MB", "With `Mean()`", "Command, CSV", "Command, Parquet")
    for states, rows in ((30, 5_000), (1_000, 100_000), (20_000, 2_000_000)):
        (taken, peak), (plain, _) = (
            apart(validating, states, rows, *each, start="spawn") for each in ([], [bd.Mean()])
        )
        frame, commands = instances.transitions(states, rows), []
        for kind in ("csv", "parquet"):
            getattr(frame, f"to_{kind}")(path := folder / f"log.{kind}", index=False)
            commands.append(seconds(fastest(command_line("solve", path, "--discount", 0.95))))
        job = f"{rows:,} rows, {states:,} states"
        line(job, seconds(taken), f"{peak:,.0f}", seconds(plain), *commands)


def budgets() -> None:
    """As multiples of the plain solve, on 20,000 states."""
    shares = (0.15, 0.05, 0.002)
    header("Limit on one action's share of decisions", *(f"{share:.1%}" for share in shares))
    for family, discount in ((instances.mixing, 0.95), (instances.corridor, 0.99)):
        solve = partial(bd.solve, family(20_000).mdp(), bd.Mean(), discount=discount)
        limited = (partial(solve, budget=bd.Budget({0: 1}, share, True)) for share in shares)
        line(family.__name__, *(f"{fastest(each) / fastest(solve):.1f}" for each in limited))


def kernels() -> None:
    """One full sweep, beside one pass over the memory that it must read."""
    header("One sweep", "ns an outcome", "Times its limit")
    arrays = instances.mixing(20_000, 5, 10)
    point, weights = arrays.mdp(), 0.5 + np.random.default_rng(0).random(arrays.reward.shape)
    one_action = instances.mixing(20_000, 1, 10).dirichlet()  # So that no row is skipped.
    sampled = instances.mixing(1000, 5, 20).dirichlet().sample(1000)

    def sweep(model: object, criterion: object) -> float:
        return fastest(partial(bd.solve, model, criterion, horizon=1)) / len(model.mean)

    one_pass = sweep(point, bd.Mean())
    reading = fastest(partial(run_all, np.max, np.split(sampled.probability.view(np.int32), 2)))
    for name, model, criterion in [
        ("Mean, which is the one pass", point, bd.Mean()),
        ("L1Ball", point, bd.L1Ball(0.3)),
        ("L1Ball, weighted", point, bd.L1Ball(0.3, weights)),
        ("LinfBall", point, bd.LinfBall(0.05)),
        ("KLBall", point, bd.KLBall(0.05)),
        ("VaR, Dirichlet", one_action, bd.VaR()),
        ("VaR, 1,000 draws, against reading them", sampled, bd.VaR(alpha=0.05)),
        ("CVaR, 1,000 draws, against reading them", sampled, bd.CVaR()),
    ]:
        cost, limit = (
            sweep(model, criterion),
            reading / len(model.mean) if model is sampled else one_pass,
        )
        line(name, f"{1e9 * cost:.3g}", f"{cost / limit:.1f}")


def main(words: list[str]) -> None:
    header("Job", "Time", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.parquet"
        for millions, reader in ((10, "read_log"), (100, "summarise_log")):
            write_log(path, millions)
            taken, peak = apart(read_and_solve, reader, path, start="spawn")
            job = f"{millions} million noisy rows, 50,000 states: `{reader}`, `fit`, `VaR()`"
            line(job, seconds(taken), f"{peak:,.0f}")
        taken, peak = apart(million_states, start="spawn")
        line("A million states under `L1Ball`", seconds(taken), f"{peak:,.0f}")

        run = partial(
            subprocess.run,
            check=True,
            capture_output=True,
            env=os.environ | {"NUMBA_CACHE_DIR": folder},
        )
        demo = partial(run, [Path(sys.executable).with_name("bayes-drrl"), "demo"])
        line("`bayes-drrl demo`, the first time", seconds(fastest(demo, 0, 1)), "")
        line("`bayes-drrl demo`, after that", seconds(fastest(demo, 5)), "")
        importing = partial(run, [sys.executable, "-c", "import bayes_drrl"])
        line("`import bayes_drrl`", seconds(fastest(importing, 3)), "")
        validation(Path(folder))
    budgets()
    kernels()

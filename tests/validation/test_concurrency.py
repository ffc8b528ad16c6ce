"""Where the work runs does not change its result."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np
import pytest
from typer.testing import CliRunner

import bayes_drrl as bd
from bayes_drrl.cli import app
from bayes_drrl.domains import inventory
from bayes_drrl.domains.simulate import simulate

LOG = simulate(inventory.model(), episodes=100, steps=50)


def results(executor=None):
    posterior = bd.fit(LOG)
    promise = bd.validate(LOG, discount=0.9, executor=executor)
    returns = bd.evaluate(promise.solution, posterior, draws=3000, executor=executor)
    table = bd.compare(posterior, [bd.VaR(), bd.L1Ball(0.1)], discount=0.9, executor=executor)
    figures = table.drop(columns=["seconds", "note"]).to_numpy().ravel()
    return np.concatenate([[promise.lower, promise.improvement_lower], returns.samples, figures])


def solved(_=None):
    return bd.solve(bd.fit(LOG), bd.VaR(), discount=0.9).objective


@pytest.fixture(scope="module")
def here():
    return results()


@pytest.fixture(scope="module")
def client(here):
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "scheduler_port": 0}
    with (
        distributed.LocalCluster(dashboard_address=None, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


class LosesAWorker(Executor):
    """Kills one of the cluster's processes once some work has been handed in."""

    def __init__(self, client):
        self.executor, self.submitted = client.get_executor(pure=False), 0
        self.victim = min(client.run(os.getpid).values())

    def submit(self, *arguments):
        self.submitted += 1
        future = self.executor.submit(*arguments)
        if self.submitted == 12:
            os.kill(self.victim, signal.SIGTERM)
        return future


def test_dask_gives_the_same_results(client, here):
    assert results(client.get_executor(pure=False)) == pytest.approx(here, rel=1e-10)


def test_the_command_takes_a_scheduler(client, tmp_path):
    LOG.to_frame().to_csv(path := tmp_path / "log.csv", index=False)
    command = ["evaluate", str(path), "--discount", "0.9", "--json"]
    alone = CliRunner().invoke(app, command)
    shared = CliRunner().invoke(app, [*command, "--scheduler", client.scheduler.address])
    assert (shared.exit_code, shared.stdout) == (0, alone.stdout)


def test_losing_a_dask_worker_changes_nothing(client, here):
    executor = LosesAWorker(client)
    assert results(executor) == pytest.approx(here, rel=1e-10)
    assert executor.submitted > 12


def test_several_python_threads_can_solve_at_once():
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(solved, range(8))) == {solved()}


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_solve():
    expected = solved()

    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(solved).get(timeout=120) == expected


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_stops_work_that_would_take_hours():
    script = """
import bayes_drrl as bd
from bayes_drrl.domains import population
from bayes_drrl.support import progress
model = population.model()
posterior = bd.DirichletPosterior(model.layout, 9 * model.mean + 1, model.mean)
with progress.listening(lambda task, done, total: done == 3 and print(flush=True)):
    bd.solve(posterior, bd.VaR(), horizon=2_000_000)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()

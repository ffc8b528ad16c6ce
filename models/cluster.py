"""Where a study's repetitions run: on this machine, or on a Dask cluster."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

OPTIONS = argparse.ArgumentParser()
OPTIONS.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster to run on")


@contextmanager
def workers(local=ProcessPoolExecutor):
    """The executor of the cluster that `--scheduler` names, or else what `local` opens."""
    if (address := OPTIONS.parse_args().scheduler) is None:
        with local() as pool:
            yield pool
        return
    from distributed import Client

    with Client(address) as client:
        for shared in ("cluster.py", "var_study.py"):
            client.upload_file(str(Path(__file__).with_name(shared)))
        yield client.get_executor(pure=False)

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# No deadline: the first example of a test may have to compile a kernel.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def outside_data():
    """The folder of real logs and of a peer's results, which are not part of the project."""
    folder = os.environ.get("BAYES_DRRL_DATA")
    if not folder:
        pytest.skip("BAYES_DRRL_DATA is not set")
    return Path(folder)

"""The command `bayes-drrl`."""

import gc

from bayes_drrl.cli.commands import app


def main() -> None:
    """Run the command."""
    try:
        app(prog_name="bayes-drrl")
    finally:
        gc.freeze()  # Collecting numba's objects on the way out takes longer than a small solve.

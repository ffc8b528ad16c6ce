"""The command `bayes-drrl`."""

import gc
import os
import sys

from bayes_drrl.cli.commands import app

_INTERRUPTED = 130  # Typer's status after Ctrl-C.


def main() -> None:
    """Run the command."""
    try:
        app(prog_name="bayes-drrl")
    except SystemExit as leaving:
        if leaving.code == _INTERRUPTED:  # A usual exit would wait for a thread that is still busy.
            sys.stdout.flush()
            os._exit(_INTERRUPTED)
        raise
    finally:
        gc.freeze()  # Collecting numba's objects on the way out takes longer than a small solve.

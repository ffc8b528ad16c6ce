"""The command `bayes-drrl`."""

import gc
import io
import os
import sys

from bayes_drrl.cli.commands import app


def main() -> None:
    """Run the command."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe's encoding may lack a label's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.freeze()  # What was imported stays, so collections need not visit it.
    try:
        app(prog_name="bayes-drrl")
    except SystemExit as leaving:
        # After a refusal or Ctrl-C, threads may still be at work. A usual exit would wait for
        # ours, and abort if one of Arrow's called into Python meanwhile.
        if isinstance(leaving.code, int) and leaving.code:
            try:
                sys.stdout.flush()
                sys.stderr.flush()
            finally:
                os._exit(leaving.code)
        raise
    finally:
        gc.freeze()  # Collecting numba's objects on the way out takes longer than a small solve.

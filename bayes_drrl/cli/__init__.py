"""The command `bayes-drrl`."""

from bayes_drrl.cli.commands import app


def main() -> None:
    """Run the command."""
    app(prog_name="bayes-drrl")

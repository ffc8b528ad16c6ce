"""The core features here, beside those of another checkout, such as the last release."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from catalogue import FEATURES
from measure import fastest, header, line, seconds

SIZES, ROUNDS = (20, 1_000), 2


def times(words: list[str]) -> dict[str, list[float]]:
    """Of whichever bayes_drrl this process imports."""
    found = {}
    for name, prepare in FEATURES.items():
        if not words or any(word in name for word in words):
            try:
                small, large = map(prepare, SIZES)
                # The first small run loads the kernels.
                found[name] = [
                    min(fastest(small, 0.05, 2) for _ in range(3)),
                    fastest(large, 0.3, 2),
                ]
            except ValueError as refusal:  # One refusal should not cost the whole table.
                print(f"{name}: {refusal}", file=sys.stderr)
                found[name] = [float("nan")] * len(SIZES)
    return found


def times_in(checkout: Path, words: list[str]) -> dict[str, list[float]]:
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    run = [sys.executable, __file__, *words]
    return json.loads(
        subprocess.run(run, env=environment, check=True, stdout=subprocess.PIPE).stdout
    )


def main(words: list[str]) -> None:
    if not words or not (Path(words[0]) / "bayes_drrl").is_dir():
        raise SystemExit(
            "Name a folder that holds bayes_drrl, such as one from `git worktree add`."
        )
    # The machine has slow spells, so the two take turns and each keeps its best.
    checkouts = (Path(words[0]), Path(__file__).parents[1])
    rounds = [[times_in(each, words[1:]) for each in checkouts] for _ in range(ROUNDS)]
    there, here = (
        {name: np.min([run[name] for run in runs], axis=0) for name in runs[0]}
        for runs in zip(*rounds, strict=True)
    )
    columns = (f"{size:,} states, {what}" for size in SIZES for what in ("there", "here", "ratio"))
    header("Feature", *columns)
    for name in here:
        pairs = zip(there[name], here[name], strict=True)
        line(name, *(cell for a, b in pairs for cell in (seconds(a), seconds(b), f"{b / a:.2f}")))


if __name__ == "__main__":
    print(json.dumps(times(sys.argv[1:])))

"""The options that several commands share."""

import inspect
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, is_dataclass
from functools import partial, wraps
from operator import call
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from typer import Argument, Option
from typer.core import TyperGroup

import bayes_drrl as bd
from bayes_drrl.logs.measurements import is_measured
from bayes_drrl.problem.encoder import Features
from bayes_drrl.problem.rows import sums
from bayes_drrl.problem.timing import Timing
from bayes_drrl.support.errors import InputError
from bayes_drrl.support.extras import optional
from bayes_drrl.support.threads import run_all


class Commands(TyperGroup):
    """Its flags show no type in the help, since they take no value."""

    def get_params(self, ctx: Any) -> Any:
        for command in self.commands.values():
            _untyped(command.get_params(ctx))
        return _untyped(super().get_params(ctx))


def _untyped(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


def panel(title: str) -> Callable[..., Any]:
    """Makes the options that the help lists under this title."""

    def option(text: str, metavar: str | None = None, *names: str) -> Any:
        return Option(*names, help=text, metavar=metavar, rich_help_panel=title)

    return option


_reading, _return, _model = panel("The log"), panel("The return"), panel("Model")
promising, output, running = panel("The promise"), panel("Output"), panel("Running")
_column = partial(_reading, metavar="COLUMN")
Json = Annotated[bool, output("Print one JSON object, and nothing else.", "", "--json")]


@dataclass(frozen=True)
class Source:
    """Where the log is, and which column is which."""

    log: Annotated[Path, Argument(help="A file or folder, with a row a decision.", metavar="LOG")]
    state: Annotated[
        list[str] | None,
        _column("Known before the decision. Repeat it for several."),
    ] = None
    action: Annotated[str, _column("The action taken.")] = "action"
    reward: Annotated[str, _column("What it paid.")] = "reward"
    cost: Annotated[str | None, _column("In place of --reward: what it cost.")] = None
    next_state: Annotated[list[str] | None, _column("Not needed given --episode.")] = None
    terminated: Annotated[str, _column("True where the episode ended.")] = "terminated"
    truncated: Annotated[str, _column("True where only the record ends.")] = "truncated"
    episode: Annotated[str, _column("The patient, machine or run.")] = "episode"
    step: Annotated[str, _column("Orders the rows of an episode.")] = "step"
    count: Annotated[str | None, _column("How often the row happened.")] = None
    reward_sd: Annotated[
        str | None, _column("Where a reward is a mean of --count: their spread, or 0 if exact.")
    ] = None
    propensity: Annotated[str | None, _column("The logger's chance of the action taken.")] = None
    cluster: Annotated[str | None, _column("The clinic or fleet: the independent unit.")] = None
    history: Annotated[int, _reading("Add so many previous steps to the state.", "STEPS")] = 0
    verbatim: Annotated[
        bool, _reading("Keep apart labels that differ only in case or spacing.", "", "--verbatim")
    ] = False
    summarise: Annotated[
        bool, _reading("Count a file or folder in chunks, to save memory.", "", "--summarise")
    ] = False

    def read(self) -> bd.Log:
        """numba takes a third of a second to load its first kernel, and does so meanwhile."""
        load = partial(sums, np.zeros(1, np.int64), np.zeros(0))
        tasks: list[Callable[[], Any]] = [self._read, load]
        log: bd.Log = run_all(call, tasks)[0]
        return log

    def _read(self) -> bd.Log:
        columns = {name: value for name, value in asdict(self).items() if value is not None}
        path, history = columns.pop("log"), columns.pop("history")
        if self.reward_sd == "0":
            columns["reward_sd"] = 0
        if not (columns.pop("summarise") or path.is_dir()):
            return bd.read_log(path, history=history, **columns)
        if history:
            raise InputError("--history needs whole episodes: give one file, without --summarise.")
        return bd.summarise_log(path, **columns)


@dataclass(frozen=True)
class Problem:
    """What is to be maximised, and in what model."""

    discount: Annotated[
        float | None, _return("From 0 to 1; 1 where episodes end. Give it or --horizon.", "NUMBER")
    ] = None
    horizon: Annotated[int | None, _return("The number of decisions that count.", "STEPS")] = None
    initial: Annotated[
        Path | None, _return("A table of state and probability: where episodes start.", "FILE")
    ] = None
    confidence: Annotated[float, promising("Of every bound.", "LEVEL")] = 0.95
    pseudo_count: Annotated[
        float | None,
        _model("Fit each row alone, with so much of an unseen, worst outcome.", "COUNT"),
    ] = None
    features: Annotated[
        Literal["anchors", "radial", "forest"] | None,
        _model("For states that are measurements.", "anchors|radial|forest"),
    ] = None
    feature_count: Annotated[
        int | None, _model("Anchors for each column (10), or radial bases (128).", "N")
    ] = None
    seed: Annotated[int, running("Fixes all that is random.", "N")] = 0
    scheduler: Annotated[str | None, running("A Dask scheduler to run on.", "ADDRESS")] = None

    def timing(self, log: bd.Log) -> dict[str, Any]:
        """As the library takes it. The start is read here, since a worker may not see its file."""
        return Timing.of(log.states, self.discount, self.horizon, self.initial).keywords

    def model(self, log: bd.Log, must_fit: bool = False) -> dict[str, Any]:
        """The arguments of `fit`. Unlike `validate`, it learns no features by itself."""
        count: dict[str, Any] = {} if self.feature_count is None else {"count": self.feature_count}
        features: Features | None = None
        if self.features == "anchors":
            features = bd.features.anchors(log, **count)
        elif self.features == "radial":
            features = bd.features.radial_bases(log, seed=self.seed, **count)
        elif count:
            raise InputError("--feature-count needs --features anchors or radial.")
        elif self.features == "forest" or (must_fit and is_measured(log)):
            pace = Timing.of(log.states, self.discount, self.horizon).pace
            features = bd.features.forest(log, discount=pace, seed=self.seed)
        prior = {} if self.pseudo_count is None else {"prior": bd.Cautious(self.pseudo_count)}
        return {"features": features, **prior}

    @contextmanager
    def executor(self) -> Iterator[Executor | None]:
        if self.scheduler is None:
            yield None
            return
        with optional("distributed", "dask").Client(self.scheduler, timeout=10) as client:
            yield client.get_executor(pure=False)


@dataclass(frozen=True)
class Terms:
    """What the promise is measured against, and may take for granted."""

    baseline: Annotated[
        Path | None,
        promising("A policy that the gain is over. By default, the log's own.", "FILE|ACTION"),
    ] = None
    reward_range: Annotated[
        tuple[float, float] | None,
        promising("The least and most that one step can pay or cost.", "LOW HIGH"),
    ] = None
    by: Annotated[
        str | None, promising("Give it for each value of this state column.", "COLUMN")
    ] = None

    @property
    def keywords(self) -> dict[str, Any]:
        """For `validate`."""
        return {"baseline": read_policy(self.baseline), "reward_range": self.reward_range}


def read_policy(path: Path | None) -> bd.Solution | Path | None:
    """A saved solution; or the path of a table or the name of an action, for the library."""
    if path is None:
        return None
    import h5py

    if not (h5py.is_hdf5(path) or path.suffix.lower() == ".nc"):
        return path
    if not isinstance(saved := bd.load(path), bd.Solution):
        raise InputError(f"{path.name} holds a posterior, not a solution.")
    return saved


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass of options, whose fields Typer sees one by one."""
    own = inspect.signature(command).parameters
    groups = {
        name: (parameter.annotation, inspect.signature(parameter.annotation).parameters)
        for name, parameter in own.items()
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation)
    }
    flat = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name in own
        for parameter in (groups[name][1].values() if name in groups else [own[name]])
    ]

    @wraps(command)
    def regrouped(**given: Any) -> None:
        for name, (group, members) in groups.items():
            given[name] = group(**{member: given.pop(member) for member in members})
        command(**given)

    regrouped.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    regrouped.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return regrouped


def check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    """Before any work: every output can be written, and none would replace another file in use."""
    taken = [path for path in inputs if path is not None]
    for path in filter(None, outputs):
        for other in taken:
            is_linked = path.exists() and other.exists() and path.samefile(other)
            if is_linked or path.resolve().is_relative_to(other.resolve()):
                raise InputError(f"Writing {path} would change {other}. Choose another path.")
        if path.is_dir() or not path.resolve().parent.is_dir():
            raise InputError(f"Cannot write {path}: give a file name, in a folder that exists.")
        taken.append(path)

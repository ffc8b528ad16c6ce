"""What a solution adds to its model."""

import json
from collections.abc import Hashable
from dataclasses import asdict
from itertools import zip_longest
from typing import Any

import numpy as np

from bayes_drrl.evaluation.percentile import PercentileSolution
from bayes_drrl.fitting.overlap import Untried
from bayes_drrl.learning.rules import RuleSolution
from bayes_drrl.learning.tree import Tree
from bayes_drrl.logs.log import NO_ACTION
from bayes_drrl.planning.limits import Listed, OfPair
from bayes_drrl.planning.solution import Solution, chances_of
from bayes_drrl.posteriors.posterior import Model
from bayes_drrl.problem.selection import Selection
from bayes_drrl.problem.timing import Start, Timing
from bayes_drrl.storage.labels import as_json, read_columns, readable, write_columns
from bayes_drrl.storage.record import Record, require
from bayes_drrl.support.errors import InputError
from bayes_drrl.tables import labels

_BY_FUNCTION = "by a function"


def write_solution(record: Record, solution: Solution) -> None:
    """Describe a solution. The values of its rows stand in for the compiled criterion."""
    layout, steps = solution.model.layout, len(solution.values)
    record.note(
        criterion=solution.criterion,
        meaning=solution.meaning,
        objective=solution.objective,
        discount=solution.discount,
        horizon=solution.horizon,
        average=1 if solution.timing.average else None,
        error_bound=solution.error_bound,
        sweeps=solution.sweeps,
        held=1 if solution.is_held else None,
    )
    record.note(forbidden=solution.ban and _ban_as_text(solution.ban, solution.model))
    if boxes := solution.untried:
        record.put(untried_action=boxes.action, untried_low=boxes.low, untried_high=boxes.high)
    if isinstance(solution, PercentileSolution):
        record.note(confidence=solution.confidence, upper_bound=solution.upper_bound)
    if isinstance(solution, RuleSolution):
        record.note(rules=solution.rules, gives_up=solution.gives_up)
        record.note(rule_tree=as_json(asdict(solution.tree)))
        write_columns(record, "rule_columns", solution.columns)
    kept = slice(None) if solution.timing.is_finite else 0
    action, chances = solution.advised[kept], solution.chances
    policy = readable(layout.actions)[action]
    if (idle := action == NO_ACTION).any():
        policy = np.where(idle, "" if policy.dtype == object else np.nan, policy)
    record.data["policy"] = (record.dims("step state"), policy, {"long_name": "recommended action"})
    record.put(
        value=solution.values[kept],
        evidence=None if layout.evidence is None else solution.backing[kept],
        policy_entries=np.diff(chances.start).reshape(action.shape),
        entry_action=chances.index,
        entry_probability=chances.share,
        row_value=np.stack([solution.row_values(step) for step in range(steps)])[kept],
        initial=solution.initial,
    )
    if solution.timing.is_finite:
        record.data.coords["step"] = np.arange(steps)


def read_solution(record: Record, model: Model, forbid: OfPair | None) -> Solution:
    """The solution that a file describes."""
    horizon = record.attribute("horizon", int) if "horizon" in record.data.attrs else None
    require(horizon is None or horizon == record.size("step"), "its steps are not its horizon")
    start = Start(model.states, record["initial"])
    parts: dict[str, Any] = {
        "states": model.states,
        "actions": model.actions,
        "chances": _read_chances(record, model),
        "model": model,
        "criterion": record.attribute("criterion", str),
        "meaning": record.attribute("meaning", str),
        "timing": Timing(
            record.attribute("discount", float), horizon, start, "average" in record.data.attrs
        ),
        "values": np.atleast_2d(record["value"]),
        "error_bound": record.attribute("error_bound", float),
        "sweeps": int(record.data.attrs.get("sweeps", 0)),
        "nature": None,
        "is_held": "held" in record.data.attrs,
        "ban": _read_ban(record, model, forbid),
    }
    if "untried_action" in record.data:
        action = record.positions("untried_action", len(model.actions))
        parts["untried"] = Untried(action, record["untried_low"], record["untried_high"])
    if "upper_bound" in record.data.attrs:
        solution: Solution = PercentileSolution(
            **parts, confidence=record.attribute("confidence", float)
        )
        vars(solution)["upper_bound"] = record.attribute("upper_bound", float)
    elif "rule_tree" in record.data.attrs:
        solution = RuleSolution(
            **parts,
            tree=Tree.of_dict(json.loads(record.attribute("rule_tree", str))),
            columns=read_columns(record, "rule_columns"),
            gives_up=record.attribute("gives_up", float),
        )
        require(solution.rules == record.attribute("rules", str), "its tree is not its rules")
    else:
        solution = Solution(**parts)
    solution.known_rows.update(enumerate(np.atleast_2d(record["row_value"])))
    return solution


def _ban_as_text(ban: OfPair, model: Model) -> str:
    if not isinstance(ban, Listed):
        return _BY_FUNCTION
    pairs = sorted(ban.pairs, key=repr)
    state = labels.find(model.states, [pair[0] for pair in pairs])
    action = labels.find(model.actions, [*(pair[1] for pair in pairs), *ban.actions])
    if (state == labels.MISSING).any():
        return _BY_FUNCTION
    return json.dumps(list(zip_longest(state.tolist(), action.tolist())))


def _read_ban(record: Record, model: Model, forbid: OfPair | None) -> OfPair | None:
    if (text := record.data.attrs.get("forbidden")) in (None, _BY_FUNCTION):
        return text and (forbid or _unknown_ban)
    states, actions, listed = model.states.tolist(), model.actions.tolist(), json.loads(text)
    return Listed(
        tuple(actions[action] for state, action in listed if state is None),
        frozenset(
            (states[state], actions[action]) for state, action in listed if state is not None
        ),
    )


def wants_function(record: Record) -> bool:
    """Whether the file lacks the function that forbade actions."""
    return bool(record.data.attrs.get("forbidden") == _BY_FUNCTION)


def _unknown_ban(state: Hashable, action: Hashable) -> bool:
    raise InputError(
        "A function said what this policy must never do, and a file holds no code. To advise on "
        "new cases, give it again: load(…, forbid=…)."
    )


def _read_chances(record: Record, model: Model) -> Selection:
    if record.attribute("format_version", int) > 1:
        return Selection(
            record.starts("policy_entries", "entry", fewest=0),
            record.positions("entry_action", len(model.actions)),
            record["entry_probability"],
        )
    choices, start = record["policy_choice"], model.layout.choices.start
    is_own = (choices >= start[:-1]) & (choices < start[1:])
    require(is_own.all(), "policy_choice points outside the choices of its state")
    return chances_of(model.layout, Selection.single(choices.ravel()))

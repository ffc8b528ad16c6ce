"""The options that forbid actions, and set a budget."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Annotated, Any

import pandas as pd

import bayes_drrl as bd
from bayes_drrl.cli.options import panel
from bayes_drrl.planning.limits import Listed
from bayes_drrl.report.wording import name
from bayes_drrl.support.checks import show_some
from bayes_drrl.support.errors import InputError

_option = panel("Limits")


@dataclass(frozen=True)
class Limits:
    """What the policy must keep to."""

    forbid: Annotated[
        list[str] | None, _option("Never take it, there or anywhere. Repeat it.", "[STATE=]ACTION")
    ] = None
    use: Annotated[
        list[str] | None, _option("What it uses of the budget: by default 1.", "ACTION[=AMOUNT]")
    ] = None
    budget: Annotated[
        float | None, _option("The most that may be used, summed like the rewards.", "LIMIT")
    ] = None
    per_decision: Annotated[
        bool, _option("The budget is for the mean over the decisions.", "", "--per-decision")
    ] = False

    def keywords(self, log: bd.Log) -> dict[str, Any]:
        """For `validate`."""
        if (self.budget is None) == bool(self.use) or (self.per_decision and not self.use):
            raise InputError("A budget needs both --use ACTION[=AMOUNT] and --budget LIMIT.")
        if not (self.forbid or self.use):
            return {}
        actions = _by_name(log.actions)
        pairs = [
            (state, _find(action, actions, "--forbid", "action"))
            for state, action in (_split(text, actions, 1) for text in self.forbid or [])
        ]
        named_states = [(state, action) for state, action in pairs if state is not None]
        states = _by_name(log.states) if named_states else {}
        forbid = Listed(
            tuple(action for state, action in pairs if state is None),
            frozenset(
                (_find(state, states, "--forbid", "state"), action)
                for state, action in named_states
            ),
        )
        use = {}
        for text in self.use or []:
            amount, named = _split(text, actions, 0)
            try:
                used = 1.0 if amount is None else float(amount)
            except ValueError:
                raise InputError(
                    f"--use takes ACTION=AMOUNT, with a number; not {text!r}."
                ) from None
            use[_find(named, actions, "--use", "action")] = used
        budget = None if self.budget is None else bd.Budget(use, self.budget, self.per_decision)
        return {"forbid": forbid if pairs else None, "budget": budget}


def _by_name(labels: pd.Index) -> dict[str, Hashable]:
    """Labels as the command prints them."""
    return {name(label): label for label in labels.tolist()}


def _split(text: str, actions: dict[str, Hashable], side: int) -> tuple[str | None, str]:
    """The other part, and the action on this `side` of an "=". Labels may hold one too."""
    cuts = [(text[:at], text[at + 1 :]) for at, letter in enumerate(text) if letter == "="]
    if text in actions or not cuts:
        return None, text
    parts = next((cut for cut in cuts if cut[side] in actions), cuts[-1])
    return parts[1 - side], parts[side]


def _find(text: str, known: dict[str, Hashable], option: str, kind: str) -> Hashable:
    if text not in known:
        raise InputError(f"{option} names the {kind} {text!r}. The log has {show_some(known)}.")
    return known[text]

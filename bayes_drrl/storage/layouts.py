"""The states, choices and rows that every model has."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from bayes_drrl.logs.log import NO_ACTION
from bayes_drrl.logs.tally import REWARD_POINTS
from bayes_drrl.problem.layout import Choices, Layout, Menu, Mixing
from bayes_drrl.problem.rows import Rows
from bayes_drrl.storage.feature_maps import read_encoder, write_encoder
from bayes_drrl.storage.labels import read_labels, write_labels
from bayes_drrl.storage.record import Record, require


def write_layout(record: Record, layout: Layout) -> None:
    """Describe `layout`."""
    write_labels(record, "state", layout.states)
    write_labels(record, "action", layout.actions)
    record.put(
        state_choices=np.diff(layout.choices.start),
        choice_action=layout.choices.action,
        choice_evidence=layout.evidence,
        row_outcomes=layout.rows.lengths,
        outcome_next=layout.rows.next_state,
        outcome_reward=layout.rows.reward,
        lowest_reward=layout.floor,
        model_initial=layout.initial,
        array_support=layout.origin,
    )
    record.note(stand_ins=layout.stand_ins or None)
    if (menu := layout.by_step) is not None:
        record.put(
            menu_offers=np.diff(menu.selection.start).reshape(menu.steps, -1),
            offer_choice=menu.selection.index,
            offer_evidence=menu.evidence,
        )
    if layout.mixing is not None:
        record.put(
            choice_weights=np.diff(layout.mixing.weights.indptr),
            weight_factor=layout.mixing.weights.indices,
            weight_value=layout.mixing.weights.data,
            choice_payoff=layout.mixing.payoff,
        )
        write_encoder(record, layout)


def read_layout(record: Record) -> Layout:
    """The layout that a file describes, without the functions that a file cannot hold."""
    states, actions = read_labels(record, "state"), read_labels(record, "action")
    floor = record.get("lowest_reward")
    require(floor is None or len(floor) == len(states) + 1, "lowest_reward has the wrong length")
    is_old = record.attribute("format_version", int) == 1
    layout = Layout(
        states,
        actions,
        Choices(
            record.starts("state_choices", "choice"),
            record.positions("choice_action", len(actions), NO_ACTION),
        ),
        Rows(
            record.starts("row_outcomes", "outcome"),
            record.positions("outcome_next", len(states) + 1 + (floor is not None)),
            record["outcome_reward"],
        ),
        floor=floor,
        initial=record.get("model_initial"),
        evidence=record.get("choice_evidence"),
        origin=record.get("array_support"),
        # Format 1 does not say, and this errs on the safe side.
        stand_ins=int(record.data.attrs.get("stand_ins", REWARD_POINTS * is_old)),
    )
    if "menu_offers" in record.data:
        offers = record.starts("menu_offers", "offer")
        choice = record.positions("offer_choice", record.size("choice"))
        menu = Menu.of(record.size("menu_step"), offers, choice, record.get("offer_evidence"))
        layout = replace(layout, by_step=menu)
    shape = (record.size("choice"), record.size("row"))
    if "features" not in record.data.attrs:
        require(shape[0] == shape[1], "it has no features, nor one row for each choice")
        return layout
    weights = (
        record["weight_value"],
        record.positions("weight_factor", shape[1]),
        record.starts("choice_weights", "weight", fewest=0),
    )
    mixing = Mixing(sparse.csr_array(weights, shape=shape), record["choice_payoff"])
    layout = replace(layout, mixing=mixing)
    return replace(layout, extend=read_encoder(record, layout))

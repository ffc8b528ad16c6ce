"""The variables of a file. Files of every format must open for ever, so no entry may change."""

from typing import NamedTuple

FORMAT, VERSION = "bayes_drrl", 2


class Variable(NamedTuple):
    """The dimensions of a variable, the type it is loaded as, and its `long_name`."""

    dims: str
    dtype: str
    meaning: str


VARIABLES = {
    # Every model.
    "state_choices": Variable("state", "i8", "number of choices of the state"),
    "choice_action": Variable("choice", "i8", "position of the action; -1 for none"),
    "choice_evidence": Variable("choice", "f8", "logged transitions behind the choice"),
    "row_outcomes": Variable("row", "i8", "number of outcomes of the row"),
    "outcome_next": Variable("outcome", "u4", "position of the next state; then end, unseen"),
    "outcome_reward": Variable("outcome", "f8", "reward of the outcome"),
    "lowest_reward": Variable("arrival", "f8", "lowest reward into each state, then the end"),
    "model_initial": Variable("state", "f8", "start distribution of the model"),
    "array_support": Variable("state action successor", "?", "array entries that are outcomes"),
    # By kind of model.
    "probability": Variable("outcome", "f8", "probability of the outcome"),
    "concentration": Variable("outcome", "f8", "prior concentration plus count"),
    "count": Variable("outcome", "f8", "logged part of the concentration"),
    "probability_draws": Variable("outcome draw", "f4", "probability of the outcome in each draw"),
    "bonus_draws": Variable("row draw", "f4", "expected reward beyond that of the outcomes"),
    "prior_concentration": Variable("outcome", "f8", "prior concentration"),
    "group_count": Variable("group", "f8", "number of like transitions"),
    "group_links": Variable("group", "i8", "number of outcomes that could have produced them"),
    "link_outcome": Variable("link", "i8", "position of such an outcome"),
    "link_weight": Variable("link", "f8", "weight of the features on its factor"),
    "link_share": Variable("link", "f8", "expected number of transitions from it"),
    "inverse_gram": Variable("regression row other_row", "f8", "inverse of the ridge Gram matrix"),
    "factor_reward": Variable("regression row", "f8", "regressed reward of the factor"),
    "arrival_terms": Variable("regression arrival", "i8", "number of terms of the summed features"),
    "term_factor": Variable("term", "i8", "position of the factor"),
    "term_sum": Variable("term", "f8", "its feature, summed over the transitions that arrive"),
    "penalty_fixed": Variable("penalty_step", "f8", "size of the penalty, in reward"),
    "penalty_share": Variable("penalty_step", "f8", "further size, as a share of the value range"),
    # Models with features.
    "choice_weights": Variable("choice", "i8", "number of factors that the choice mixes"),
    "weight_factor": Variable("weight", "i8", "position of the factor"),
    "weight_value": Variable("weight", "f8", "weight of the choice on the factor"),
    "choice_payoff": Variable("choice", "f8", "known payoff of the choice"),
    "factor_informed": Variable("row", "?", "whether the factor has evidence"),
    "payoff_constant": Variable("payoff", "f8", "payoff of one of the last actions, if constant"),
    "column_anchors": Variable("column", "i8", "number of anchors of the state's column"),
    "anchor_position": Variable("anchor", "f8", "position of the anchor"),
    "basis_centre": Variable("basis column", "f8", "centre of the radial basis"),
    "basis_scale": Variable("column", "f8", "standard deviation of the radial bases"),
    # Solutions. Without a horizon there is no step.
    "value": Variable("step state", "f8", "value of the state under the criterion"),
    "evidence": Variable("step state", "f8", "logged transitions behind the recommended action"),
    "policy_choice": Variable("step state", "i8", "position of the recommended choice"),
    "row_value": Variable("step row", "f8", "value of the row under the criterion"),
    "initial": Variable("state", "f8", "start distribution of the objective"),
    # Since format 2: choices that are open by step, and policies that are not one choice a state.
    "menu_offers": Variable("menu_step state", "i8", "number of choices that are open"),
    "offer_choice": Variable("offer", "i8", "position of the open choice"),
    "offer_evidence": Variable("offer", "f8", "logged transitions behind it at that step"),
    "policy_entries": Variable("step state", "i8", "number of actions that the policy may take"),
    "entry_action": Variable("entry", "i8", "position of the action"),
    "entry_probability": Variable("entry", "f8", "probability of the action"),
    # Since format 2: learnt features.
    "kept_coordinate": Variable("coordinate", "i8", "position among the coordinates of a state"),
    "tree_root": Variable("tree_action tree", "i8", "position of the first node of the tree"),
    "node_coordinate": Variable("node", "i8", "coordinate by which the node splits; -1 for a leaf"),
    "node_threshold": Variable("node", "f8", "largest value that goes to the first child"),
    "node_children": Variable("node child", "i8", "position of the child"),
    "untried_action": Variable("box", "i8", "position of an action that the box never shows"),
    "untried_low": Variable("box box_coordinate", "f8", "lower end of the box, outside it"),
    "untried_high": Variable("box box_coordinate", "f8", "upper end of the box, inside it"),
}

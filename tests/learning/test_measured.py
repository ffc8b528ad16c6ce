"""Numbers, categories and gaps as the state, with no further choice."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import ExtraTreeRegressor

import bayes_drrl as bd
from bayes_drrl.fitting import forest
from bayes_drrl.fitting.overlap import Untried
from bayes_drrl.logs.measurements import is_measured, thinned
from bayes_drrl.tables import labels
from tests.learning.cases import STATE, best, machines, true_return


@pytest.fixture(scope="module")
def frame():
    return machines()


@pytest.fixture(scope="module")
def log(frame):
    return bd.read_log(frame, state=STATE)


@pytest.fixture(scope="module")
def promise(log):
    return bd.validate(log, discount=0.9)


def test_the_default_is_nearly_best_and_its_promise_holds(promise):
    earned = true_return(promise.solution.act)
    assert earned > true_return(best) - 0.1
    assert promise.lower < earned < promise.upper
    assert promise.shows_gain


def test_frames_go_by_name_and_arrays_by_position(promise, frame):
    act, cases = promise.solution.act, frame.head(50)
    assert set(act(cases)) == {"run", "repair"}
    assert (act(cases[STATE[::-1]]) == act(cases[STATE].to_numpy())).all()
    assert list(act([("east", None, 0.9, 0.5, 0.5), ("east", 40, 0.0, 0.5, 0.5)])) == [
        "repair",
        "run",
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda cases: cases.drop(columns="load"), "no column 'load'"),
        (lambda cases: cases.assign(site="west"), "'site' holds 'west'"),
        (lambda cases: cases.assign(wear=np.nan), "'wear' holds a gap"),
        (lambda cases: cases.assign(load="heavy"), "'load' holds 'heavy'"),
    ],
)
def test_a_case_that_cannot_be_read_names_its_column(promise, frame, change, message):
    with pytest.raises(bd.InputError, match=message):
        promise.solution.act(change(frame.head()))


def test_a_constant_column_is_harmless_and_an_id_is_named(frame):
    wider = frame.assign(plant="A", rate=1.5, row=np.arange(len(frame)))
    solution = bd.validate(
        bd.read_log(wider, state=["plant", "rate", "wear"]), discount=0.9
    ).solution
    assert (solution.act(wider) == best(wider)).mean() > 0.93
    with pytest.raises(bd.InputError, match="'row' differs in every row"):
        bd.validate(bd.read_log(wider, state=["wear", "row"]), discount=0.9)


def test_a_gap_is_a_value_that_a_policy_can_use():
    random = np.random.default_rng(0)
    score = np.where(random.random(1500) < 0.3, np.nan, random.normal(size=1500))
    action = random.integers(2, size=1500)
    frame = pd.DataFrame({"score": score, "age": random.random(1500), "action": action})
    frame = frame.assign(
        reward=(action == np.isnan(score)) * 1.0, terminated=True, episode=frame.index
    )
    solution = bd.validate(bd.read_log(frame, state=["score", "age"]), horizon=1).solution
    assert (solution.act(frame) == np.isnan(score)).all()


def test_gaps_in_a_file_are_labels_of_a_table(tmp_path):
    (tmp_path / "log.csv").write_text(
        "episode,kind,size,action,reward\n1,a,,x,1\n1,,2,y,0\n1,a,NA,x,1\n1,,,y,0\n1,a,2,y,0\n"
    )
    log = bd.read_log(tmp_path / "log.csv", state=["kind", "size"])
    assert len(log.states) == 4 and log.state[0] == log.state[2]
    assert (log.next_state[:-1] == log.state[1:]).all()
    solution = bd.solve(bd.fit(log), bd.Mean(), discount=0.5)
    bd.save(solution, tmp_path / "solution.nc")
    cases = pd.DataFrame({"size": [np.nan, 2], "kind": ["a", None]})
    assert list(bd.load(tmp_path / "solution.nc").act(cases)) == ["x", "y"]


def test_a_given_function_is_bounded_and_keeps_its_own_actions(log, frame):
    promise = bd.validate(log, discount=0.9, policy=lambda s: "repair" if s[2] > 0.6 else "run")
    earned = true_return(lambda cases: np.where(cases["wear"] > 0.6, "repair", "run"))
    assert promise.lower < earned < promise.upper < earned + 1
    assert ((promise.solution.act(frame) == "repair") == (frame["wear"] > 0.6)).all()


def test_a_criterion_gets_factors_with_a_posterior(log):
    solution = bd.validate(log, bd.KLBall(0.01), discount=0.9).solution
    assert true_return(solution.act) > true_return(best) - 0.3
    assert abs(bd.evaluate(solution, solution.model, draws=5).mean - true_return(best)) < 1


def test_learnt_features_are_saved_as_data(promise, log, frame, tmp_path):
    wooded = bd.solve(bd.fit(log, features=bd.features.forest(log)), bd.Mean(), discount=0.9)
    assert true_return(wooded.act) > true_return(best) - 0.3
    cases = machines(seed=5).head(300)
    for solution in (promise.solution, wooded):
        bd.save(solution, tmp_path / "solution.nc")
        loaded = bd.load(tmp_path / "solution.nc")
        assert np.allclose(loaded.q_values(cases), solution.q_values(cases))


def test_a_forests_leaves_are_those_of_scikit_learn():
    random = np.random.default_rng(0)
    points = random.random((300, 3)).astype(np.float32)
    tree = ExtraTreeRegressor(max_leaf_nodes=12, random_state=0).fit(points, points.prod(axis=1))
    nodes = tree.tree_
    children = np.column_stack([nodes.children_left, nodes.children_right])
    coordinate = np.where(children[:, 0] < 0, forest.LEAF, nodes.feature)
    ours = forest.Forest(
        pd.Index(["a"]), np.zeros((1, 1), int), coordinate, nodes.threshold, children
    )
    leaf = np.unique(tree.apply(points), return_inverse=True)[1]
    assert (ours(points, ["a"] * 300).indices == leaf).all()


def test_states_that_recur_stay_a_table(frame):
    binned = frame.assign(wear=frame["wear"].round(1))
    assert not is_measured(bd.read_log(binned, state=["wear", "site"]))
    assert is_measured(
        bd.read_log(frame.assign(wear=frame["wear"].round(2)), state=["wear", "site"])
    )


def test_thinning_keeps_what_each_line_says(log):
    part = thinned(log, 600)
    assert 400 < len(part) < 800 and len(part.states) < 900
    lines = part.to_frame()
    assert len(lines.merge(log.to_frame())) == len(lines)


def test_ordered_labels_keep_their_order_in_tables_plots_and_history():
    from matplotlib.figure import Figure

    random, levels, doses = (
        np.random.default_rng(0),
        ["low", "medium", "high"],
        ["none", "half", "full"],
    )
    state, action = random.integers(3, size=(2, 900))
    frame = pd.DataFrame(
        {
            "state": pd.Categorical.from_codes(state, levels, ordered=True),
            "action": pd.Categorical.from_codes(action, doses, ordered=True),
            "reward": (state == action) * 1.0,
            "episode": np.arange(900) // 5,
        }
    )
    log = bd.read_log(frame)
    solution = bd.validate(log, discount=0.5).solution
    assert list(solution.to_frame()["state"]) == levels and list(solution.actions) == doses
    ax = bd.plots.coverage(log, ax=Figure().subplots())
    ticks = [tick.get_text() for tick in (*ax.get_xticklabels(), *ax.get_yticklabels())]
    assert sorted([ticks[:3], ticks[3:]]) == [levels, doses]
    longer = bd.read_log(frame, history=1).states
    assert list(longer.unique(0)) == levels and list(longer.levels[2]) == [*doses, "(none)"]
    assert list(labels.union(log.states, pd.Index(["critical"]))) == [*levels, "critical"]


def test_an_interaction_is_found_beside_a_far_larger_effect(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(3000, 5)), columns=list("abcde"))
    action, suits = random.integers(2, size=3000), (frame["b"] > 0) ^ (frame["c"] > 0)
    logged = frame.assign(
        action=action, reward=3 * frame["a"] + (action == suits), episode=frame.index
    )
    log = bd.read_log(logged.assign(terminated=True), state=list(frame))
    bd.save(bd.validate(log, horizon=1).solution, tmp_path / "solution.nc")
    assert (bd.load(tmp_path / "solution.nc").act(frame) == suits).mean() > 0.8


def test_additive_splines_fit_a_shared_curve_and_an_effect_of_the_action(frame, tmp_path):
    paid = np.abs(frame["wear"] - 0.5) + frame["x0"] + 0.25 * (frame["action"] == "run")
    log, ends = bd.read_log(frame.assign(reward=paid), state=["wear", "x0"]), np.array([0.0, 1.0])
    splines = bd.features.Additive(log.actions, [ends[:1]] * 2, [np.array([0, 0.5, 1]), ends])
    solution = bd.solve(bd.fit(log, bd.Ridge(1e-6), splines), bd.Mean(), horizon=1)
    bd.save(solution, tmp_path / "solution.nc")
    found = bd.load(tmp_path / "solution.nc").q_values(np.array([[0.2, 0.4]]))
    assert found[0] == pytest.approx([0.7, 0.95], abs=1e-3)


@pytest.fixture(scope="module")
def contraindicated():
    """The drug helps wherever it was given, and nobody under 0.4 was given it."""
    random = np.random.default_rng(3)
    cases = pd.DataFrame(random.random((3000, 3)), columns=["grade", "age", "weight"])
    is_treated = (cases.grade > 0.4) & (random.random(3000) < 0.4)
    outcome = cases.age + is_treated + random.normal(0, 0.5, 3000)
    table = cases.assign(action=np.where(is_treated, "drug", "none"), reward=outcome)
    return bd.read_log(table.assign(episode=range(3000)), state=list(cases))


@pytest.mark.parametrize("method", [None, bd.Mean(), bd.Rules(1)])
def test_no_action_is_advised_where_like_cases_never_got_it(contraindicated, method, tmp_path):
    promise = bd.validate(contraindicated, method, horizon=1)
    bd.save(promise.solution, tmp_path / "policy.nc")
    new = pd.DataFrame({"grade": [0.05, 0.35, 0.45, 0.9], "age": 0.5, "weight": 0.5})
    for solution in (promise.solution, bd.load(tmp_path / "policy.nc")):
        assert solution.act(new).tolist() == ["none", "none", "drug", "drug"]
    assert 0.25 < promise.improvement_lower < 0.6 * 0.6


def test_an_untried_action_is_taken_where_the_others_are_forbidden(contraindicated):
    solution = bd.validate(contraindicated, horizon=1, forbid=["none"]).solution
    assert solution.act([[0.1, 0.5, 0.5]]).tolist() == ["drug"]


def test_a_random_logger_leaves_nothing_untried(promise):
    assert promise.solution.untried is None


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("logger", ["keeps its arm", "seldom explores"])
def test_runs_of_one_action_are_no_lack_of_overlap(logger, seed):
    random = np.random.default_rng(seed)
    patient = np.arange(2000) // (10 if logger == "keeps its arm" else 1)
    points, luck = random.random((2000, 3))[patient], random.random(2000)[patient]
    chance = 0.5 if logger == "keeps its arm" else np.where(points[:, 0] < 0.5, 0.05, 0.95)
    frame = pd.DataFrame(points + random.normal(0, 1e-3, points.shape), columns=list("xyz"))
    frame = frame.assign(action=1 * (luck < chance), reward=0.0, episode=patient)
    log = bd.read_log(frame, state=list("xyz"))
    assert Untried.of(log, log.points.astype(np.float32)) is None

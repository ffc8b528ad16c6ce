import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import bayes_drrl as bd
from bayes_drrl.cli import app, methods
from bayes_drrl.domains import machine_replacement, put_option
from bayes_drrl.domains.simulate import simulate

ODD_LABELS = ["<script>", "=1+1", "$x^2$", "[red]", "\x1b[31m"]


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def figures(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout, parse_constant=pytest.fail)


@pytest.fixture
def log(tmp_path):
    frame = simulate(machine_replacement.model(), episodes=100, steps=20).to_frame()
    frame.to_csv(tmp_path / "log.csv", index=False)
    return tmp_path / "log.csv"


def test_solve_gives_the_librarys_promise_and_policy(log):
    printed, promise = (
        figures("solve", log, "--discount", 0.9),
        bd.validate(bd.read_log(log), discount=0.9),
    )
    assert printed["promise"]["lower"] == pytest.approx(promise.lower)
    assert printed["objective"] == pytest.approx(promise.solution.objective)
    assert list(printed["policy"].values()) == promise.solution.policy.values.tolist()
    assert printed["var_bound"] < printed["posterior_percentile"]


def test_the_promise_comes_before_the_models_own_bounds(log):
    text = run("solve", log, "--discount", 0.9).stdout
    assert text.index("With 95% confidence") < text.index("hidden cause") < text.index("VaR bound")


@pytest.mark.parametrize("name", sorted(methods._CRITERIA.keys() - {"percentile"}))
def test_no_named_criterion_is_above_the_mean(log, name):
    common = ("solve", log, "--discount", 0.9, "--draws", 0, "--criterion")
    needed = [f"--{methods._NEEDS[name]}", 1.2] if name in methods._NEEDS else []
    assert figures(*common, name, *needed)["objective"] <= figures(*common, "mean")["objective"]


@pytest.mark.parametrize("confidence", [0.4, 0.999])
def test_a_side_figure_that_cannot_be_had_does_not_lose_the_promise(log, confidence):
    printed = figures("solve", log, "--discount", 0.9, "--confidence", confidence)
    assert printed["var_bound"] is None
    assert printed["promise"]["lower"] < printed["promise"]["estimate"]


def test_a_horizon_gives_each_steps_policy(log):
    assert len(figures("solve", log, "--horizon", 3)["policy_by_step"]) == 3


@pytest.mark.parametrize(("option", "name"), [("--out", "policy.csv"), ("--save", "solution.nc")])
def test_what_solve_wrote_can_be_evaluated(log, option, name):
    path = log.with_name(name)
    solved = figures("solve", log, "--discount", 0.9, option, path)
    scored = figures("evaluate", log, "--discount", 0.9, "--policy", path, "--draws", 500)
    chosen = bd.validate(read := bd.read_log(log), discount=0.9).solution
    given = bd.validate(read, policy=chosen, discount=0.9)
    assert scored["promise"]["lower"] == pytest.approx(given.lower)
    assert scored["promise"]["lower"] >= solved["promise"]["lower"]
    assert figures("evaluate", log, "--discount", 0.9)["mean"] < scored["lower"]


def test_compare_scores_the_line_up_on_a_true_model(log):
    truth = log.with_name("truth.csv")
    machine_replacement.model().to_frame().to_csv(truth, index=False)
    table = figures("compare", log, "--discount", 0.9, "--truth", truth, "--draws", 200)
    assert len(table) == 13
    assert table["L1 region"]["promised"] < table["VaR"]["promised"] < table["VaR"]["true_return"]


@pytest.mark.parametrize(
    "how",
    [
        ["--features", "anchors", "--feature-count", 30],
        ["--features", "radial", "--feature-count", 20, "--criterion", "pdrvi-l", "--radius", 0.01],
    ],
)
def test_numeric_states_take_features(tmp_path, how):
    frame = put_option.log(300).to_frame()
    frame = frame.assign(reward=frame["state"] / 100).rename(columns={"state": "price"})
    frame.to_csv(path := tmp_path / "prices.csv", index=False)
    printed = figures("solve", path, "--state", "price", "--horizon", 5, *how)
    assert printed["promise"]["estimate"] == pytest.approx(5, abs=0.1)  # Prices have no drift.


def test_labels_stay_text(tmp_path):
    states = np.repeat(ODD_LABELS, 20)
    action = np.where(paid := np.arange(100) % 2, states, "wait")
    frame = {"state": states, "action": action, "reward": paid, "next_state": states[::-1]}
    pd.DataFrame(frame).to_csv(path := tmp_path / "odd.csv", index=False)
    text = run("solve", path, "--discount", 0.5, "--report", tmp_path / "page.html").stdout
    assert all(text.count(label) >= 2 for label in [*ODD_LABELS[:-1], r"\x1b[31m"])
    assert "\x1b" not in text
    assert "&lt;script&gt;" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize("spelling", ["same", "linked", "twice"])
def test_an_output_never_replaces_another_file_in_use(log, spelling):
    before, other = log.read_bytes(), log.with_name("other.csv")
    if spelling == "linked":
        os.link(log, other)
    outputs = {"same": [log], "linked": [other], "twice": [other, "--report", other]}[spelling]
    result = run("solve", log, "--discount", 0.9, "--out", *outputs)
    assert (result.exit_code, log.read_bytes()) == (2, before)
    assert "Choose another path" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give a discount"),
        (["--discount", 1.5], "discount must be"),
        (["--discount", 0.9, "--reward", "[pay]"], "no column '[pay]'"),
        (["--discount", 0.9, "--criterion", "best"], "one of var,"),
        (["--discount", 0.9, "--criterion", "mean", "--radius", 1], "--radius does not apply"),
        (["--discount", 0.9, "--criterion", "pevi"], "needs --features"),
        (["--discount", 0.9, "--criterion", "confounded"], "needs --odds"),
        (["--discount", 0.9, "--criterion", "kl", "--radius-from", "clusters"], "--cluster"),
        (["--discount", 0.9, "--budget", 3], "needs both --use"),
        (["--discount", 0.9, "--use", "1=much", "--budget", 3], "with a number"),
        (["--discount", 0.9, "--use", "1", "--budget", -1], "No policy can meet the budget"),
        (["--discount", 0.9, "--forbid", "3=fly"], "names the action 'fly'"),
        (["--discount", 0.9, "--forbid", "3=0", "--forbid", "1"], "in state 3 is forbidden"),
        (["--discount", 0.9, "--by", "age"], "not 'age'"),
        (["--discount", 0.9, "--out", "nowhere/policy.csv"], "a folder that exists"),
    ],
)
def test_bad_input_prints_its_message_alone(log, arguments, message):
    result = run("solve", log, *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_the_demo_keeps_its_promise():
    printed = figures("demo")
    assert printed["promise"]["lower"] < printed["true_return"]


def test_importing_loads_no_heavy_library():
    heavy = "{'pymc', 'arviz', 'cvxpy', 'matplotlib', 'xarray', 'sklearn', 'gymnasium'}"
    script = f"import sys, bayes_drrl.cli; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize(
    ("path", "options", "states"),
    [
        ("icu_sepsis/counts.csv", "--discount 1 --draws 0", 713),
        ("bus_engines/log.csv", "--discount 0.99 --state mileage_bin --episode bus", 78),
        ("var_paper/riverswim_log.csv", "--discount 0.9", 6),
        ("var_paper/population_log.csv", "--discount 0.9", 24),
    ],
)
def test_real_logs_run_as_they_are(outside_data, path, options, states):
    assert len(figures("solve", outside_data / path, *options.split())["policy"]) == states


def test_a_log_of_costs_is_spoken_of_in_costs(log):
    frame = pd.read_csv(log)
    frame.assign(spent=-frame.pop("reward")).to_csv(
        costs := log.with_name("costs.csv"), index=False
    )
    page, common = log.with_name("page.html"), (costs, "--cost", "spent", "--discount", 0.9)
    text = run("solve", *common, "--report", page, "--title", "Repairs", "--unit", "euros").stdout
    assert "cost is at most" in text and "cost: spent" in text
    assert all(part in page.read_text("utf-8") for part in ("<h1>Repairs", "Expected cost (euros)"))
    own = figures("solve", log, "--discount", 0.9)["promise"]
    assert figures("solve", *common)["promise"]["lower"] == pytest.approx(own["lower"])


def test_limits_and_questions_are_the_librarys(log):
    limits = ("--forbid", "0=1", "--use", "1=2", "--budget", 0.1, "--per-decision")
    printed = figures("solve", log, "--discount", 0.9, *limits, "--by", "state")
    budget = bd.Budget({1: 2}, 0.1, per_decision=True)
    promise = bd.validate(bd.read_log(log), discount=0.9, forbid={0: 1}, budget=budget)
    assert printed["use"]["upper"] == pytest.approx(promise.use.upper)
    assert printed["subgroups"]["0"] == pytest.approx(
        bd.subgroups(promise, "state").loc[0].to_dict()
    )


def test_a_gain_comes_with_its_sensitivity_unless_propensities_were_logged(log):
    assert "by a factor of" in run("solve", log, "--discount", 0.9).stdout.replace("\n", "")
    pd.read_csv(log).assign(propensity=0.5).to_csv(log, index=False)
    assert "unrecorded" not in run("solve", log, "--discount", 0.9).stdout


def test_a_rule_is_printed_and_reported(log):
    page = log.with_name("page.html")
    rules = figures("solve", log, "--discount", 0.9, "--rules", 1, "--report", page)["rules"]
    assert rules == bd.validate(bd.read_log(log), bd.Rules(1), discount=0.9).solution.rules
    assert "The rule as a tree" in page.read_text("utf-8")


def test_the_policy_table_leads_with_the_best_change(log):
    best = figures("solve", log, "--discount", 0.9, "--out", out := log.with_name("policy.csv"))
    table = pd.read_csv(out)
    assert len(table) == len(best["policy"]) and table["state"][0] == best["changes"][0]["state"]


@pytest.mark.parametrize("command", [[], ["solve"]])
def test_flags_show_no_type(command):
    assert "bool" not in run(*command, "--help").stdout.lower()


def test_star_uses_every_score_and_keeps_to_its_seats(outside_data):
    columns = "--episode pupil --step grade --state lunch --action class_size --reward score"
    limits = "--horizon 4 --use small --budget 0.3 --per-decision --draws 0"
    printed = figures("solve", outside_data / "star/log.csv", *f"{columns} {limits}".split())
    assert (printed["transitions"], printed["episodes"]) == (15_876, 5_871)
    assert printed["use"]["estimate"] == pytest.approx(0.3, abs=0.03)
    assert printed["promise"]["withheld"] is None


def test_a_policy_may_be_one_action(log):
    printed = figures("evaluate", log, "--discount", 0.9, "--policy", 1, "--baseline", 0)
    promise = bd.validate(bd.read_log(log), discount=0.9, policy=1, baseline=0)
    assert printed["promise"]["improvement_upper"] == pytest.approx(promise.improvement_upper)


def test_json_gives_the_chances_of_a_randomised_policy(log):
    limits = ("--use", 1, "--budget", 0.05, "--per-decision")
    chances = figures("solve", log, "--discount", 0.9, *limits)["probability"]
    assert max(map(len, chances.values())) == 2
    assert [sum(each.values()) for each in chances.values()] == pytest.approx([1] * len(chances))

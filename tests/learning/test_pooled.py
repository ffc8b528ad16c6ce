"""The empirical-Bayes prior, and the recommended learner that is built on it."""

import arviz as az
import numpy as np
import pandas as pd
import pytest

import bayes_drrl as bd
from bayes_drrl.inference import Hierarchical, SharedMoves, log_score
from tests.problems import log_of

MOVES = np.array([0.2, 0.3, 0.5])


def related_actions(seed, states=30, actions=6, strength=30):
    """Each row is Dirichlet(strength × its state's law), on five next states of that state."""
    random = np.random.default_rng(seed)
    laws = random.dirichlet(np.full(5, 4), states)
    rows = np.array([random.dirichlet(strength * law, actions) for law in laws])
    reached = np.sort(random.random((states, 1, states)).argsort()[..., :5])
    return bd.MDP.from_arrays(rows, random.random(states)[reached], reached)


def walk(states=40):
    """One law of moves, by −1, 0 or 1, in all states."""
    reached = (np.arange(states)[:, None, None] + [-1, 0, 1]).clip(0, states - 1)
    return bd.MDP.from_arrays(np.tile(MOVES, (states, 1, 1)), reached / states, reached)


def unrelated(seed, states=25):
    random, shape = np.random.default_rng(seed), (states, 4)
    reached = np.sort(random.random((*shape, states)).argsort()[..., :4])
    return bd.MDP.from_arrays(
        random.dirichlet(np.ones(4), shape), random.random(states)[reached], reached
    )


def expected(model, worth, draws=400):
    """(draw, row) means of the next state's `worth`, given that it is no unseen outcome."""
    frame = model.to_frame()
    row = frame.groupby(["state", "action"]).ngroup().to_numpy()
    outcome = frame.next_state.map(dict(enumerate(worth))).to_numpy(float)
    drawn = model.sample(draws) if isinstance(model, bd.DirichletPosterior) else model
    chance = model.mean[None] if isinstance(model, bd.MDP) else drawn.probability.T
    member = np.eye(row.max() + 1)[row] * np.isfinite(outcome)[:, None]
    return (chance * np.nan_to_num(outcome)) @ member / (chance @ member)


def covered(truth, posterior, worth):
    """The share of rows whose central 90% interval holds the truth, and its mean width."""
    low, high = np.quantile(expected(posterior, worth), [0.05, 0.95], axis=0)
    true = expected(truth, worth)[0]
    return np.mean((low <= true) & (true <= high)), np.mean(high - low)


def strength_of(posterior, donor):
    """The visits that the findings say a donor is worth."""
    (finding,) = (each for each in posterior.findings if each.startswith(donor))
    return float(finding.split()[-2].replace(",", ""))


@pytest.mark.parametrize("visits", [5, 20, 100])
def test_intervals_are_calibrated_where_its_model_is_true(visits):
    found = []
    for seed in range(8):
        truth, worth = related_actions(seed), np.random.default_rng(9).random(30)
        log = bd.simulate_counts(truth, visits, seed)
        found.append(
            [covered(truth, fit, worth) for fit in (bd.fit(log, bd.Pooled()), bd.fit(log))]
        )
    (share, width), (_, width_alone) = np.mean(found, axis=0)
    assert 0.86 < share < 0.94
    assert width < 0.95 * width_alone


def test_it_agrees_with_the_hierarchical_model():
    log = bd.simulate_counts(related_actions(0, states=15), 30)
    worth, pooled = np.random.default_rng(9).random(15), bd.fit(log, bd.Pooled())
    exact = expected(Hierarchical(log).fit(600, chains=2, cores=1, tune=300), worth)

    drawn = expected(pooled, worth)

    apart = np.abs(drawn.mean(axis=0) - exact.mean(axis=0)) / exact.std(axis=0)
    assert apart.mean() < 0.35
    assert drawn.std(axis=0).mean() == pytest.approx(exact.std(axis=0).mean(), rel=0.15)


def test_it_finds_the_strength_that_made_the_rows():
    pooled = bd.fit(bd.simulate_counts(related_actions(0), 100), bd.Pooled())
    assert strength_of(pooled, "a state's actions lead") == pytest.approx(30, rel=0.25)


def test_it_agrees_with_shared_moves():
    log, place = bd.simulate_counts(walk(), 100), np.arange(40.0)
    shared = SharedMoves(log, (-1, 0, 1), reward=lambda _, __, reached: reached / 40)
    exact, pooled = expected(shared.fit(1000), place), bd.fit(log, bd.Pooled())

    drawn = expected(pooled, place)

    apart = np.abs(drawn.mean(axis=0) - exact.mean(axis=0)) / exact.std(axis=0)
    assert apart.mean() < 1.5
    # It is not told that the law is exactly shared, and so stays less sure.
    alone = expected(bd.fit(log), place).std(axis=0).mean()
    assert exact.std(axis=0).mean() < drawn.std(axis=0).mean() < alone / 2
    assert pooled.findings[0].startswith("moves are shared")


def test_an_action_shares_its_moves_though_another_does_not():
    reached = np.stack([(np.arange(60)[:, None] + [0, 1, 2]).clip(max=59), [[0, 1, 2]] * 60], 1)
    truth = bd.MDP.from_arrays(np.tile(MOVES, (60, 2, 1)), 0, reached)
    pooled = bd.fit(bd.simulate_counts(truth, 30), bd.Pooled())
    moves = max(strength_of(pooled, each) for each in pooled.findings if each.startswith("moves"))
    assert moves > 30


def test_it_predicts_held_out_buses_by_the_moves_that_it_finds_shared(outside_data):
    frame = pd.read_csv(outside_data / "bus_engines/log.csv")
    fold, pair = (
        frame.bus.rank(method="dense") % 4,
        frame.groupby(["mileage_bin", "action"]).ngroup(),
    )
    for held in range(4):
        seen = frame[fold != held]
        is_known = pair.isin(pair[seen.index]) & (frame.next_mileage_bin <= seen.mileage_bin.max())
        log, held_out = (
            bd.read_log(part, state="mileage_bin")
            for part in (seen, frame[(fold == held) & is_known])
        )
        pooled = bd.fit(log, bd.Pooled(0.99))
        assert strength_of(pooled, pooled.findings[0]) > 100
        assert pooled.findings[0].startswith("moves are shared")
        assert log_score(pooled, held_out) > log_score(bd.fit(log), held_out) + 0.005


def test_where_rows_share_nothing_it_says_so_and_plans_as_well():
    returns = []
    for seed in range(12):
        truth = unrelated(seed)
        log = bd.simulate_counts(truth, 20, seed)
        fits = bd.fit(log, bd.Pooled()), bd.fit(log)
        assert not any("moves" in each or "places" in each for each in fits[0].findings)
        policies = [log, *(bd.solve(m, bd.Mean(), discount=0.95) for m in (*fits, truth))]
        returns.append([bd.evaluate(each, truth, discount=0.95).mean for each in policies])
    logged, pooled, alone, best = np.mean(returns, axis=0)
    assert pooled > alone - 0.01 * (best - logged)


@pytest.fixture(scope="module")
def fitted():
    log = bd.simulate_counts(related_actions(0, states=8, actions=3), 15)
    pooled = bd.fit(log, bd.Pooled(0.9))
    assert pooled.concentration.sum() > 1.5 * pooled.counts.sum()
    return log, pooled


def test_every_bound_of_the_line_up_holds_over_it(fitted):
    table = bd.compare(fitted[1], discount=0.9, draws=400)
    assert (table.note == "").all()
    assert (table.held.drop(["Mean", "Hoeffding"]) >= 0.95).all()
    assert table["mean"]["Mean"] == pytest.approx(table.promised["Mean"], rel=0.01)


def test_hoeffding_sets_count_only_what_was_logged(fitted):
    log, pooled = fitted
    assert pooled.counts.sum() == log.count.sum()
    assert (bd.solve(pooled, bd.Hoeffding(), discount=0.9).evidence == 15).all()


def test_arviz_draws_have_its_mean(fitted):
    summary = az.summary(fitted[1].to_arviz(2000), kind="stats", round_to="none")
    assert summary["mean"].to_numpy(float) == pytest.approx(fitted[1].mean, abs=0.01)


def test_an_update_adds_counts_to_the_prior_that_was_learnt(fitted):
    def totals(posterior):
        frame = posterior.to_frame().astype({"next_state": str})
        return frame.groupby(["state", "action", "next_state"])[["count", "concentration"]].sum()

    more = bd.simulate_counts(related_actions(0, states=8, actions=3), 7, seed=1)
    added = totals(fitted[1].update(more)).sub(totals(fitted[1]), fill_value=0)
    assert added["count"].sum() == more.count.sum()
    assert added.concentration.to_numpy() == pytest.approx(added["count"].to_numpy(), abs=1e-6)


def test_an_update_that_is_given_the_prior_pools_again(fitted):
    log, pooled = fitted
    both = bd.fit(bd.read_log(pd.concat([log.to_frame()] * 2)), bd.Pooled(0.9))
    updated = pooled.update(log, bd.Pooled(0.9))
    assert updated.concentration == pytest.approx(both.concentration)


def test_it_is_saved_with_its_findings(fitted, tmp_path):
    bd.save(fitted[1], tmp_path / "pooled.nc")
    loaded = bd.load(tmp_path / "pooled.nc")
    assert loaded.findings == fitted[1].findings != ()
    assert loaded.to_frame().equals(fitted[1].to_frame())


def log_with_a_gap():
    """Action "a" pays 1 and "b" nothing, but state 0 has only ever seen "b"."""
    return log_of(
        *(
            (state, action, float(action == "a"), (state + move) % 6, 20)
            for state in range(6)
            for action in ("ab" if state else "b")
            for move in (1, 2)
        )
    )


def test_the_default_advises_only_logged_actions():
    solution = bd.validate(log_with_a_gap(), discount=0.9).solution
    assert solution.policy.values.tolist() == list("baaaaa")


def test_the_default_advises_an_untried_action_that_is_allowed():
    known = {"allowed": "all", "rewards": lambda _, action: float(action == "a")}
    solution = bd.validate(log_with_a_gap(), discount=0.9, **known).solution
    assert solution.policy.values.tolist() == list("aaaaaa")


def test_the_default_names_no_action_where_evidence_is_thin():
    frame = bd.simulate_counts(unrelated(0), 200).to_frame()
    once = frame[frame.state == 7].groupby("action").head(1).assign(count=1)
    log = bd.read_log(pd.concat([frame[frame.state != 7], once]))

    named = bd.validate(log, discount=0.9).solution.probability.sum("action")

    assert named.values.tolist() == [state != 7 for state in range(25)]

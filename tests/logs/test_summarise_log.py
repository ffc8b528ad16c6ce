import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayes_drrl as bd
from bayes_drrl.logs.summarise_log import summarise_log
from tests.tables.forms import assert_same_posterior, saved


def history(seed, rows=60, episodes=8):
    """Episodes of uneven length, with endings, restarts, missing steps and varying rewards."""
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "episode": random.permutation(episodes)[np.sort(random.integers(episodes, size=rows))],
            "step": np.cumsum(random.choice([1, 1, 2, 3][: random.integers(2, 5)], rows)),
            "state": random.integers(4, size=rows) + np.arange(rows) * 3 // rows,
            "action": random.choice(["a", "b"], rows),
            "reward": random.choice([-1.0, 0.5, 3.0], rows),
            "next_state": random.integers(3, size=rows),
            "terminated": (random.random(rows) < 0.2) & (np.arange(rows) % 2 == 0),
            "times": random.integers(3, size=rows),
        }
    )


def assert_same(path, rows, chunk_rows, **columns):
    columns |= {"count": "times"} if "times" in rows else {}
    whole, counted = (
        bd.read_log(rows, **columns),
        summarise_log(path, chunk_rows=chunk_rows, **columns),
    )
    assert_same_posterior(whole, counted)
    assert (counted.unused, counted.missing) == (whole.unused, whole.missing)
    np.testing.assert_array_equal(counted.start_counts, whole.start_counts)


@settings(max_examples=30)
@given(
    st.integers(0, 10**6),
    st.integers(3, 40),
    st.sampled_from([1, 3, 12]),
    st.sampled_from([[], ["next_state"], ["step"], ["step", "next_state"], ["episode"]]),
    st.booleans(),
)
def test_chunks_give_the_posterior_of_the_whole(tmp_path_factory, seed, size, episodes, drop, text):
    rows = history(seed, episodes=episodes)
    if text:
        rows = rows.assign(
            episode=rows.episode.replace({1: "x"}), state=rows.state.replace({6: "z"})
        )
        rows = rows.astype({"episode": str, "state": str})
    rows = rows.drop(columns=drop)
    rows.to_parquet(path := tmp_path_factory.getbasetemp() / "log.parquet")
    assert_same(path, rows, size)


@pytest.mark.parametrize("drop", [[], ["step"]])
def test_scattered_episodes_need_their_next_states(tmp_path, drop):
    rows = history(0).sample(frac=1, random_state=0).drop(columns=drop)
    rows.to_parquet(path := tmp_path / "a.parquet")
    assert_same(path, rows, 10)
    rows.drop(columns="next_state").to_parquet(path)
    with pytest.raises(ValueError, match=r"a.parquet, row \d+: episode .* Sort by episode"):
        summarise_log(path, chunk_rows=10)


def test_steps_may_be_out_of_order_unless_the_episode_outgrows_a_chunk(tmp_path):
    rows = history(1, episodes=4).drop(columns="next_state")[::-1]
    rows.to_parquet(path := tmp_path / "a.parquet")
    assert_same(path, rows, 25)
    with pytest.raises(ValueError, match="longer than a chunk must be in order"):
        summarise_log(path, chunk_rows=4)


def test_a_folder_is_one_table_whose_episodes_straddle_files(tmp_path):
    rows = history(2).drop(columns=["next_state", "step"]).rename(columns={"episode": "bus"})
    rows[:17].to_csv(tmp_path / "part-2.csv.gz", sep=";", decimal=",")
    rows[:0].to_csv(tmp_path / "part-3.csv")
    rows[17:41].iloc[:, ::-1].rename(columns=str.upper).to_parquet(tmp_path / "part-9.parquet")
    rows[41:].to_csv(tmp_path / "part-10.csv")
    saved(tmp_path, "not data", "_summary.csv")
    assert_same(tmp_path, rows, 1000, episode="bus", state=["state", "action"])
    rows[41:].assign(reward="x").to_csv(tmp_path / "part-10.csv")
    with pytest.raises(ValueError, match=r"part-10.csv, row \d+: reward is 'x'"):
        summarise_log(tmp_path, episode="bus")
    rows[41:].drop(columns="terminated").to_csv(tmp_path / "part-10.csv")
    with pytest.raises(ValueError, match="must have the same"):
        summarise_log(tmp_path, episode="bus")


def test_a_long_csv_file(tmp_path):
    rows = history(3, rows=60_000, episodes=500).drop(columns="next_state")
    rows.to_csv(path := tmp_path / "a.csv")
    assert_same(path, rows, 10_000)


def test_memory_does_not_grow_with_the_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("bayes_drrl.logs.summarise_log._MOST_LINES", 3000)

    def peak(rows):
        history(4, rows, rows // 20).to_parquet(path := tmp_path / "a.parquet")
        tracemalloc.start()
        summarise_log(path, chunk_rows=10_000)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(100)  # Loads the kernels.
    assert peak(200_000) < 1.5 * peak(20_000)


def test_labels_are_checked_across_chunks(tmp_path):
    rows = pd.DataFrame({"state": list("aaaAAA"), "action": 0, "reward": 0, "terminated": True})
    rows.assign(next_state="a").to_parquet(path := tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="differ only in case"):
        summarise_log(path, chunk_rows=3)
    assert summarise_log(path, chunk_rows=3, verbatim=True).states.tolist() == ["A", "a"]
    rows = rows.assign(state=[*"aaaaa", "NA"], next_state=["NA", *"aaaaa"], terminated=False)
    rows.assign(episode=range(6)).to_parquet(path)
    with pytest.raises(ValueError, match="verbatim=True"):
        summarise_log(path, chunk_rows=3)


def test_bad_calls(tmp_path):
    with pytest.raises(ValueError, match="holds no Parquet or CSV"):
        summarise_log(tmp_path)
    with pytest.raises(ValueError, match="stat= names no role"):
        summarise_log(tmp_path, stat="x")
    with pytest.raises(ValueError, match="is empty"):
        summarise_log(saved(tmp_path, "state,action\n"))
    with pytest.raises(ValueError, match="cannot be read in chunks"):
        summarise_log(saved(tmp_path, "", "a.csv.xz"))
    with pytest.raises(ValueError, match="must be UTF-8"):
        summarise_log(saved(tmp_path, "state,action\né,a\n".encode("cp1252")))


def test_long_whole_numbers_keep_their_digits_beside_a_file_of_floats(tmp_path):
    long = [10**17 + 1, 10**17 + 2]
    for episode, states in enumerate([long, [1.0, 2.0]]):
        rows = pd.DataFrame({"episode": episode, "state": states, "action": "go", "reward": 1.0})
        rows.to_parquet(tmp_path / f"{episode}.parquet")
    assert summarise_log(tmp_path).states.tolist() == [1, 2, *long]

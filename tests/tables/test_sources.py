"""Folders, the files of statistics packages, and files at the limits of size."""

import gzip
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

import bayes_drrl as bd
from bayes_drrl.support import checks
from bayes_drrl.tables.table import Table
from tests.tables.forms import LOG, TRANSITIONS, saved, transitions
from tests.tables.test_files import frame


@pytest.mark.parametrize("by", [["terminated"], ["state", "episode"], ["next_state"], ["step"]])
def test_a_folder_holds_columns_in_its_names(tmp_path, by):
    frame(LOG).to_parquet(tmp_path, partition_cols=by)
    assert transitions(bd.read_log(tmp_path)) == TRANSITIONS
    chunks = list(Table.chunks(tmp_path, [*by, "reward"], False, 2))
    assert sorted(reward for chunk in chunks for reward in chunk.column("reward")) == sorted(
        frame(LOG).reward
    )
    assert all(chunk.sheet.partitions == by and chunk.find(by[0]) is not None for chunk in chunks)


def test_other_columns_of_a_folder(tmp_path):
    frame(LOG).to_parquet(tmp_path, partition_cols=["terminated"])
    table = Table.read(tmp_path, ["reward"])
    others = {column.name: column for column in table.others()}
    assert table.column("reward")[table.as_flags(others["terminated"])].tolist() == [0.125]
    assert others["step"].tolist() == [0, 1, 0, 1, 2]


def test_files_of_a_folder_may_differ_in_type_and_are_named_in_messages(tmp_path):
    ids = [2**53 + 1, 2**53 + 3]
    rows = pd.DataFrame({"state": ids, "action": 0, "reward": 1, "next_state": ids[::-1]})
    rows.to_parquet(tmp_path / "a.parquet")
    rows.assign(state=1.0, next_state=1.0).iloc[:, ::-1].to_parquet(tmp_path / "b.parquet")
    assert bd.read_log(tmp_path).states.tolist() == [1, *ids]
    rows.assign(reward=[1, "x"]).to_csv(tmp_path / "c.csv")
    with pytest.raises(bd.InputError, match=r"c\.csv, row 3: reward is 'x'"):
        bd.read_log(tmp_path)


def indexed():
    rows = pd.DataFrame({"episode": 1, "state": list("cba"), "action": 0, "reward": 0})
    return rows.assign(terminated=[1, 0, 0]).set_axis(pd.RangeIndex(2, -1, -1, name="step"))


@pytest.mark.parametrize("kind", ["parquet", "feather", "arrow table"])
def test_a_step_saved_as_a_range_index(tmp_path, kind):
    source = pa.table(indexed())
    if kind != "arrow table":
        getattr(indexed(), f"to_{kind}")(source := tmp_path / f"a.{kind}")
    assert [state for state, *_ in transitions(bd.read_log(source))] == ["a", "b", "c"]
    steps = [chunk.column("step") for chunk in Table.chunks(source, ["step", "state"], False, 2)]
    assert pd.concat(steps).tolist() == [2, 1, 0]


def test_a_range_index_that_partitions_have_lost(tmp_path):
    indexed().to_parquet(tmp_path, partition_cols=["terminated"])
    with pytest.raises(bd.InputError, match="lost its index 'step'"):
        bd.read_log(tmp_path)


def test_bins_and_periods_in_a_process_that_has_not_written_any(tmp_path):
    rows = pd.DataFrame({"state": pd.cut([1], [0, 5]), "step": pd.Period("2024Q1")})
    rows.to_feather(path := tmp_path / "a.feather")
    read = f"Table.read({str(path)!r}, ['state', 'step']).frame.iloc[0]"
    code = f"from bayes_drrl.tables.table import Table; print(*{read})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "(0, 5] 2024Q1\n"


@pytest.mark.parametrize(
    ("suffix", "writer"),
    [("dta", "dta"), ("sav", "sav"), ("xpt", "xport"), ("sas7bdat", "sas7bdat")],
)
def test_stata_sas_and_spss(tmp_path, suffix, writer):
    rows = frame(LOG).astype({"terminated": float}).fillna("")
    getattr(pyreadstat, f"write_{writer}")(rows, str(path := tmp_path / f"a.{suffix}"))
    assert transitions(bd.read_log(path)) == TRANSITIONS
    with pytest.raises(bd.InputError, match=f"cannot be read as a .{suffix} file"):
        bd.read_log(saved(tmp_path, LOG, path.name))


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels(tmp_path, suffix):
    rows = pd.DataFrame({"state": [2, 1], "next_state": [1, 2], "terminated": [0, 1]})
    names = {1: "low", 2: "high"}
    labels = {"state": names, "terminated": {0: "alive", 1: "dead"}}

    def read(labels):
        write, path = getattr(pyreadstat, f"write_{suffix}"), str(tmp_path / f"a.{suffix}")
        write(rows.assign(action=0, reward=1), path, variable_value_labels=labels)
        return bd.read_log(path)

    log = read(labels | {"next_state": names})
    assert log.states.tolist() == ["low", "high"]
    assert transitions(log) == [("high", 0, 1, "low"), ("low", 0, 1, None)]
    with pytest.raises(bd.InputError, match="same value labels"):
        read(labels)


@pytest.mark.parametrize("before", [0, 150_000])
@pytest.mark.parametrize("line", ["x", "one, two, three, four, five, six, seven\n"])
def test_a_huge_cell_in_an_unused_column(tmp_path, before, line):
    note = line * (3_000_000 // len(line))
    rows = "1,a,1,1,\n" * before + f'1,a,2,1,"{note}"\n1,a,3,1,\n'
    path = saved(tmp_path, f"state,action,reward,next_state,note\n{rows}")
    assert bd.read_log(path).reward.tolist() == [1] * before + [2, 3]
    chunks = Table.chunks(path, ["state", "reward"], False, 1000)
    assert pd.concat(c.column("reward") for c in chunks).tolist() == ["1"] * before + ["2", "3"]


@pytest.mark.parametrize("name", ["a.csv.gz", "a.parquet", "a.feather", "folder"])
def test_too_many_rows_are_refused_with_the_way_to_read_them(tmp_path, monkeypatch, name):
    monkeypatch.setattr(checks, "MEMORY_LIMIT", 10**6)
    text = "state,action,reward,next_state\n" + "1,1,1,1\n2,1,1,1\n" * 6000
    path, kind = tmp_path / name, name.rpartition(".")[2]
    if kind == "gz":
        path.write_bytes(gzip.compress(text.encode()))
    elif kind == "folder":
        frame(text).to_parquet(path, partition_cols=["state"])
    else:
        getattr(frame(text), f"to_{kind}")(path)
    with pytest.raises(bd.InputError, match="summarise_log, or --summarise"):
        bd.read_log(path)
    if kind != "feather":
        assert sum(map(len, Table.chunks(path, ["reward"], False, 1000))) == 12_000

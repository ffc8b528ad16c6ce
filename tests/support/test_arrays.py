from itertools import groupby

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bayes_drrl.support.arrays import (
    elements,
    owners,
    sorting_order,
    starts_from_lengths,
    starts_of_runs,
)


@given(st.lists(st.integers(0, 4), min_size=1), st.data())
def test_segments_are_gathered_in_the_order_asked_for(lengths, data):
    asked = data.draw(st.lists(st.integers(0, len(lengths) - 1)))
    start = starts_from_lengths(np.array(lengths))

    positions, gathered = elements(start, np.array(asked, int))

    assert positions.tolist() == [k for each in asked for k in range(start[each], start[each + 1])]
    assert np.diff(gathered).tolist() == [lengths[each] for each in asked]


def test_an_empty_segment_owns_nothing():
    assert owners(starts_from_lengths(np.array([2, 0, 1]))).tolist() == [0, 0, 2]


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1))
def test_a_run_ends_where_any_key_changes(pairs):
    start = starts_of_runs(*np.array(pairs).T)
    assert np.diff(start).tolist() == [len(list(run)) for _, run in groupby(pairs)]


@given(st.lists(st.integers(0, 3) | st.integers(0, 2**63 - 1) | st.integers(2**58, 2**62)))
def test_the_sorting_order_is_stable_however_large_the_keys(keys):
    order = sorting_order(np.array(keys, np.int64))
    assert order.tolist() == sorted(range(len(keys)), key=keys.__getitem__)

"""Chains, against dense linear algebra."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import spsolve

import bayes_drrl as bd
from bayes_drrl.planning.chain import Chain
from bayes_drrl.planning.loops import Loops
from bayes_drrl.problem.rows import Rows
from bayes_drrl.problem.selection import Selection


def dense(chain):
    shape = (chain.size, chain.size + 2)
    moves = sparse.csr_array((chain.weight[0], chain.column, chain.start), shape)
    return moves.toarray()[:, : chain.size]


@given(st.integers(0, 10_000))
def test_zeros_and_repeated_next_states_leave_the_totals_as_they_are(seed):
    random, shape = np.random.default_rng(seed), (5, 1, 6)
    next_state, gain = np.sort(random.integers(0, 5, shape)), random.normal(size=5)
    layout = bd.MDP.from_arrays(np.full(shape, 1 / 6), 0, next_state).layout
    worst = random.dirichlet(np.ones(6), 5) * (random.random((5, 6)) < random.random())
    moves = np.einsum("sk,skn->sn", worst, np.eye(5)[next_state[:, 0]])

    chain = Chain.of(layout, Selection.single(np.arange(5)), worst.reshape(1, -1), discount=0.9)

    exact = np.linalg.solve(np.eye(5) - 0.9 * moves, gain)
    assert chain.totals(gain, None, 1e-12)[0] == pytest.approx(exact)


@pytest.mark.parametrize("states", [30, 1100])
def test_the_occupancy_of_a_factor_chain_is_that_of_its_transpose(states):
    random, factors = np.random.default_rng(0), 4
    reached = random.integers(0, states + 1, 50 * factors).astype(np.uint32)
    rows = Rows(50 * np.arange(factors + 1), reached, np.zeros(len(reached)))
    mixing = sparse.csr_array(random.dirichlet(np.ones(factors), states))
    layout = SimpleNamespace(rows=rows, mixing=mixing)
    chain = Chain.of(
        layout, Selection.of_matrix(mixing), np.full((1, len(reached)), 1 / 50), discount=0.9
    )
    initial = np.append(random.dirichlet(np.ones(states)), np.zeros(factors))

    exact = np.linalg.solve(np.eye(chain.size) - dense(chain).T, initial)
    assert chain.reversed().totals(initial, None, 1e-12)[0] == pytest.approx(exact)


@pytest.mark.parametrize("way_out", [0.0, 1.0])
@pytest.mark.parametrize("length", [3, 40])
def test_a_loop_is_found_unless_some_weight_leaves_it(length, way_out):
    """Each node leads to the one before, and the first to itself or to the end."""
    start = np.append(0, np.arange(2, length + 2))
    column = np.array([0, length, *range(length - 1)], np.uint32)
    weight = np.array([[1 - way_out, way_out, *np.ones(length - 1)]])

    loops = Loops.of_chain(Chain(start, column, weight, 1.0), earns=np.ones(length, bool))

    assert np.flatnonzero(loops.endless).tolist() == ([] if way_out else [0])
    assert not loops.resting.any()


def test_a_chain_is_the_same_however_many_threads_assemble_it(monkeypatch):
    random, shape = np.random.default_rng(0), (50, 1, 6)
    next_state = np.sort(random.integers(0, 50, shape))
    layout = bd.MDP.from_arrays(np.full(shape, 1 / 6), 0, next_state).layout
    worst = random.random((50, 6)) * (random.random((50, 6)) < 0.6)
    parts = [slice(0, 7), slice(7, 30), slice(30, 50)]
    monkeypatch.setattr("bayes_drrl.planning.chain.split", lambda *_, **__: parts)

    chain = Chain.of(layout, Selection.single(np.arange(50)), worst.reshape(1, -1), discount=1.0)

    assert dense(chain) == pytest.approx(
        np.einsum("sk,skn->sn", worst, np.eye(50)[next_state[:, 0]])
    )
    assert chain.weight.all()


@pytest.mark.parametrize("discount", [0.99, 0.9999, 1 - 1e-7])
def test_a_wide_grid_is_solved_through_its_coarse_chain(discount, monkeypatch):
    random, side = np.random.default_rng(0), 50
    size, moves = side**2, np.array([-side, -1, 1, side])
    column = (np.arange(size)[:, None] + moves).clip(0, size - 1).astype(np.uint32).ravel()
    weight = discount * random.dirichlet(np.full(4, 3.0), (2, size)).reshape(2, -1)
    chain, gain = Chain(4 * np.arange(size + 1), column, weight, discount), random.random(size)
    monkeypatch.setattr("bayes_drrl.planning.linear_systems._by_lu", None)

    for draw, found in zip(weight, chain.totals(gain, None, 1e-8), strict=True):
        system = sparse.eye_array(size) - sparse.csr_array((draw, column, chain.start))
        assert found == pytest.approx(spsolve(system.tocsc(), gain), rel=1e-6)

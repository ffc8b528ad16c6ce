"""Side by side with other solvers, each to a relative error of about 1e-6."""

from collections.abc import Callable
from functools import partial

import cvxpy as cp
import mdpsolver
import numpy as np
import quantecon
from instances import Arrays, corridor, mixing
from measure import fastest, header, line, seconds
from scipy import sparse

import bayes_drrl as bd

DRAWS, RADIUS = 1000, 0.3

# The C++ peers (two threads, best settings) cannot be installed from a package index. Their time on
# each problem is stored as a multiple of one NumPy sweep, which is timed again here.
STORED = [
    ("VaR", mixing, (500, 5, 20), 0.95, 33.2),
    ("VaR", corridor, (1000, 5, 10), 0.99, 63.7),
    ("CVaR", mixing, (500, 5, 20), 0.95, 21),
    ("Soft-robust", mixing, (500, 5, 20), 0.95, 23.5),
    ("L1", mixing, (2000, 10, 30), 0.95, 4.7),
    ("L1", mixing, (20000, 5, 10), 0.95, 6.8),
    ("L1", corridor, (5000, 5, 10), 0.99, 32),
    ("Weighted L1", mixing, (2000, 10, 30), 0.95, 20),
    ("Weighted L1", corridor, (5000, 5, 10), 0.99, 50),
    ("L1, s-rectangular", mixing, (500, 10, 30), 0.95, 12),
    ("L1, s-rectangular", corridor, (2000, 5, 10), 0.99, 111),
    ("Weighted L1, s-rectangular", mixing, (500, 10, 30), 0.95, 34),
    ("KL, s-rectangular", mixing, (500, 10, 30), 0.95, 20_400),
]
TAILS = {"VaR": bd.VaR(alpha=0.05), "CVaR": bd.CVaR(), "Soft-robust": bd.SoftRobust(0.05, 0.5)}


def l1_rows(mean: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    best_first = np.argsort(-outcome, axis=-1)
    outcome, mean = (np.take_along_axis(each, best_first, -1) for each in (outcome, mean))
    taken = np.diff(np.cumsum(mean, -1).clip(max=RADIUS / 2), prepend=0)
    return np.sum((mean - taken) * outcome, -1) + np.sum(taken, -1) * outcome[..., -1]


def var_rows(draws: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    return np.partition(np.matmul(draws, outcome[..., None]).squeeze(-1), 50)[..., 50]


def sweep(rows: Callable, arrays: Arrays, discount: float, value: np.ndarray) -> np.ndarray:
    return rows(arrays.reward + discount * value[arrays.next_state]).max(-1)


def numpy_solve(one_sweep: Callable, states: int, discount: float) -> np.ndarray:
    """Value iteration, stopped on the span."""
    value, reach = np.zeros(states), discount / (1 - discount)
    while True:
        change = one_sweep(value) - value
        value = value + change
        estimate = value + reach * (change.min() + change.max()) / 2
        if reach * np.ptp(change) / 2 < 1e-6 * np.abs(estimate).max():
            return estimate


def report(problem: str, own: float, peer: str, theirs: float) -> None:
    line(problem, seconds(own), peer, seconds(theirs), f"{theirs / own:,.1f}")


def agree(own: bd.Solution, theirs: np.ndarray) -> None:
    np.testing.assert_allclose(theirs, own.values[0], atol=1e-5 * np.abs(own.values).max())


def robust(kind: str, family: Callable, shape: tuple, discount: float, sweeps: float) -> None:
    arrays = family(*shape)
    if kind in TAILS:
        model = arrays.dirichlet().sample(DRAWS)
        by_row = model.probability.reshape(*shape, DRAWS).swapaxes(2, 3)
        rows = partial(var_rows, np.ascontiguousarray(by_row, np.float64))
        criterion = TAILS[kind]
    else:
        model, rows = arrays.mdp(), partial(l1_rows, arrays.mean)
        options = {"per_state": "s-rectangular" in kind}
        if "Weighted" in kind:
            options["weights"] = 0.5 + np.random.default_rng(2).random(shape)
        criterion = (bd.KLBall if "KL" in kind else bd.L1Ball)(RADIUS, **options)
    solve = partial(bd.solve, model, criterion, discount=discount)
    solution, one_sweep = solve(), partial(sweep, rows, arrays, discount)
    problem, own = f"{kind}, {family.__name__} {shape}", fastest(solve)
    peer = f"{'fast-robust-mdps' if 'KL' in kind else 'CRAAM2'}, estimated"
    report(problem, own, peer, sweeps * fastest(partial(one_sweep, solution.values[0])))
    if kind in ("VaR", "L1") and family is mixing:
        plain = partial(numpy_solve, one_sweep, shape[0], discount)
        agree(solution, plain())
        report(problem, own, "NumPy", fastest(plain))


def nominal(family: Callable, shape: tuple, discount: float) -> None:
    arrays = family(*shape)
    solve = partial(bd.solve, arrays.mdp(), bd.Mean(), discount=discount)
    solution, reward = solve(), (arrays.mean * arrays.reward).sum(-1)
    problem, own = f"Mean, {family.__name__} {shape}", fastest(solve)
    tolerance = 2e-6 * np.abs(solution.values).max()

    start = np.arange(reward.size + 1) * shape[2]
    moves = sparse.csr_matrix((arrays.mean.ravel(), arrays.next_state.ravel(), start))
    pairs = np.divmod(np.arange(reward.size), shape[1])
    program = quantecon.markov.DiscreteDP(reward.ravel(), moves, discount, *pairs)
    runs = [
        partial(program.solve, "mpi", epsilon=tolerance, max_iter=10**4, k=k)
        for k in (2, 5, 20, 80)
    ]
    agree(solution, runs[0]().v)
    report(problem, own, "QuantEcon", min(map(fastest, runs)))

    times = []
    for steps in (5, 20, 100):
        solver = (
            mdpsolver.model()
        )  # A new one each time, since it would start from its last answer.
        lists = {"tranMatProbs": arrays.mean.tolist(), "tranMatColumns": arrays.next_state.tolist()}
        solver.mdp(discount=discount, rewards=reward.tolist(), **lists)
        times.append(fastest(partial(solver.solve, tolerance=tolerance, parIterLim=steps), 0, 1))
    agree(solution, solver.getValueVector())
    report(problem, own, "mdpsolver", min(times))


def kl_backup() -> None:
    arrays = mixing(50, 5, 20)
    p, centre, outcome = cp.Variable(20, nonneg=True), cp.Parameter(20, pos=True), cp.Parameter(20)
    inside = [cp.sum(p) == 1, cp.sum(cp.rel_entr(p, centre)) <= 0.1]
    problem = cp.Problem(cp.Minimize(outcome @ p), inside)

    def by_row() -> np.ndarray:
        values = np.empty(arrays.reward.shape[:2])
        for row in np.ndindex(values.shape):
            centre.value, outcome.value = arrays.mean[row], arrays.reward[row]
            values[row] = problem.solve(cp.CLARABEL)
        return values.max(-1)

    solve = partial(bd.solve, arrays.mdp(), bd.KLBall(0.1), horizon=1)
    agree(solve(), by_row())
    report("One KL backup, mixing (50, 5, 20)", fastest(solve), "cvxpy, by row", fastest(by_row))


def main(words: list[str]) -> None:
    header("Problem (states, actions, successors)", "bayes_drrl", "Peer", "Its time", "Speed-up")
    for case in STORED:
        robust(*case)
    nominal(mixing, (20000, 5, 10), 0.95)
    nominal(corridor, (5000, 5, 10), 0.99)
    kl_backup()

"""The tree whose actions have the largest sum of scores: policy learning (Athey and Wager, 2021).

The search is exhaustive to depth 2, over up to `_MOST_BINS` cuts of a scale. A deeper tree is grown
from the top, looking two levels ahead.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np

from bayes_drrl.learning.tree import Question, Tree
from bayes_drrl.logs.columns import Column
from bayes_drrl.support.arrays import Array, Floats, Ints
from bayes_drrl.support.compiling import kernel

_MOST_BINS = 100
_MOST_FOR_SUBSETS = 5  # Categories, up to which every subset of them is tried.


class TreeSearch:
    """Over cases whose columns have these `values`.

    Questions come in ladders: whoever says yes to one says yes to all later ones of its ladder. A
    case's rung then answers them all, and sums of scores are running sums over the rungs.
    """

    def __init__(self, columns: Sequence[Column], values: Sequence[Floats]) -> None:
        self._columns, self.values = columns, values
        self.ladders = [
            ladder
            for place, (column, own) in enumerate(zip(columns, values, strict=True))
            for ladder in _ladders(place, column, own)
            if ladder
        ]
        self._rungs = self._rungs_on(self.ladders)

    def _rungs_on(self, ladders: list[list[Question]]) -> Array:
        rungs = np.zeros((len(ladders), len(self.values[0])), np.uint8)
        for rung, ladder in zip(rungs, ladders, strict=True):
            for question in ladder:
                rung += ~question.answer(self.values[question.column])
        return rungs

    def best(self, scores: Floats, depth: int) -> Tree:
        """For (case, action) scores. Of trees that tie, it takes a smaller one."""
        ranked = list(self._ranked(scores))
        ladders, rungs = self.ladders + ranked, np.vstack([self._rungs, self._rungs_on(ranked)])
        sizes = np.array([len(ladder) + 1 for ladder in ladders], np.int64)
        tie = 1e-9 * np.ptp(scores, axis=1).sum()

        def grown(cases: Ints, depth: int) -> Tree:
            own, totals = scores[cases], scores[cases].sum(axis=0)
            best, chosen = totals.max(), None
            for ahead in range(min(depth, 2) * bool(ladders)):
                found = _split_values(np.ascontiguousarray(rungs[:, cases]), sizes, own, ahead > 0)
                if found.max() > best + tie:
                    best, chosen = found.max(), np.unravel_index(found.argmax(), found.shape)
            if chosen is None:
                return Tree(int(totals.argmax()))
            holds = rungs[chosen[0], cases] <= chosen[1]
            branches = grown(cases[holds], depth - 1), grown(cases[~holds], depth - 1)
            return Tree(int(totals.argmax()), 0.0, ladders[chosen[0]][chosen[1]], branches)

        return grown(np.arange(len(scores)), depth)

    def within(self, tree: Tree, depth: int, scores: Floats, savings: Floats, spare: float) -> Tree:
        """With each last question the best that gives up no more `savings` than are `spare`."""
        both = np.stack([scores, savings])

        def filled(tree: Tree, cases: Ints, depth: int) -> Tree:
            nonlocal spare
            if depth == 1 or (depth and tree.question is None):
                score, saved = both[:, cases, tree.decide(self.values)[cases]].sum(axis=1)
                if found := self._stump(cases, both[:, cases], score, saved - spare):
                    tree, spare = found[0], found[1] - (saved - spare)
            if depth < 2 or tree.question is None:
                return tree
            holds = tree.question.answer(self.values[tree.question.column][cases])
            sides = zip(tree.branches, (cases[holds], cases[~holds]), strict=True)
            return replace(tree, branches=tuple(filled(*side, depth - 1) for side in sides))

        return filled(tree, np.arange(len(scores)), depth)

    def _stump(
        self, cases: Ints, both: Floats, to_beat: float, needed: float
    ) -> tuple[Tree, float] | None:
        """The best tree of one question that saves what is `needed`, and what it saves."""
        found, tie = None, 1e-9 * np.ptp(both[0], axis=1).sum()
        for ladder, rung in zip(self.ladders, self._rungs[:, cases], strict=True):
            sums = np.zeros((len(ladder) + 1, *both.shape[::2]))
            np.add.at(sums, rung, both.swapaxes(0, 1))
            yes = sums.cumsum(axis=0).swapaxes(0, 1)
            score, saved = yes[:, :-1, :, None] + (yes[:, -1:] - yes[:, :-1])[:, :, None, :]
            cut, first, second = place = np.unravel_index(
                (score := np.where(saved >= needed, score, -np.inf)).argmax(), score.shape
            )
            if score[place] > to_beat + tie:
                leaves = Tree(int(first)), Tree(int(second))
                stump = leaves[0] if first == second else Tree(int(first), 0.0, ladder[cut], leaves)
                found, to_beat = (stump, saved[place]), score[place]
        return found

    def _ranked(self, scores: Floats) -> Iterator[list[Question]]:
        """Many categories, in the order of their advantage from each of the best actions."""
        advantages = scores - scores.mean(axis=1, keepdims=True)
        for place, (column, own) in enumerate(zip(self._columns, self.values, strict=True)):
            if (count := len(column.categories or ())) + column.has_gaps > _MOST_FOR_SUBSETS:
                code = np.nan_to_num(own, nan=count).astype(np.int64)
                for action in np.argsort(-scores.sum(axis=0))[: min(scores.shape[1] - 1, 4)]:
                    sums = np.bincount(code, advantages[:, action], count + column.has_gaps)
                    yield _prefixes(place, count, np.argsort(-sums, kind="stable").tolist())


def _ladders(place: int, column: Column, values: Floats) -> list[list[Question]]:
    if column.categories is None:
        cuts = _thresholds(values[~np.isnan(values)])
        apart = [Question(place, cut) for cut in (*cuts, *[np.inf] * column.has_gaps)]
        return [apart, [Question(place, cut, gaps=True) for cut in cuts] * column.has_gaps]
    count = len(column.categories)
    every = range(count + column.has_gaps)  # A gap is one more, the last.
    if len(every) > _MOST_FOR_SUBSETS:
        return [_prefixes(place, count, list(every))]
    subsets = (each for size in range(1, len(every) // 2 + 1) for each in combinations(every, size))
    return [[_among(place, count, subset)] for subset in subsets]


def _prefixes(place: int, count: int, order: list[int]) -> list[Question]:
    stride = 1 + len(order) // _MOST_BINS
    return [_among(place, count, order[:size]) for size in range(1, len(order), stride)]


def _among(place: int, count: int, subset: Sequence[int]) -> Question:
    return Question(place, among=tuple(sorted(set(subset) - {count})), gaps=count in subset)


def _thresholds(values: Floats) -> list[float]:
    """Each value that leaves a bin's worth of cases on both sides; or, if values are many, round
    numbers near evenly spread quantiles."""
    distinct, count = np.unique(values, return_counts=True)
    if len(distinct) <= _MOST_BINS:
        below = np.cumsum(count)
        return distinct[np.minimum(below, len(values) - below) >= len(values) / _MOST_BINS].tolist()
    marks = np.unique(np.quantile(values, np.linspace(0, 1, _MOST_BINS), method="nearest"))
    return [_roundest(low, high) for low, high in pairwise(marks.tolist())]


def _roundest(low: float, high: float) -> float:
    """The number of fewest digits from `low` up to, but without, `high`."""
    first = -int(np.ceil(np.log10(high - low)))
    rounded = (round((low + high) / 2, digits) + 0.0 for digits in range(first, first + 3))
    return next((each for each in rounded if low <= each < high), low)


@kernel
def _split_values(rungs: Array, sizes: Ints, scores: Floats, looks_ahead: bool) -> Floats:
    """(ladder, question): the best total after it, with one more question a side or with none."""
    ladders, actions = len(sizes), scores.shape[1]
    found = np.full((ladders, sizes.max()), -np.inf)
    for first in range(ladders):
        sides = np.full((2, sizes[first] - 1), -np.inf)
        for second in range(ladders if looks_ahead else 1):
            sums = np.zeros((sizes[first], sizes[second] if looks_ahead else 1, actions))
            for case in range(len(scores)):
                inner = rungs[second, case] if looks_ahead else 0
                for action in range(actions):
                    sums[rungs[first, case], inner, action] += scores[case, action]
            _accumulate(sums)
            for cut in range(sizes[first] - 1):
                for inner in range(sums.shape[1]):
                    yes_yes = yes_no = no_yes = no_no = -np.inf
                    for action in range(actions):
                        both, outer = sums[cut, inner, action], sums[cut, -1, action]
                        other, total = sums[-1, inner, action], sums[-1, -1, action]
                        yes_yes, yes_no = max(yes_yes, both), max(yes_no, outer - both)
                        no_yes = max(no_yes, other - both)
                        no_no = max(no_no, total - outer - other + both)
                    sides[0, cut] = max(sides[0, cut], yes_yes + yes_no)
                    sides[1, cut] = max(sides[1, cut], no_yes + no_no)
        for cut in range(sizes[first] - 1):
            found[first, cut] = sides[0, cut] + sides[1, cut]
    return found


@kernel
def _accumulate(sums: Floats) -> None:
    """Running sums along the first two axes, in place."""
    for outer in range(sums.shape[0]):
        for action in range(sums.shape[2]):
            running = 0.0
            for inner in range(sums.shape[1]):
                running += sums[outer, inner, action]
                sums[outer, inner, action] = running + (
                    sums[outer - 1, inner, action] if outer else 0.0
                )

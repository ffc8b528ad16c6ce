"""The criteria and methods that the command knows by name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import bayes_drrl as bd
from bayes_drrl.cli.options import panel
from bayes_drrl.learning.arguments import Method
from bayes_drrl.support.errors import InputError


def _tail(kind: type[bd.VaR | bd.GaussianVaR]) -> Callable[..., Method]:
    return lambda confidence, alpha=None: kind(confidence) if alpha is None else kind(alpha=alpha)


def _set(shape: Any, ball: Callable[..., Method]) -> Callable[..., Method]:
    return lambda confidence, radius=None, **more: (
        bd.CredibleRegion(shape, confidence, **more) if radius is None else ball(radius, **more)
    )


# Each takes the confidence, and the other options that are named beside it.
_CRITERIA: dict[str, tuple[Callable[..., Method], str]] = {
    "var": (_tail(bd.VaR), "alpha"),
    "gaussian-var": (_tail(bd.GaussianVaR), "alpha"),
    "cvar": (lambda confidence, alpha=0.05: bd.CVaR(alpha=alpha), "alpha"),
    "soft-robust": (lambda confidence, **given: bd.SoftRobust(**given), "alpha weight"),
    "mean": (lambda confidence: bd.Mean(), ""),
    "worst-case": (lambda confidence: bd.WorstCase(), ""),
    "percentile": (bd.Percentile, ""),
    "l1": (_set("l1", bd.L1Ball), "radius per_state"),
    "linf": (_set("linf", bd.LinfBall), "radius"),
    "kl": (_set("kl", bd.KLBall), "radius per_state"),
    "chi-square": (lambda confidence, radius: bd.ChiSquareBall(radius), "radius"),
    "weighted-l1": (partial(bd.CredibleRegion, "l1", weighted=True), ""),
    "weighted-linf": (partial(bd.CredibleRegion, "linf", weighted=True), ""),
    "hoeffding": (bd.Hoeffding, ""),
    "confounded": (lambda confidence, odds: bd.Confounded(odds), "odds"),
}
_LINEAR: dict[str, tuple[Callable[..., bd.Solution], str]] = {
    "drvi-l": (bd.drvi_l, "radius"),
    "pdrvi-l": (bd.pdrvi_l, "radius"),
    "pevi": (bd.pevi, ""),
}
_NEEDS = {"chi-square": "radius", "confounded": "odds", "drvi-l": "radius", "pdrvi-l": "radius"}
_NAMES = ", ".join([*_CRITERIA, *_LINEAR])
_option = panel("Criterion")


@dataclass(frozen=True)
class Choice:
    """Which criterion to plan with."""

    criterion: Annotated[
        str | None, _option(f"One of {_NAMES}. By default, the recommended learner.", "NAME")
    ] = None
    alpha: Annotated[float | None, _option("The tail mass of each row.", "NUMBER")] = None
    weight: Annotated[float | None, _option("Of the tail, for soft-robust.", "NUMBER")] = None
    radius: Annotated[
        float | None,
        _option("Of a ball. Without it, l1, linf and kl are credible regions.", "NUMBER"),
    ] = None
    radius_from: Annotated[
        str | None,
        _option("For l1 and kl: how far the clusters, or N periods, differ.", "clusters|N"),
    ] = None
    per_state: Annotated[
        bool, _option("One l1 or kl ball for all of a state's actions.", "", "--per-state")
    ] = False
    odds: Annotated[
        float | None, _option("The strength of a hidden cause, for confounded.", "NUMBER")
    ] = None
    rules: Annotated[int | None, _option("Plan for a decision tree of this depth.", "DEPTH")] = None

    def method(
        self, log: bd.Log, confidence: float, features: Any, timing: dict[str, Any]
    ) -> Method | None:
        """What `validate` takes; None for its default."""
        criterion: Any = self._criterion(log, confidence, features, timing)
        return criterion if self.rules is None else bd.Rules(self.rules, criterion or bd.Mean())

    def _criterion(
        self, log: bd.Log, confidence: float, features: Any, timing: dict[str, Any]
    ) -> Method | None:
        given: dict[str, Any] = {"alpha": self.alpha, "weight": self.weight, "odds": self.odds}
        given |= {"radius": self.radius, "per_state": self.per_state or None}
        given = {option: value for option, value in given.items() if value is not None}
        if self.criterion is self.radius_from is None and not given:
            return None
        name = (self.criterion or ("var" if self.odds is None else "confounded")).lower()
        if name not in _CRITERIA | _LINEAR:
            raise InputError(f"--criterion must be one of {_NAMES}; not {self.criterion!r}.")
        if self.radius_from is not None:
            given["radius"] = self._radius(log, name, self.radius_from)
        build, takes = (_CRITERIA | _LINEAR)[name]
        if extra := given.keys() - takes.split():
            option = extra.pop().replace("_", "-")
            raise InputError(f"--{option} does not apply to --criterion {name}.")
        if name in _LINEAR and features is None:
            raise InputError(f"--criterion {name} needs --features.")
        if name in _NEEDS and _NEEDS[name] not in given:
            raise InputError(f"--criterion {name} needs --{_NEEDS[name]}.")
        if name in _CRITERIA:
            return _CRITERIA[name][0](confidence, **given)
        return partial(build, features=features, **given, **timing)

    def _radius(self, log: bd.Log, name: Any, groups: str) -> float:
        is_known = groups == "clusters" or groups.isdecimal()
        if name not in ("l1", "kl") or self.radius is not None or not is_known:
            raise InputError(
                '--radius-from takes "clusters" or a number of periods, in place of --radius, with '
                "--criterion l1 or kl."
            )
        return bd.radius_from(log, None if groups == "clusters" else int(groups), name)

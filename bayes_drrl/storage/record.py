"""The contents of a file, checked as they are read: compiled code trusts every position."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_drrl.storage.variables import VARIABLES
from bayes_drrl.support.arrays import Array, Ints, starts_from_lengths

if TYPE_CHECKING:
    import xarray as xr


class DamagedError(Exception):
    """The contents do not describe a model. The message says which part fails."""


class Record:
    """Named variables and attributes, over an xarray Dataset."""

    def __init__(self, data: "xr.Dataset") -> None:
        self.data = data

    def put(self, **arrays: ArrayLike | None) -> None:
        """Add the variables that are not None."""
        for name, array in arrays.items():
            if array is not None:
                dims, dtype, meaning = VARIABLES[name]
                stored = np.asarray(array, "i1" if dtype == "?" else dtype)
                self.data[name] = (self.dims(dims), stored, {"long_name": meaning})
                self.data[name].encoding["fletcher32"] = stored.size > 0

    def note(self, **attributes: str | float | None) -> None:
        """Add the attributes that are not None."""
        self.data.attrs |= {name: each for name, each in attributes.items() if each is not None}

    def dims(self, listed: str) -> tuple[str, ...]:
        """The dimensions in this file: there is a step only if there is a horizon."""
        return tuple(dim for dim in listed.split() if dim != "step" or "horizon" in self.data.attrs)

    def size(self, dim: str) -> int:
        """The length of a dimension."""
        require(dim in self.data.sizes, f"it has no dimension {dim}")
        return self.data.sizes[dim]

    def attribute(self, name: str, kind: type) -> Any:
        """An attribute that must be there, as a plain `kind`."""
        require(name in self.data.attrs, f"it has no attribute {name}")
        return kind(self.data.attrs[name])

    def __getitem__(self, name: str) -> Array:
        dims, dtype, _ = VARIABLES[name]
        require(name in self.data, f"it has no variable {name}")
        require(self.data[name].dims == self.dims(dims), f"{name} has the wrong dimensions")
        return np.require(self.data[name].to_numpy(), dtype, ["C", "W"])

    def get(self, name: str) -> Array | None:
        """A variable that may be absent."""
        return self[name] if name in self.data else None

    def positions(self, name: str, below: int, low: int = 0) -> Ints:
        """A variable that points into something of length `below`."""
        found = self[name]
        require(((found >= low) & (found < below)).all(), f"{name} points outside the model")
        return found

    def starts(self, name: str, dim: str, fewest: int = 1) -> Ints:
        """The boundaries in `dim` of the runs whose lengths a variable gives."""
        start = starts_from_lengths(self.positions(name, self.size(dim) + 1, fewest).ravel())
        require(start[-1] == self.size(dim), f"{name} does not add up to the length of {dim}")
        return start


def require(holds: object, fault: str) -> None:
    """Raise `DamagedError` unless something holds."""
    if not holds:
        raise DamagedError(fault)

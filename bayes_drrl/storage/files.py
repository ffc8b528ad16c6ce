"""Save and load."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bayes_drrl.planning.limits import OfPair
from bayes_drrl.planning.solution import Solution
from bayes_drrl.posteriors.posterior import Model
from bayes_drrl.problem.encoder import Features, Payoffs
from bayes_drrl.storage.feature_maps import with_functions
from bayes_drrl.storage.layouts import read_layout
from bayes_drrl.storage.models import read_model, write_model
from bayes_drrl.storage.record import DamagedError, Record, require
from bayes_drrl.storage.solutions import read_solution, wants_function, write_solution
from bayes_drrl.storage.variables import FORMAT, VERSION
from bayes_drrl.support.atomic import atomic
from bayes_drrl.support.errors import InputError
from bayes_drrl.support.threads import interruptibly


def save(thing: Model | Solution, path: str | os.PathLike[str]) -> None:
    """Write a posterior, or a solution with its posterior, as a netCDF file that xarray opens.

    The file holds no code. An earlier file at `path` stays whole until the new one is complete.

    Example:
        >>> bd.save(promise.solution, "policy.nc")
        >>> bd.load("policy.nc").act([0, 7]).tolist()
        [0, 1]
    """
    import xarray as xr

    record, is_solution = Record(xr.Dataset()), isinstance(thing, Solution)
    content = "solution" if is_solution else "posterior"
    record.note(format=FORMAT, format_version=VERSION, content=content)
    write_model(record, thing.model if isinstance(thing, Solution) else thing)
    if isinstance(thing, Solution):
        write_solution(record, thing)
    record.note(checksum=_checksum(record))
    # HDF5 crashes after a failed write, so it writes to memory. It works on another thread,
    # since Python drops a Ctrl-C that arrives in one of h5py's many finalisers.
    image = interruptibly(lambda: record.data.to_netcdf(engine="h5netcdf"))
    with atomic(path) as draft:
        draft.write_bytes(image)


def load(
    path: str | os.PathLike[str],
    *,
    features: Features | None = None,
    payoffs: Payoffs | None = None,
    forbid: OfPair | None = None,
) -> Model | Solution:
    """Read what `save` wrote.

    Args:
        features: Your own feature function, as given to `fit`; the built-in maps are in the file.
            Without it, the result works on the logged states only.
        payoffs: Likewise, the payoffs that were functions.
        forbid: Likewise, the function that a policy over features or a rule was planned under.
    """
    record = interruptibly(lambda: _read_record(path))
    if forbid is not None and not (callable(forbid) and wants_function(record)):
        raise InputError(
            "forbid= is only for a policy that acts in unlogged states, and was planned under a "
            "function. Any other keeps its bans in the file: leave forbid= out, or to forbid "
            "something else, solve again."
        )
    with _reading(path):
        layout = read_layout(record)
    layout = with_functions(layout, features, payoffs)
    with _reading(path):
        model = read_model(record, layout)
        is_solution = record.attribute("content", str) == "solution"
        thing = read_solution(record, model, forbid) if is_solution else model
        if "checksum" in record.data.attrs:  # Last, since the other checks name the faulty part.
            require(record.attribute("checksum", int) == _checksum(record), "it fails its checksum")
    return thing


def _read_record(path: str | os.PathLike[str]) -> Record:
    import xarray as xr

    _check_format(path)
    with _reading(path):
        return Record(xr.load_dataset(Path(path), engine="h5netcdf", decode_cf=False))


def _checksum(record: Record) -> int:
    """A CRC-32 of the contents. HDF5's own checksums miss text, and the index of each array."""
    notes = {name: text for name, text in record.data.attrs.items() if isinstance(text, str)}
    notes.pop("coordinates", None)  # xarray adds this one as it writes.
    parts = {}
    for name, variable in record.data.variables.items():
        values = variable.values
        if values.dtype.kind in "iuf":
            content = zlib.crc32(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data)
        else:
            content = values.tolist()
        parts[name] = (variable.attrs.get("column"), content)
    return zlib.crc32(json.dumps([notes, parts], sort_keys=True).encode())


def _check_format(path: str | os.PathLike[str]) -> None:
    """Look at the attributes alone, since someone else's file may be of any size."""
    import h5py

    name = repr(os.fspath(path))
    if not Path(path).is_file():
        raise InputError(f"Cannot read {name}: there is no such file.")
    attributes = {}
    with _reading(path):
        if h5py.is_hdf5(path):
            with h5py.File(path, "r") as file:
                attributes = {key: file.attrs.get(key) for key in ("format", "format_version")}
    if str(attributes.get("format")) != FORMAT:
        raise InputError(
            f"{name} is not a saved posterior or solution. load reads only what save wrote; for a "
            f"table use read_log or read_mdp."
        )
    with _reading(path):
        version = attributes["format_version"].item()
    if not 1 <= version <= VERSION:
        raise InputError(
            f"{name} has format {version}, and this version of bayes-drrl reads up to {VERSION}. "
            f"Upgrade bayes-drrl."
        )


@contextmanager
def _reading(path: str | os.PathLike[str]) -> Iterator[None]:
    name = repr(os.fspath(path))
    try:
        yield
    except (PermissionError, BlockingIOError) as error:
        raise InputError(f"Cannot read {name}: {os.strerror(error.errno or 0)}.") from error
    # HDF5 reports a broken file by any of these, depending on where it broke.
    except (
        DamagedError,
        AttributeError,
        LookupError,
        OSError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(
            f"{name} is cut short or damaged: {error}. Copy it or save it again."
        ) from error

"""Inputs other than the drivers' own: distributions, and the user's files."""

import zipfile
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np
import xxhash

from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import InputError, OutputError, suggest
from benchpy.model.fills import Computed, Fill, Integers, OneOf, Random
from benchpy.model.operation import Role, Tensor
from benchpy.ref.storage import Array, round_to

_NOT_INPUTS = ("expected.", "actual.", "problem")  # the rest of a dump


def refilled(tensor: Tensor, distribution: str) -> Fill | None:
    """The tensor's recipe under --fill."""
    if distribution == "default" or not tensor.is_data or isinstance(tensor.fill, Computed):
        return tensor.fill
    even = isinstance(tensor.fill, Integers) and tensor.fill.step == 2
    return Random(distribution, even)


def is_replaceable(tensor: Tensor) -> bool:
    """False for outputs, and for values that the problem's line states, such as a common scale."""
    is_stated = isinstance(tensor.fill, OneOf) and len(tensor.fill.values) == 1
    return tensor.role is not Role.OUT and not is_stated


@lru_cache(maxsize=1)
def read_arrays(spec: str) -> dict[str, tuple[str, Array]]:
    """The file and values of each tensor in --data. A lone .npy is named by its stem."""
    arrays: dict[str, tuple[str, Array]] = {}
    for entry in filter(None, spec.split(",")):
        name, _, file = ("", "", entry) if Path(entry).exists() else entry.rpartition("=")
        try:
            loaded = np.load(file, mmap_mode="r", allow_pickle=False)
            named = {name or Path(file).stem: loaded} if isinstance(loaded, np.ndarray) else loaded
            arrays |= {key: (file, named[key]) for key in named if not key.startswith(_NOT_INPUTS)}
        except OSError as error:
            raise InputError(f"--data: {file}: {error.strerror or error}") from None
        except (ValueError, EOFError, zipfile.BadZipFile):
            raise InputError(f"--data: {file} is no .npy or .npz file of numbers") from None
    return arrays


def check_arrays(spec: str, tensors: Iterable[Tensor], problem: str) -> None:
    """Raises `InputError` unless each array is an input of the problem."""
    inputs = {tensor.name: tensor for tensor in tensors if is_replaceable(tensor)}
    for name, (file, values) in read_arrays(spec).items():
        place = f"--data: {file}: {name}"
        if name not in inputs:
            raise InputError(f"{place} is no input of {problem}; {suggest(name, inputs)}")
        if values.dtype.kind not in "fiub":
            raise InputError(f"{place} holds {values.dtype}; save it as float32 or integers")
        if _squeezed(values.shape) != _squeezed(dims := inputs[name].dims):
            raise InputError(f"{place} has shape {values.shape}, but {problem} needs {dims}")
        info = DTYPES[inputs[name].fill_dtype or inputs[name].dtype]
        if info.is_integer and not ((info.lowest <= values) & (values <= info.highest)).all():
            raise InputError(f"{place} has values outside {info.lowest} to {info.highest}")


def _squeezed(dims: tuple[int, ...]) -> list[int]:
    return [size for size in dims if size != 1]


def given_values(spec: str, tensor: Tensor) -> Array | None:
    """Rounded to the tensor's type."""
    if tensor.name not in (arrays := read_arrays(spec)):
        return None
    values = np.array(arrays[tensor.name][1], np.float64).reshape(tensor.dims)
    return round_to(values, tensor.fill_dtype or tensor.dtype)


def dump(folder: str, problem: str, arrays: Mapping[str, Array]) -> Path:
    """Saves a file that --data loads. It is named by its contents, so no other is overwritten."""
    digest = xxhash.xxh64(problem.encode())
    for values in arrays.values():
        digest.update(values.tobytes())
    driver = problem.partition(" ")[0].removeprefix("--")
    path = Path(folder, f"{driver}-{digest.hexdigest()}.npz")
    try:
        np.savez(path, allow_pickle=False, problem=problem, **arrays)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from None
    return path

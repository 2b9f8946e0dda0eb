"""Inputs other than the drivers' own: distributions, and the user's files."""

import os
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np
import xxhash

from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import InputError, RunError, suggest
from benchpy.model.files import file_stamp
from benchpy.model.fills import Computed, Fill, Integers, OneOf, Random
from benchpy.model.operation import Role, Tensor
from benchpy.ref.storage import Array, round_to

_NOT_INPUTS = ("expected.", "actual.", "problem")  # the rest of a dump


def refilled(tensor: Tensor, distribution: str) -> Fill | None:
    """The tensor's recipe under --fill."""
    is_drawn = tensor.is_data and not isinstance(tensor.fill, Computed)
    if distribution in ("default", "special") or not is_drawn:
        return tensor.fill
    even = isinstance(tensor.fill, Integers) and tensor.fill.step == 2
    return Random(distribution, even)


def is_replaceable(tensor: Tensor) -> bool:
    """Whether --data may give it: not an output, or a value that the problem's line states."""
    is_stated = isinstance(tensor.fill, OneOf) and len(tensor.fill.values) == 1
    return tensor.role is not Role.OUT and not is_stated


def files_of(spec: str) -> list[tuple[str, str]]:
    """The name that --data gives to each file, if any, and the file."""
    files = []
    for entry in filter(None, spec.split(",")):
        name, _, file = ("", "", entry) if os.path.exists(entry) else entry.rpartition("=")
        files.append((name, os.path.expanduser(file)))
    if not files:
        raise InputError(f"--data={spec} names no file")
    return files


def read_arrays(spec: str) -> dict[str, tuple[str, Array]]:
    """The file and values of each tensor in --data. A lone .npy is named by its stem."""
    files = tuple(files_of(spec))
    # A worker outlives a call, and the files may be written anew before the next.
    return _read_arrays(files, tuple(file_stamp(file) for _, file in files))


@lru_cache(maxsize=1)
def _read_arrays(
    files: tuple[tuple[str, str], ...], _stamps: object
) -> dict[str, tuple[str, Array]]:
    arrays: dict[str, tuple[str, Array]] = {}
    for name, file in files:
        found = _inputs_in(file)
        if not found:
            raise InputError(f"--data: {file} holds no input array")
        if name and name not in found and len(found) > 1:
            raise InputError(f"--data: {file} holds {', '.join(found)}, but no {name}")
        if name:
            found = {name: found[name] if name in found else found.popitem()[1]}
        for key, values in found.items():
            if key in arrays:
                raise InputError(f"--data: both {arrays[key][0]} and {file} give {key}")
            arrays[key] = file, values
    return arrays


def _inputs_in(file: str) -> dict[str, Array]:
    try:
        loaded = np.load(file, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {Path(file).stem: loaded}
        with loaded:
            return {
                key: np.asarray(loaded[key]) for key in loaded if not key.startswith(_NOT_INPUTS)
            }
    except OSError as error:
        raise InputError(f"--data: {file}: {error.strerror or error}") from None
    except Exception:  # a damaged archive raises whatever its decompressor or header meets
        raise InputError(f"--data: {file} is no .npy or .npz file of numbers") from None


def save_arrays(arrays: Mapping[str, Any], file: IO[bytes]) -> None:
    """Writes a program's own arrays as a file for --data. Raises `InputError`."""
    checked: dict[str, Any] = {}
    for name, given in arrays.items():
        try:
            values = np.asarray(given)
        except (TypeError, ValueError) as error:
            raise InputError(f"data: {name} is no array: {error}") from None
        if values.dtype.type.__module__ == "ml_dtypes":  # numpy's files cannot name these types
            values = values.astype(np.float32)
        if values.dtype.kind not in "fiub":
            raise InputError(f"data: {name} holds {values.dtype}, and not real numbers")
        if not isinstance(name, str) or name.startswith((*_NOT_INPUTS, "file", "allow_pickle")):
            raise InputError(f"data: {name} is no input of any problem")
        checked[name] = values
    np.savez(file, **checked)


def check_arrays(spec: str, tensors: Iterable[Tensor], problem: str) -> None:
    """Checks that each array of --data fits an input of the problem. Raises `InputError`."""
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
    """The tensor's values from --data, rounded to its type, or None if there are none."""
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
        raise RunError(f"cannot write {path}: {error.strerror}") from None
    return path

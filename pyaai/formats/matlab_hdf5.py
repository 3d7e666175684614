"""MATLAB 7.3 files, which are HDF5, converted to the values that SciPy returns for version 5."""

import io
from contextlib import suppress
from typing import Any

import h5py
import numpy as np

from pyaai.formats.matlab import MAX_BYTES, MAX_DEPTH, UnsupportedVariableError

NUMERIC_CLASSES = {"double", "single", "logical"}
NUMERIC_CLASSES |= {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
# Each object counts for at least this much, which also limits the number of references followed.
MIN_OBJECT_BYTES = 2**13


def load_hdf5_variables(data: bytes) -> dict[str, Any]:
    """Return the variables of the file `data` by name, skipping those of unsupported types."""
    variables = {}
    with h5py.File(io.BytesIO(data), "r") as file:
        converter = _Converter(file)
        for name, node in _get_members(file).items():
            with suppress(UnsupportedVariableError):
                variables[name] = converter.convert(node)
    return variables


def _get_members(group: Any) -> dict[str, Any]:
    """Return the members of `group`, except MATLAB's own and links that could leave the file."""
    return {
        name: group[name]
        for name in group
        if not name.startswith("#") and isinstance(group.get(name, getlink=True), h5py.HardLink)
    }


def _get_class(node: Any) -> str:
    value = node.attrs.get("MATLAB_class", "")
    return value.decode() if isinstance(value, bytes) else str(value)


class _Converter:
    """Converts the objects of the open HDF5 `file`, up to a total of MAX_BYTES."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self._total_bytes = 0

    def convert(self, node: Any, depth: int = 0) -> Any:
        if depth > MAX_DEPTH:
            raise ValueError("an array is nested too deeply")
        matlab_class = _get_class(node)
        if isinstance(node, h5py.Group):
            if matlab_class != "struct":
                raise UnsupportedVariableError
            return self._convert_struct(node, depth)
        if node.attrs.get("MATLAB_empty"):
            return np.empty(0)
        if matlab_class == "cell":
            return self._follow_references(node, depth)
        if matlab_class not in {"char", "", *NUMERIC_CLASSES} or node.dtype.kind not in "iuf":
            raise UnsupportedVariableError
        array = self._read(node)
        if matlab_class == "char":
            return array.astype("<u2").tobytes().decode("utf-16-le", errors="replace")
        return array.item() if array.size == 1 else array.squeeze()

    def _convert_struct(self, group: Any, depth: int) -> Any:
        fields = _get_members(group)
        self._count_bytes(0)
        # In a struct array, each field is a dataset of references that has no class of its own.
        if not fields or any(_get_class(node) for node in fields.values()):
            return {name: self.convert(node, depth + 1) for name, node in fields.items()}
        columns = [self._follow_references(node, depth) for node in fields.values()]
        return [dict(zip(fields, values, strict=True)) for values in zip(*columns, strict=True)]

    def _follow_references(self, dataset: Any, depth: int) -> list[Any]:
        return [self.convert(self._file[ref], depth + 1) for ref in self._read(dataset).ravel()]

    def _read(self, dataset: Any) -> Any:
        """Return the array of `dataset` with MATLAB's order of dimensions."""
        if dataset.external or dataset.is_virtual:
            raise UnsupportedVariableError
        self._count_bytes(dataset.size * dataset.dtype.itemsize)
        return np.asarray(dataset[()]).T

    def _count_bytes(self, size: int) -> None:
        self._total_bytes += max(size, MIN_OBJECT_BYTES)
        if self._total_bytes > MAX_BYTES:
            raise ValueError(f"it decompresses to over {MAX_BYTES >> 20} MiB, the limit")

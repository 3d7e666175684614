"""MATLAB files: version 5 (which `save -v6` and `-v7` write) and version 7.3.

SciPy trusts the sizes and types in a version 5 file, so a damaged one can exhaust memory or crash
the interpreter. The structure is therefore validated before SciPy reads it.
"""

import io
import math
import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from pyaai.errors import InputError, format_name_list

MAGIC = b"MATLAB"
HEADER_BYTES = 128
VERSION_5_BYTE_ORDERS = {b"\0\1IM": "<", b"\1\0MI": ">"}
VERSION_7_3_MARKERS = (b"\0\2IM", b"\2\0MI")
MAX_BYTES = 2**30
MAX_DEPTH = 16
SUPPORTED_TYPES = "real numbers, text, cells and structs"
# The data types, array classes and array flags of the version 5 format.
MATRIX_TYPE, COMPRESSED_TYPE = 14, 15
PRIMITIVE_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
CELL_CLASS, STRUCT_CLASS, CHAR_CLASS = 1, 2, 4
NUMERIC_CLASSES = range(6, 16)
COMPLEX_FLAG = 0x800


class UnsupportedVariableError(Exception):
    """A variable, such as an object or a sparse matrix, is skipped because of its type."""


def load_variable(data: bytes, name: str = "") -> Any:
    """Return the variable `name` of the MATLAB file `data`: structs as dicts, arrays squeezed.

    By default, return the only MVIEW struct, or else the only matrix, or else the only vector.
    """
    if not (variables := _load_variables(data)):
        raise InputError(f"the file has no variable made of {SUPPORTED_TYPES}")
    if name:
        if name not in variables:
            raise InputError(f"the file has no variable {name}, only {format_name_list(variables)}")
        return variables[name]
    top_priority = max(map(_get_priority, variables.values()))
    candidates = [key for key, value in variables.items() if _get_priority(value) == top_priority]
    if len(candidates) > 1:
        raise InputError(
            f"the file has several candidate variables ({format_name_list(candidates)}); "
            "choose one with --variable, or save it in a file of its own"
        )
    return variables[candidates[0]]


def is_matrix(variable: Any) -> bool:
    """Return whether the loaded `variable` is a two-dimensional array of real numbers."""
    return isinstance(variable, np.ndarray) and variable.ndim == 2 and variable.dtype.kind in "iuf"


def is_vector(variable: Any) -> bool:
    """Return whether the loaded `variable` is one row or column of real numbers."""
    return isinstance(variable, np.ndarray) and variable.size > 1 and is_matrix(variable[None])


def list_structs(variable: Any) -> list[dict[str, Any]]:
    """Return the elements of the loaded `variable` if it is a struct array, and else []."""
    elements = variable if isinstance(variable, list) else [variable]
    return elements if all(isinstance(element, dict) for element in elements) else []


def _get_priority(variable: Any) -> tuple[bool, bool, bool]:
    is_mview = any("SIGNAL" in element for element in list_structs(variable))
    return is_mview, is_matrix(variable) and variable.size > 0, is_vector(variable)


def _load_variables(data: bytes) -> dict[str, Any]:
    marker = data[HEADER_BYTES - 4 : HEADER_BYTES]
    if marker in VERSION_7_3_MARKERS:
        from pyaai.formats.matlab_hdf5 import load_hdf5_variables as load
    elif marker in VERSION_5_BYTE_ORDERS:
        load = _load_version_5
    else:
        raise InputError("the file is not a MATLAB 5 or 7.3 file; in MATLAB, save it with -v7")
    try:
        return load(data)
    except Exception as error:  # SciPy and h5py raise many types of exception.
        raise InputError(f"the MATLAB file is damaged or unsupported ({error})") from None


def _load_version_5(data: bytes) -> dict[str, Any]:
    from scipy.io import loadmat

    order = VERSION_5_BYTE_ORDERS[data[HEADER_BYTES - 4 : HEADER_BYTES]]
    validated = io.BytesIO()
    validated.write(data[:HEADER_BYTES])
    for data_type, body in _iter_elements(memoryview(data)[HEADER_BYTES:], order):
        if data_type == COMPRESSED_TYPE:
            decompressor = zlib.decompressobj()
            element = decompressor.decompress(body, max(MAX_BYTES - validated.tell(), 1))
            if decompressor.unconsumed_tail:
                raise ValueError(f"it decompresses to over {MAX_BYTES >> 20} MiB, the limit")
            ((data_type, body),) = _iter_elements(memoryview(element), order)
        with suppress(UnsupportedVariableError):
            _validate_array(data_type, body, order)
            validated.write(struct.pack(order + "II", data_type, len(body)))
            validated.write(body)
    with warnings.catch_warnings(action="ignore"):
        variables = loadmat(validated, simplify_cells=True)
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _iter_elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """Yield the data type and body of each element of `data`, whose byte order is `order`."""
    offset = 0
    while offset < len(data):
        data_type, size = struct.unpack_from(order + "II", data, offset)
        padding = 0 if data_type == COMPRESSED_TYPE else -size % 8
        start, end = offset + 8, offset + 8 + size + padding
        if data_type >> 16:  # The small element format stores up to four bytes inside the tag.
            data_type, size, start, end = (
                data_type & 0xFFFF,
                data_type >> 16,
                offset + 4,
                offset + 8,
            )
        if start + size > min(end, len(data)):
            raise ValueError(f"an element declares {size} bytes, but fewer are present")
        yield data_type, data[start : start + size]
        offset = end


def _validate_array(data_type: int, body: memoryview, order: str, depth: int = 0) -> None:
    if data_type != MATRIX_TYPE or depth > MAX_DEPTH:
        raise ValueError("an array is missing or nested too deeply")
    if not body:
        return
    (_, flag_bytes), (_, shape_bytes), _, *parts = _iter_elements(body, order)
    flags, _ = struct.unpack(order + "II", flag_bytes)
    array_class = flags & 0xFF
    is_container = array_class in (CELL_CLASS, STRUCT_CLASS)
    if flags & COMPLEX_FLAG or not (is_container or array_class in (CHAR_CLASS, *NUMERIC_CLASSES)):
        raise UnsupportedVariableError
    shape = struct.unpack(f"{order}{len(shape_bytes) // 4}I", shape_bytes)
    if (count := math.prod(shape)) > len(body):
        raise ValueError(f"an array declares {count} values in {len(body)} bytes")
    if array_class == STRUCT_CLASS:
        (_, name_length), (_, field_names), *parts = parts
        count *= len(field_names) // struct.unpack(order + "I", name_length)[0]
    if is_container and len(parts) == count:
        for part in parts:
            _validate_array(*part, order, depth + 1)
    elif is_container or len(shape) < 2 or len(parts) != 1 or parts[0][0] not in PRIMITIVE_TYPES:
        raise ValueError("an array's elements do not match its class and shape")

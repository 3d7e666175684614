"""Kaldi's binary and text encodings of matrices and vectors. Only this module uses kaldiio.

kaldiio decodes compressed matrices. It trusts the sizes in a header and unpickles some entries, so
it receives only entries whose header has been validated and whose bytes are all present.
"""

import io
import struct
from typing import BinaryIO

import numpy as np

from pyaai.errors import InputError
from pyaai.utils.arrays import Matrix
from pyaai.utils.files import BLOCK_BYTES, read_up_to

MAX_ENTRY_BYTES = 2**30
BINARY_MARKER = b"\0B"
# Each binary integer is preceded by its size in bytes.
SIZE_MARKER = 4
BYTES_PER_VALUE = {b"FM ": 4, b"DM ": 8, b"FV ": 4, b"DV ": 8, b"CM ": 1, b"CM2": 2, b"CM3": 1}
ARRAY_NAMES = {1: "a vector", 2: "a matrix"}
UNSUPPORTED_TYPES = {b"PKL": "a pickle, which is never loaded as it can run code", b"RIF": "audio"}


def check_entry_size(size: int) -> None:
    """Raise InputError unless `size`, in bytes, is between 0 and MAX_ENTRY_BYTES."""
    if not 0 <= size <= MAX_ENTRY_BYTES:
        raise InputError(
            f"the entry declares {size} bytes: it is damaged, or over the limit of "
            f"{MAX_ENTRY_BYTES >> 30} GiB"
        )


def read_exactly(stream: BinaryIO, size: int) -> bytes:
    """Read `size` bytes of an entry from `stream`; raise InputError if fewer remain."""
    check_entry_size(size)
    data = stream.read(size) if size <= BLOCK_BYTES else read_up_to(stream, size)
    _check_complete(len(data), size)
    return data


def consume_binary_marker(stream: io.BufferedReader) -> bool:
    """Return whether the next object of `stream` is binary, and if so read past its marker."""
    if stream.peek(1)[:1] != b"\0":
        return False
    if read_exactly(stream, len(BINARY_MARKER)) != BINARY_MARKER:
        raise InputError("the entry is damaged: it is neither binary nor text")
    return True


def read_text_line(stream: io.BufferedReader, expected: str) -> bytes:
    """Read a line of a text object from `stream`; `expected` names the object in errors."""
    line = stream.readline(MAX_ENTRY_BYTES)
    if not line:
        raise InputError(f"the entry is truncated: the table ends where {expected} should be")
    if line[:3] in UNSUPPORTED_TYPES:
        raise InputError(f"the entry is not {expected} but {UNSUPPORTED_TYPES[line[:3]]}")
    return line


def read_array(stream: io.BufferedReader, dimensions: int) -> Matrix:
    """Read a vector (`dimensions` = 1) or a matrix (2) from `stream`.

    The result is float64 if it is stored as binary doubles, and otherwise float32.
    """
    read = _read_binary if consume_binary_marker(stream) else _read_text
    return read(stream, dimensions)


def encode_array(value: Matrix, text: bool, dimensions: int) -> bytes:
    """Encode `value`, a vector (`dimensions` = 1) or a matrix (2), as `text` or as binary."""
    array = np.asarray(value)
    if array.ndim != dimensions:
        raise InputError(f"an array of shape {array.shape} is not {ARRAY_NAMES[dimensions]}")
    if array.dtype != np.float64:
        array = array.astype(np.float32, copy=False)
    if not array.size:
        # Kaldi rejects a matrix that has columns but no rows.
        array = array.reshape((0,) * dimensions)
    if text:
        return _format_text(array).encode()
    check_entry_size(array.nbytes)
    token = (b"D" if array.dtype == np.float64 else b"F") + (b"M " if dimensions == 2 else b"V ")
    sizes = [struct.pack("<bi", SIZE_MARKER, size) for size in array.shape]
    return b"".join([BINARY_MARKER, token, *sizes, array.ravel().data])


def _check_complete(actual_size: int, size: int) -> None:
    if actual_size < size:
        raise InputError(f"the entry is truncated: {actual_size} of {size} bytes are present")


def _read_binary(stream: io.BufferedReader, dimensions: int) -> Matrix:
    token = read_exactly(stream, 3)
    if token not in BYTES_PER_VALUE:
        actual = "an alignment or a posterior" if token[0] == SIZE_MARKER else "of an unknown type"
        raise InputError(f"the entry is {actual}, not {ARRAY_NAMES[dimensions]}")
    if (stored := 1 if b"V" in token else 2) != dimensions:
        raise InputError(f"the entry is {ARRAY_NAMES[stored]}, not {ARRAY_NAMES[dimensions]}")
    header, shape = _read_header(stream, token)
    row_count, column_count = shape[0], shape[1] if dimensions == 2 else 1
    if row_count < 0 or column_count < 0:
        raise InputError(f"the entry is damaged: its shape {shape} has a negative size")
    value_bytes = BYTES_PER_VALUE[token]
    check_entry_size(max(row_count, 1) * max(column_count, 1) * max(4, value_bytes))
    if not token.startswith(b"C"):
        array = np.empty(shape if column_count else (0, 0), f"<f{value_bytes}")
        _check_complete(stream.readinto(array.ravel().data), array.nbytes)
        return array

    from kaldiio.matio import read_matrix_or_vector

    quantile_bytes = 8 * column_count if token == b"CM " else 0
    payload = read_exactly(stream, quantile_bytes + row_count * column_count * value_bytes)
    if not row_count * column_count:
        return np.empty((0, column_count), np.float32)
    with np.errstate(all="ignore"):
        entry = io.BytesIO(b"".join([BINARY_MARKER, token, header, payload]))
        return np.array(read_matrix_or_vector(entry), np.float32, order="C")


def _read_header(stream: io.BufferedReader, token: bytes) -> tuple[bytes, tuple[int, ...]]:
    """Return the bytes of the header that follows `token`, and the shape that it declares."""
    if token.startswith(b"C"):
        header = read_exactly(stream, 16 if token == b"CM " else 17)
        is_valid, shape = header[:-16] in (b"", b" "), struct.unpack("<ii", header[-8:])
    else:
        layout = "<bi" if b"V" in token else "<bibi"
        header = read_exactly(stream, struct.calcsize(layout))
        fields = struct.unpack(layout, header)
        is_valid, shape = set(fields[::2]) == {SIZE_MARKER}, fields[1::2]
    if not is_valid:
        raise InputError("the entry is damaged: its header is invalid")
    return header, shape


def _read_text(stream: io.BufferedReader, dimensions: int) -> Matrix:
    expected = ARRAY_NAMES[dimensions]
    while not (line := read_text_line(stream, expected).lstrip()):
        pass
    if not line.startswith(b"["):
        raise InputError(f"the entry is not {expected}, which would begin with [")
    lines = [line[1:]]
    while b"]" not in lines[-1]:
        lines.append(read_text_line(stream, "the closing ]"))
    lines[-1], _, remainder = lines[-1].partition(b"]")
    if remainder.strip():
        raise InputError(f"the entry is not {expected}: its last line continues after ]")
    rows = [row for line in lines if (row := line.split())]
    if len(lengths := {len(row) for row in rows}) > 1:
        raise InputError(f"the matrix has rows of {min(lengths)} and of {max(lengths)} numbers")
    if dimensions == 1 and len(rows) > 1:
        raise InputError("the entry is a matrix, not a vector")
    try:
        with np.errstate(over="raise"):
            values = np.array([float(word) for row in rows for word in row], np.float32)
    except (ValueError, FloatingPointError) as error:
        raise InputError(f"the entry has a value that is not a 32-bit number ({error})") from None
    return values if dimensions == 1 else values.reshape(len(rows), max(lengths, default=0))


def _format_text(array: Matrix) -> str:
    row_format = ("%.15g " if array.dtype == np.float64 else "%.7g ") * array.shape[-1]
    if array.ndim == 1 or not array.size:
        return f" [ {row_format % tuple(array.ravel().tolist())}]\n"
    return " [" + "".join("\n  " + row_format % tuple(row) for row in array.tolist()) + "]\n"

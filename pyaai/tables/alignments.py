"""Alignments and posteriors in Kaldi's binary and text forms."""

import io
import itertools
import re
import struct
from dataclasses import dataclass

import numpy as np

from pyaai.errors import InputError
from pyaai.formats.kaldi import (
    BINARY_MARKER,
    SIZE_MARKER,
    check_entry_size,
    consume_binary_marker,
    read_exactly,
    read_text_line,
)
from pyaai.utils.arrays import Indices, Vector

# In binary, every number is a size marker followed by four bytes.
BINARY_NUMBER = np.dtype([("marker", "u1"), ("value", "<i4")])
TEXT_FRAME = re.compile(rb"\[([^\[\]]*)\]")


@dataclass(frozen=True)
class Posterior:
    """Weighted ids: frame t has the slice `offsets[t]:offsets[t + 1]` of `ids` and `weights`."""

    offsets: Indices
    ids: Indices
    weights: Vector

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @classmethod
    def from_alignment(cls, alignment: Indices) -> "Posterior":
        """Convert a (frames,) `alignment` to a posterior with one id of weight 1 per frame."""
        frame_count = len(alignment)
        offsets = np.arange(frame_count + 1, dtype=np.int64)
        return cls(offsets, np.asarray(alignment, np.int32), np.ones(frame_count, np.float32))


def read_alignment(stream: io.BufferedReader) -> Indices:
    """Read an alignment, (frames,) int32 ids, from `stream`."""
    if consume_binary_marker(stream):
        size = BINARY_NUMBER.itemsize * _read_count(stream, "an alignment")
        return _decode_numbers(read_exactly(stream, size), "an alignment")
    line = _read_complete_line(stream, "an alignment")
    try:
        return np.array([int(word) for word in line.split()], np.int32)
    except (ValueError, OverflowError):
        raise InputError(
            "the entry is not an alignment, which holds only 32-bit integers"
        ) from None


def encode_alignment(value: Indices, text: bool) -> bytes:
    """Encode `value`, (frames,) integer ids, as `text` or as binary."""
    ids = np.asarray(value)
    if ids.ndim != 1 or not np.array_equal(ids, ids.astype(np.int32)):
        raise InputError("the value is not an alignment, which is a vector of 32-bit integers")
    if text:
        return ("%d " * len(ids) % tuple(ids.tolist()) + "\n").encode()
    return _encode_numbers(np.concatenate([[len(ids)], ids]))


def read_posterior(stream: io.BufferedReader) -> Posterior:
    """Read a binary or text posterior from `stream`."""
    if not consume_binary_marker(stream):
        return _parse_posterior(_read_complete_line(stream, "a posterior"))
    frame_count = _read_count(stream, "a posterior")
    check_entry_size(BINARY_NUMBER.itemsize * frame_count)
    counts, pairs = [0], []
    for _ in range(frame_count):
        counts.append(_read_count(stream, "a posterior"))
        pairs.append(read_exactly(stream, 2 * BINARY_NUMBER.itemsize * counts[-1]))
    values = _decode_numbers(b"".join(pairs), "a posterior")
    weights = values[1::2].copy().view(np.float32)
    return Posterior(np.cumsum(counts, dtype=np.int64), values[::2].copy(), weights)


def encode_posterior(posterior: Posterior, text: bool) -> bytes:
    """Encode `posterior` as `text` or as binary."""
    offsets, weights = posterior.offsets, posterior.weights.astype(np.float32)
    if text:
        pairs = [f"{i} {w:.7g} " for i, w in zip(posterior.ids, weights.tolist(), strict=True)]
        frames = (f"[ {''.join(pairs[a:b])}] " for a, b in itertools.pairwise(offsets))
        return ("".join(frames) + "\n").encode()
    values = np.column_stack([posterior.ids, weights.view(np.int32)]).ravel()
    with_counts = np.insert(values, 2 * offsets[:-1], np.diff(offsets))
    return _encode_numbers(np.concatenate([[len(posterior)], with_counts]))


def _parse_posterior(line: bytes) -> Posterior:
    frames = [frame.split() for frame in TEXT_FRAME.findall(line)]
    words = list(itertools.chain.from_iterable(frames))
    try:
        if TEXT_FRAME.sub(b"", line).strip() or any(len(frame) % 2 for frame in frames):
            raise ValueError
        ids = np.array([int(word) for word in words[::2]], np.int32)
        with np.errstate(over="raise"):
            weights = np.array([float(word) for word in words[1::2]], np.float32)
    except (ValueError, ArithmeticError):
        raise InputError(
            "the entry is not a posterior, which has [ id weight ... ] per frame"
        ) from None
    offsets = np.cumsum([0, *(len(frame) // 2 for frame in frames)], dtype=np.int64)
    return Posterior(offsets, ids, weights)


def _read_complete_line(stream: io.BufferedReader, expected: str) -> bytes:
    # Only the newline proves that the last number is complete.
    if not (line := read_text_line(stream, expected)).endswith(b"\n"):
        raise InputError("the entry is truncated, or lacks its final newline")
    return line


def _read_count(stream: io.BufferedReader, expected: str) -> int:
    marker, count = struct.unpack("<Bi", read_exactly(stream, BINARY_NUMBER.itemsize))
    if marker != SIZE_MARKER:
        raise InputError(f"the entry is damaged, or not {expected}")
    return count


def _decode_numbers(data: bytes, expected: str) -> Indices:
    numbers = np.frombuffer(data, BINARY_NUMBER)
    if (numbers["marker"] != SIZE_MARKER).any():
        raise InputError(f"the entry is damaged, or not {expected}")
    return numbers["value"].astype(np.int32)


def _encode_numbers(values: Indices) -> bytes:
    numbers = np.empty(len(values), BINARY_NUMBER)
    numbers["marker"], numbers["value"] = SIZE_MARKER, values
    return BINARY_MARKER + numbers.tobytes()

"""MATLAB `.mat` files: a plain matrix, or MVIEW's struct array of signals (HPRC, USC-TIMIT)."""

import io
import logging
import re
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from pyaai.errors import InputError, error_context
from pyaai.formats import matlab
from pyaai.formats.audio.base import INT16_SCALE, Audio
from pyaai.formats.ema.base import (
    MAX_RATE_HZ,
    Convention,
    EmaFile,
    EmaFormat,
    EmaReadOptions,
    build_named_track,
    build_sensor_names,
    fill_dropped_frames,
)
from pyaai.formats.sensors import AXES, build_unnamed_track, group_sensor_columns, split_channel
from pyaai.formats.tiers import Interval, Tier
from pyaai.formats.track import DEVIATION_SUFFIX, Track
from pyaai.utils.arrays import Matrix, Vector

Struct: TypeAlias = dict[str, Any]

REQUIRED_FIELDS = ("NAME", "SRATE", "SIGNAL")
# pyaai adds the time of the first frame and the axes that hold data. MVIEW ignores both.
WRITTEN_FIELDS = (*REQUIRED_FIELDS, "START", "AXES")
MAX_VALUES = 2**27
MAX_VARIABLE_NAME_LENGTH = 63
# Audio with a higher peak is taken to be at the scale of 16-bit integers.
MAX_NORMALIZED_PEAK = 16
HPRC = Convention(build_sensor_names("TT TB TR", "UL LL", "JAW", ML="left_corner"))
USC_TIMIT = Convention(build_sensor_names("TT TB TD", "UL LL", "JAW"), "x,z,y")

logger = logging.getLogger(__name__)


def parse_mat(data: bytes, options: EmaReadOptions) -> EmaFile:
    """Parse the MATLAB file `data`. A plain (frames, channels) matrix needs `options.rate`."""
    variable = matlab.load_variable(data, options.variable)
    if not (matlab.is_matrix(variable) or matlab.is_vector(variable)):
        return parse_mview_struct(variable)
    if not options.rate:
        raise InputError("the file holds a plain matrix; give its frame rate with --rate")
    values = np.column_stack([variable]).astype(np.float64)
    return EmaFile(build_unnamed_track(np.arange(len(values)) / options.rate, values))


def parse_mview_struct(variable: Any) -> EmaFile:
    """Convert the loaded MATLAB `variable`, keeping the stored sensor names and axes."""
    elements = matlab.list_structs(variable)
    if not elements or not all(set(REQUIRED_FIELDS) <= set(element) for element in elements):
        raise InputError("the file holds neither a matrix nor MVIEW's NAME, SRATE and SIGNAL")
    sound = next((item for item in elements if _get_text(item, "NAME").upper() == "AUDIO"), {})
    if not (signals := [element for element in elements if element is not sound]):
        raise InputError("the file holds only audio")
    track, has_angles = _build_track(signals)
    tiers = [_build_tier(name, sound.get(name)) for name in ("WORDS", "PHONES")]
    return EmaFile(
        track,
        _build_audio(sound) if sound and not _is_empty(sound) else None,
        _get_text(sound, "SENTENCE") or None,
        [tier for tier in tiers if tier.intervals],
        _detect_convention(track, has_angles),
    )


def write_mview(file: BinaryIO, content: EmaFile, name: str) -> None:
    """Write `content` to `file` as the variable `name`: a signal per sensor or other channel."""
    from scipy.io import savemat

    (track, rate), audio = fill_dropped_frames(content.track), content.audio
    start, values = float(track.times[0]), track.to_matrix()[:, 1:].astype(np.float32)
    elements = []
    if audio is not None:
        elements.append(("AUDIO", float(audio.rate), audio.samples[:, None], 0.0, ""))
    for sensor, columns in group_sensor_columns(track.channels).items():
        signal = np.full((len(values), len(AXES)), np.nan, np.float32)
        signal[:, [AXES.index(axis) for axis in columns]] = values[:, list(columns.values())]
        elements.append((sensor, rate, signal, start, "".join(columns)))
    for column, channel in enumerate(track.column_names[1:]):
        if channel.endswith(DEVIATION_SUFFIX) or not split_channel(channel)[1]:
            elements.append((channel, rate, values[:, [column]], start, ""))
    array = np.empty((1, len(elements)), [(field, object) for field in WRITTEN_FIELDS])
    for index, element in enumerate(elements):
        array[0, index] = element
    identifier = re.sub(r"^(?![A-Za-z])", "x", re.sub(r"(?a)\W", "_", name))
    # SciPy seeks in its output, which a pipe does not support.
    savemat(buffer := io.BytesIO(), {identifier[:MAX_VARIABLE_NAME_LENGTH]: array})
    file.write(buffer.getbuffer())


def _detect_convention(track: Track, has_angles: bool) -> Convention:
    """Recognize HPRC, and USC-TIMIT, whose second column points up, by their sensors."""
    sensors = set(group_sensor_columns(track.channels))
    if sensors >= {"TT", "TB", "TR"}:
        return HPRC
    return USC_TIMIT if sensors >= {"TT", "TB", "TD"} and not has_angles else Convention()


def _get_text(element: Struct, field: str) -> str:
    value = element.get(field)
    return value.strip() if isinstance(value, str) else ""


def _get_numbers(element: Struct, field: str, size: int | None = None) -> Matrix:
    value = np.asarray(None if isinstance(element.get(field), list) else element.get(field))
    if value.dtype.kind not in "iuf" or value.ndim > 2 or value.size != (size or value.size or 1):
        raise InputError(f"the field {field} must hold {size or 'a matrix of'} real number(s)")
    return value.astype(np.float64)


def _get_rate(element: Struct) -> float:
    if not 0 < (rate := _get_numbers(element, "SRATE", 1).item()) < MAX_RATE_HZ:
        raise InputError(f"the field SRATE must be a positive rate in Hz, not {rate:g}")
    return rate


def _is_empty(element: Struct) -> bool:
    return isinstance(element["SIGNAL"], np.ndarray) and not element["SIGNAL"].size


def _build_track(signals: list[Struct]) -> tuple[Track, bool]:
    """Return the track of the most common start and rate, and whether sensors have angles."""
    columns_by_timing: dict[tuple[float, float], list[tuple[str, Vector]]] = {}
    has_angles = False
    for element in signals:
        name = "_".join(_get_text(element, "NAME").split())
        if _is_empty(element):
            logger.warning("omitted the signal %s, which has no samples", name)
            continue
        with error_context(name):
            signal, axes = _get_numbers(element, "SIGNAL"), _get_text(element, "AXES")
            # Loading squeezes a signal of one frame, which only files with AXES have.
            signal = signal.reshape(1, -1) if axes and signal.ndim < 2 else np.atleast_1d(signal)
            signal = signal.reshape(len(signal), -1)
            start = _get_numbers(element, "START", 1).item() if "START" in element else 0
            columns = columns_by_timing.setdefault((start, _get_rate(element)), [])
        has_angles |= signal.shape[1] > len(AXES)
        if signal.shape[1] == 1:
            columns.append((name, signal[:, 0]))
        else:
            pairs = zip(AXES, signal.T, strict=False)
            columns += [(f"{name}_{axis}", data) for axis, data in pairs if axis in (axes or AXES)]
    if not any(columns_by_timing.values()):
        raise InputError("the file has no signal with x, y or z")
    start, rate = max(columns_by_timing, key=lambda timing: len(columns_by_timing[timing]))
    columns = columns_by_timing.pop((start, rate))
    if omitted := [name for group in columns_by_timing.values() for name, _ in group]:
        logger.warning("omitted %s, whose rate differs from the others'", ", ".join(omitted))
    # A sensor may end before the others.
    frame_count = max(len(column) for _, column in columns)
    if frame_count * len(columns) > MAX_VALUES:
        raise InputError(
            f"{len(columns)} signals of {frame_count} frames exceed {MAX_VALUES} values"
        )
    values = np.full((frame_count, len(columns)), np.nan)
    for index, (_, column) in enumerate(columns):
        values[: len(column), index] = column
    times = start + np.arange(frame_count) / rate
    return build_named_track(times, values, [name for name, _ in columns]), has_angles


def _build_audio(element: Struct) -> Audio:
    with error_context("AUDIO"):
        samples = np.atleast_1d(_get_numbers(element, "SIGNAL"))
        scale = INT16_SCALE if np.abs(samples).max() > MAX_NORMALIZED_PEAK else 1
        columns = (samples.reshape(len(samples), -1) / scale).astype(np.float32)
        return Audio(np.ascontiguousarray(columns[:, 0]), round(_get_rate(element)))


def _build_tier(name: str, labels: Any) -> Tier:
    intervals = []
    for label in matlab.list_structs(labels):
        with error_context(name):
            start, end = _get_numbers(label, "OFFS", 2).ravel().tolist()
        intervals.append(Interval(start, end, _get_text(label, "LABEL")))
    return Tier(name, tuple(intervals))


FORMAT = EmaFormat(
    "mat",
    lambda data: data.startswith(matlab.MAGIC),
    parse_mat,
    write_mview,
    suffixes=(".mat",),
    aliases=("mview", "hprc", "usc-timit"),
)

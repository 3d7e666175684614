"""Validation of a data directory, which collects all issues in one pass."""

import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from pyaai.articulation.head_correction import find_reference_sensors
from pyaai.articulation.sampling import check_same_length
from pyaai.data.channels import SPEAKER_CHANNELS_FILE
from pyaai.data.validation.keys import check_keys
from pyaai.data.validation.labels import check_labels
from pyaai.data.validation.report import ValidationReport
from pyaai.data.validation.tracks import TrackSummary, check_speaker_tracks, summarize_track
from pyaai.errors import InputError
from pyaai.formats.audio import get_sample_range, measure_audio
from pyaai.formats.track import Track
from pyaai.tables.datadir import read_channels
from pyaai.tables.keyed import Line, parse_segment
from pyaai.tables.kinds import MATRIX, RECORDING
from pyaai.tables.locations import Loader
from pyaai.utils.progress import show_progress

# Relative. Some corpora state a slightly different EMA rate in each file.
EMA_RATE_TOLERANCE = 0.05
# The ratio of EMA to audio duration counts as constant if its interquartile range is below this.
MAX_CONSTANT_RATIO_RANGE = 0.02
# Front ends resample to this rate by default, so higher rates all give the same bandwidth.
WIDEBAND_RATE_HZ = 16000


def validate_data_dir(path: str | Path) -> ValidationReport:
    """Check the keyed files in `path`, and the audio, EMA, features and labels they refer to."""
    report = ValidationReport(Path(path))
    if not report.directory.is_dir():
        raise InputError(f"{path}: there is no such directory")
    check_keys(report)
    durations = _check_audio(report)
    if "ema.scp" in report.files:
        with report.capture_read_errors("channels"):
            _check_ema(report, read_channels(report.directory / "channels"), durations)
    _check_features(report)
    check_labels(report, durations)
    return report


def _iter_valid_lines(report: ValidationReport, name: str) -> Iterator[Line]:
    """Yield the lines of the file `name` whose key no earlier check has invalidated."""
    invalid_keys = {issue.invalid_key for issue in report.issues if issue.file == name}
    lines = [line for line in report.files.get(name, {}).values() if line.key not in invalid_keys]
    yield from show_progress(lines, desc=name)


def _check_audio(report: ValidationReport) -> dict[str, float]:
    """Return the duration in s of each utterance whose audio is valid."""
    sizes: dict[str, tuple[int, int]] = {}
    with Loader(RECORDING) as loader:
        for line in _iter_valid_lines(report, "wav.scp"):
            with report.capture_errors("wav.scp", line, "missing or unreadable audio"):
                sizes[line.key] = measure_audio(loader.load(line.value))
        if "segments" in report.files:
            recordings, durations = _check_segments(report, loader, sizes)
        else:
            recordings = {key: key for key in sizes}
            durations = {key: sample_count / rate for key, (sample_count, rate) in sizes.items()}
    rates_by_speaker: dict[str, dict[str, int]] = {}
    for key, speaker in report.get_values("utt2spk").items():
        if (recording := recordings.get(key, "")) in sizes:
            rates_by_speaker.setdefault(speaker, {})[recording] = sizes[recording][1]
    for speaker, rates in rates_by_speaker.items():
        _check_sample_rates(report, speaker, rates)
    return durations


def _check_segments(
    report: ValidationReport, loader: Loader, sizes: Mapping[str, tuple[int, int]]
) -> tuple[dict[str, str], dict[str, float]]:
    """Return each utterance's recording and duration, given (sample count, rate) `sizes`."""
    recordings, durations = {}, {}
    for line in _iter_valid_lines(report, "segments"):
        segment = parse_segment(line.value)
        if segment.recording not in sizes:
            continue
        recordings[line.key] = segment.recording
        sample_count, rate = sizes[segment.recording]
        with report.capture_errors("segments", line, "a segment outside its recording"):
            first, end = get_sample_range((segment.start, segment.end), sample_count, rate)
            if segment.channel is not None:
                segment.read(loader.load(report.files["wav.scp"][segment.recording].value))
            durations[line.key] = (end - first) / rate
    return recordings, durations


def _check_sample_rates(report: ValidationReport, speaker: str, rates: Mapping[str, int]) -> None:
    """Compare the `rates` of one speaker's recordings. Different speakers may differ freely."""
    typical_rate = statistics.mode(rates.values())
    for recording, rate in rates.items():
        if rate != typical_rate:
            message = f"the audio is {rate} Hz, but most of {speaker}'s is {typical_rate} Hz"
            same_bandwidth = min(rate, typical_rate) >= WIDEBAND_RATE_HZ
            if not same_bandwidth:
                message += "; resample to the lower rate, so that all have the same bandwidth"
            line = report.files["wav.scp"][recording]
            report.add_issue("wav.scp", line, "another sample rate", message, False, same_bandwidth)


def _check_ema(
    report: ValidationReport, channels: tuple[str, ...], durations: Mapping[str, float]
) -> None:
    utt2spk, speaker_channels = (
        report.get_values("utt2spk"),
        report.get_values(SPEAKER_CHANNELS_FILE),
    )
    summaries_by_speaker: dict[str, list[TrackSummary]] = {}
    duration_ratios: dict[Line, float] = {}
    with Loader(MATRIX) as loader:
        for line in _iter_valid_lines(report, "ema.scp"):
            with report.capture_errors("ema.scp", line, "an unusable track"):
                track = Track.from_matrix(loader.load(line.value), channels)
                summary = summarize_track(line, track)
                if line.key in utt2spk:
                    summaries_by_speaker.setdefault(utt2spk[line.key], []).append(summary)
                if line.key in durations:
                    duration_ratios[line] = track.times[-1] / max(durations[line.key], 1e-9)
                    with report.capture_errors("ema.scp", line, "mismatched durations"):
                        check_same_length(track.times, np.array([durations[line.key]]))
    for speaker, summaries in summaries_by_speaker.items():
        declared = speaker_channels.get(speaker, "").split() or channels
        measured = [channel for channel in channels if channel in declared]
        check_speaker_tracks(report, speaker, summaries, measured, find_reference_sensors(channels))
        _check_ema_rates(report, speaker, summaries)
        lines = (summary.line for summary in summaries if summary.line in duration_ratios)
        _check_duration_ratios(report, speaker, {line: duration_ratios[line] for line in lines})


def _check_ema_rates(
    report: ValidationReport, speaker: str, summaries: Sequence[TrackSummary]
) -> None:
    typical_rate = statistics.median_low(summary.rate for summary in summaries)
    for summary in summaries:
        if abs(summary.rate / typical_rate - 1) > EMA_RATE_TOLERANCE:
            message = (
                f"the track is {summary.rate:.4g} Hz, but most of {speaker}'s are "
                f"{typical_rate:.4g} Hz"
            )
            report.add_issue(
                "ema.scp", summary.line, "another frame rate", message, is_warning=True
            )


def _check_duration_ratios(
    report: ValidationReport, speaker: str, ratios: Mapping[Line, float]
) -> None:
    """Detect a wrong EMA rate, which scales short tracks too little for the length check."""
    if len(ratios) < 3:
        return
    lower, median, upper = statistics.quantiles(ratios.values())
    if abs(median - 1) > EMA_RATE_TOLERANCE and upper - lower < MAX_CONSTANT_RATIO_RANGE:
        message = f"{speaker}'s EMA lasts {median:.2f} times as long as the audio; check its rate"
        report.add_issue("ema.scp", next(iter(ratios)), "a wrong rate", message, is_warning=True)


def _check_features(report: ValidationReport) -> None:
    frame_counts: dict[str, int] = {}
    for name in ("feats.scp", "targets.scp"):
        widths: dict[Line, int] = {}
        with Loader(MATRIX) as loader:
            for line in _iter_valid_lines(report, name):
                with report.capture_errors(name, line, "unusable features"):
                    matrix = loader.load(line.value)
                    if not len(matrix):
                        raise InputError("the matrix has no frames")
                    if name == "feats.scp" and not np.isfinite(matrix).all():
                        raise InputError("the matrix has NaN or infinite values")
                    if (expected := frame_counts.setdefault(line.key, len(matrix))) != len(matrix):
                        raise InputError(
                            f"the matrix has {len(matrix)} frames, but {expected} in feats.scp"
                        )
                    widths[line] = matrix.shape[1]
        width_counts = Counter(widths.values())
        for line, width in widths.items():
            if width != (typical_width := width_counts.most_common(1)[0][0]):
                message = (
                    f"the matrix has {width} columns, but most have {typical_width}; "
                    "compute the features again"
                )
                report.add_issue(name, line, "another number of columns", message)

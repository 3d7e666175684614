"""Token tables of whole corpora: what ema-measure and ema-gestures compute."""

import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from pyaai.articulation import measurement
from pyaai.articulation.gesture_tiers import build_gesture_tiers
from pyaai.articulation.gestures import find_gestures
from pyaai.articulation.labeled_tracks import LabeledTrack, LabeledTracks
from pyaai.articulation.options import GestureOptions, MeasurementOptions, TokenSelection
from pyaai.articulation.speaker_references import build_speaker_reference
from pyaai.articulation.token_tables import Table, concatenate_tables, count_rows
from pyaai.articulation.tokens import Token, normalize_label, select_tokens
from pyaai.articulation.tract_variables import (
    REQUIRED_SENSORS,
    ReferenceStatistics,
    TractReference,
    compute_tract_variables,
    fit_reference,
    list_available_variables,
)
from pyaai.errors import InputError, error_context, format_name_list
from pyaai.formats.labels import Tier, write_textgrid
from pyaai.formats.track import DEVIATION_SUFFIX, Track
from pyaai.utils.arrays import Matrix, Vector
from pyaai.utils.progress import show_progress

# Distances between two sensors need neither a palate nor the speaker's medians.
SELF_CONTAINED_VARIABLES = ("LA", "JA")
EMPTY_REFERENCE = TractReference({}, np.empty((0, 2)), is_measured=False)

ReferenceLookup: TypeAlias = Callable[[Path], TractReference | None]
"""Returns the reference that a track file was made with, such as its model's, if it is known."""

logger = logging.getLogger(__name__)


class ReferenceProvider:
    """Adds tract variables to the tracks of `recordings`, relative to each speaker's anatomy.

    The reference is the one that `lookup` finds for the track file. Without one, or with the
    (points, 2) trace `palate`, it is measured from all tracks of the speaker.
    """

    def __init__(
        self,
        recordings: LabeledTracks,
        palate: Matrix | None = None,
        lookup: ReferenceLookup | None = None,
    ) -> None:
        if palate is not None and len(speakers := set(recordings.speakers.values())) > 1:
            raise InputError(
                f"--palate is one speaker's, but the tracks are of {format_name_list(speakers)}"
            )
        self._recordings, self._palate = recordings, palate
        self._lookup = lookup if palate is None else None
        self._has_warned = False

    def add_variables(self, recording: LabeledTrack, names: Sequence[str]) -> Track:
        """Return the track of `recording`, with those `names` that are tract variables it lacks."""
        track = Track(recording.track.times, recording.track.values, recording.track.channels)
        if not (names := [n for n in names if n in REQUIRED_SENSORS and n not in track.channels]):
            return track
        needs_reference = not set(names) <= set(SELF_CONTAINED_VARIABLES)
        reference = self._get_reference(recording) if needs_reference else EMPTY_REFERENCE
        variables = compute_tract_variables(track, reference, names)
        values = np.hstack([track.values, variables.values])
        return Track(track.times, values, track.channels + variables.channels)

    def _get_reference(self, recording: LabeledTrack) -> TractReference:
        if reference := self._look_up(recording):
            return reference
        if recording.speaker or self._palate is not None:
            return self._speaker_references[recording.speaker]
        if not self._has_warned:
            self._has_warned = True
            logger.warning(
                "the speakers are unknown, so each track's palate and medians are estimated from "
                "that track alone; to pool a speaker's tracks, give --speaker or --utt2spk"
            )
        return fit_reference([recording.track])

    def _look_up(self, recording: LabeledTrack) -> TractReference | None:
        return self._lookup(recording.track_path) if self._lookup and recording.track_path else None

    @functools.cached_property
    def _speaker_references(self) -> dict[str, TractReference]:
        statistics: dict[str, ReferenceStatistics] = {}
        for recording in show_progress(self._recordings, desc="measuring the speakers"):
            if not self._look_up(recording):
                statistics.setdefault(recording.speaker, ReferenceStatistics()).add(recording.track)
        data = self._recordings.data if self._palate is None else None
        return {
            speaker: build_speaker_reference(data, speaker, accumulated)
            if data
            else accumulated.build_reference(self._palate)
            for speaker, accumulated in statistics.items()
        }


def measure_recordings(
    recordings: LabeledTracks,
    selection: TokenSelection | None = None,
    options: MeasurementOptions | None = None,
    references: ReferenceProvider | None = None,
) -> Table:
    """Return the table of `measure_tokens` or `sample_tokens` for all `recordings`.

    It starts with the column `file` and ends with `speaker`. In a table of points, `token`
    identifies each token's rows.
    """
    options, references = (
        options or MeasurementOptions(),
        references or ReferenceProvider(recordings),
    )
    if options.z_score and len(recordings) > 1 and not all(recordings.speakers.values()):
        raise InputError(
            "--z-score needs the speaker of each recording; give --utt2spk or --speaker, or put "
            "each speaker's labels in a subdirectory"
        )
    tables = []
    moments: dict[tuple[str, str], Vector] = {}
    for recording, _, tokens in _iter_tokens(recordings, selection or TokenSelection()):
        channels = recording.track.channels
        names = list(options.channels) or [c for c in channels if not c.endswith(DEVIATION_SUFFIX)]
        if options.tract_variables:
            names += list_available_variables(channels)
        with error_context(recording.track_path or recording.name):
            track = references.add_variables(recording, names).select(list(dict.fromkeys(names)))
            if options.points:
                table = measurement.sample_tokens(track, tokens, options.points)
                numbers = np.arange(len(tokens)).repeat(options.points) + 1
                table["token"] = [f"{recording.name}:{number}" for number in numbers.tolist()]
            else:
                table = measurement.measure_tokens(track, tokens)
        tables.append(_add_recording_columns(table, recording))
        if options.z_score:
            _accumulate_moments(moments, recording.speaker, track)
    joined = concatenate_tables(tables)
    _standardize(joined, moments, is_sampled=bool(options.points))
    return joined


def find_recording_gestures(
    recordings: LabeledTracks,
    channel: str,
    selection: TokenSelection | None = None,
    options: GestureOptions | None = None,
    references: ReferenceProvider | None = None,
    textgrid: str | Path | None = None,
    overwrite: bool = False,
) -> Table:
    """Return the table of `find_gestures` for all `recordings`, with `file` and `speaker`.

    `channel` is a channel, a tract variable or a sensor. `textgrid` is a directory that gets each
    recording's labels with gesture tiers added or, for one recording, a file ending in .TextGrid.
    Existing TextGrids are replaced only if `overwrite` is true.
    """
    references = references or ReferenceProvider(recordings)
    tables = []
    for recording, tiers, tokens in _iter_tokens(recordings, selection or TokenSelection()):
        with error_context(recording.track_path or recording.name):
            track = references.add_variables(recording, [channel])
            table = find_gestures(track, tokens, channel, options)
        tables.append(_add_recording_columns(table, recording))
        if textgrid:
            named_tiers = [Tier(t.name or "phones", t.intervals, t.points) for t in tiers]
            path = _get_textgrid_path(Path(textgrid), recording, recordings)
            if path.exists() and not overwrite:
                raise InputError(
                    f"{path} exists, and may have been edited; use another --textgrid, or "
                    "--overwrite"
                )
            write_textgrid(path, [*named_tiers, *build_gesture_tiers(table, channel)])
    return concatenate_tables(tables)


def _iter_tokens(
    recordings: LabeledTracks, selection: TokenSelection
) -> Iterator[tuple[LabeledTrack, Sequence[Tier], list[Token]]]:
    found_labels: set[str] = set()
    outside_count = 0
    for recording in show_progress(recordings, unit=" files"):
        tiers = recording.read_tiers()
        with error_context(recording.label_path):
            tokens = select_tokens(tiers, selection.tier, selection.labels, selection.label_regex)
        found_labels.update(token.label for token in tokens)
        times = recording.track.times
        outside_count += sum(t.start > times[-1] or t.end < times[0] for t in tokens)
        yield recording, tiers, tokens
    if not found_labels:
        raise InputError(
            f"{recordings.label_root}: no token is selected; check --tier, --labels and "
            "--label-regex, which are case-sensitive and must match a whole label"
        )
    if unused_labels := set(map(normalize_label, selection.labels)) - found_labels:
        logger.warning("no token has the label %s", format_name_list(unused_labels))
    if outside_count:
        logger.warning("%d tokens lie outside their tracks, and have empty cells", outside_count)


def _add_recording_columns(table: Table, recording: LabeledTrack) -> Table:
    count = count_rows(table)
    return {"file": [recording.name] * count} | table | {"speaker": [recording.speaker] * count}


def _get_textgrid_path(output: Path, recording: LabeledTrack, recordings: LabeledTracks) -> Path:
    is_file = output.suffix.lower() == ".textgrid"
    if is_file and len(recordings) > 1:
        raise InputError(f"--textgrid={output} must be a directory for several recordings")
    if "/" in recording.name and not is_file:
        raise InputError(f"the key {recording.name} cannot name a TextGrid file; rename it")
    path = output if is_file else output / f"{recording.name}.TextGrid"
    is_among_labels = recordings.label_root.resolve() in (path.resolve(), path.parent.resolve())
    if is_among_labels or (path.exists() and path.samefile(recording.label_path)):
        raise InputError(f"--textgrid={output} would replace or hide the input labels")
    return path


def _accumulate_moments(moments: dict[tuple[str, str], Vector], speaker: str, track: Track) -> None:
    """Add each channel's frame count, sum and sum of squares to `moments[speaker, channel]`."""
    values = track.values.astype(np.float64)
    sums = [(~np.isnan(values)).sum(axis=0), np.nansum(values, 0), np.nansum(values**2, 0)]
    for channel, column in zip(track.channels, np.transpose(sums), strict=True):
        moments[speaker, channel] = moments.get((speaker, channel), 0) + column


def _standardize(table: Table, moments: dict[tuple[str, str], Vector], is_sampled: bool) -> None:
    """Convert positions to z-scores, and velocities to z-scores per second, in place."""
    speakers = np.array(table["speaker"])
    speaker_rows = {name: np.flatnonzero(speakers == name) for name in {key[0] for key in moments}}
    for (speaker, channel), (count, total, sum_of_squares) in moments.items():
        mean, rows = total / max(count, 1), speaker_rows[speaker]
        variance = sum_of_squares / max(count, 1) - mean**2
        # A constant channel has no z-scores.
        std = np.sqrt(variance) if variance > 1e-10 * (1 + mean**2) else np.nan
        for suffix in ("",) if is_sampled else measurement.POSITION_SUFFIXES:
            table[channel + suffix][rows] = (table[channel + suffix][rows] - mean) / std
        if not is_sampled:
            table[channel + measurement.VELOCITY_SUFFIX][rows] /= std

"""Scoring of predicted tracks against the EMA of a data directory."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pyaai.errors import InputError, error_context, format_name_list
from pyaai.evaluation.frame_selection import TimeRanges, detect_speech, find_label_ranges
from pyaai.evaluation.metrics import BAND_DEVIATIONS, TrackPair, pair_tracks
from pyaai.evaluation.options import ScoringOptions
from pyaai.formats.track import Track
from pyaai.signal.smoothing import apply_low_pass
from pyaai.tables.datadir import DataDir
from pyaai.utils.progress import show_progress

__all__ = ["BAND_DEVIATIONS", "Score", "ScoreSet", "Scorer", "ScoringOptions"]

# A constant offset with more than this fraction of the squared error suggests another origin.
MAX_OFFSET_FRACTION = 0.8

logger = logging.getLogger(__name__)


class Score(NamedTuple):
    """The metrics of one channel of one utterance, which are NaN where they are undefined.

    `frames` is the number of frames scored, and `selection` how they were chosen: "all", "labels"
    or "energy". `offset_mm` was subtracted from the prediction; it is NaN if nothing was.
    """

    speaker: str
    utterance: str
    channel: str
    frames: int
    rmse_mm: float
    pcc: float
    coverage: float
    velocity_pcc: float = np.nan
    measured_mean_mm: float = np.nan
    measured_sd_mm: float = np.nan
    predicted_mean_mm: float = np.nan
    predicted_sd_mm: float = np.nan
    offset_mm: float = np.nan
    selection: str = "all"


@dataclass(frozen=True)
class ScoreSet:
    """The `scores` of one system in one condition, and the `labels` that name both."""

    labels: Mapping[str, str]
    scores: list[Score]


Offsets = Mapping[tuple[str, str], float]
"""The mean error in mm, by speaker and channel."""


class Scorer:
    """Scores any number of systems against the directory `data`, whose EMA it reads once."""

    def __init__(self, data: DataDir, options: ScoringOptions | None = None) -> None:
        self.data = data
        self.options = options or ScoringOptions()
        self.measured = {key: self._filter_track(track) for key, track in data.tracks()}
        if missing := [name for name in self.options.select_channels if name not in data.channels]:
            raise InputError(
                f"{data.path}: the data has no channel {', '.join(missing)}, "
                f"only {', '.join(data.channels)}"
            )
        self._speech_ranges = self._find_speech_ranges()

    def score(self, key: str, predicted: Track, offsets: Offsets | None = None) -> list[Score]:
        """Score each selected channel of the utterance `key`, after subtracting any `offsets`."""
        channels, pair = self._pair_tracks(key, predicted)
        return self._score_ranges(key, channels, pair, offsets, *self._speech_ranges[key])

    def score_all(
        self,
        tracks: Iterable[tuple[str, Track]],
        labels: Mapping[str, object],
        coordinate_frames: Mapping[str, str] | None = None,
    ) -> ScoreSet:
        """Score one predicted track for every utterance.

        Args:
            tracks: Pairs of an utterance's key and its predicted track.
            labels: The names and values that identify the system and the condition.
            coordinate_frames: The name of the speaker whose millimetres each key's track is in,
                where it is known. It decides the option `offset="auto"`.
        """
        tracks = list(tracks)
        scores = [score for pair in show_progress(tracks) for score in self.score(*pair)]
        if speakers := self._list_offset_speakers(coordinate_frames or {}):
            offsets = estimate_offsets(score for score in scores if score.speaker in speakers)
            scores = [s for pair in show_progress(tracks) for s in self.score(*pair, offsets)]
        elif self.options.offset == "auto" and _is_offset_dominant(scores):
            logger.warning(
                "rmse_mm is mostly a constant offset, as if the tracks were in another coordinate "
                "frame; if they are, use --offset=remove, or compare nrmse"
            )
        return self.build_score_set(scores, labels)

    def score_phone_groups(
        self,
        tracks: Iterable[tuple[str, Track]],
        groups: Mapping[str, Collection[str]],
        offsets: Offsets | None = None,
    ) -> dict[str, list[Score]]:
        """Score `tracks` separately on each of `groups`, which are named sets of phone labels."""
        scores: dict[str, list[Score]] = {name: [] for name in groups}
        for key, predicted in show_progress(tracks):
            channels, pair = self._pair_tracks(key, predicted)
            intervals = self.data.phones.get(key, ())
            for name, phones in groups.items():
                if len((ranges := find_label_ranges(intervals, phones)).starts):
                    rows = self._score_ranges(key, channels, pair, offsets, "labels", ranges)
                    scores[name] += [score for score in rows if score.frames]
        return {name: group_scores for name, group_scores in scores.items() if group_scores}

    def build_score_set(self, scores: Iterable[Score], labels: Mapping[str, object]) -> ScoreSet:
        """Attach `labels` to `scores`, which must cover every utterance exactly once."""
        scores = list(scores)
        if missing := sorted(self.data.utt2spk.keys() - {score.utterance for score in scores}):
            raise InputError(
                f"there is no track for {len(missing)} utterances of {self.data.path}, such as "
                f"{missing[0]}; to score a subset, create it with data-subset"
            )
        if len({(score.utterance, score.channel) for score in scores}) < len(scores):
            raise InputError("an utterance has more than one track")
        unscored = self.data.utt2spk.keys() - {score.utterance for score in scores if score.frames}
        if len(unscored) == len(self.data.utt2spk):
            raise InputError(f"{self.data.path}: no selected frame and channel has measured EMA")
        if unscored:
            logger.warning("no frame was scored in %s", format_name_list(sorted(unscored)))
        origin = {"data": "simulated"} if self.data.simulated else {}
        return ScoreSet({name: str(value) for name, value in labels.items()} | origin, scores)

    def is_speech_label(self, label: str) -> bool:
        """Return whether the phone `label` is none of the option `silence_labels`."""
        return label.lower() not in map(str.lower, self.options.silence_labels)

    def _filter_track(self, track: Track) -> Track:
        if not self.options.low_pass or len(track.times) < 2:
            return track
        rate = round(1 / float(np.median(np.diff(track.times))), 1)
        return replace(track, values=apply_low_pass(track.values, self.options.low_pass, rate))

    def _find_speech_ranges(self) -> dict[str, tuple[str, TimeRanges | None]]:
        """Return the method of selection and the selected times of each utterance."""
        keys, frames = self.data.utt2spk.keys(), self.options.frames
        if frames == "all":
            return dict.fromkeys(keys, ("all", None))
        selected: dict[str, tuple[str, TimeRanges | None]] = {}
        for key, intervals in self.data.phones.items() if frames != "energy" else ():
            labels = set(filter(self.is_speech_label, {item.label for item in intervals}))
            selected[key] = "labels", find_label_ranges(intervals, labels)
        if (unlabelled := keys - selected.keys()) and frames == "labels":
            raise InputError(
                f"{self.data.path}: phones.ctm has no labels for "
                f"{format_name_list(sorted(unlabelled))}; use --frames=speech or --frames=energy"
            )
        for key, audio in show_progress(self.data.waves()) if unlabelled else ():
            if key in unlabelled:
                selected[key] = "energy", detect_speech(audio)
        if missing := keys - selected.keys():
            raise InputError(f"{self.data.path}: there is no audio for {min(missing)}")
        return selected

    def _pair_tracks(self, key: str, predicted: Track) -> tuple[tuple[str, ...], TrackPair]:
        if key not in self.measured or key not in self.data.utt2spk:
            raise InputError(f"{self.data.path}: the directory has no EMA for {key}")
        shared = tuple(name for name in predicted.channels if name in self.data.channels)
        channels = tuple(dict.fromkeys(self.options.select_channels)) or shared
        with error_context(key):
            if not channels:
                raise InputError(
                    f"the track's channels ({', '.join(predicted.channels)}) include none of "
                    f"the data's ({', '.join(self.data.channels)})"
                )
            return channels, pair_tracks(self.measured[key], predicted.select(channels))

    def _score_ranges(
        self,
        key: str,
        channels: tuple[str, ...],
        pair: TrackPair,
        offsets: Offsets | None,
        selection: str,
        ranges: TimeRanges | None,
    ) -> list[Score]:
        speaker = self.data.utt2spk[key]
        offsets_mm = np.array([(offsets or {}).get((speaker, name), np.nan) for name in channels])
        metrics = pair.compute_metrics(ranges, np.nan_to_num(offsets_mm))
        rows = zip(channels, *(column.tolist() for column in (*metrics, offsets_mm)), strict=True)
        return [Score._make((speaker, key, *row, selection)) for row in rows]

    def _list_offset_speakers(self, coordinate_frames: Mapping[str, str]) -> set[str]:
        """Return the speakers whose mean error is to be subtracted."""
        if self.options.offset != "auto":
            return set(self.data.speakers) if self.options.offset == "remove" else set()
        speakers = self.data.utt2spk.items()
        return {name for key, name in speakers if coordinate_frames.get(key, name) != name}


def estimate_offsets(scores: Iterable[Score]) -> Offsets:
    """Return the mean error of each speaker and channel over all the frames of `scores`."""
    totals: dict[tuple[str, str], tuple[float, int]] = {}
    for score in scores:
        if score.frames:
            error_sum, frame_count = totals.get(key := (score.speaker, score.channel), (0.0, 0))
            error = score.predicted_mean_mm - score.measured_mean_mm
            totals[key] = error_sum + error * score.frames, frame_count + score.frames
    return {key: error_sum / frame_count for key, (error_sum, frame_count) in totals.items()}


def get_removed_offsets(scores: Iterable[Score]) -> Offsets:
    """Return the offsets that were subtracted when `scores` were computed."""
    return {(s.speaker, s.channel): s.offset_mm for s in scores if not np.isnan(s.offset_mm)}


def _is_offset_dominant(scores: Sequence[Score]) -> bool:
    offsets, scored = estimate_offsets(scores), [score for score in scores if score.frames]
    offset_error = sum(offsets[s.speaker, s.channel] ** 2 * s.frames for s in scored)
    return offset_error > MAX_OFFSET_FRACTION * sum(s.rmse_mm**2 * s.frames for s in scored)

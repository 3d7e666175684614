"""File lookup, track preparation and transcripts, shared by the importers of public corpora."""

import logging
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from pyaai.articulation.cleaning import CleaningOptions, clean_track
from pyaai.corpora.options import UNFILTERED
from pyaai.errors import InputError, error_context, format_name_list
from pyaai.formats.audio import Audio
from pyaai.formats.ema import EmaFile, read_ema_file
from pyaai.formats.sensors import TONGUE, select_sensors
from pyaai.formats.track import Track
from pyaai.text.transcripts import read_transcripts
from pyaai.utils.files import list_files

log = logging.getLogger(__name__)

DEFAULT_SENSORS = ("upper_lip", "lower_lip", "jaw", *TONGUE)
# USC-TIMIT has this many sentences in a file, so the split shared with MOCHA-TIMIT uses groups.
SENTENCES_PER_GROUP = 5
# Audio that continues after the EMA for up to this long is trimmed whatever it contains.
MAX_TAIL_SECONDS = 1.0
# A longer tail is trimmed only if its RMS is below this fraction of the rest (-20 dB).
MAX_SILENT_TAIL_RMS_RATIO = 0.1


@dataclass(frozen=True)
class CorpusSource:
    """A corpus under `root`, with the options of its import.

    Empty `speakers` selects all speakers, and empty `channels` the importer's default. Text is
    imported only if `read_text` is true. `shared_split` selects `get_shared_split`.
    """

    root: Path
    transcripts: Path | None = None
    speakers: tuple[str, ...] = ()
    read_text: bool = False
    channels: tuple[str, ...] = ()
    cleaning: CleaningOptions = UNFILTERED
    shared_split: bool = False

    def includes_speaker(self, speaker: str) -> bool:
        """Return whether `speaker` is selected, ignoring letter case."""
        return not self.speakers or speaker.lower() in map(str.lower, self.speakers)

    def find_files(self, pattern: str, example: str | None = None) -> dict[str, Path]:
        """Return the selected speakers' files whose path ends in the regular expression `pattern`.

        Letter case is ignored. A file's key is the pattern's groups, of which the first is the
        speaker, in lower case and joined by `-`. If an `example` path is given, finding no file
        is an error.
        """
        path_pattern = re.compile(rf"/{pattern}$", re.IGNORECASE)
        paths: dict[str, Path] = {}
        for path in self.files:
            if (match := path_pattern.search(path.as_posix())) and self.includes_speaker(match[1]):
                key = "-".join(match.groups()).lower()
                if paths.setdefault(key, path) != path:
                    raise InputError(
                        f"{path} is a second copy of {paths[key]}; move one out of the corpus"
                    )
        if example and not paths:
            selection = f" of {format_name_list(self.speakers)}" if self.speakers else ""
            raise InputError(f"{self.root} contains no file{selection} like {example}")
        return paths

    def warn_of_unmatched_files(self, suffix: str, pattern: str) -> None:
        """Log the files with `suffix` whose path does not end in the expression `pattern`."""
        path_pattern = re.compile(rf"/(?:{pattern})$", re.IGNORECASE)
        paths = (path for path in self.files if path.suffix.lower() == suffix)
        if names := [path.name for path in paths if not path_pattern.search(path.as_posix())]:
            log.warning("excluding files not named like utterances: %s", format_name_list(names))

    def read_ema(self, path: Path, default_sensors: Sequence[str] = DEFAULT_SENSORS) -> EmaFile:
        """Read the EMA file `path`, and apply `prepare_track` to its track."""
        ema_file = read_ema_file(path)
        with error_context(path):
            return replace(ema_file, track=self.prepare_track(ema_file.track, default_sensors))

    def prepare_track(self, track: Track, default_sensors: Sequence[str]) -> Track:
        """Select `channels` from `track`, or else `default_sensors`, and apply `cleaning`."""
        return clean_track(select_sensors(track, self.channels or default_sensors), self.cleaning)

    def get_text(self, sentence_number: int | None, *utterance_names: str) -> str | None:
        """Return the transcript of any of `utterance_names`, or else that of `sentence_number`.

        `utterance_names` are an utterance's key and its file stem.
        """
        keys = (_normalize_name(name) for name in (*utterance_names, str(sentence_number)))
        return next((text for key in keys if key and (text := self._texts.get(key))), None)

    @cached_property
    def files(self) -> list[Path]:
        """The absolute paths of all files under `root`."""
        return list_files(self.root.absolute())

    @cached_property
    def _texts(self) -> dict[str, str]:
        return read_transcripts(self.transcripts, _normalize_name) if self.transcripts else {}


def get_split_by_number(number: int) -> str:
    """Return "dev" if the prompt's `number` ends in 2, "test" if in 6, and otherwise "train"."""
    return {2: "dev", 6: "test"}.get(number % 10, "train")


def get_shared_split(sentence_number: int) -> str:
    """Return the split that USC-TIMIT and MOCHA-TIMIT share for `sentence_number` (1 to 460)."""
    return get_split_by_number(math.ceil(sentence_number / SENTENCES_PER_GROUP))


def trim_audio_tail(audio: Audio, track: Track) -> Audio:
    """Cut `audio` at the last time of `track`, if the remainder is short or silent.

    Otherwise the two may not belong together, and `audio` is returned for validation to report.
    """
    if len(track.times) < 2:
        return audio
    end = round((2 * track.times[-1] - track.times[-2]) * audio.rate)
    if not 0 < end < len(audio.samples):
        return audio
    head, tail = audio.samples[:end], audio.samples[end:]
    is_short = len(tail) <= MAX_TAIL_SECONDS * audio.rate
    is_silent = np.std(tail) < MAX_SILENT_TAIL_RMS_RATIO * np.std(head)
    return Audio(head, audio.rate) if is_short or is_silent else audio


def cut_recording(audio: Audio, track: Track, start: float, end: float) -> tuple[Audio, Track]:
    """Return `audio` and `track` from `start` to `end` s, with times relative to `start`."""
    first_sample, end_sample = round(start * audio.rate), round(end * audio.rate)
    is_inside = (start <= track.times) & (track.times < end)
    times = track.times[is_inside] - first_sample / audio.rate
    return (
        Audio(audio.samples[first_sample:end_sample], audio.rate),
        Track(times, track.values[is_inside], track.channels),
    )


def _normalize_name(name: str) -> str | None:
    """Return the key of a sentence number or an utterance name, or None if `name` is neither."""
    if name.isascii() and name.isdecimal():
        return name.lstrip("0")
    # The keys and file stems of all the corpora have a separator and end in a number.
    if re.fullmatch(r"[a-z]\w*[-_/][\w/-]*\d(_[nf])?", name, re.ASCII | re.IGNORECASE):
        return re.sub("[-/]", "_", name.lower())
    return None

"""One recording session of a laboratory's own data: a directory of audio and EMA files."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pyaai.articulation import head_correction
from pyaai.articulation.cleaning import CleaningOptions, clean_track
from pyaai.corpora.pairing import find_paired_keys
from pyaai.data.validation.tracks import find_axis_error
from pyaai.errors import InputError, error_context, format_name_list
from pyaai.formats.audio import AUDIO_SUFFIXES, Audio
from pyaai.formats.ema import EMA_SUFFIXES, EmaReadOptions, read_ema_file, read_track
from pyaai.formats.labels.registry import PHONE_LABEL_SUFFIXES
from pyaai.formats.sensor_map import read_sensor_map
from pyaai.formats.sensors import SENSORS, group_sensor_columns, select_sensors, split_channel
from pyaai.formats.track import Track
from pyaai.text.transcripts import read_transcripts
from pyaai.utils.files import list_files

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Session:
    """A session's `directory`, and the options of corpus-import-folder that apply to it.

    A recording's name is the stem of its files.
    """

    directory: Path
    speaker: str
    read_options: EmaReadOptions
    cleaning: CleaningOptions
    ema_files: str = ""
    exclude: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    bite_plane: Path | None = None
    bite_map: Path | None = None
    head_corrected: bool = False
    prompts: Path | None = None
    prompt_pattern: str = ""
    transcripts: Path | None = None

    @cached_property
    def recordings(self) -> dict[str, tuple[Path, Path]]:
        """The EMA path and the audio path of each recording. For MVIEW files they are equal."""
        ema_paths = self._ema_paths
        mview_paths = {
            name: path for name, path in ema_paths.items() if path.suffix.lower() == ".mat"
        }
        audio_paths = mview_paths | self._audio_paths
        excluded = {self._resolve_name(name) or name for name in self.exclude}
        if unknown := excluded - ema_paths.keys() - audio_paths.keys():
            raise InputError(
                f"{self.directory} has no recording {format_name_list(unknown)} to exclude"
            )
        if self.bite_plane and self.bite_plane.resolve().is_relative_to(self.directory.resolve()):
            excluded.add(self.bite_plane.stem)
        names = find_paired_keys(
            {name: path for name, path in ema_paths.items() if name not in excluded},
            {name: path for name, path in audio_paths.items() if name not in excluded},
        )
        if not names:
            raise InputError(f"{self.directory} has no EMA file and audio file with the same stem")
        if len(directories := {str(ema_paths[name].parent) for name in names}) > 1:
            log.warning(
                "%s are treated as one session of the speaker %s; if they are not, put a "
                "session.conf in the directory of each session",
                format_name_list(directories),
                self.speaker,
            )
        return {name: (ema_paths[name], audio_paths[name]) for name in names}

    @cached_property
    def labels(self) -> dict[str, Path]:
        """The label file of each recording that has one. A TextGrid takes precedence."""
        paths = list_files(self.directory)
        return {
            path.stem: path
            for suffix in reversed(PHONE_LABEL_SUFFIXES)
            for path in paths
            if path.suffix.lower() == suffix
        }

    def read_texts(self, path: Path) -> dict[str, str]:
        """Return each recording's text from `path`, a file of prompts or of transcripts."""
        texts = read_transcripts(path, self._resolve_name, skip_unknown_names=True)
        if missing := [name for name in self.recordings if not texts.get(name)]:
            raise InputError(
                f"{path} has no text for {format_name_list(missing)}; add a line for each, "
                "or name the recordings that are not speech in --exclude"
            )
        return texts

    def read_recordings(self) -> Iterator[tuple[str, Path | Audio, Track]]:
        """Yield each recording's name, its audio, and its head-corrected and cleaned track."""
        first_path = next(iter(self.recordings.values()))[0]
        first_track = read_track(first_path, self.read_options)
        channels = self.channels or self._find_speech_sensors(first_track)
        align_track = self._build_alignment(first_path, first_track)
        axis_errors = []
        for name, (ema_path, audio_path) in self.recordings.items():
            ema_file = read_ema_file(ema_path, self.read_options)
            with error_context(ema_path):
                track = align_track(ema_file.track)
                if (audio := ema_file.audio if audio_path == ema_path else audio_path) is None:
                    raise InputError("the file contains no audio, and no audio file has its stem")
                # A rotated head is detectable only before the y channels are dropped.
                if message := find_axis_error(track):
                    axis_errors.append(f"{ema_path}: {message}")
                track = clean_track(select_sensors(track, channels), self.cleaning)
            yield name, audio, track
        if 2 * len(axis_errors) > len(self.recordings):
            raise InputError(
                f"{axis_errors[0]}; check the sensor map, or give --axes or --bite-plane"
            )

    def _find_speech_sensors(self, track: Track) -> list[str]:
        sensors = [split_channel(channel)[0] for channel in track.channels]
        if self.read_options.sensors is None:
            position_sensors = group_sensor_columns(track.channels)
            if position_sensors.keys().isdisjoint(SENSORS):
                raise InputError(
                    f"{self.directory}: the files do not name their sensors; "
                    "give --sensor-map, a file of lines such as `7 tongue_tip`"
                )
            if others := set(sensors) - position_sensors.keys():
                log.warning(
                    "%s: excluding the columns %s, which are not positions",
                    self.directory,
                    format_name_list(others),
                )
            sensors = list(position_sensors)
        if not (speech_sensors := [name for name in sensors if not head_correction.is_fixed(name)]):
            raise InputError(f"{self.directory}: the sensor map names no articulator's sensor")
        return speech_sensors

    def _build_alignment(self, path: Path, track: Track) -> Callable[[Track], Track]:
        """Define the coordinate frame by the bite plane, or else by `track`, read from `path`."""
        is_corrected = self.head_corrected
        if self.bite_plane:
            sensors = read_sensor_map(self.bite_map) if self.bite_map else self.read_options.sensors
            path = self.bite_plane
            track = read_track(path, replace(self.read_options, sensors=sensors))
        elif self.bite_map:
            raise InputError("--bite-map requires --bite-plane, the recording that it describes")
        else:
            reference_count = len(head_correction.find_reference_sensors(track.channels))
            if not (reference_count or is_corrected):
                log.warning(
                    "%s: no sensor is named ref*, so head movement is neither removed nor "
                    "checked; if the device has removed it, give --head-corrected",
                    self.directory,
                )
            is_corrected |= reference_count < head_correction.MIN_REFERENCES
        with error_context(path):
            return head_correction.compute_head_alignment(
                track, bool(self.bite_plane), is_corrected
            )

    def _resolve_name(self, name: str) -> str | None:
        return self._names_by_normal_form.get(_normalize_name(name))

    @cached_property
    def _names_by_normal_form(self) -> dict[str, str]:
        names: dict[str, str] = {}
        for name in self._ema_paths | self._audio_paths:
            if (other := names.setdefault(_normalize_name(name), name)) != name:
                raise InputError(
                    f"{self.directory}: the names {name} and {other} differ only in letter case "
                    "or leading zeros; rename one"
                )
        return names

    @cached_property
    def _audio_paths(self) -> dict[str, Path]:
        """Of files with one stem, such as a WAV file and a video, use the first audio suffix."""
        paths, paths_by_stem = list_files(self.directory), dict[str, Path]()
        for suffix in AUDIO_SUFFIXES:
            paths_by_stem = _index_by_stem(paths, [suffix]) | paths_by_stem
        return paths_by_stem

    @cached_property
    def _ema_paths(self) -> dict[str, Path]:
        if self.ema_files:
            if Path(self.ema_files).is_absolute():
                raise InputError(
                    f"--ema-files={self.ema_files} must be a pattern relative to the session "
                    "directory, such as 'pos/*.txt'"
                )
            paths = [path for path in list_files(self.directory) if path.match(self.ema_files)]
            return _index_by_stem(paths, [path.suffix.lower() for path in paths])
        # Carstens software stores the uncorrected rawpos/ beside pos/.
        pos_directory = self.directory / "pos"
        text_paths = {path.resolve() for path in (self.prompts, self.transcripts) if path}
        paths = list_files(pos_directory if pos_directory.is_dir() else self.directory)
        candidates = (path for path in paths if path.resolve() not in text_paths)
        return _index_by_stem(candidates, EMA_SUFFIXES)


def _normalize_name(name: str) -> str:
    """Ignore letter case and leading zeros, since spreadsheets convert 0007 to 7."""
    return re.sub(r"^0+(?=\d+$)", "", name.casefold())


def _index_by_stem(paths: Iterable[Path], suffixes: Sequence[str]) -> dict[str, Path]:
    paths_by_stem: dict[str, Path] = {}
    for path in paths:
        if path.suffix.lower() in suffixes and paths_by_stem.setdefault(path.stem, path) != path:
            raise InputError(
                f"{path} has the same stem as {paths_by_stem[path.stem]}; select the EMA files "
                "with --ema-files, or put a session.conf in the directory of each session"
            )
    return paths_by_stem

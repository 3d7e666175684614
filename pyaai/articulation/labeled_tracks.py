"""Pairing tracks with their labels and speakers, from files, directories or data directories."""

import functools
import logging
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pyaai.errors import InputError, format_name_list
from pyaai.formats.ema import EMA_SUFFIXES, EmaReadOptions, read_track
from pyaai.formats.labels import Tier, read_labels
from pyaai.formats.labels.registry import PHONE_LABEL_SUFFIXES
from pyaai.formats.track import Track
from pyaai.tables.ctm import read_ctm
from pyaai.tables.datadir import DataDir
from pyaai.utils.files import list_files

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabeledTrack:
    """One recording. `speaker` is empty if it is unknown, and `track_path` None in an archive."""

    name: str
    speaker: str
    track: Track
    track_path: Path | None
    label_path: Path
    read_tiers: Callable[[], Sequence[Tier]]


@dataclass(frozen=True)
class _Labels:
    path: Path
    read_tiers: Callable[[], Sequence[Tier]]


class LabeledTracks:
    """The recordings that have both a track and labels. Each iteration reads the tracks again.

    Args:
        tracks: An EMA file, a directory tree of such files, or a data directory.
        labels: A label file, a directory tree of them, a CTM file, or a directory with phones.ctm.
        read_options: How to read the EMA files.
        speakers: The speaker of each recording by name, or one speaker for all. By default it is
            the `utt2spk` of a data directory, or else the first subdirectory of the file.
        excluded: Files that are not inputs although they are in these directories.
    """

    def __init__(
        self,
        tracks: str | Path,
        labels: str | Path,
        read_options: EmaReadOptions | None = None,
        speakers: Mapping[str, str] | str | None = None,
        excluded: Collection[Path] = (),
    ) -> None:
        self.track_root, self.label_root = Path(tracks), Path(labels)
        for root in self.track_root, self.label_root:
            if not root.exists():
                raise InputError(f"{root}: there is no such file or directory")
        self._read_options = read_options
        self.data = DataDir(tracks) if (self.track_root / "ema.scp").is_file() else None
        if self.data and read_options not in (None, EmaReadOptions()):
            raise InputError(f"{tracks}: options for reading EMA files do not apply to ema.scp")
        self._track_paths = {} if self.data else index_tracks(self.track_root, excluded)
        track_names = list(self.data.utt2spk if self.data else self._track_paths)
        self._labels = _index_labels(self.label_root, excluded)
        if not (self.track_root.is_dir() or self.label_root.is_dir()) and len(self._labels) == 1:
            # Two files that the user has named belong together, whatever their stems.
            self._labels = dict(zip(track_names, self._labels.values(), strict=True))
        self.names = [name for name in track_names if name in self._labels]
        self._report_unmatched(track_names)
        self.speakers = self._find_speakers(speakers)

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[LabeledTrack]:
        tracks: Iterable[tuple[str, Track]] = (
            self.data.tracks()
            if self.data
            else ((n, read_track(self._track_paths[n], self._read_options)) for n in self.names)
        )
        for name, track in tracks:
            if name in self.speakers:
                path, labels = self._track_paths.get(name), self._labels[name]
                speaker = self.speakers[name]
                yield LabeledTrack(name, speaker, track, path, labels.path, labels.read_tiers)

    def list_input_files(self) -> set[Path]:
        """Return the paths of all track files and label files, whether they are paired or not."""
        return {*self._track_paths.values(), *(labels.path for labels in self._labels.values())}

    def _report_unmatched(self, track_names: Sequence[str]) -> None:
        if not self.names:
            raise InputError(
                f"no track in {self.track_root} ({format_name_list(track_names)}) has the stem of "
                f"any labels in {self.label_root} ({format_name_list(self._labels) or 'none'})"
            )
        if names := set(track_names) - self._labels.keys():
            logger.warning(
                "skipped %d tracks without labels: %s", len(names), format_name_list(names)
            )
        if self.track_root.is_dir() and (names := self._labels.keys() - set(track_names)):
            logger.warning(
                "skipped the labels of %d recordings without a track: %s",
                len(names),
                format_name_list(names),
            )

    def _find_speakers(self, speakers: Mapping[str, str] | str | None) -> dict[str, str]:
        if isinstance(speakers, str):
            return dict.fromkeys(self.names, speakers)
        label_directory = self.label_root.parent if _is_ctm(self.label_root) else self.label_root
        for directory in self.track_root, label_directory:
            if speakers is None and (directory / "utt2spk").is_file():
                speakers = DataDir(directory).utt2spk
        if speakers is not None:
            if missing := [name for name in self.names if not speakers.get(name)]:
                raise InputError(f"utt2spk has no speaker for {format_name_list(missing)}")
            return {name: speakers[name] for name in self.names}
        return {
            name: _get_subdirectory(self._labels[name].path, self.label_root)
            or _get_subdirectory(self._track_paths[name], self.track_root)
            for name in self.names
        }


def index_tracks(root: Path, excluded: Collection[Path] = ()) -> dict[str, Path]:
    """Map a name to each EMA file under the directory `root`, or to the file `root` itself."""
    if not (groups := _group_by_name(root, EMA_SUFFIXES, excluded)):
        raise InputError(f"{root}: the directory has no file ending in {', '.join(EMA_SUFFIXES)}")
    for first, *others in groups.values():
        if others:
            raise InputError(
                f"{first} and {others[0]} have the same stem, so it is unclear which is the "
                "track; move one of them to another directory"
            )
    return {name: paths[0] for name, paths in groups.items()}


def _index_labels(root: Path, excluded: Collection[Path]) -> dict[str, _Labels]:
    ctm_path = root if _is_ctm(root) else root / "phones.ctm"
    if ctm_path.is_file():
        return {
            key: _Labels(ctm_path, functools.partial(list, [Tier("phones", intervals)]))
            for key, intervals in read_ctm(ctm_path).items()
        }
    if root.suffix.lower() == ".mlf":
        return {
            tier.name: _Labels(root, functools.partial(list, [Tier("", tier.intervals)]))
            for tier in read_labels(root)
        }
    return {
        name: _Labels(paths[0], functools.partial(read_labels, paths[0]))
        for name, paths in _group_by_name(root, (*PHONE_LABEL_SUFFIXES, ".mat"), excluded).items()
    }


def _group_by_name(
    root: Path, suffixes: Sequence[str], excluded: Collection[Path]
) -> dict[str, list[Path]]:
    """Group the files under `root` by name, each group in the order of `suffixes`.

    The name is the stem. As in aai-invert, a stem that occurs in several directories is prefixed
    with the directories that differ, joined by hyphens.
    """
    if not root.is_dir():
        return {root.stem: [root]}
    excluded_paths = {path.resolve() for path in excluded} - {root.resolve()}
    excluded_names = {path.name for path in excluded_paths}

    def is_excluded(path: Path) -> bool:
        return path.name in excluded_names and path.resolve() in excluded_paths

    by_stem: dict[str, list[Path]] = {}
    for path in list_files(root, is_excluded):
        if path.suffix.lower() in suffixes and not is_excluded(path):
            by_stem.setdefault(path.stem, []).append(path)
    groups: dict[str, list[Path]] = {}
    for stem, paths in by_stem.items():
        depth = len(Path(os.path.commonpath([path.parent for path in paths])).parts)
        for path in sorted(paths, key=lambda path: suffixes.index(path.suffix.lower())):
            group = groups.setdefault("-".join([*path.parent.parts[depth:], stem]), [])
            if group and group[0].parent != path.parent:
                raise InputError(f"{group[0]} and {path} would have the same name; rename one")
            group.append(path)
    return groups


def _is_ctm(path: Path) -> bool:
    return path.suffix.lower() == ".ctm"


def _get_subdirectory(path: Path, root: Path) -> str:
    parts = path.relative_to(root).parts
    return parts[0] if len(parts) > 1 else ""

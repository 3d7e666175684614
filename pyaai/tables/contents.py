"""The text files of a data directory in memory, for subsetting and rewriting."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pyaai.errors import error_context
from pyaai.tables import layout
from pyaai.tables.datadir import DataDir
from pyaai.tables.keyed import format_keyed, read_keyed, split_keys
from pyaai.utils.files import read_lines


@dataclass(frozen=True)
class DataDirContents:
    """By file name: `keyed` files except spk2utt, CTM `labels`, and `descriptive` metadata."""

    keyed: dict[str, dict[str, str]]
    labels: dict[str, dict[str, list[str]]]
    descriptive: dict[str, bytes]

    @classmethod
    def read(cls, data: DataDir) -> "DataDirContents":
        """Read the files of `data`."""
        names = sorted(set(layout.list_keyed_files(data.path)) - {"utt2spk", "spk2utt"})
        keyed = {"utt2spk": data.utt2spk} | {name: read_keyed(data.path / name) for name in names}
        return cls.read_for_keys(keyed, data.path)

    @classmethod
    def read_for_keys(cls, keyed: dict[str, dict[str, str]], directory: Path) -> "DataDirContents":
        """Combine the already parsed `keyed` files with the other files of `directory`."""
        labels: dict[str, dict[str, list[str]]] = {}
        for name in layout.list_label_files(directory):
            for _, key, interval in split_keys(read_lines(directory / name)):
                labels.setdefault(name, {}).setdefault(key, []).append(interval)
        names = layout.list_metadata_files(directory)
        return cls(keyed, labels, {name: (directory / name).read_bytes() for name in names})

    @property
    def utterances(self) -> list[str]:
        """The sorted utterance ids."""
        return sorted(self.keyed["utt2spk"])

    def select_utterances(self, utterances: Iterable[str]) -> "DataDirContents":
        """Return the subset for `utterances`, with their speakers and recordings."""
        utt2spk = {key: self.keyed["utt2spk"][key] for key in utterances}
        used_keys = layout.find_used_keys(utt2spk, self.keyed.get("segments"))
        keyed = {
            name: {key: lines[key] for key in used_keys[layout.get_key_kind(name)] if key in lines}
            for name, lines in self.keyed.items()
        }
        label_keys = used_keys[layout.UTTERANCE] | used_keys[layout.RECORDING]
        labels = {
            name: {key: intervals[key] for key in label_keys if key in intervals}
            for name, intervals in self.labels.items()
        }
        return DataDirContents(keyed, labels, self.descriptive)

    def write(self, path: str | Path) -> Path | None:
        """Replace the files of the directory `path`. Return the backup directory, if any."""
        directory = Path(path)
        keyed = {**self.keyed, "spk2utt": layout.invert_utt2spk(self.keyed["utt2spk"])}
        with error_context(path):
            files = {name: format_keyed(lines).encode() for name, lines in keyed.items()}
        for name, intervals in self.labels.items():
            lines = (f"{key} {line}\n" for key in sorted(intervals) for line in intervals[key])
            files[name] = "".join(lines).encode()
        list_functions = (
            layout.list_keyed_files,
            layout.list_label_files,
            layout.list_metadata_files,
        )
        old_names = [name for list_names in list_functions for name in list_names(directory)]
        return layout.replace_files(directory, self.descriptive | files, old_names)

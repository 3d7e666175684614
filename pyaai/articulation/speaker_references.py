"""The tract references of the speakers of a data directory."""

from collections.abc import Iterable

from pyaai.articulation.tract_variables import ReferenceStatistics, TractReference
from pyaai.errors import error_context
from pyaai.formats.palate import read_palate
from pyaai.tables.datadir import DataDir


def fit_references(data: DataDir, speakers: Iterable[str]) -> dict[str, TractReference]:
    """Measure the reference of each of `speakers` from their tracks in `data`."""
    statistics = {speaker: ReferenceStatistics() for speaker in speakers}
    for key, track in data.tracks() if statistics else ():
        if (speaker := data.utt2spk.get(key, "")) in statistics:
            statistics[speaker].add(track)
    return {name: build_speaker_reference(data, name, statistics[name]) for name in statistics}


def build_speaker_reference(
    data: DataDir, speaker: str, statistics: ReferenceStatistics
) -> TractReference:
    """Build a reference from `statistics`, with `palate/<speaker>.csv` if `data` has that file."""
    path = data.path / "palate" / f"{speaker}.csv"
    palate = read_palate(path) if path.exists() else None
    with error_context(path):
        return statistics.build_reference(palate)

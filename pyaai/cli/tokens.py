"""The arguments that ema-measure and ema-gestures share."""

from __future__ import annotations

import argparse
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pyaai.articulation.options import TokenSelection
from pyaai.cli.ema import add_read_options, build_read_options, check_not_an_input
from pyaai.cli.parser import ToolParser
from pyaai.errors import InputError

# The functions import these themselves, so that --help starts quickly.
if TYPE_CHECKING:
    from pyaai.articulation.analysis import ReferenceProvider
    from pyaai.articulation.labeled_tracks import LabeledTracks
    from pyaai.articulation.tract_variables import TractReference


def add_token_arguments(parser: ToolParser) -> None:
    """Add the tracks, the labels, the output, and the options that select tokens and speakers."""
    parser.add_argument(
        "tracks", metavar="TRACK", help="an EMA file, a directory of them, or a data directory"
    )
    parser.add_argument(
        "label_files",
        metavar="LABELS",
        help="a TextGrid or .lab file, a directory of them, phones.ctm or its data directory",
    )
    parser.add_argument("output", metavar="OUT", help="CSV file to write, or - for standard output")
    parser.add_options(TokenSelection)
    parser.add_argument(
        "--utt2spk",
        metavar="FILE",
        help="lines `<stem> <speaker>` (default: the data directory's, or the subdirectory names)",
    )
    parser.add_argument("--speaker", metavar="NAME", help="the speaker of all the recordings")
    parser.add_argument("--palate", metavar="FILE", help="that speaker's palate trace")
    add_read_options(parser)


def open_recordings(
    args: argparse.Namespace, other_outputs: Sequence[Path] = ()
) -> tuple[LabeledTracks, ReferenceProvider]:
    """Pair the tracks and labels that the arguments of `add_token_arguments` name."""
    from pyaai.articulation.analysis import ReferenceProvider
    from pyaai.articulation.labeled_tracks import LabeledTracks
    from pyaai.formats.palate import read_palate
    from pyaai.tables.keyed import read_keyed

    if args.utt2spk and args.speaker:
        raise InputError("--utt2spk conflicts with --speaker; give one of them")
    speakers = read_keyed(args.utt2spk) if args.utt2spk else args.speaker or None
    output = Path(args.output)
    # An earlier table in the directory of tracks is not a track.
    outputs = [output, *other_outputs] if _is_token_table(output) else other_outputs
    recordings = LabeledTracks(
        args.tracks, args.label_files, build_read_options(args), speakers, outputs
    )
    if output.is_file() and not _is_token_table(output):
        for path in filter(None, [*recordings.list_input_files(), args.utt2spk, args.palate]):
            check_not_an_input(path, args.output)
    palate = read_palate(args.palate) if args.palate else None
    return recordings, ReferenceProvider(recordings, palate, find_model_reference)


def find_model_reference(track_path: Path) -> TractReference | None:
    """Return the reference of the model from which aai-invert wrote `track_path`, if it did."""
    from pyaai.inference.manifest import read_provenance

    if not (source := read_provenance(track_path)):
        return None
    return _load_references(source.model, source.model_sha256).get(source.coordinate_frame)


@functools.cache
def _load_references(model: str, sha256: str) -> dict[str, TractReference]:
    """Return no references if the model file has been removed or replaced."""
    from pyaai.inference.manifest import compute_sha256
    from pyaai.models.base import load_model, resolve_model_path

    path = resolve_model_path(model)
    if not path.is_file() or compute_sha256(path) != sha256:
        return {}
    return load_model(path).training.tract_references


def _is_token_table(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return file.readline(100).startswith(b"file,label,start_s,end_s,")

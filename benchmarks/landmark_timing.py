"""Compare the times of maximum constriction in inverted tracks with those in measured EMA.

DATA_DIR is a MOCHA-TIMIT data directory, with ema.scp and phones.ctm. TRACK_DIR has a file for each
of its utterances, from `aai-invert --out-dir TRACK_DIR MODEL DATA_DIR/wav.scp`.

Example: python benchmarks/landmark_timing.py data/test tracks
"""

import numpy as np

from pyaai.articulation.analysis import find_recording_gestures
from pyaai.articulation.labeled_tracks import LabeledTracks
from pyaai.articulation.options import GestureOptions, TokenSelection
from pyaai.cli.parser import build_options, create_tool_parser
from pyaai.cli.tool import run_main

CONSONANTS = {"LA": ("p", "b", "m"), "tongue_tip_z": ("t", "d", "n")}


def find_constriction_times(
    tracks: str, labels: str, channel: str, options: GestureOptions
) -> dict[tuple[str, float], float]:
    """Map the file and start time of each token to its time of maximum constriction, or NaN."""
    selection = TokenSelection(labels=CONSONANTS[channel])
    table = find_recording_gestures(LabeledTracks(tracks, labels), channel, selection, options)
    keys = zip(table["file"], table["start_s"], strict=True)
    return dict(zip(keys, table["max_constriction_s"], strict=True))


def main() -> None:
    parser = create_tool_parser(__doc__)
    parser.add_argument("data_dir", metavar="DATA_DIR")
    parser.add_argument("track_dir", metavar="TRACK_DIR")
    parser.add_options(GestureOptions)
    args = parser.parse_args()
    options = build_options(args, GestureOptions)
    print("channel\ttokens\tmeasured_gestures\tfound_percent\tmedian_error_ms\tmedian_lag_ms")
    for channel in CONSONANTS:
        measured, inverted = (
            find_constriction_times(tracks, args.data_dir, channel, options)
            for tracks in (args.data_dir, args.track_dir)
        )
        keys = [key for key, time in measured.items() if not np.isnan(time)]
        lags_ms = 1000 * np.array([inverted.get(key, np.nan) - measured[key] for key in keys])
        found_percent = 100 * np.isfinite(lags_ms).mean()
        figures = found_percent, np.nanmedian(np.abs(lags_ms)), np.nanmedian(lags_ms)
        print(channel, len(measured), len(keys), *(f"{value:.1f}" for value in figures), sep="\t")


if __name__ == "__main__":
    run_main(main)

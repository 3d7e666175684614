"""Command-line arguments and helpers that the network and noise tools share.

Modules that the parsers do not need are imported on use, so that --help is fast.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from pyaai.cli.parser import ToolParser, read_options
from pyaai.cli.tool import log_summary
from pyaai.errors import error_context

if TYPE_CHECKING:
    from pyaai.formats.audio import Audio
    from pyaai.signal.frontend import Frontend
    from pyaai.tables.datadir import DataDir

NOISE_HELP = "directory of noise recordings, or one recording"


def add_training_data_arguments(parser: ToolParser) -> None:
    """Add the positional arguments `train`, `dev` and `noise` to `parser`."""
    parser.add_argument("train", help="data directory of clean training speech")
    parser.add_argument("dev", help="data directory on which the best epoch is selected")
    parser.add_argument("noise", help=f"{NOISE_HELP}; the first 70%% of each is used")


def add_recording_arguments(parser: ToolParser) -> None:
    """Add the option `--segments` and the positional argument `recordings` to `parser`."""
    parser.add_argument(
        "--segments", metavar="FILE", help="Kaldi segments file: key recording start_s end_s"
    )
    parser.add_table_input("recordings")


def read_frontend(train: DataDir, dev: DataDir) -> Frontend:
    """Return the feature settings of `train`, after checking that `dev` has the same."""
    from pyaai.models.feedforward.system import check_same_frontend
    from pyaai.signal.frontend import Frontend

    frontends = []
    for data in train, dev:
        data.table("feats")  # Raises a clearer error than a missing frontend.conf would.
        frontends.append(read_options(data.path / "frontend.conf", Frontend))
    check_same_frontend(frontends[0], train.path, frontends[1], dev.path)
    return frontends[0]


def get_output_directory(name: str, parent: Path) -> Path:
    """Return the subdirectory of `parent` for a system's or an enhancer's `name`, escaped."""
    return parent / quote(name, safe="+").replace("..", "%2E%2E")


def map_recordings(
    function: Callable[[Audio], Any], args: argparse.Namespace, wspecifier: str, kind: Any
) -> None:
    """Write `function(audio)` for each recording to `wspecifier`, as objects of `kind`.

    `args` holds the arguments of `add_recording_arguments`.
    """
    from pyaai.cli.tables import track_entries
    from pyaai.tables.reader import map_waves
    from pyaai.tables.writer import TableWriter

    count = 0
    with TableWriter(wspecifier, kind) as writer:
        for key, result in track_entries(map_waves(function, args.recordings, args.segments)):
            with error_context(f"{args.recordings}: {key}"):
                writer.write(key, result)
            count += 1
    log_summary(count)

"""The options and the main loop of the tools that compute features from audio."""

import argparse
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from pyaai.cli.parser import ToolParser, build_options, create_tool_parser
from pyaai.cli.tables import track_entries
from pyaai.cli.tool import log_summary
from pyaai.errors import InputError, error_context
from pyaai.formats.audio import Audio
from pyaai.signal.framing import check_rate
from pyaai.signal.level import normalize_level
from pyaai.signal.mel import PRESET_DEFAULTS, FbankOptions, build_mel_bank
from pyaai.signal.resample import count_resampled, resample
from pyaai.tables.reader import map_waves
from pyaai.tables.writer import TableWriter
from pyaai.utils.arrays import Matrix

Options = TypeVar("Options", bound=FbankOptions)
Batch = list[tuple[str, Audio]]
Features = list[tuple[str, Matrix]]

BATCH_SAMPLES = 2**20
# More threads would only wait for the global interpreter lock.
MAX_THREADS = 2


def add_audio_arguments(parser: ToolParser) -> None:
    """Add to `parser` the arguments that `write_features` reads."""
    parser.add_table_input("waves", "audio, such as scp:wav.scp")
    parser.add_table_output("features")
    add_segment_options(parser)


def add_segment_options(parser: ToolParser) -> None:
    """Add `--segments` and `--channel` to `parser`."""
    parser.add_argument(
        "--segments", metavar="FILE", help="lines of: utterance recording start_s end_s [channel]"
    )
    parser.add_argument(
        "--channel",
        type=int,
        default=0,
        metavar="INT",
        help="counted from 0; a fifth column in --segments overrides it (default: 0)",
    )


def run_spectral_tool(
    docstring: str | None, cls: type[Options], compute: Callable[[Audio, Options], Matrix]
) -> None:
    """Parse options of type `cls`, and write `compute(audio, options)` for each utterance."""
    parser = create_tool_parser(docstring)
    add_audio_arguments(parser)
    parser.add_argument(
        "--sample-rate",
        "--sample-frequency",
        type=int,
        metavar="INT",
        help="resample to this rate, in Hz (default: keep the rate, which all files must share)",
    )
    parser.add_flag("--normalise-level", "scale speech to the level that models are trained on")
    parser.add_argument(
        "--dither",
        type=float,
        choices=[0],
        help="accepted for Kaldi's configuration files; see --noise-floor",
    )
    parser.add_options(cls)
    parser.set_defaults(**PRESET_DEFAULTS[parser.parse_args().preset])
    args = parser.parse_args()
    options = build_options(args, cls)
    if args.sample_rate is not None:
        build_mel_bank(options, args.sample_rate)

    def compute_utterance(audio: Audio) -> Matrix:
        audio = resample(audio, args.sample_rate or audio.rate)
        if args.normalise_level:
            audio = Audio(normalize_level(audio.samples, audio.rate), audio.rate)
        return compute(audio, options)

    write_features(args, compute_utterance, options, args.sample_rate)


def write_features(
    args: argparse.Namespace,
    compute: Callable[[Audio], Matrix],
    options: FbankOptions,
    sample_rate: int | None,
) -> None:
    """Write `compute(audio)` for each utterance of `args.waves` to `args.features`.

    `options` gives the framing, and `sample_rate` the rate in Hz to which `compute` resamples,
    or None if it does not.
    """

    def check_length(audio: Audio) -> Audio:
        check_rate(audio.rate)
        rate = sample_rate or audio.rate
        build_mel_bank(options, rate).spectra.count_frames(count_resampled(audio, rate))
        return audio

    def compute_batch(batch: Batch) -> Features:
        features = []
        for key, audio in batch:
            with error_context(f"{args.waves}: {key}"):
                features.append((key, compute(audio)))
        return features

    # The length is checked while reading, where the rspecifier's option p can skip an utterance.
    waves = track_entries(map_waves(check_length, args.waves, args.segments, args.channel))
    batches = _iter_batches(waves if sample_rate else _require_one_rate(waves, args.waves))
    count = 0
    with TableWriter(args.features) as writer:
        for features in _map_in_threads(compute_batch, batches):
            for key, matrix in features:
                writer.write(key, matrix)
            count += len(features)
    log_summary(count)


def _map_in_threads(
    function: Callable[[Batch], Features], batches: Iterable[Batch]
) -> Iterator[Features]:
    """Yield `function` of each batch in order, reading ahead by at most one batch per thread."""
    # Job runners set this variable to limit every library's threads.
    limit = os.environ.get("OMP_NUM_THREADS", "")
    thread_count = min(int(limit) if limit.isdecimal() else os.cpu_count() or 1, MAX_THREADS)
    if thread_count <= 1:
        yield from map(function, batches)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pending: deque[Future[Features]] = deque()
    with ThreadPoolExecutor(thread_count) as pool:
        for batch in batches:
            pending.append(pool.submit(function, batch))
            # A long recording is finished before the next is read, to bound memory.
            is_long = len(batch[-1][1].samples) > 8 * BATCH_SAMPLES
            while len(pending) > (0 if is_long else thread_count):
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _require_one_rate(
    waves: Iterable[tuple[str, Audio]], rspecifier: str
) -> Iterator[tuple[str, Audio]]:
    first_rate = 0
    for key, audio in waves:
        if audio.rate != (first_rate := first_rate or audio.rate):
            raise InputError(
                f"{rspecifier}: {key} is {audio.rate} Hz, but the others are {first_rate} Hz; "
                "set --sample-rate to resample"
            )
        yield key, audio


def _iter_batches(waves: Iterable[tuple[str, Audio]]) -> Iterator[Batch]:
    """Group utterances, so that reading and computing each keep their code in the CPU cache."""
    batch, sample_count = [], 0
    for key, audio in waves:
        batch.append((key, audio))
        sample_count += len(audio.samples)
        if sample_count >= BATCH_SAMPLES:
            yield batch
            batch, sample_count = [], 0
    if batch:
        yield batch

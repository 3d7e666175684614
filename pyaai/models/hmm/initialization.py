"""The initial HMM of a data directory, from clustering, text, phone labels or alignments."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from pyaai.errors import InputError
from pyaai.models.hmm.gaussians import find_complete_frames
from pyaai.models.hmm.options import (
    HmmOptions,
    InitOptions,
)
from pyaai.models.hmm.segments import align_to_segments, get_phone_name, spread_states
from pyaai.models.hmm.topology import SILENCE_UNIT, Topology
from pyaai.models.hmm.transcripts import select_transcripts
from pyaai.models.hmm.two_stream import NO_COMPLETE_FRAME_MESSAGE, Hmm, HmmStats, estimate_hmm
from pyaai.signal.frontend import Frontend
from pyaai.tables.datadir import DataDir
from pyaai.tables.kinds import ALIGNMENT, MATRIX, Posterior
from pyaai.tables.reader import join_tables
from pyaai.text.lexicon import Lexicon, read_lexicon
from pyaai.utils.arrays import Indices, Matrix
from pyaai.utils.progress import show_progress

Item = TypeVar("Item")
AlignedStreams = tuple[Matrix, Matrix, Indices]
"""An utterance's features, targets and state alignment."""

# Initialization uses a sample of the utterances; the training passes use all of them.
MAX_SAMPLED_UTTERANCES = 500
KMEANS_ITERATIONS = 15
MAX_CLUSTERED_FRAMES = 100_000
# A Mandarin final lasts about twice as long as an initial. Training converges near its starting
# point, so equal durations would leave every initial too long.
RELATIVE_FINAL_DURATION = 2


def initialize_hmm(data: DataDir, frontend: Frontend, options: InitOptions) -> Hmm:
    """Return an initial HMM for `data`, whose features `frontend` made, as `options` specify."""
    rng = np.random.default_rng(options.seed)
    if options.alignments:
        utterances = (streams for _, streams in _read_streams(data, options.alignments))
        return _estimate_from_alignments(Topology.from_state_count(options.states), utterances)
    if options.use_labels:
        return _initialize_from_labels(data, frontend, options)
    if options.use_text:
        return _initialize_from_text(data, options, rng)
    sample = [streams for _, streams in sample_items(_read_streams(data), rng)]
    frame_count = np.mean([len(features) for features, _ in sample]) * len(data.utt2spk)
    state_count = min(options.states, max(int(frame_count / max(options.frames_per_state, 1)), 1))
    alignments = discover_states(sample, state_count, rng)
    aligned = ((pair[0], pair[1], path) for pair, path in zip(sample, alignments, strict=True))
    return _estimate_from_alignments(Topology.from_state_count(state_count), aligned)


def _initialize_from_labels(data: DataDir, frontend: Frontend, options: InitOptions) -> Hmm:
    labels = data.phones
    phones = {get_phone_name(phone) for key in data.utt2spk for phone in labels.get(key, ())}
    topology = Topology.from_phones(phones, options.states_per_phone)
    if len(topology.units) == 1:
        raise InputError(f"--use-labels needs phone labels, but {data.path}/phones.ctm has none")
    transcripts = _select_training_transcripts(topology, data)

    def iter_aligned_streams() -> Iterator[AlignedStreams]:
        for key, (features, targets) in _read_streams(data):
            if key in transcripts:
                times = frontend.get_frame_times(len(features))
                yield features, targets, align_to_segments(topology, labels[key], times)

    return _estimate_from_alignments(topology, iter_aligned_streams())


def _initialize_from_text(data: DataDir, options: InitOptions, rng: np.random.Generator) -> Hmm:
    lexicon_path = data.path / "lexicon.txt"
    lexicon = read_lexicon(lexicon_path) if lexicon_path.exists() else Lexicon()
    topology = Topology.from_lexicon(lexicon, options.states_per_phone)
    transcripts = _select_training_transcripts(topology, data)
    sample = sample_items((item for item in _read_streams(data) if item[0] in transcripts), rng)
    aligned = (
        (features, targets, align_equally(topology, features, transcripts[key]))
        for key, (features, targets) in sample
    )
    return _estimate_from_alignments(topology, aligned)


def _select_training_transcripts(topology: Topology, data: DataDir) -> dict[str, str]:
    transcripts = select_transcripts(topology, data)
    if 2 * len(transcripts) < len(data.utt2spk):
        raise InputError(
            f"{data.path}: only {len(transcripts)} of {len(data.utt2spk)} utterances have a usable "
            "transcript, and at least half must; the warnings give the causes"
        )
    return transcripts


def _read_streams(data: DataDir, alignments: str = "") -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Yield each key with its validated features, targets and, if given, alignment."""
    features_table, targets_table = data.table("feats"), data.table("targets")
    tables = [(features_table, MATRIX), (targets_table, MATRIX)]
    if alignments:
        tables.append((alignments, ALIGNMENT))
    missing_keys, expected_columns = set(data.utt2spk), None
    for key, values in show_progress(join_tables(tables), unit=" utterances"):
        if len(lengths := {len(value) for value in values}) > 1 or 0 in lengths:
            raise InputError(
                f"{data.path}: {key}: the frame counts of its tables must be equal and above 0, "
                f"but are {[len(value) for value in values]}"
            )
        if not np.isfinite(values[0]).all():
            raise InputError(f"{features_table}: {key}: a feature is NaN or infinite")
        if np.isinf(values[1]).any():
            raise InputError(f"{targets_table}: {key}: a target is infinite")
        columns = values[0].shape[1], values[1].shape[1]
        if columns != (expected_columns := expected_columns or columns):
            raise InputError(
                f"{data.path}: {key}: its features and targets have {columns} columns, but those "
                f"of earlier utterances have {expected_columns}"
            )
        missing_keys.discard(key)
        yield key, values
    if missing_keys:
        raise InputError(f"{features_table}: the table has no entry for {min(missing_keys)}")


def _estimate_from_alignments(topology: Topology, utterances: Iterable[AlignedStreams]) -> Hmm:
    stats = None
    for features, targets, alignment in utterances:
        if len(invalid := alignment[(alignment < 0) | (alignment >= topology.state_count)]):
            raise InputError(
                f"--alignments has the state {invalid[0]}, but --states={topology.state_count} "
                f"allows only 0 to {topology.state_count - 1}"
            )
        stats = stats or HmmStats.zeros(topology, features.shape[1], targets.shape[1])
        stats.accumulate(topology, features, targets, Posterior.from_alignment(alignment))
    assert stats, "reading an empty table raises an error"
    return estimate_hmm(topology, stats, HmmOptions())


def sample_items(items: Iterable[Item], rng: np.random.Generator) -> list[Item]:
    """Draw up to `MAX_SAMPLED_UTTERANCES` of `items` by reservoir sampling with `rng`."""
    sample: list[Item] = []
    for index, item in enumerate(items):
        if index < MAX_SAMPLED_UTTERANCES:
            sample.append(item)
        elif (slot := rng.integers(index + 1)) < MAX_SAMPLED_UTTERANCES:
            sample[slot] = item
    return sample


def discover_states(
    utterances: Sequence[tuple[Matrix, Matrix]], state_count: int, rng: np.random.Generator
) -> list[Indices]:
    """Cluster the joint frames of (features, targets) `utterances` into `state_count` states.

    `rng` initializes k-means. The result has each utterance's (frames,) alignment.
    """
    joint = np.vstack([np.hstack(streams) for streams in utterances], dtype=np.float32)
    complete_rows = np.flatnonzero(find_complete_frames(joint))
    if not len(complete_rows):
        raise InputError(NO_COMPLETE_FRAME_MESSAGE)
    rows = rng.permutation(complete_rows)[:MAX_CLUSTERED_FRAMES]
    joint = (joint - joint[rows].mean(axis=0)) / np.maximum(joint[rows].std(axis=0), 1e-6)
    points = joint[rows]
    centroids = points[np.arange(state_count) % len(points)]
    columns = points.T.astype(np.float64, order="C")
    for _ in range(KMEANS_ITERATIONS):
        clusters = _find_nearest_centroids(points, centroids)
        sizes = np.bincount(clusters, minlength=state_count)[:, None]
        sums = np.column_stack([np.bincount(clusters, column, state_count) for column in columns])
        centroids = np.where(sizes > 0, sums / np.maximum(sizes, 1), centroids).astype(np.float32)
    ends = np.cumsum([len(features) for features, _ in utterances])
    return np.split(_find_nearest_centroids(np.nan_to_num(joint), centroids), ends[:-1])


def _find_nearest_centroids(points: Matrix, centroids: Matrix) -> Indices:
    half_norms = (centroids**2).sum(axis=1) / 2
    # Blocks of 512 points keep the table of distances in the CPU's cache.
    blocks = np.split(points, range(512, len(points), 512))
    nearest = [np.argmax(block @ centroids.T - half_norms, axis=1) for block in blocks]
    return np.concatenate(nearest).astype(np.int32)


def align_equally(topology: Topology, features: Matrix, text: str) -> Indices:
    """Return a (frames,) flat-start alignment of `text` to the monophones of `topology`.

    The low-energy frames at both ends are silence, and the rest are divided equally. The first
    column of (frames, dimensions) `features` must be log energy or c0.
    """
    units = [unit for word in topology.get_pronunciation_units(text) for unit in word[0]]
    finals = topology.lexicon.phone_classes.get("final", ()) if topology.lexicon else ()
    speech_states = np.concatenate(
        [
            topology.states_of_unit[unit].repeat(
                RELATIVE_FINAL_DURATION if topology.units[unit] in finals else 1
            )
            for unit in units or [SILENCE_UNIT]
        ]
    )
    energy = features[:, 0]
    speech_frames = np.flatnonzero(energy >= (np.percentile(energy, 2) + energy.max()) / 2)
    start, stop = speech_frames[0], speech_frames[-1] + 1
    silence_states = topology.states_of_unit[SILENCE_UNIT]
    return np.concatenate(
        [
            spread_states(silence_states, start),
            spread_states(speech_states, stop - start),
            spread_states(silence_states, len(energy) - stop),
        ]
    )

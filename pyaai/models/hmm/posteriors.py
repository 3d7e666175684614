"""Operations on sparse state posteriors. An entry is one (frame, state, weight) triple."""

from collections.abc import Iterable, Iterator

import numpy as np

from pyaai.errors import InputError
from pyaai.tables.kinds import Posterior
from pyaai.utils.arrays import Indices, Mask, Matrix, Vector
from pyaai.utils.jit import kernel

AlignedUtterance = tuple[Matrix, Matrix, Posterior]
"""An utterance's (frames, N) inputs, (frames, dimensions) targets and state posteriors."""

ENTRIES_PER_BATCH = 250_000


def get_entry_frames(posterior: Posterior) -> Indices:
    """Return the (entries,) frame index of each entry of `posterior`."""
    return np.repeat(np.arange(len(posterior)), np.diff(posterior.offsets))


def slice_posterior(posterior: Posterior, frames: slice) -> Posterior:
    """Return the consecutive `frames` of `posterior`."""
    offsets = posterior.offsets[frames.start : frames.stop + 1]
    entries = slice(offsets[0], offsets[-1])
    return Posterior(offsets - offsets[0], posterior.ids[entries], posterior.weights[entries])


def check_entries(posterior: Posterior, frame_count: int, state_count: int) -> None:
    """Validate `posterior`'s length and state indices, because kernels do no bounds checking."""
    if len(posterior) != frame_count:
        raise InputError(f"the posterior has {len(posterior)} frames, expected {frame_count}")
    ids = posterior.ids
    if len(ids) and not 0 <= ids.min() <= ids.max() < state_count:
        raise InputError(f"the posterior has a state outside the range 0 to {state_count - 1}")


def group_entries_by_state(
    posterior: Posterior, frame_mask: Mask
) -> tuple[Indices, Indices, Vector]:
    """Return the frames, states and weights of the entries within `frame_mask`, sorted by state."""
    frames = get_entry_frames(posterior)
    selected = np.flatnonzero(frame_mask[frames])
    # numpy sorts keys of up to 16 bits in linear time.
    keys = posterior.ids[selected].astype(np.min_scalar_type(posterior.ids.max(initial=0)))
    order = selected[np.argsort(keys, kind="stable")]
    return frames[order], posterior.ids[order], posterior.weights[order].astype(np.float64)


def get_most_likely_states(posterior: Posterior) -> Indices:
    """Return the state with the largest weight in each non-empty frame of `posterior`."""
    return _select_most_likely_states(posterior.offsets, posterior.ids, posterior.weights)


@kernel
def _select_most_likely_states(offsets: Indices, states: Indices, weights: Vector) -> Indices:
    path, length = np.empty(len(offsets) - 1, dtype=states.dtype), 0
    for t in range(len(path)):
        if offsets[t] < offsets[t + 1]:
            best = offsets[t]
            for entry in range(offsets[t], offsets[t + 1]):
                best = entry if weights[entry] >= weights[best] else best
            path[length] = states[best]
            length += 1
    return path[:length]


def average_over_entries(values: Matrix, frames: Indices, weights: Vector) -> Matrix:
    """Reduce (entries, N) `values` to (frames, N) averages.

    `frames` and `weights` are (entries,), and every frame must have an entry.
    """
    totals = np.bincount(frames, weights)
    averages = np.zeros((len(totals), values.shape[1]))
    _add_weighted_rows(averages, values, frames, weights / totals[frames])
    return averages


@kernel
def _add_weighted_rows(sums: Matrix, values: Matrix, rows: Indices, weights: Vector) -> None:
    for entry in range(len(values)):
        for d in range(values.shape[1]):
            sums[rows[entry], d] += weights[entry] * values[entry, d]


def iter_batches(utterances: Iterable[AlignedUtterance]) -> Iterator[AlignedUtterance]:
    """Concatenate `utterances` into batches large enough for efficient per-state BLAS calls."""
    batch, entry_count = [], 0
    for utterance in utterances:
        batch.append(utterance)
        entry_count += max(len(utterance[2]), len(utterance[2].ids))
        if entry_count >= ENTRIES_PER_BATCH:
            yield _concatenate_utterances(batch)
            batch, entry_count = [], 0
    if batch:
        yield _concatenate_utterances(batch)


def _concatenate_utterances(batch: list[AlignedUtterance]) -> AlignedUtterance:
    inputs, targets, posteriors = zip(*batch, strict=True)
    offsets = np.cumsum(np.concatenate([[0], *(np.diff(part.offsets) for part in posteriors)]))
    ids = np.concatenate([part.ids for part in posteriors])
    weights = np.concatenate([part.weights for part in posteriors])
    return np.vstack(inputs), np.vstack(targets), Posterior(offsets, ids, weights)

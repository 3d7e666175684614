"""Batching: a shuffle buffer for frames, and prefetching in worker processes."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from pyaai.errors import InputError
from pyaai.training.options import TrainingOptions
from pyaai.utils.arrays import Indices, Matrix

Batch = TypeVar("Batch")
Item = TypeVar("Item")
Result = TypeVar("Result")

# The capacity of a shuffle buffer, in matrix elements. It bounds the memory for any corpus size.
SHUFFLE_BUFFER_VALUES = 20_000_000
MAX_AUTOMATIC_WORKERS = 12
# `prefetch_shuffled` sends this many items to a worker at a time, to reduce the messaging overhead.
ITEMS_PER_TASK = 8


@dataclass(frozen=True)
class ShuffleBuffer:
    """Concatenated utterances, from which batches of frames are gathered by row index.

    `tensors` holds one (frames, columns) tensor for each matrix of an utterance. `first_rows` and
    `last_rows` are (frames,), and give the bounds of the utterance that each row belongs to.
    """

    tensors: list[Tensor]
    first_rows: Tensor
    last_rows: Tensor

    @classmethod
    def from_utterances(
        cls, utterances: Sequence[Sequence[Matrix]], device: torch.device
    ) -> "ShuffleBuffer":
        """Concatenate `utterances` on `device`. Each has matrices with equal numbers of rows."""
        lengths = [len(matrices[0]) for matrices in utterances]
        ends = np.cumsum(lengths)
        arrays = [np.vstack(matrices) for matrices in zip(*utterances, strict=True)]
        arrays += [np.repeat(ends - lengths, lengths), np.repeat(ends - 1, lengths)]
        *tensors, first_rows, last_rows = (torch.from_numpy(array).to(device) for array in arrays)
        return cls(tensors, first_rows, last_rows)

    def __len__(self) -> int:
        return len(self.first_rows)

    def split_shuffled(self, batch_size: int, rows: Tensor | None = None) -> Sequence[Tensor]:
        """Shuffle `rows` (default: all), and split them into batches of about `batch_size`."""
        row_count = len(self if rows is None else rows)
        if not row_count:
            return []
        order = torch.randperm(row_count, device=self.first_rows.device)
        shuffled = order if rows is None else rows[order]
        return shuffled.tensor_split(max(1, round(row_count / batch_size)))

    def gather_rows(self, rows: Tensor) -> list[Tensor]:
        """Return the (len(rows), columns) selection from each tensor."""
        return [tensor.index_select(0, rows) for tensor in self.tensors]

    def gather_windows(self, rows: Tensor, offsets: Tensor) -> Tensor:
        """Return (len(rows), window, columns) context windows of the first tensor.

        `offsets` is (window,) or (len(rows), window), in frames relative to each row. The first
        and the last frame of an utterance are repeated beyond its bounds.
        """
        bounds = self.first_rows[rows, None], self.last_rows[rows, None]
        indices = (rows[:, None] + offsets).clamp(*bounds)
        return self.tensors[0].index_select(0, indices.flatten()).unflatten(0, indices.shape)


def iter_shuffle_buffers(
    utterances: Iterable[Sequence[Matrix]], device: torch.device
) -> Iterator[ShuffleBuffer]:
    """Collect consecutive `utterances` in buffers on `device`, of SHUFFLE_BUFFER_VALUES each."""
    pending, value_count = [], 0
    for matrices in utterances:
        pending.append(matrices)
        value_count += sum(matrix.size for matrix in matrices)
        if value_count >= SHUFFLE_BUFFER_VALUES:
            yield ShuffleBuffer.from_utterances(pending, device)
            pending, value_count = [], 0
    if pending:
        yield ShuffleBuffer.from_utterances(pending, device)


def prefetch_batches(
    create_batch: Callable[[int, np.random.Generator], Batch],
    batch_count: int,
    rng: np.random.Generator,
    options: TrainingOptions,
) -> Iterator[Batch]:
    """Yield `create_batch(index, batch_rng)` for each index below `batch_count`, in order.

    The batches are created ahead of time by `options.num_workers` processes. Each `batch_rng` is
    seeded by the index and by one draw from `rng`, so the number of workers does not affect the
    result. `create_batch` must use no other source of randomness, should return numpy arrays, and
    must be picklable on platforms that do not fork.
    """
    dataset = _SeededBatches(create_batch, batch_count, int(rng.integers(2**63)))
    loader = DataLoader(
        dataset,
        batch_size=None,
        num_workers=min(_get_worker_count(options), batch_count),
        collate_fn=_return_unchanged,
        worker_init_fn=_limit_worker_threads,
        # Without a generator of its own, the loader would advance torch's global one.
        generator=torch.Generator(),
    )
    for batch in loader:
        if isinstance(batch, InputError):
            raise batch
        yield batch


def prefetch_shuffled(
    transform: Callable[[Item, np.random.Generator], Result],
    items: Sequence[Item],
    rng: np.random.Generator,
    options: TrainingOptions,
) -> Iterator[Result]:
    """Yield `transform(item, item_rng)` for all `items`, in an order drawn from `rng`.

    `transform` and `options` have the same roles as in `prefetch_batches`.
    """
    task_count = -(-len(items) // ITEMS_PER_TASK)
    run_task = functools.partial(_transform_items, transform, items, rng.permutation(len(items)))
    return itertools.chain.from_iterable(prefetch_batches(run_task, task_count, rng, options))


def _transform_items(
    transform: Callable[[Item, np.random.Generator], Result],
    items: Sequence[Item],
    order: Indices,
    task_index: int,
    rng: np.random.Generator,
) -> list[Result]:
    indices = order[task_index * ITEMS_PER_TASK :][:ITEMS_PER_TASK]
    return [transform(items[index], rng) for index in indices]


@dataclass(frozen=True)
class _SeededBatches(Dataset[Batch | InputError], Generic[Batch]):
    create_batch: Callable[[int, np.random.Generator], Batch]
    batch_count: int
    seed: int

    def __len__(self) -> int:
        return self.batch_count

    def __getitem__(self, index: int) -> Batch | InputError:
        try:
            return self.create_batch(index, np.random.default_rng([self.seed, index]))
        except InputError as error:
            # If it were raised in a worker, the loader would add a traceback to its message.
            return error


def _return_unchanged(batch: Batch) -> Batch:
    """Keep numpy arrays: tensors would need shared memory, which containers limit to 64 MB."""
    return batch


def _limit_worker_threads(_worker_index: int) -> None:
    """Give numpy's BLAS one thread, as the loader does for torch, to avoid oversubscription."""
    threadpool_limits(1)


def _get_worker_count(options: TrainingOptions) -> int:
    if options.num_workers >= 0:
        return options.num_workers
    if options.device == "cpu":
        return 0
    return min(torch.get_num_threads() - 1, MAX_AUTOMATIC_WORKERS)

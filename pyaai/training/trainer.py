"""The training loop of every network: AdamW, warm-up and linear decay, and early stopping."""

import dataclasses
import math
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import AdamW
from torch.optim.lr_scheduler import LambdaLR
from tqdm import tqdm

from pyaai.errors import InputError
from pyaai.training.checkpoints import TrainerState, get_next_checkpoint_file
from pyaai.training.options import TrainingOptions

Batch = TypeVar("Batch")


class EpochResult(NamedTuple):
    """The mean training loss of an epoch, and the development error after it."""

    loss: float
    error: float


def get_training_device(options: TrainingOptions) -> torch.device:
    """Return the torch device for `options.device`, after checking that it is available."""
    if options.device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device=cuda needs a GPU, but torch finds none; use --device=cpu")
    return torch.device(options.device)


def make_autocast_context(device: torch.device) -> torch.autocast:
    """Return a context that enables bfloat16 if `device` supports it natively.

    Emulated bfloat16 is slower than float32, so the context has no effect on other hardware.
    """
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=is_native)


def train_module(
    module: nn.Module,
    iter_batches: Callable[[np.random.Generator], Iterable[Batch]],
    compute_loss: Callable[[Batch], Tensor],
    compute_dev_error: Callable[[], float],
    options: TrainingOptions,
) -> list[EpochResult]:
    """Train `module`, and leave it in evaluation mode with the weights of its best epoch.

    Inside `enable_checkpoints`, training resumes from an existing checkpoint. The result equals
    that of an uninterrupted run if the callbacks keep no state between epochs, and draw random
    numbers only from torch or from the generator that they are given.

    Args:
        module: its parameters that require gradients are trained.
        iter_batches: returns the batches of one epoch.
        compute_loss: returns the scalar loss of a batch, which it moves to `options.device`.
        compute_dev_error: returns the development error; the epoch with the lowest is the best.
        options: the optimizer's settings, the number of epochs, the seed and the device.

    Returns:
        The loss and the development error of every epoch.
    """
    trainer = _Trainer(module, options)
    checkpoint = get_next_checkpoint_file(
        [
            dataclasses.replace(options, num_workers=0),
            *(array.tobytes() for array in _to_arrays(trainer.weights)),
        ]
    )
    if checkpoint and (state := checkpoint.load()):
        trainer.load_state(state)
        _log(f"resuming after epoch {len(trainer.history)}, from {checkpoint.path}")

    while not trainer.is_finished:
        title = f"epoch {len(trainer.history) + 1}/{options.epochs}"
        batches = iter_batches(trainer.rng)
        progress = tqdm(batches, title, trainer.steps_per_epoch, leave=False, disable=None)
        loss = trainer.train_epoch(progress, compute_loss)
        module.eval()
        with torch.no_grad(), make_autocast_context(trainer.device):
            result = EpochResult(loss, compute_dev_error())
        if not math.isfinite(result.loss + result.error):
            raise InputError(
                f"training diverged in {title}; use a lower --learning-rate than "
                f"{options.learning_rate:g}"
            )
        trainer.record_epoch(result)
        if checkpoint and checkpoint.is_due:
            checkpoint.save(trainer.get_state())
        _log_epoch(title, result)

    _copy_tensors(trainer.best_weights, trainer.weights)
    module.eval()
    return trainer.history


class _Trainer:
    """The mutable state of one call of `train_module`."""

    def __init__(self, module: nn.Module, options: TrainingOptions) -> None:
        self.device = get_training_device(options)
        self.module, self.options = module.to(self.device), options
        torch.manual_seed(options.seed)
        self.rng = np.random.default_rng(options.seed)
        self.history: list[EpochResult] = []
        self.steps_per_epoch: int | None = None

        trainable = [parameter for parameter in module.parameters() if parameter.requires_grad]
        matrices = [parameter for parameter in trainable if parameter.ndim > 1]
        vectors = [parameter for parameter in trainable if parameter.ndim <= 1]
        self.parameters = matrices + vectors
        self.weights = [*self.parameters, *module.buffers()]
        self.best_weights = [tensor.detach().clone() for tensor in self.weights]
        groups: list[dict[str, Any]] = [
            {"params": matrices},
            {"params": vectors, "weight_decay": 0},
        ]
        self.optimizer = AdamW(
            groups,
            lr=options.learning_rate,
            weight_decay=options.weight_decay,
            fused=True,
        )
        self.scheduler = LambdaLR(self.optimizer, self._get_lr_scale)

    @property
    def is_finished(self) -> bool:
        if not self.history:
            return False
        stops_early = self._count_epochs_since_best() >= self.options.patience
        return stops_early or len(self.history) >= self.options.epochs

    def train_epoch(
        self, batches: Iterable[Batch], compute_loss: Callable[[Batch], Tensor]
    ) -> float:
        """Make one update per batch, and return the mean loss."""
        self.module.train()
        autocast = make_autocast_context(self.device)
        # The sum stays on the device, because reading each loss would synchronize with the GPU.
        total_loss, step_count = torch.zeros((), device=self.device), 0
        for batch in batches:
            with autocast:
                loss = compute_loss(batch)
            self.optimizer.zero_grad()
            loss.backward()
            if self.options.gradient_limit:
                nn.utils.clip_grad_norm_(self.parameters, self.options.gradient_limit)
            self.optimizer.step()
            self.scheduler.step()
            total_loss += loss.detach()
            step_count += 1
        if not step_count:
            raise InputError("the training set has no frame with a target")
        self.steps_per_epoch = step_count
        self._restart_scheduler(self.scheduler.last_epoch)
        return float(total_loss) / step_count

    def record_epoch(self, result: EpochResult) -> None:
        self.history.append(result)
        if not self._count_epochs_since_best():
            _copy_tensors(self.weights, self.best_weights)

    def get_state(self) -> TrainerState:
        assert self.steps_per_epoch
        rng_states = [torch.get_rng_state()]
        if self.device.type == "cuda":
            rng_states.append(torch.cuda.get_rng_state(self.device))
        optimizer_state = {
            str(index): dict(zip(tensors, _to_arrays(tensors.values()), strict=True))
            for index, tensors in self.optimizer.state_dict()["state"].items()
        }
        return TrainerState(
            losses=[result.loss for result in self.history],
            errors=[result.error for result in self.history],
            step_count=self.scheduler.last_epoch,
            steps_per_epoch=self.steps_per_epoch,
            weights=_to_arrays(self.weights),
            best_weights=_to_arrays(self.best_weights),
            optimizer_state=optimizer_state,
            numpy_rng_state=dict(self.rng.bit_generator.state),
            torch_rng_states=_to_arrays(rng_states),
        )

    def load_state(self, state: TrainerState) -> None:
        self.history = list(map(EpochResult, state.losses, state.errors))
        self.steps_per_epoch = state.steps_per_epoch
        _copy_tensors(map(torch.tensor, state.weights), self.weights)
        _copy_tensors(map(torch.tensor, state.best_weights), self.best_weights)
        optimizer_state = {
            int(index): {name: torch.tensor(array) for name, array in arrays.items()}
            for index, arrays in state.optimizer_state.items()
        }
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": optimizer_state})
        self._restart_scheduler(state.step_count)
        self.rng.bit_generator.state = state.numpy_rng_state
        cpu_rng_state, *cuda_rng_states = map(torch.tensor, state.torch_rng_states)
        torch.set_rng_state(cpu_rng_state)
        for rng_state in cuda_rng_states:
            torch.cuda.set_rng_state(rng_state, self.device)

    def _restart_scheduler(self, step_count: int) -> None:
        """Set the learning rate for `step_count` finished updates and the current epoch length."""
        self.scheduler = LambdaLR(self.optimizer, self._get_lr_scale, last_epoch=step_count - 1)

    def _get_lr_scale(self, step_count: int) -> float:
        """Return the learning rate after `step_count` updates, as a fraction of its peak.

        The decay starts after the first epoch, when the length of an epoch is known.
        """
        warmup_scale = min(1.0, (step_count + 1) / max(self.options.warmup_steps, 1))
        if self.steps_per_epoch is None:
            return warmup_scale
        remaining_epochs = self.options.epochs - step_count / self.steps_per_epoch
        return min(warmup_scale, max(remaining_epochs / max(self.options.epochs - 1, 1), 0.0))

    def _count_epochs_since_best(self) -> int:
        return int(np.argmin([result.error for result in reversed(self.history)]))


@torch.no_grad()
def _copy_tensors(sources: Iterable[Tensor], destinations: Iterable[Tensor]) -> None:
    for source, destination in zip(sources, destinations, strict=True):
        destination.copy_(source)


def _to_arrays(tensors: Iterable[Tensor]) -> list[np.ndarray]:
    return [tensor.detach().cpu().numpy() for tensor in tensors]


def _log_epoch(title: str, result: EpochResult) -> None:
    _log(f"{title}: training loss {result.loss:.4f}, development error {result.error:.4f}")


def _log(message: str) -> None:
    tqdm.write(message, file=sys.stderr)

"""Options of the trainer. Importing this module does not import torch."""

from dataclasses import dataclass

from pyaai.utils.options import check_option_range, option

MAX_WORKERS = 256

# Subclasses that change a default repeat these help texts.
LEARNING_RATE_HELP = "peak learning rate of AdamW; it decays linearly to 0 after the first epoch"
WARMUP_STEPS_HELP = "number of updates over which the learning rate rises to its peak"
WEIGHT_DECAY_HELP = "weight decay of AdamW, applied to matrices but not to biases"
PATIENCE_HELP = "stop early after this many epochs without a lower development error"


@dataclass(frozen=True)
class TrainingOptions:
    """Options of `train_module` and `prefetch_batches`."""

    epochs: int = option(20, "maximum number of passes over the training data")
    batch_size: int = option(256, "number of examples in each update")
    learning_rate: float = option(1e-3, LEARNING_RATE_HELP)
    warmup_steps: int = option(50, WARMUP_STEPS_HELP)
    weight_decay: float = option(0.01, WEIGHT_DECAY_HELP)
    gradient_limit: float = option(0.0, "maximum norm of the gradient; 0 disables clipping")
    patience: int = option(8, PATIENCE_HELP)
    seed: int = option(0, "seed of the initial weights, the example order and the augmentation")
    device: str = option("cpu", "device to train on", choices=("cpu", "cuda"))
    num_workers: int = option(
        -1,
        "number of worker processes that augment audio, which does not affect the result; "
        "-1 selects none with --device=cpu, and the spare cores with --device=cuda",
    )

    def __post_init__(self) -> None:
        check_option_range(self, "epochs batch_size patience", 1)
        check_option_range(self, "warmup_steps weight_decay gradient_limit", 0)
        check_option_range(self, "seed", 0, 2**32 - 1)
        check_option_range(self, "learning_rate", 1e-9, 1)
        check_option_range(self, "num_workers", -1, MAX_WORKERS)

"""The architecture of the causal network, as it is stored in a model file."""

from dataclasses import dataclass

from pyaai.errors import InputError
from pyaai.utils.options import check_option_range, option

MAX_DILATION = 50


@dataclass(frozen=True)
class CausalNetworkConfig:
    width: int = option(192, "units of the residual stream")
    hidden_units: int = option(288, "units inside each convolution block")
    dilations: tuple[int, ...] = option(
        (1, 1, 2, 4, 1, 2, 8, 16, 1), "one convolution block for each, in steps of 20 ms"
    )
    bottleneck: int = option(48, "units of the linear layer before the speakers' outputs")
    dropout: float = option(0.05, "fraction of hidden units dropped in training")

    def __post_init__(self) -> None:
        check_option_range(self, "width hidden_units bottleneck", 1, 4096)
        check_option_range(self, "dropout", 0, 0.9)
        if not self.dilations or not all(1 <= value <= MAX_DILATION for value in self.dilations):
            raise InputError(
                f"--dilations must be one or more integers from 1 to {MAX_DILATION}, "
                f"not {list(self.dilations)}"
            )

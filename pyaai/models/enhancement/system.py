"""The inversion system that consists of a speech enhancer and an inversion network."""

from dataclasses import dataclass
from pathlib import Path

from pyaai.errors import InputError
from pyaai.models.base import INVERTER_MODULES, InversionOptions, Model, Prediction
from pyaai.models.enhancement.enhancer import DnnEnhancer, Enhancer
from pyaai.models.feedforward.system import NetworkSystem, check_same_frontend
from pyaai.models.serialization import load_dataclass
from pyaai.utils.arrays import Matrix, Vector


@dataclass(frozen=True)
class EnhancedSystem:
    """An enhancer whose MFCCs are the input of an inversion network."""

    enhancer: Enhancer
    inverter: NetworkSystem

    def __post_init__(self) -> None:
        check_same_frontend(
            self.enhancer.frontend, "the enhancer", self.inverter.frontend, "the network"
        )

    @property
    def has_speaker_outputs(self) -> bool:
        return self.inverter.has_speaker_outputs

    @property
    def sample_rate(self) -> int:
        """The rate of the samples that `invert` takes, in Hz."""
        return self.inverter.sample_rate

    def compute_features(self, samples: Vector) -> Matrix:
        """Return the (frames, dimensions) enhanced features of level-normalized `samples`."""
        return self.inverter.frontend.postprocess_cepstra(self.enhancer.compute_cepstra(samples))

    def invert(self, samples: Vector, request: InversionOptions) -> Prediction:
        """Invert mono, level-normalized `samples` for the speaker that `request` names."""
        return self.inverter.invert_features(self.compute_features(samples), request.speaker)

    def describe(self) -> dict[str, object]:
        """Return the sizes and settings of the enhancer and the network, for display."""
        return {"enhancer": self.enhancer.describe(), **self.inverter.describe()}


def load_enhancer(path: str | Path) -> DnnEnhancer:
    """Read the enhancer file at `path`, or the DNN enhancer inside the model file at `path`."""
    stored: object = load_dataclass(path, DnnEnhancer | Model, INVERTER_MODULES)  # type: ignore[arg-type]
    if isinstance(stored, DnnEnhancer):
        return stored
    if (
        isinstance(stored, Model)
        and isinstance(stored.inverter, EnhancedSystem)
        and isinstance(enhancer := stored.inverter.enhancer, DnnEnhancer)
    ):
        return enhancer
    raise InputError(f"{path}: the file contains no DNN enhancer; train one with nnet-se-train")

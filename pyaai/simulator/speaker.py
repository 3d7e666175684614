"""Parameters of a simulated speaker: anatomy, voice, habitual posture and sensor placement."""

from dataclasses import dataclass

import numpy as np

from pyaai.simulator.phones import Posture
from pyaai.simulator.vocal_tract import CHANNELS, compute_palate_outline
from pyaai.utils.arrays import Matrix, Vector


@dataclass(frozen=True)
class Speaker:
    """A speaker. `size`, `speaking_rate` and `effort` are relative to the average."""

    size: float
    pitch_hz: float
    open_quotient: float
    speaking_rate: float
    effort: float
    accent: Vector  # Added to every Posture, in standard deviations.
    origin: Vector  # (x, y, z) in mm.
    placement: Vector  # Each channel's offset from the model's point, in mm.

    @classmethod
    def draw(cls, number: int, rng: np.random.Generator) -> "Speaker":
        """Draw a speaker: a short tract and high pitch if `number` is odd, and else the reverse."""
        is_small = number % 2 == 1
        return cls(
            size=rng.uniform(0.88, 0.98) if is_small else rng.uniform(0.98, 1.1),
            pitch_hz=rng.uniform(180, 235) if is_small else rng.uniform(100, 140),
            open_quotient=rng.uniform(0.5, 0.75),
            speaking_rate=rng.uniform(0.95, 1.09),
            effort=rng.uniform(0.92, 1.08),
            accent=rng.normal(0, 0.4, len(Posture._fields)),
            origin=rng.normal(0, 1.5, 3),
            placement=rng.normal(0, [1.5 if name.endswith("x") else 0.3 for name in CHANNELS]),
        )

    def measure_sensors(self, sensors: Matrix, rng: np.random.Generator) -> Matrix:
        """Scale and shift the model's (frames, channels) `sensors` in mm, and add noise."""
        origin = self.origin[["xyz".index(name[-1]) for name in CHANNELS]]
        drift = rng.normal(0, 0.3, len(CHANNELS))
        jitter = rng.normal(0, 0.03, sensors.shape)
        return self.size * sensors + origin + self.placement + drift + jitter

    def get_palate(self) -> Matrix:
        """Return the (points, 2) x and z of the palate in mm, from front to back."""
        return self.size * compute_palate_outline() + self.origin[[0, 2]]

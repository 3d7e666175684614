"""The options of a simulated corpus and of a simulated session."""

from dataclasses import dataclass

from pyaai.errors import InputError
from pyaai.utils.options import option

MAX_UTTERANCES = 100_000  # About 16 GB.
MIN_PROMPTS, MAX_PROMPTS = 3, 1000


@dataclass(frozen=True)
class SimulationOptions:
    """The size and the random seed of a simulated corpus."""

    speakers: int = option(2, "number of speakers")
    train: int = option(100, "training utterances per speaker")
    dev: int = option(10, "development utterances per speaker")
    test: int = option(10, "test utterances per speaker")
    seed: int = option(0, "random seed")

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value < (minimum := 0 if name == "seed" else 1):
                raise InputError(f"--{name} must be at least {minimum}, not {value}")
        if self.utterance_count > MAX_UTTERANCES:
            raise InputError(
                f"{self.utterance_count} utterances are over the limit of {MAX_UTTERANCES}"
            )

    @property
    def utterance_count(self) -> int:
        """The number of utterances in all three splits."""
        return self.speakers * (self.train + self.dev + self.test)


@dataclass(frozen=True)
class SessionOptions:
    """The size and the random seed of a simulated session."""

    prompts: int = option(10, "number of prompts, each of which is recorded twice")
    seed: int = option(0, "random seed")

    def __post_init__(self) -> None:
        if not MIN_PROMPTS <= self.prompts <= MAX_PROMPTS:
            raise InputError(
                f"--prompts must be {MIN_PROMPTS} to {MAX_PROMPTS}, not {self.prompts}"
            )
        if self.seed < 0:
            raise InputError(f"--seed must be at least 0, not {self.seed}")

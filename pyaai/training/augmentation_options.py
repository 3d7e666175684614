"""Options of cropping and waveform augmentation. Importing them does not load torch."""

from dataclasses import dataclass

from pyaai.errors import InputError
from pyaai.utils.options import check_option_range, option


@dataclass(frozen=True)
class CropOptions:
    crop_seconds: float = option(2.56, "length of a training example")
    speed: float = option(0.12, "largest relative change of playback speed")
    splice: float = option(0.7, "fraction of examples made of short segments in a random order")
    pause: float = option(0.1, "fraction of examples that begin or end with added silence")
    speaker_balance: float = option(
        0.0, "0 draws speakers in proportion to their duration, and 1 draws all equally often"
    )

    def __post_init__(self) -> None:
        check_option_range(self, "crop_seconds", 0.5, 30)
        check_option_range(self, "speed", 0, 0.5)
        check_option_range(self, "splice pause speaker_balance", 0, 1)


@dataclass(frozen=True)
class AugmentationOptions:
    formant_shift: float = option(0.0, "largest relative shift of the formants, at constant pitch")
    equalizer: float = option(0.0, "standard deviation, in dB, of a random frequency response")
    reverb: float = option(0.0, "fraction of examples with synthetic room reverberation")
    noise_fraction: float = option(0.83, "fraction of examples with a recording from --noise")
    babble: float = option(0.0, "fraction of examples with babble made of other examples")
    min_snr: float = option(-2.0, "lowest signal-to-noise ratio of noise and babble, in dB")
    max_snr: float = option(22.0, "highest signal-to-noise ratio of noise and babble, in dB")
    hiss: float = option(0.3, "fraction of examples with faint white noise")
    telephone: float = option(0.15, "fraction of telephone-band examples; 0 refuses such audio")

    def __post_init__(self) -> None:
        check_option_range(self, "formant_shift", 0, 0.5)
        check_option_range(self, "equalizer", 0, 20)
        check_option_range(self, "reverb noise_fraction babble hiss telephone", 0, 1)
        check_option_range(self, "min_snr max_snr", -40, 100)
        if self.min_snr > self.max_snr:
            raise InputError(f"--min-snr={self.min_snr:g} exceeds --max-snr={self.max_snr:g}")

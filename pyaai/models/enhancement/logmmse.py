"""The log-spectral amplitude MMSE estimator (Ephraim and Malah, 1985), with IMCRA noise tracking.

Numbers in parentheses refer to the equations of Cohen (2003), "Noise spectrum estimation in adverse
environments: improved minima controlled recursive averaging". The constants have the names and the
values of that paper.
"""

import math

import numpy as np

from pyaai.formats.audio import Audio
from pyaai.signal.framing import Framing
from pyaai.signal.stft import Spectra, Stft, compute_power
from pyaai.utils.arrays import Indices, Matrix, Vector
from pyaai.utils.jit import kernel

FRAME_MS, SHIFT_MS = 32, 8
ALPHA, ALPHA_S, ALPHA_D, BETA = 0.92, 0.9, 0.85, 1.47
B_MIN, GAMMA_0, GAMMA_1, ZETA_0 = 1.66, 4.6, 3.0, 1.67
SUBWINDOW_COUNT, SUBWINDOW_FRAMES = 8, 15
# The output gain uses stronger smoothing than ALPHA, which would produce musical noise.
OUTPUT_ALPHA = 0.98
MIN_PRIOR_SNR = 10 ** (-25 / 10)
MIN_POWER = 1e-14


def enhance_logmmse(audio: Audio, in_place: bool = False) -> Audio:
    """Return the enhanced `audio`, with its rate, length and phase.

    If `in_place` is true, the result overwrites `audio.samples`, which saves memory.
    """
    framing = Framing(audio.rate, FRAME_MS, SHIFT_MS)
    stft = Stft(framing.length, framing.shift)
    tracker = NoiseTracker(stft.bins)

    def compute_gains(_: Indices, spectra: Spectra) -> Matrix:
        return tracker.update(compute_power(spectra) + MIN_POWER)[1]

    out = audio.samples if in_place else None
    return Audio(stft.filter(audio.samples, compute_gains, out), audio.rate)


class NoiseTracker:
    """The IMCRA state of one recording with `bin_count` frequency bins."""

    def __init__(self, bin_count: int) -> None:
        self._frame_count = 0
        self._state = np.zeros((10, bin_count + 2))
        self._minima = np.full((2, SUBWINDOW_COUNT + 1, bin_count), np.inf)

    def update(self, power: Matrix) -> tuple[Matrix, Matrix]:
        """Process the next block of positive (frames, bins) noisy `power`.

        Returns:
            The estimated noise power and the amplitude gains, both (frames, bins).
        """
        noise, gains = np.empty_like(power), np.empty_like(power)
        # A single periodogram has too much variance to initialize the recursions.
        initial_power = power[:SUBWINDOW_FRAMES].mean(axis=0)
        _run_imcra(noise, gains, power, initial_power, self._minima, self._state, self._frame_count)
        self._frame_count += len(power)
        return noise, gains


@kernel
def _run_imcra(
    noise: Matrix,
    gains: Matrix,
    power: Matrix,
    initial_power: Vector,
    minima: Matrix,
    state: Matrix,
    first_frame: int,
) -> None:
    """Fill `noise` and `gains` for a block of `power`, and update `minima` and `state`.

    The loops over bins are separate and call no library function, so that they are vectorized.
    """
    frame_count, bin_count = power.shape
    # These two are padded with a zero at each end, for the smoothing across frequency.
    indicator, masked_power = state[0], state[1]
    noise_average, posterior_snr = state[2], state[3]
    # The smoothed spectra of the first and the second iteration, and their running minima.
    rough, rough_minimum, refined, refined_minimum = state[4], state[5], state[6], state[7]
    # The previous frame's speech SNR, for the noise tracker and for the output gain.
    tracker_speech_snr, output_speech_snr = state[8], state[9]

    def estimate_prior_snr(alpha: float, previous_speech_snr: float, posterior: float) -> float:
        """The decision-directed estimate (32)."""
        prior = alpha * previous_speech_snr + (1 - alpha) * max(posterior - 1, 0.0)
        return max(prior, MIN_PRIOR_SNR)

    def estimate_speech_snr(prior: float, posterior: float) -> float:
        """The posterior SNR times the squared gain (33); v exp(E1(v)) is approximated to 0.01%."""
        wiener_gain = prior / (1 + prior)
        v = wiener_gain * posterior
        root = 1 + v * (0.389766 + v * (0.107663 + v * (0.011193 + v * 0.004198)))
        return wiener_gain * (v + 0.561459 / (root * root))

    def approximate_exp(v: float) -> float:
        """The Taylor series of exp at v / 32, raised to the 32nd power."""
        u = min(v, 100.0) / 32
        return (1 + u * (1 + u * (1 / 2 + u * (1 / 6 + u / 24)))) ** 32

    def select_all_bins(frame: Vector) -> None:
        for k in range(bin_count):
            indicator[k + 1], masked_power[k + 1] = 1.0, frame[k]

    def select_noise_bins() -> None:
        """The rough decision on speech absence, (18) and (21)."""
        for k in range(bin_count):
            floor, value = B_MIN * rough_minimum[k], masked_power[k + 1]
            is_noise = 1.0 if (value < GAMMA_0 * floor) & (rough[k] < ZETA_0 * floor) else 0.0
            indicator[k + 1], masked_power[k + 1] = is_noise, is_noise * value

    def smooth_selected_bins(smoothed: Vector, alpha: float) -> None:
        """(14) and (15) if all bins are selected; (26) and (27) if only the noise bins are."""
        for k in range(bin_count):
            total = masked_power[k] + 2 * masked_power[k + 1] + masked_power[k + 2]
            weight = indicator[k] + 2 * indicator[k + 1] + indicator[k + 2]
            step_size = (1 - alpha) * min(weight, 1.0)
            smoothed[k] += step_size * (total / max(weight, 1.0) - smoothed[k])

    def update_minimum(minimum: Vector, subwindows: Matrix, smoothed: Vector, t: int) -> None:
        """Update the minimum over the current subwindow and the stored previous ones."""
        current = subwindows[t // SUBWINDOW_FRAMES % len(subwindows)]
        if t % SUBWINDOW_FRAMES == 0:
            for k in range(bin_count):
                current[k] = minimum[k] = np.inf
            for index in range(len(subwindows)):
                for k in range(bin_count):
                    minimum[k] = min(minimum[k], subwindows[index, k])
        for k in range(bin_count):
            current[k], minimum[k] = min(current[k], smoothed[k]), min(minimum[k], smoothed[k])

    if not first_frame:
        select_all_bins(initial_power)
        smooth_selected_bins(noise_average, 0.0)
        smooth_selected_bins(rough, 0.0)
        smooth_selected_bins(refined, 0.0)

    for t in range(frame_count):
        frame = power[t]
        select_all_bins(frame)
        smooth_selected_bins(rough, ALPHA_S)
        update_minimum(rough_minimum, minima[0], rough, first_frame + t)
        select_noise_bins()
        smooth_selected_bins(refined, ALPHA_S)
        update_minimum(refined_minimum, minima[1], refined, first_frame + t)

        for k in range(bin_count):
            noise[t, k] = BETA * noise_average[k]  # (12)
            posterior_snr[k] = frame[k] / (BETA * noise_average[k])  # (3)
        for k in range(bin_count):
            posterior = posterior_snr[k]
            prior = estimate_prior_snr(OUTPUT_ALPHA, output_speech_snr[k], posterior)
            speech_snr = estimate_speech_snr(prior, posterior)
            output_speech_snr[k] = speech_snr
            gains[t, k] = math.sqrt(min(speech_snr / posterior, 1.0))
        for k in range(bin_count):
            posterior, value, floor = posterior_snr[k], frame[k], B_MIN * refined_minimum[k]
            prior = estimate_prior_snr(ALPHA, tracker_speech_snr[k], posterior)
            q = min(max((GAMMA_1 - value / floor) / (GAMMA_1 - 1), 0.0), 1.0)  # (29)
            q = q if rough[k] < ZETA_0 * floor else 0.0
            absence_term = q * (1 + prior)
            presence_term = (1 - q) * approximate_exp(posterior * prior / (1 + prior))
            absence = absence_term / (absence_term + presence_term)  # (7)
            noise_average[k] += (1 - ALPHA_D) * absence * (value - noise_average[k])  # (10), (11)
            tracker_speech_snr[k] = estimate_speech_snr(prior, posterior)

"""The timing of the causal network, which the torch module and the ONNX runner share.

The network advances in steps of 20 ms, and each step completes two output frames. The audio is
preceded by `LEADING_SAMPLES` zeros, and the first `LEADING_FRAMES` outputs are discarded, so that
frame n describes sample n * `HOP_SAMPLES`.
"""

from typing import Any, TypeVar

SAMPLE_RATE = 16000
FRAME_RATE = 100
HOP_SAMPLES = SAMPLE_RATE // FRAME_RATE
FRAMES_PER_STEP = 2
STEP_SAMPLES = FRAMES_PER_STEP * HOP_SAMPLES
# A step ends 2.5 ms before each multiple of 20 ms. A 20 ms chunk therefore completes a step even
# after the resampler has withheld its last samples.
LEADING_SAMPLES = 40
LEADING_FRAMES = 4
# The delay of the first frame of a step. The second frame's is one hop less.
LOOKAHEAD_SAMPLES = LEADING_FRAMES * HOP_SAMPLES + STEP_SAMPLES - LEADING_SAMPLES

Count = TypeVar("Count", bound=Any)


def count_frames(sample_count: Count) -> Count:
    """Return the number of frames of `sample_count` samples, an integer or an array of them."""
    frame_count: Count = sample_count // HOP_SAMPLES + 1
    return frame_count


def count_trailing_samples(sample_count: int) -> int:
    """Return the number of zeros after `sample_count` samples that complete their last frame."""
    padded_count = sample_count - sample_count % STEP_SAMPLES + LOOKAHEAD_SAMPLES
    return padded_count - sample_count

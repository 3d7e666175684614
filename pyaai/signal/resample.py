"""Sample rate conversion, without delay."""

from collections.abc import Iterable, Iterator

import numpy as np

from pyaai.formats.audio import Audio
from pyaai.signal.framing import check_rate
from pyaai.utils.arrays import Vector


def resample(audio: Audio, rate: int) -> Audio:
    """Return `audio` at `rate` Hz."""
    if audio.rate == rate:
        return audio
    import soxr

    check_rate(audio.rate)
    return Audio(soxr.resample(audio.samples, audio.rate, rate), rate)


def count_resampled(audio: Audio, rate: int) -> int:
    """Return the number of samples in `resample(audio, rate)`, without resampling."""
    return int(len(audio.samples) * rate / audio.rate + 0.5)


def resample_blocks(blocks: Iterable[Vector], source_rate: int, rate: int) -> Iterator[Vector]:
    """Resample consecutive float32 `blocks` from `source_rate` to `rate` Hz, like `resample`."""
    if source_rate == rate:
        yield from blocks
        return
    import soxr

    check_rate(source_rate)
    stream = soxr.ResampleStream(source_rate, rate, num_channels=1)
    yield from map(stream.resample_chunk, blocks)
    yield stream.resample_chunk(np.zeros(0, np.float32), last=True)

"""Usage: wav2vec2_probe.py AUDIO PROBE.npy TRACK.csv"""

import sys
from typing import Any

import numpy as np
import soundfile
import torch
from transformers import Wav2Vec2Model

CHECKPOINT, LAYER = "facebook/wav2vec2-base-960h", 3
# Attention grows with the square of the length, and this is about the fastest.
CHUNK_SAMPLES, HOP = 10 * 16000, 320


@torch.inference_mode()
def compute_hidden_states(model: Any, samples: Any) -> Any:
    """Return a row every HOP samples, with a column of ones for the probe's bias."""
    samples = torch.from_numpy((samples - samples.mean()) / samples.std())
    rows = []
    for chunk in samples.split(CHUNK_SAMPLES):
        padded = torch.nn.functional.pad(chunk, (40, 360))[None]
        states = model(padded, output_hidden_states=True).hidden_states[LAYER]
        rows.append(states[0, : len(chunk) // HOP])
    return np.pad(torch.cat(rows).numpy(), ((0, 0), (0, 1)), constant_values=1)


if __name__ == "__main__":
    audio, _ = soundfile.read(sys.argv[1], dtype="float32")
    features = compute_hidden_states(Wav2Vec2Model.from_pretrained(CHECKPOINT), audio)
    np.savetxt(sys.argv[3], features @ np.load(sys.argv[2]), "%.3f", ",")

"""The lower layers of Whisper's encoder, for audio that is not padded to 30 s.

The class in transformers refuses such audio, and importing it takes as long as inverting two
minutes of speech. The submodules here have the names that they have in its weight files.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyaai.models.encoder.options import HOP

WINDOW_LENGTH = 400
DYNAMIC_RANGE_DECADES = 8


class Attention(nn.Module):
    def __init__(self, width: int, head_count: int) -> None:
        super().__init__()
        self.head_count = head_count
        self.k_proj = nn.Linear(width, width, bias=False)
        self.v_proj = nn.Linear(width, width)
        self.q_proj = nn.Linear(width, width)
        self.out_proj = nn.Linear(width, width)

    def forward(self, frames: Tensor) -> Tensor:
        queries, keys, values = (
            project(frames).unflatten(2, (self.head_count, -1)).transpose(1, 2)
            for project in (self.q_proj, self.k_proj, self.v_proj)
        )
        # For a few seconds of bfloat16 on a CPU, this is faster than torch's fused attention.
        attention_weights = (queries * queries.shape[3] ** -0.5 @ keys.mT).softmax(dim=3)
        return self.out_proj((attention_weights @ values).transpose(1, 2).flatten(2))


class Layer(nn.Module):
    def __init__(self, width: int, head_count: int, inner_width: int) -> None:
        super().__init__()
        self.self_attn_layer_norm = nn.LayerNorm(width)
        self.self_attn = Attention(width, head_count)
        self.final_layer_norm = nn.LayerNorm(width)
        self.fc1 = nn.Linear(width, inner_width)
        self.fc2 = nn.Linear(inner_width, width)

    def forward(self, frames: Tensor) -> Tensor:
        frames = frames + self.self_attn(self.self_attn_layer_norm(frames))
        return frames + self.fc2(functional.gelu(self.fc1(self.final_layer_norm(frames))))


class WhisperEncoder(nn.Module):
    """Turns (batch, mels, 2 * frames) into the first layer's input and each layer's output."""

    def __init__(self, config: Mapping[str, Any], depth: int) -> None:
        super().__init__()
        width = config["d_model"]
        sizes = width, config["encoder_attention_heads"], config["encoder_ffn_dim"]
        self.conv1 = nn.Conv1d(config["num_mel_bins"], width, 3, padding=1)
        self.conv2 = nn.Conv1d(width, width, 3, stride=2, padding=1)
        positions = torch.empty(config["max_source_positions"], width)
        self.embed_positions = nn.ParameterDict({"weight": positions})
        self.layers = nn.ModuleList(Layer(*sizes) for _ in range(depth))

    def forward(self, mels: Tensor) -> list[Tensor]:
        frames = functional.gelu(self.conv2(functional.gelu(self.conv1(mels)))).mT.contiguous()
        states = [frames + self.embed_positions["weight"][: frames.shape[1]]]
        for layer in self.layers:
            states.append(layer(states[-1]))
        return states


def compute_log_mel(samples: Tensor, filters: Tensor) -> Tensor:
    """Turn (batch, frames * HOP) `samples` into Whisper's input, by (mels, bins) `filters`."""
    with torch.autocast(samples.device.type, enabled=False):
        window = torch.hann_window(WINDOW_LENGTH, device=samples.device)
        spectra = torch.stft(samples, WINDOW_LENGTH, HOP // 2, window=window, return_complex=True)
        power = (spectra.real.square() + spectra.imag.square())[..., :-1]
        logs = (filters @ power).clamp(min=1e-10).log10()
        return logs.maximum(logs.amax(dim=(1, 2), keepdim=True) - DYNAMIC_RANGE_DECADES) / 4 + 1

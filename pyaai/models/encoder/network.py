"""The trained modules: low-rank adapters of the encoder, a temporal head, and linear outputs."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyaai.models.encoder.backbones import Backbone
from pyaai.models.encoder.options import HOP, HeadConfig

KERNEL_SIZE = 5


class Adapter(nn.Module):
    """LoRA: a frozen weight matrix W acts as W + scale · up · down, which starts equal to W."""

    def __init__(self, frozen: nn.Linear, rank: int, scale: float) -> None:
        super().__init__()
        self.scale = scale
        self.down = nn.Linear(frozen.in_features, rank, bias=False)
        self.up = nn.Linear(rank, frozen.out_features, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.up(self.scale * self.down(inputs))

    def attach(self, frozen: nn.Linear) -> None:
        """Add the update to the output of `frozen`, so that training needs no gradient of W."""
        frozen.register_forward_hook(lambda _, inputs, outputs: outputs + self(inputs[0]))

    @torch.no_grad()
    def merge(self, frozen: nn.Linear) -> None:
        """Add the update to the weights of `frozen`, after which it costs no time."""
        merged = frozen.weight.addmm(self.up.weight, self.down.weight, alpha=self.scale)
        frozen.weight = nn.Parameter(merged, requires_grad=False)


class Block(nn.Module):
    """A residual block: a dilated depthwise convolution, then a feed-forward network."""

    def __init__(self, width: int, dilation: int, dropout: float) -> None:
        super().__init__()
        padding = dilation * (KERNEL_SIZE // 2)
        self.filter = nn.Conv1d(width, width, KERNEL_SIZE, 1, padding, dilation, groups=width)
        self.mix = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.GELU(),
            nn.Dropout(dropout),
            nn.Linear(2 * width, width),
        )

    def forward(self, frames: Tensor) -> Tensor:
        with torch.autocast(frames.device.type, enabled=False):
            filtered = self.filter(frames.transpose(1, 2)).transpose(1, 2)
        return frames + self.mix(filtered)


class Head(nn.Module):
    """The adapters of `backbone`, and the temporal network that reads its layers."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, backbone: Backbone, config: HeadConfig) -> None:
        super().__init__()
        frozen = backbone.list_adaptable_layers(config.lora_from) if config.lora_rank else []
        adapters = [Adapter(layer, config.lora_rank, config.lora_scale) for layer in frozen]
        self.adapters = nn.ModuleList(adapters)
        self.adapted_layers = list(zip(adapters, frozen, strict=True))
        self.register_buffer("mean", torch.zeros(backbone.width))
        self.register_buffer("deviation", torch.ones(backbone.width))
        self.dropout = config.dropout
        self.project = nn.Linear(backbone.width, config.width)
        self.blocks = nn.ModuleList(
            Block(config.width, dilation, config.dropout) for dilation in config.dilations
        )
        self.attention = nn.Linear(config.width, 1)
        nn.init.zeros_(self.attention.weight)
        self.context = nn.Sequential(
            nn.Linear(backbone.width, config.width),
            nn.GELU(),
            nn.Dropout(config.dropout),
            nn.Linear(config.width, config.width),
        )

    def fit_input_statistics(self, hidden: Tensor) -> None:
        """Set the input normalization from (batch, frames, backbone width) hidden states."""
        deviation, self.mean = torch.std_mean(hidden.float(), dim=(0, 1))
        self.deviation = deviation.clamp(min=1e-4)

    def forward(self, hidden: Tensor, mask: Tensor | None = None) -> Tensor:
        """Turn (batch, frames, backbone width) into float32 (batch, frames, width) features.

        `mask` is (batch, frames), false on padding.
        """
        # Dropout is per example, since neighbouring frames would make up for a per-frame one.
        kept = functional.dropout(torch.ones_like(hidden[:, :1]), self.dropout, self.training)
        inputs = (hidden - self.mean) * (kept / self.deviation)
        frames = self.project(inputs).float()
        for block in self.blocks:
            frames = block(frames if mask is None else frames * mask[..., None])
        # Posture drifts between utterances and affects the whole voice, so every frame gets a
        # summary of the window. Attention pooling lets the summary ignore pauses.
        scores = self.attention(frames).float()
        if mask is not None:
            scores = scores.masked_fill(~mask[..., None], -torch.inf)
        return frames + self.context(scores.softmax(dim=1).transpose(1, 2) @ inputs)


class FeatureNetwork(nn.Module):
    """A backbone and, except in a linear probe, a head."""

    def __init__(self, backbone: Backbone, head: Head | None) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head

    def forward(self, samples: Tensor, mask: Tensor | None = None) -> Tensor:
        """Turn (batch, frames * HOP) samples into float32 (batch, frames, width) features."""
        hidden = self.backbone(samples, mask)
        return (self.head(hidden, mask) if self.head else hidden).float()

    def forward_windows(self, windows: Sequence[Tensor]) -> list[Tensor]:
        """Return (frames, width) features for each (frames * HOP,) window, batched if possible."""
        if len(windows) == 1 or not self.backbone.supports_padding:
            return [self(window[None])[0] for window in windows]
        samples = nn.utils.rnn.pad_sequence(list(windows), batch_first=True)
        frame_counts = [len(window) // HOP for window in windows]
        mask = torch.arange(max(frame_counts)) < torch.tensor(frame_counts)[:, None]
        features = self(samples, mask.to(samples.device))
        return [row[:count] for row, count in zip(features, frame_counts, strict=True)]


class OutputLayers(nn.Module):
    """A linear bottleneck, a speaker-independent output, and each speaker's difference from it."""

    def __init__(self, config: HeadConfig, speaker_count: int, channel_count: int) -> None:
        super().__init__()
        self.bottleneck = nn.Linear(config.width, config.bottleneck)
        self.independent = nn.Linear(config.bottleneck, channel_count)
        self.differences = nn.Parameter(
            torch.zeros(speaker_count, config.bottleneck, channel_count)
        )
        self.offsets = nn.Parameter(torch.zeros(speaker_count, 1, channel_count))
        self.log_std = nn.Linear(config.width, channel_count)
        nn.init.zeros_(self.log_std.weight)

    def forward(self, features: Tensor, speaker_indices: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return speaker-specific positions, speaker-independent ones, and log deviations.

        All are (batch, frames, channels), in units of each speaker's standard deviation.
        """
        with torch.autocast(features.device.type, enabled=False):
            bottleneck = self.bottleneck(features)
            independent = self.independent(bottleneck)
            difference = bottleneck @ self.differences[speaker_indices]
            specific = independent + difference + self.offsets[speaker_indices]
            return specific, independent, self.log_std(features.detach())

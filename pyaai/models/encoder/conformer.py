"""The lower layers of w2v-BERT 2.0, a conformer on mel filterbank features.

The class in transformers is slow to import and to run on a CPU. The submodules here have the names
that they have in its weight files.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class FeedForward(nn.Module):
    def __init__(self, width: int, inner_width: int) -> None:
        super().__init__()
        self.intermediate_dense = nn.Linear(width, inner_width)
        self.output_dense = nn.Linear(inner_width, width)

    def forward(self, frames: Tensor) -> Tensor:
        return self.output_dense(functional.silu(self.intermediate_dense(frames)))


class Attention(nn.Module):
    """Self-attention in which each key includes an embedding of its distance from the query."""

    def __init__(self, width: int, head_count: int, distance_count: int) -> None:
        super().__init__()
        self.head_count = head_count
        self.linear_q = nn.Linear(width, width)
        self.linear_k = nn.Linear(width, width)
        self.linear_v = nn.Linear(width, width)
        self.linear_out = nn.Linear(width, width)
        table = torch.empty(distance_count, width // head_count)
        self.distance_embedding = nn.ParameterDict({"weight": table})

    def forward(self, frames: Tensor, distances: Tensor, mask: Tensor | None) -> Tensor:
        queries, keys, values = (
            project(frames).unflatten(2, (self.head_count, -1)).transpose(1, 2)
            for project in (self.linear_q, self.linear_k, self.linear_v)
        )
        queries = queries * queries.shape[3] ** -0.5
        scores = queries @ keys.mT
        distance_scores = queries @ self.distance_embedding["weight"].T
        scores = scores + distance_scores.gather(3, distances.expand_as(scores))
        if mask is not None:
            scores = scores.masked_fill(~mask[:, None, None], -torch.inf)
        return self.linear_out((scores.softmax(dim=3) @ values).transpose(1, 2).flatten(2))


class Convolution(nn.Module):
    """A gated linear unit followed by a causal depthwise convolution."""

    def __init__(self, width: int, kernel_size: int) -> None:
        super().__init__()
        self.layer_norm = nn.LayerNorm(width)
        self.pointwise_conv1 = nn.Linear(width, 2 * width, bias=False)
        self.depthwise_conv = nn.ParameterDict({"weight": torch.empty(width, 1, kernel_size)})
        self.depthwise_layer_norm = nn.LayerNorm(width)
        self.pointwise_conv2 = nn.Linear(width, width, bias=False)

    def forward(self, frames: Tensor) -> Tensor:
        kernel = self.depthwise_conv["weight"]
        gated = functional.glu(self.pointwise_conv1(self.layer_norm(frames)))
        padded = functional.pad(gated, (0, 0, kernel.shape[2] - 1, 0))
        # As a channels-last image, the input is convolved without a copy to transpose it.
        image = functional.conv2d(padded.mT[..., None], kernel[..., None], groups=len(kernel))
        return self.pointwise_conv2(functional.silu(self.depthwise_layer_norm(image[..., 0].mT)))


class Layer(nn.Module):
    def __init__(self, config: Mapping[str, Any], distance_count: int) -> None:
        super().__init__()
        width, inner_width = config["hidden_size"], config["intermediate_size"]
        self.ffn1_layer_norm = nn.LayerNorm(width)
        self.ffn1 = FeedForward(width, inner_width)
        self.self_attn_layer_norm = nn.LayerNorm(width)
        self.self_attn = Attention(width, config["num_attention_heads"], distance_count)
        self.conv_module = Convolution(width, config["conv_depthwise_kernel_size"])
        self.ffn2_layer_norm = nn.LayerNorm(width)
        self.ffn2 = FeedForward(width, inner_width)
        self.final_layer_norm = nn.LayerNorm(width)

    def forward(self, frames: Tensor, distances: Tensor, mask: Tensor | None) -> Tensor:
        frames = frames.add(self.ffn1(self.ffn1_layer_norm(frames)), alpha=0.5)
        frames = frames + self.self_attn(self.self_attn_layer_norm(frames), distances, mask)
        frames = frames + self.conv_module(frames)
        frames = frames.add(self.ffn2(self.ffn2_layer_norm(frames)), alpha=0.5)
        return self.final_layer_norm(frames)


class Conformer(nn.Module):
    """The feature projection and the first `depth` layers."""

    def __init__(self, config: Mapping[str, Any], depth: int) -> None:
        super().__init__()
        input_width, width = config["feature_projection_input_dim"], config["hidden_size"]
        self.max_left = config["left_max_position_embeddings"]
        self.max_right = config["right_max_position_embeddings"]
        self.feature_projection = nn.ModuleDict(
            {"layer_norm": nn.LayerNorm(input_width), "projection": nn.Linear(input_width, width)}
        )
        distance_count = self.max_left + 1 + self.max_right
        self.layers = nn.ModuleList(Layer(config, distance_count) for _ in range(depth))

    def forward(self, features: Tensor, mask: Tensor | None) -> list[Tensor]:
        """Return the first layer's input and each layer's output, all (batch, frames, width).

        `features` is (batch, frames, 160), and `mask` is (batch, frames), false on padding.
        """
        normalize, project = self.feature_projection.values()
        positions = torch.arange(features.shape[1], device=features.device)
        distances = (positions - positions[:, None]).clamp(-self.max_left, self.max_right)
        states = [project(normalize(features)).float()]
        for layer in self.layers:
            states.append(layer(states[-1], distances + self.max_left, mask))
        return states

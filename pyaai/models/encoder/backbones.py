"""Pretrained speech encoders behind one interface: samples in, hidden layers out."""

import math
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn import functional

from pyaai.errors import InputError, error_context
from pyaai.models.encoder.conformer import Conformer
from pyaai.models.encoder.conformer_frontend import ConformerFrontend
from pyaai.models.encoder.options import HOP, SAMPLE_RATE
from pyaai.models.encoder.pretrained import PretrainedModelSpec
from pyaai.models.encoder.weight_files import list_weight_files, read_json
from pyaai.models.encoder.whisper import WINDOW_LENGTH, WhisperEncoder, compute_log_mel
from pyaai.training.trainer import make_autocast_context


class Backbone(nn.Module):
    """The frozen lower part of an encoder, up to the last layer that is read."""

    supports_padding = False

    def __init__(self, blocks: nn.ModuleList, layers: Sequence[int], hidden_size: int) -> None:
        super().__init__()
        self.blocks = blocks
        self.layers = layers
        self.width = hidden_size * len(layers)

    def forward(self, samples: Tensor, mask: Tensor | None = None) -> Tensor:
        """Turn (batch, frames * HOP) samples into (batch, frames, width) concatenated layers.

        `mask` is (batch, frames), false on padding, and requires `supports_padding`.
        """
        states = self.compute_hidden_states(samples, mask)
        return torch.cat([states[layer] for layer in self.layers], dim=2)

    def compute_hidden_states(self, samples: Tensor, mask: Tensor | None) -> Sequence[Tensor]:
        """Return the input of the first block, then the output of each block."""
        raise NotImplementedError

    def list_adaptable_layers(self, lowest_layer: int) -> list[nn.Linear]:
        """List the linear layers that get an adapter, from block `lowest_layer` (1-based) up."""
        return [
            module
            for block in self.blocks[lowest_layer - 1 :]
            for name, module in block.named_modules()
            if isinstance(module, nn.Linear) and self._is_adaptable(name)
        ]

    def prepare_for_device(self, device: torch.device) -> None:
        """Move to `device`, and cast the linear layers once if autocast uses bfloat16 there."""
        self.to(device)
        with make_autocast_context(device):
            dtype = torch.bfloat16 if torch.is_autocast_enabled(device.type) else torch.float32
        for module in self.modules():
            if isinstance(module, nn.Linear):
                module.to(dtype)

    def _is_adaptable(self, name: str) -> bool:
        return not name.endswith(("k_proj", "linear_k"))


class Whisper(Backbone):
    filters: Tensor

    def __init__(self, directory: Path, layers: Sequence[int]) -> None:
        from transformers.audio_utils import mel_filter_bank

        config = read_json(directory / "config.json")
        with torch.device("meta"):
            encoder = WhisperEncoder(config, max(layers))
        _load_weights(encoder, directory, r"(model\.)?encoder\.")
        super().__init__(encoder.layers, layers, config["d_model"])
        self.encoder = encoder
        sizes = WINDOW_LENGTH // 2 + 1, config["num_mel_bins"]
        filters = mel_filter_bank(*sizes, 0, SAMPLE_RATE / 2, SAMPLE_RATE, "slaney", "slaney")
        self.register_buffer("filters", torch.tensor(filters.T, dtype=torch.float32))

    def compute_hidden_states(self, samples: Tensor, mask: Tensor | None) -> Sequence[Tensor]:
        return self.encoder(compute_log_mel(samples, self.filters))


class Wav2Vec2Bert(Backbone):
    supports_padding = True

    def __init__(self, directory: Path, layers: Sequence[int]) -> None:
        config = read_json(directory / "config.json")
        variant = config["position_embeddings_type"], config["hidden_act"]
        if variant != ("relative_key", "swish"):
            raise InputError(
                f"position_embeddings_type and hidden_act are {variant}, but only w2v-BERT 2.0's "
                "relative_key and swish are supported"
            )
        with torch.device("meta"):
            encoder = Conformer(config, max(layers))
        _load_weights(encoder, directory, r"(wav2vec2_bert\.)?(encoder\.)?")
        super().__init__(encoder.layers, layers, config["hidden_size"])
        self.frontend = ConformerFrontend()
        self.encoder = encoder

    def compute_hidden_states(self, samples: Tensor, mask: Tensor | None) -> Sequence[Tensor]:
        return self.encoder(self.frontend(samples, mask), mask)


class Wav2Vec2(Backbone):
    """wav2vec 2.0 or HuBERT."""

    def __init__(self, directory: Path, layers: Sequence[int]) -> None:
        model = _load_transformers_model(directory, max(layers))
        config = model.config
        super().__init__(model.encoder.layers, layers, config.hidden_size)
        if (stride := math.prod(config.conv_stride)) != HOP:
            raise InputError(f"the encoder's frames are {stride} samples apart; expected {HOP}")
        if config.do_stable_layer_norm:
            # This normalization follows the model's last layer, which has been removed.
            model.encoder.layer_norm = nn.Identity()
        self.model = model
        self.padding = sum(
            (kernel_size - 1) * math.prod(config.conv_stride[:depth])
            for depth, kernel_size in enumerate(config.conv_kernel)
        )
        path = directory / "preprocessor_config.json"
        self.normalizes_input = not path.exists() or read_json(path).get("do_normalize", True)

    def compute_hidden_states(self, samples: Tensor, mask: Tensor | None) -> Sequence[Tensor]:
        if self.normalizes_input:
            samples = functional.layer_norm(samples, samples.shape[1:], eps=1e-7)
        # Centre frame n on sample n * HOP.
        padded = functional.pad(samples, (self.padding // 2, self.padding - self.padding // 2))
        return self.model(padded, output_hidden_states=True).hidden_states


class WavLm(Wav2Vec2):
    def _is_adaptable(self, name: str) -> bool:
        # Its attention reads the weights without calling their modules, which adapters hook.
        return name.startswith("feed_forward")


FAMILIES: dict[str, type[Whisper | Wav2Vec2Bert | Wav2Vec2]] = {
    "whisper": Whisper,
    "wav2vec2": Wav2Vec2,
    "wav2vec2-bert": Wav2Vec2Bert,
    "hubert": Wav2Vec2,
    "wavlm": WavLm,
}


def load_backbone(pretrained: PretrainedModelSpec, layers: Sequence[int]) -> Backbone:
    """Load the blocks of `pretrained` that `layers` (1-based) need: frozen, float32, on the CPU."""
    directory = pretrained.get_directory(max(layers))
    with error_context(pretrained.name):
        config = read_json(directory / "config.json")
        if (family := config.get("model_type")) not in FAMILIES:
            raise InputError(f"the encoder is a {family} model; use one of {', '.join(FAMILIES)}")
        depth = config["encoder_layers" if family == "whisper" else "num_hidden_layers"]
        if max(layers) > depth:
            raise InputError(
                f"the encoder has {depth} layers, so --layers cannot include {max(layers)}"
            )
        try:
            return FAMILIES[family](directory, layers).requires_grad_(False).eval()
        except (SafetensorError, RuntimeError, KeyError) as error:
            cause = " ".join(str(error).split())[:200]
            raise InputError(
                f"the encoder's weights are damaged or do not match config.json ({cause})"
            ) from None


def _load_transformers_model(directory: Path, depth: int) -> Any:
    from transformers import AutoModel, logging

    # Otherwise transformers lists every weight of the layers that are omitted on purpose.
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    model, loading_info = AutoModel.from_pretrained(
        directory,
        dtype=torch.float32,
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
        num_hidden_layers=depth,
        mask_time_prob=0,
        mask_feature_prob=0,
    )
    _check_no_missing_weights(loading_info["missing_keys"])
    return model


def _load_weights(encoder: nn.Module, directory: Path, prefix: str) -> None:
    """Load `encoder` from the tensors whose names follow the regular expression `prefix`."""
    names, weights = encoder.state_dict().keys(), {}
    for path in list_weight_files(directory):
        with safe_open(path, "pt") as file:
            for key in file.keys():  # noqa: SIM118
                if (match := re.match(prefix, key)) and (name := key[match.end() :]) in names:
                    # Convolutions with a kernel size of 1 run as linear layers.
                    weights[name] = file.get_tensor(key).float().squeeze(-1)
    result = encoder.load_state_dict(weights, strict=False, assign=True)
    _check_no_missing_weights(result.missing_keys)


def _check_no_missing_weights(missing_keys: Collection[str]) -> None:
    if missing_keys:
        raise InputError(
            f"the files lack {len(missing_keys)} of the encoder's weights, such as "
            f"{min(missing_keys)}"
        )

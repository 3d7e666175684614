import json
import shutil

import numpy as np
import pytest
import torch

from pyaai.errors import InputError
from pyaai.models.encoder.backbones import load_backbone
from pyaai.models.encoder.conformer_frontend import ConformerFrontend
from pyaai.models.encoder.network import FeatureNetwork, Head
from pyaai.models.encoder.options import HOP, HeadConfig
from pyaai.models.encoder.pretrained import PretrainedModelSpec

transformers = pytest.importorskip("transformers")

FAMILIES = ["whisper", "wav2vec2", "wav2vec2-stable", "hubert", "wavlm", "wav2vec2-bert"]


def make_noise(frame_count):
    return 0.05 * torch.randn(1, frame_count * HOP, generator=torch.Generator().manual_seed(0))


def load_from_directory(directory, layers):
    return load_backbone(PretrainedModelSpec.pin(str(directory), "main"), layers)


def compute_conformer_input(samples):
    return ConformerFrontend()(torch.from_numpy(samples)[None])[0].numpy()


def test_whisper_equals_the_full_model_behind_its_own_feature_extractor(tiny_encoder):
    directory, samples = tiny_encoder("whisper"), make_noise(1500)
    samples[:, 20000:90000] = 0
    mels = transformers.WhisperFeatureExtractor()(samples[0].numpy(), sampling_rate=16000)
    encoder = transformers.WhisperModel.from_pretrained(directory).encoder
    states = encoder(torch.tensor(np.array(mels.input_features)), output_hidden_states=True)
    expected = torch.cat(states.hidden_states[1:3], dim=2)
    actual = load_from_directory(directory, (1, 2))(samples)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", FAMILIES[1:-1])
def test_a_truncated_model_equals_the_full_one_with_frames_centred(tiny_encoder, family):
    directory, samples = tiny_encoder(family), make_noise(40)
    scaled = transformers.Wav2Vec2FeatureExtractor()(samples[0].numpy(), sampling_rate=16000)
    # The receptive field is 400 samples.
    padded = torch.tensor(np.pad(scaled.input_values[0], (199, 200)))[None]
    full = transformers.AutoModel.from_pretrained(directory)(padded, output_hidden_states=True)
    actual = load_from_directory(directory, (2,))(samples)
    assert actual.shape == (1, 40, 32)
    torch.testing.assert_close(actual, full.hidden_states[2], atol=1e-4, rtol=0)


def test_the_conformer_equals_the_full_model(tiny_encoder):
    directory, samples = tiny_encoder("wav2vec2-bert"), make_noise(90)
    full = transformers.AutoModel.from_pretrained(directory)
    states = full(ConformerFrontend()(samples), output_hidden_states=True).hidden_states
    actual = load_from_directory(directory, (1, 2))(samples)
    torch.testing.assert_close(actual, torch.cat(states[1:3], dim=2), atol=1e-4, rtol=0)


def test_the_conformer_input_equals_its_feature_extractor_and_ignores_silence():
    samples = make_noise(60)[0].numpy() * np.linspace(1, 10, 60 * HOP, dtype="f")
    extractor = transformers.SeamlessM4TFeatureExtractor()
    expected = extractor(np.pad(samples, (280, 0))[:-40], sampling_rate=16000).input_features[0]
    np.testing.assert_allclose(compute_conformer_input(samples), expected, atol=0.1)
    short, long = (compute_conformer_input(np.pad(samples, (0, n * HOP))) for n in (5, 100))
    np.testing.assert_allclose(short, long[: len(short)], atol=1e-4)


def test_a_loud_click_does_not_change_the_conformer_input_elsewhere():
    clean = np.pad(make_noise(60)[0].numpy(), (0, 40 * HOP))
    with_click = clean.copy()
    with_click[80 * HOP : 81 * HOP] = 300 * clean[:HOP]
    actual, expected = (compute_conformer_input(x)[:60] for x in (with_click, clean))
    np.testing.assert_allclose(actual, expected, atol=0.1)


def test_a_padded_batch_equals_its_windows_one_at_a_time(tiny_encoder):
    backbone = load_from_directory(tiny_encoder("wav2vec2-bert"), (1, 2))
    network = FeatureNetwork(backbone, Head(backbone, HeadConfig(lora_rank=0))).eval()
    torch.nn.init.normal_(network.head.attention.weight)
    windows = [make_noise(n)[0] * torch.linspace(1, 5, n * HOP) for n in (70, 1, 23)]
    for window, actual in zip(windows, network.forward_windows(windows), strict=True):
        torch.testing.assert_close(actual, network(window[None])[0], atol=1e-3, rtol=0)


@pytest.mark.parametrize("family", FAMILIES)
def test_merged_adapters_equal_attached_ones(tiny_encoder, family):
    samples, config = make_noise(30), HeadConfig(lora_from=2, lora_rank=2)
    attached, merged = (load_from_directory(tiny_encoder(family), (1, 2)) for _ in range(2))
    frozen_output = attached(samples)
    trained_head, loaded_head = Head(attached, config), Head(merged, config)
    for adapter, layer in trained_head.adapted_layers:
        torch.nn.init.normal_(adapter.up.weight)
        adapter.attach(layer)
    loaded_head.load_state_dict(trained_head.state_dict())
    for adapter, layer in loaded_head.adapted_layers:
        adapter.merge(layer)

    torch.testing.assert_close(merged(samples), attached(samples), atol=1e-4, rtol=0)
    change = (merged(samples) - frozen_output).abs()
    assert change[..., :32].max() == 0
    assert change[..., 32:].max() > 0.01


def test_unusable_encoders_are_explained(tiny_encoder, tmp_path):
    with pytest.raises(InputError, match="has 3 layers"):
        load_from_directory(tiny_encoder("whisper"), (4,))

    directory = shutil.copytree(tiny_encoder("whisper"), tmp_path / "encoder")
    shutil.copy(tiny_encoder("hubert") / "model.safetensors", directory)
    with pytest.raises(InputError, match=r"lack .* of the encoder's weights"):
        load_from_directory(directory, (1,))
    (directory / "model.safetensors").write_bytes(b"truncated")
    with pytest.raises(InputError, match="weights are damaged"):
        load_from_directory(directory, (1,))
    (directory / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(InputError, match="is a bert model"):
        load_from_directory(directory, (1,))

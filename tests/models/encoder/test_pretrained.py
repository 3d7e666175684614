import importlib.util
import shutil
from types import SimpleNamespace

import pytest
import torch

from pyaai.errors import InputError
from pyaai.models.encoder.backbones import load_backbone
from pyaai.models.encoder.pretrained import PretrainedModelSpec

transformers = pytest.importorskip("transformers")
hub = pytest.importorskip("huggingface_hub")

COMMIT = "0123abcd"


@pytest.fixture
def directory(tmp_path):
    path = tmp_path / COMMIT
    path.mkdir()
    (path / "config.json").write_text("{}")
    (path / "model.safetensors").write_bytes(b"weights")
    return path


@pytest.fixture
def opened_files(directory, tmp_path, monkeypatch):
    """Serve `directory` as the hub's only repository, and list the weight files that are read."""
    names = []

    def download(name, file_name, revision):
        if not (directory / file_name).exists():
            raise hub.errors.RemoteEntryNotFoundError.__new__(hub.errors.RemoteEntryNotFoundError)
        return str(directory / file_name)

    def open_file(path, mode, cache_type):
        names.append(path.rpartition("/")[2])
        return (directory / names[-1]).open(mode)

    def get_assets_path(*parts):
        (path := tmp_path.joinpath("assets", *parts)).mkdir(parents=True, exist_ok=True)
        return path

    file_system = SimpleNamespace(
        open=open_file, exists=lambda path: (directory / path.rpartition("/")[2]).exists()
    )
    monkeypatch.setattr(hub, "hf_hub_download", download)
    monkeypatch.setattr(hub, "HfFileSystem", lambda: file_system)
    monkeypatch.setattr(hub, "cached_assets_path", get_assets_path)
    return names


def test_a_directory_is_pinned_by_its_weights_and_may_move(directory, tmp_path, monkeypatch):
    spec = PretrainedModelSpec.pin(str(directory), "main")
    assert spec.get_directory(1) == directory

    moved = directory.rename(tmp_path / "moved")
    with pytest.raises(InputError, match="PYAAI_ENCODER_DIR"):
        spec.get_directory(1)
    monkeypatch.setenv("PYAAI_ENCODER_DIR", str(moved))
    assert spec.get_directory(1) == moved
    (moved / "model.safetensors").write_bytes(b"other weights")
    with pytest.raises(InputError, match="no longer holds"):
        spec.get_directory(1)


@pytest.mark.parametrize("family", ["whisper", "wav2vec2-bert", "wavlm"])
def test_only_the_used_layers_of_the_indexed_shards_are_downloaded(
    directory, opened_files, tiny_encoder, family
):
    shutil.rmtree(directory)
    model = transformers.AutoModel.from_pretrained(tiny_encoder(family))
    model.save_pretrained(directory, max_shard_size="60KB")
    (directory / "model.fp32-00001-of-00001.safetensors").write_bytes(b"not in the index")

    spec = PretrainedModelSpec.pin("owner/name", "main")
    assert spec == PretrainedModelSpec("owner/name", COMMIT)
    samples = torch.randn(1, 3200)
    expected = load_backbone(PretrainedModelSpec.pin(str(tiny_encoder(family)), ""), (1,))(samples)
    torch.testing.assert_close(load_backbone(spec, (1,))(samples), expected)
    assert len(set(opened_files)) > 1
    assert not any("fp32" in name for name in opened_files)
    paths = (path / "model.safetensors" for path in (spec.get_directory(1), tiny_encoder(family)))
    downloaded_size, full_size = (path.stat().st_size for path in paths)
    assert downloaded_size < 0.7 * full_size

    opened_files.clear()
    load_backbone(spec, (1,))
    assert not opened_files


def test_the_download_error_mentions_hf_home(opened_files, monkeypatch):
    def download(*_, **__):
        raise ConnectionError("no route\nand a page of detail")

    monkeypatch.setattr(hub, "hf_hub_download", download)
    with pytest.raises(InputError, match=r"owner/name: cannot download .*\(no route\).*HF_HOME"):
        PretrainedModelSpec("owner/name", COMMIT).get_directory(1)


def test_the_error_names_the_missing_extra(directory, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pyaai\[encoder\]"):
        PretrainedModelSpec.pin(str(directory), "main")


def test_pickled_weights_are_refused(directory, opened_files):
    (directory / "model.safetensors").rename(directory / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"pickled weights are never read.*save_pretrained"):
        PretrainedModelSpec.pin(str(directory), "main")
    with pytest.raises(InputError, match=r"pickled weights are never read.*refs/pr"):
        PretrainedModelSpec.pin("owner/name", "main").get_directory(1)

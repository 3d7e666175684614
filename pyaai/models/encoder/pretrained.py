"""Identifying a pretrained encoder, so that a model later runs on exactly the same weights."""

import hashlib
import importlib.util
import os
from dataclasses import dataclass
from pathlib import Path

from pyaai.errors import InputError, error_context
from pyaai.models.encoder.weight_files import list_weight_files

DIRECTORY_VARIABLE = "PYAAI_ENCODER_DIR"


@dataclass(frozen=True)
class PretrainedModelSpec:
    """A hub name and a commit, or an absolute directory and the SHA-256 of its weights."""

    name: str
    revision: str

    @classmethod
    def pin(cls, name: str, revision: str) -> "PretrainedModelSpec":
        """Record what the directory `name`, or the hub's `name` at `revision`, holds now."""
        require_encoder_extra()
        with error_context(name):
            if os.path.exists(name) or name.startswith(("/", ".", "~")) or name.count("/") > 1:
                list_weight_files(Path(name))
                return cls(os.path.abspath(name), _hash_weights(Path(name)))
            from pyaai.models.encoder.download import resolve_revision

            return cls(name, resolve_revision(name, revision))

    def get_directory(self, depth: int) -> Path:
        """Return a directory with at least the first `depth` layers, downloading them if needed."""
        require_encoder_extra()
        if not os.path.isabs(self.name):
            from pyaai.models.encoder.download import fetch_encoder

            with error_context(self.name):
                return fetch_encoder(self.name, self.revision, depth)
        directory = Path(os.environ.get(DIRECTORY_VARIABLE, self.name))
        if not (directory / "config.json").is_file() or _hash_weights(directory) != self.revision:
            raise InputError(
                f"{directory}: the directory no longer holds the encoder that the model was "
                f"trained on; restore it, or set {DIRECTORY_VARIABLE} to a copy"
            )
        return directory


def require_encoder_extra() -> None:
    """Raise `InputError` unless the packages of the extra `encoder` are installed."""
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        raise InputError("pretrained encoders need an extra: pip install 'pyaai[encoder]'")


def _hash_weights(directory: Path) -> str:
    # Model files store this digest, so the set of files that it covers cannot change.
    digest = hashlib.sha256()
    for path in sorted(directory.glob("model*.safetensors")):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()

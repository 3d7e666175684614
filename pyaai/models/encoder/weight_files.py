"""The files of a pretrained encoder's directory, in the layout of transformers."""

import json
from pathlib import Path
from typing import Any

from pyaai.errors import InputError

# The other weight formats are pickles, which can run code.
WEIGHTS_NAME = "model.safetensors"
INDEX_NAME = "model.safetensors.index.json"
CONFIG_NAMES = ("config.json", "preprocessor_config.json")
NO_SAFETENSORS_MESSAGE = (
    f"the encoder has no {WEIGHTS_NAME}, and pickled weights are never read; give a --revision "
    "that has one, such as refs/pr/N of the hub's automatic conversion, or a directory written by "
    "transformers' save_pretrained"
)


def read_json(path: Path) -> dict[str, Any]:
    """Read the JSON object in `path`."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path.name} is damaged ({error})") from None


def list_shard_names(index_path: Path) -> list[str]:
    """Return the names of the weight files that the index in `index_path` refers to."""
    return sorted(set(read_json(index_path).get("weight_map", {}).values()))


def list_weight_files(directory: Path) -> list[Path]:
    """Return the single weight file of `directory`, or else the shards of its index."""
    if not (directory / "config.json").is_file():
        raise InputError("the path is not an encoder's directory: it has no config.json")
    if (directory / WEIGHTS_NAME).is_file():
        return [directory / WEIGHTS_NAME]
    if not (directory / INDEX_NAME).is_file():
        raise InputError(NO_SAFETENSORS_MESSAGE)
    paths = [directory / name for name in list_shard_names(directory / INDEX_NAME)]
    if missing := [path.name for path in paths if not path.is_file()]:
        raise InputError(f"{INDEX_NAME} lists {missing[0]}, which is missing")
    return paths

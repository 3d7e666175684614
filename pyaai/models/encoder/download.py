"""Downloading the lower layers of a pretrained encoder from the Hugging Face hub.

Only the byte ranges of the tensors that are used are requested: 0.6 of w2v-BERT 2.0's 2.3 GB.
"""

import json
import re
import shutil
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import huggingface_hub as hub
from huggingface_hub.errors import RemoteEntryNotFoundError
from tqdm import tqdm

from pyaai.errors import InputError
from pyaai.models.encoder.weight_files import (
    CONFIG_NAMES,
    INDEX_NAME,
    NO_SAFETENSORS_MESSAGE,
    WEIGHTS_NAME,
    list_shard_names,
    list_weight_files,
)
from pyaai.utils.files import atomic_output

CHUNK_BYTES = 2**24


def resolve_revision(name: str, revision: str) -> str:
    """Return the commit that the branch, tag or commit `revision` of repository `name` means."""
    with _translate_errors(revision):
        return Path(hub.hf_hub_download(name, "config.json", revision=revision)).parent.name


def fetch_encoder(name: str, commit: str, depth: int) -> Path:
    """Return a directory with the first `depth` layers of repository `name` at `commit`.

    A complete copy in the hub's cache is used as it is. Otherwise the layers are downloaded once,
    into the hub's cache of assets.
    """
    if isinstance(config := hub.try_to_load_from_cache(name, "config.json", revision=commit), str):
        with suppress(InputError):
            return list_weight_files(Path(config).parent)[0].parent
    with _translate_errors(commit):
        directory = hub.cached_assets_path("pyaai", name, f"{commit}-{depth}-layers")
        if not (directory / WEIGHTS_NAME).is_file():
            for config_name in CONFIG_NAMES:
                if path := _download_if_present(name, commit, config_name):
                    with path.open("rb") as source, atomic_output(directory / config_name) as file:
                        shutil.copyfileobj(source, file)
            with atomic_output(directory / WEIGHTS_NAME) as file:
                _download_layers(name, commit, depth, file)
    return directory


def _download_layers(name: str, commit: str, depth: int, output: BinaryIO) -> None:
    """Write a safetensors file with those tensors of all shards that `depth` layers need."""
    file_system = hub.HfFileSystem()
    root = f"{name}@{commit}"
    if file_system.exists(f"{root}/{WEIGHTS_NAME}"):
        shard_names = [WEIGHTS_NAME]
    elif index_path := _download_if_present(name, commit, INDEX_NAME):
        shard_names = list_shard_names(index_path)
    else:
        raise InputError(NO_SAFETENSORS_MESSAGE)

    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    byte_ranges: list[tuple[str, int, int]] = []
    size = 0
    for path in (f"{root}/{shard_name}" for shard_name in shard_names):
        (header_size,) = struct.unpack("<Q", _read_range(file_system, path, 0, 8))
        tensors = json.loads(_read_range(file_system, path, 8, 8 + header_size))
        keys = [key for key in tensors if is_used(key, depth)]
        for key in sorted(keys, key=lambda key: tensors[key]["data_offsets"]):
            start, stop = (8 + header_size + offset for offset in tensors[key]["data_offsets"])
            header[key] = tensors[key] | {"data_offsets": [size, size + stop - start]}
            size += stop - start
            if byte_ranges and byte_ranges[-1][::2] == (path, start):
                start = byte_ranges.pop()[1]
            byte_ranges.append((path, start, stop))

    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    output.write(struct.pack("<Q", len(text)) + text)
    with tqdm(desc=f"downloading {name}", total=size, unit="B", unit_scale=True) as progress_bar:
        for path, start, stop in byte_ranges:
            for offset in range(start, stop, CHUNK_BYTES):
                chunk = _read_range(file_system, path, offset, min(offset + CHUNK_BYTES, stop))
                progress_bar.update(output.write(chunk))


def is_used(tensor_name: str, depth: int) -> bool:
    """Tell whether the first `depth` encoder layers may need the tensor `tensor_name`."""
    if re.search(r"__metadata__|(^|\.)(decoder|proj_out|lm_head)\.", tensor_name):
        return False
    layer = re.search(r"encoder\.layers\.(\d+)\.", tensor_name)
    return not layer or int(layer[1]) < depth


def _read_range(file_system: Any, path: str, start: int, stop: int) -> bytes:
    with file_system.open(path, "rb", cache_type="none") as file:
        file.seek(start)
        content: bytes = file.read(stop - start)
    if len(content) != stop - start:
        raise OSError(f"received {len(content)} of {stop - start} bytes")
    return content


def _download_if_present(name: str, commit: str, file_name: str) -> Path | None:
    try:
        return Path(hub.hf_hub_download(name, file_name, revision=commit))
    except RemoteEntryNotFoundError:
        return None


@contextmanager
def _translate_errors(revision: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    # The hub's client passes on the exceptions of whichever HTTP library it uses.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"cannot download revision {revision} ({cause}). Check the name and the network; "
            "to work offline, point HF_HOME at a copy of the cache of a machine that has it"
        ) from None

"""Trees of dataclasses as one safetensors file: arrays as tensors, everything else as JSON.

Reading instantiates only the classes that the type annotations, or the caller, name, so a file
cannot run code. Class and field names are part of the file format.
"""

import dataclasses
import importlib
import json
import types
import typing
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
import safetensors
import safetensors.numpy

from pyaai.errors import InputError, error_context
from pyaai.utils.files import atomic_output

PARSE_ERRORS = (
    safetensors.SafetensorError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)

T = TypeVar("T")


@dataclasses.dataclass
class StoredObject:
    """A dataclass instance as it is in a file, before its class has been looked up."""

    class_name: str
    fields: dict[str, Any]


Migration: TypeAlias = Callable[[StoredObject], None]
"""Upgrades one object in place by one format version, after the objects in its fields."""


def write_dataclass(path: str | Path, value: object, format_version: int = 1) -> None:
    """Write `value`, a dataclass of arrays, scalars, sequences, dicts and further dataclasses."""
    arrays: dict[str, Any] = {}
    tree = _encode(value, "", arrays)
    checksum = _compute_checksum(tree, arrays)
    header = {"format_version": format_version, "record": tree, "crc32": checksum}
    with atomic_output(path) as file:
        file.write(safetensors.numpy.save(arrays, metadata={"pyaai": json.dumps(header)}))


def read_dataclass(
    path: str | Path,
    cls: type[T],
    modules: Mapping[str, str] | None = None,
    migrations: Sequence[Migration] = (),
) -> T:
    """Read an instance of `cls` from `path`.

    `modules` maps the names of the classes that may fill protocol-typed fields to their modules.
    `migrations[n - 1]` upgrades format version n, so the current version is `len(migrations) + 1`.
    """
    current_version = len(migrations) + 1
    with error_context(path):
        if not Path(path).exists():
            raise InputError("no such file")
        if not Path(path).is_file():
            raise InputError("the path is not a regular file")
        try:
            version, tree = _read_tree(path, current_version)
            for migration in migrations[version - 1 :]:
                _apply_migration(migration, tree)
            # Files of the current version can name fields that a later release has added.
            value: T = _Decoder(modules or {}, version == current_version).decode(tree, cls)
            return value
        except InputError:
            raise
        except PARSE_ERRORS as error:
            cause = " ".join(str(error).split())[:200]
            raise InputError(
                f"the file is truncated, damaged or not a pyaai file ({cause})"
            ) from None


def _read_tree(path: str | Path, current_version: int) -> tuple[int, Any]:
    """Return the file's format version and its tree of `StoredObject`s."""
    with safetensors.safe_open(path, "numpy") as file:
        if "pyaai" not in (metadata := file.metadata() or {}):
            raise InputError("the file is in safetensors format, but is not a pyaai file")
        header = json.loads(metadata["pyaai"])
        if (version := header["format_version"]) > current_version:
            raise InputError(
                f"the file has format version {version}, but this release reads up to "
                f"{current_version}; upgrade pyaai"
            )
        if version < 1:
            raise ValueError(f"format version {version}")
        arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
    # The checksum is optional, for files that other programs write.
    if "crc32" in header and header["crc32"] != _compute_checksum(header["record"], arrays):
        raise InputError("the file is damaged: its checksum does not match its content")
    return version, _parse_node(header["record"], arrays)


def _compute_checksum(tree: object, arrays: Mapping[str, Any]) -> int:
    layout = {name: (array.dtype.name, array.shape) for name, array in sorted(arrays.items())}
    checksum = zlib.crc32(json.dumps([tree, layout]).encode())
    for name in layout:
        checksum = zlib.crc32(arrays[name], checksum)
    return checksum


def _encode(value: Any, name: str, arrays: dict[str, Any]) -> Any:
    """Return the JSON form of `value`, adding its arrays to `arrays` under the prefix `name`."""
    if isinstance(value, np.ndarray):
        arrays[name] = np.require(value, requirements="C")
        return {"array": name}
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"type": type(value).__name__, **_encode(fields, name, arrays)}
    if isinstance(value, Mapping):
        return {"items": {k: _encode(v, f"{name}/{k}", arrays) for k, v in value.items()}}
    if isinstance(value, list | tuple):
        return [_encode(item, f"{name}/{i}", arrays) for i, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def _parse_node(node: Any, arrays: Mapping[str, Any]) -> Any:
    """Invert `_encode`, with a `StoredObject` in place of each dataclass."""
    if isinstance(node, list):
        return [_parse_node(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    if "array" in node:
        return arrays[node["array"]]
    items = {key: _parse_node(item, arrays) for key, item in node["items"].items()}
    return StoredObject(node["type"], items) if "type" in node else items


def _apply_migration(migration: Migration, node: Any) -> None:
    if isinstance(node, StoredObject):
        _apply_migration(migration, node.fields)
        migration(node)
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            _apply_migration(migration, child)


@dataclasses.dataclass
class _Decoder:
    """Builds objects from a tree of `StoredObject`s, guided by type annotations."""

    modules: Mapping[str, str]
    may_be_newer: bool

    def decode(self, node: Any, hint: Any, is_root: bool = True) -> Any:
        is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
        hints = [h for h in typing.get_args(hint) if h is not type(None)] if is_union else [hint]
        parameters = typing.get_args(hints[0])
        if isinstance(node, StoredObject):
            return self._build_object(node, hints, is_root)
        if all(map(dataclasses.is_dataclass, hints)) and not (is_union and node is None):
            raise TypeError(f"expected a {hints[0].__name__}")
        if isinstance(node, list):
            is_uniform = len(parameters) < 2 or parameters[1] is Ellipsis
            item_hints = (parameters[:1] or (Any,)) * len(node) if is_uniform else parameters
            items = [self.decode(*pair, False) for pair in zip(node, item_hints, strict=True)]
            return items if typing.get_origin(hints[0]) is list else tuple(items)
        if isinstance(node, dict):
            item_hint = parameters[1] if parameters else Any
            return {key: self.decode(item, item_hint, False) for key, item in node.items()}
        return node

    def _build_object(self, node: StoredObject, hints: list[Any], is_root: bool) -> Any:
        name = node.class_name
        classes = {hint.__name__: hint for hint in hints if dataclasses.is_dataclass(hint)}  # type: ignore[union-attr]
        cls: Any
        if name in classes:
            cls = classes[name]
        elif name in self.modules and not classes:
            cls = getattr(importlib.import_module(self.modules[name]), name)
        elif is_root:
            raise InputError(f"the file holds a {name!r}, not a {hints[0].__name__!r}")
        else:
            raise self._make_unknown_name_error(f"class {name!r}")
        field_hints = typing.get_type_hints(cls)
        if unknown_fields := node.fields.keys() - field_hints.keys():
            raise self._make_unknown_name_error(f"field {min(unknown_fields)!r} of {name}")
        return cls(**{k: self.decode(v, field_hints[k], False) for k, v in node.fields.items()})

    def _make_unknown_name_error(self, description: str) -> Exception:
        if not self.may_be_newer:
            return ValueError(f"unknown {description}")
        return InputError(
            f"the file uses the {description}, which this release does not know; it was "
            "written by a newer release, so upgrade pyaai"
        )

"""Codecs between Python objects and the plain values that h5ad and zarr can store.

A schema maps each literal stored key to a field and its codec, and serves both directions. Renaming
a class or a field therefore leaves the file format unchanged.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from mioflow_sc._adata.lazy import to_memory


class MissingKeyError(Exception):
    """A required key is absent. The message is its path, such as `uns['a']['b']`."""


@dataclass(frozen=True)
class Codec:
    """`encode(value)` returns a plain value, and `decode(plain, path)` inverts it."""

    encode: Callable[[Any], Any]
    decode: Callable[[Any, str], Any]
    is_optional: bool = False


#: Stored key -> (field name, codec).
Fields = Mapping[str, tuple[str, Codec]]


def make_optional(codec: Codec) -> Codec:
    """Return a codec that stores None by omitting the key."""
    return Codec(codec.encode, codec.decode, is_optional=True)


def make_list(codec: Codec) -> Codec:
    """Return a codec that stores a list as a dict with the keys "length", "0", "1" and so on."""

    def encode(items: list[Any]) -> dict[str, Any]:
        return {"length": len(items), **{str(i): codec.encode(x) for i, x in enumerate(items)}}

    def decode(plain: Any, path: str) -> list[Any]:
        length = _decode_entry(plain, "length", INTEGER, path)
        return [_decode_entry(plain, str(i), codec, path) for i in range(length)]

    return Codec(encode, decode)


def make_schema(constructor: Callable[..., Any], fields: Fields) -> Codec:
    """Return a codec that stores an object as a dict with the keys of `fields`."""

    def encode(instance: Any) -> dict[str, Any]:
        return {
            key: codec.encode(getattr(instance, name))
            for key, (name, codec) in fields.items()
            if not (codec.is_optional and getattr(instance, name) is None)
        }

    def decode(plain: Any, path: str) -> Any:
        return constructor(
            **{
                name: _decode_entry(plain, key, codec, path)
                for key, (name, codec) in fields.items()
            }
        )

    return Codec(encode, decode)


def _decode_entry(plain: Any, key: str, codec: Codec, path: str) -> Any:
    value = plain.get(key) if isinstance(plain, Mapping) else None
    if value is not None:
        return codec.decode(to_memory(value), f"{path}[{key!r}]")
    if codec.is_optional:
        return None
    raise MissingKeyError(f"{path}[{key!r}]")


def _make_scalar(scalar_type: type) -> Codec:
    return Codec(scalar_type, lambda plain, _: scalar_type(plain))


def _decode_array(plain: Any, _: str) -> np.ndarray:
    array = np.asarray(plain)
    return array.astype(object) if array.dtype.kind in "TU" else array


def _decode_options(plain: Mapping[str, Any], _: str) -> dict[str, Any]:
    return {name: np.asarray(to_memory(value)).tolist() for name, value in plain.items()}


STRING = _make_scalar(str)
INTEGER = _make_scalar(int)
FLOAT = _make_scalar(float)
BOOLEAN = _make_scalar(bool)
ARRAY = Codec(np.asarray, _decode_array)
TENSOR = Codec(lambda tensor: tensor.detach().cpu().numpy(), lambda plain, _: torch.tensor(plain))
TABLE = Codec(lambda table: table, lambda plain, _: plain)
#: A flat dict of scalar arguments. Entries that are None are omitted.
OPTIONS = Codec(
    lambda options: {name: value for name, value in options.items() if value is not None},
    _decode_options,
)

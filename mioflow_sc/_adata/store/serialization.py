"""Reading and writing records: dicts in `uns` with a `kind` and a `format_version`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from anndata import AnnData

from mioflow_sc._adata.lookup import make_key_error
from mioflow_sc._adata.store.migrations import migrate_record
from mioflow_sc._adata.store.schema import Codec, Fields, MissingKeyError, make_schema

Record = TypeVar("Record")


@dataclass(frozen=True)
class RecordFormat:
    """The stored name, the current version and the schema of one kind of result."""

    kind: str
    version: int
    codec: Codec


FORMATS: dict[type, RecordFormat] = {}


def register_format(
    kind: str, *, version: int, fields: Fields
) -> Callable[[type[Record]], type[Record]]:
    """Return a class decorator that declares how a record class is stored."""

    def register(record_type: type[Record]) -> type[Record]:
        FORMATS[record_type] = RecordFormat(kind, version, make_schema(record_type, fields))
        return record_type

    return register


def prepare_output(adata: AnnData, *, copy: bool) -> AnnData:
    """Return the AnnData to write to. Call this after computing, so a failure writes nothing."""
    if not (copy or adata.is_view):
        return adata
    independent = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    if copy:
        return independent
    # Detach the view from its parent. The slot setters also do that, but raise for a backed view.
    AnnData.__init__(adata, independent)
    return adata


def check_key(key: str) -> None:
    """Raise ValueError for a `key_added` that h5ad or zarr cannot store."""
    if not isinstance(key, str) or key in ("", ".", "..", "X") or {"/", "\\"} & set(key):
        raise ValueError(f"Expected a name other than 'X', without slashes, as key; found {key!r}.")


def has_record(adata: AnnData, key: str, record_type: type, *, part: str | None = None) -> bool:
    """Return whether `uns[key]`, or `uns[key][part]`, holds a record of this type."""
    plain = adata.uns.get(key)
    if part is not None and isinstance(plain, Mapping):
        plain = plain.get(part)
    return _get_kind(plain) == FORMATS[record_type].kind


def check_key_available(adata: AnnData, key: str, record_type: type) -> None:
    """Raise ValueError if `key` cannot be stored, or holds a result of another kind."""
    check_key(key)
    if (kind := _get_kind(adata.uns.get(key))) not in (None, FORMATS[record_type].kind):
        raise ValueError(
            f"`key_added={key!r}` would overwrite the {kind} in adata.uns. Choose another."
        )


def write_record(adata: AnnData, key: str, record: object, *, part: str | None = None) -> None:
    """Store a record as `uns[key]`, or as `uns[key][part]`."""
    record_format = FORMATS[type(record)]
    plain = {
        "format_version": record_format.version,
        "kind": record_format.kind,
        **record_format.codec.encode(record),
    }
    # Build a new dict, because subsets of one AnnData can share the old one.
    adata.uns[key] = plain if part is None else {**adata.uns[key], part: plain}


def read_record(
    adata: AnnData, key: str, record_type: type[Record], *, call: str, part: str | None = None
) -> Record:
    """Migrate and decode a stored record. `call` names the function that writes it."""
    if key not in adata.uns:
        raise make_key_error(key, adata.uns, "adata.uns", f"Run `{call}` first.")
    plain = adata.uns[key]
    if part is not None:
        if not isinstance(plain, Mapping) or part not in plain:
            raise KeyError(f"{format_record_path(key)} has no {part!r}. Run `{call}` first.")
        plain = plain[part]
    path = format_record_path(key, part)
    record_format = FORMATS[record_type]
    if (kind := _get_kind(plain)) not in (None, record_format.kind):
        raise ValueError(
            f"{path} has kind {kind!r}, expected {record_format.kind!r}. "
            f"Pass the `key_added` of `{call}` as `key`."
        )
    try:
        if not isinstance(plain, Mapping):
            raise MissingKeyError(f"{path}['format_version']")
        version = int(plain["format_version"])
        if version <= record_format.version:
            plain = migrate_record(plain, record_format.kind, version, record_format.version)
            return record_format.codec.decode(plain, path)
    except (MissingKeyError, KeyError) as error:
        raise ValueError(
            f"{path} is not a whole result of `{call}`: the key {error} is missing, as can happen "
            f"after `anndata.concat`. Run `{call}` again."
        ) from None
    raise ValueError(
        f"{path} has format version {version}, and this mioflow_sc reads up to "
        f"{record_format.version}. Upgrade mioflow_sc, or run `{call}` again."
    )


def format_record_path(key: str, part: str | None = None) -> str:
    """Return the expression that accesses a record, for error messages."""
    return f"adata.uns[{key!r}]" + ("" if part is None else f"[{part!r}]")


def _get_kind(plain: Any) -> str | None:
    if isinstance(plain, Mapping) and "format_version" in plain and "kind" in plain:
        return str(plain["kind"])
    return None

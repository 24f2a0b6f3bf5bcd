"""Validation of arguments and dataclass fields against their type annotations.

typeguard and beartype do not serve here: they reject NumPy integers as `int` and arrays as
`Sequence`, convert nothing, and raise one exception type for wrong types and wrong values.
"""

from __future__ import annotations

import ast
import inspect
import re
import reprlib
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from math import inf
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin, get_type_hints

import numpy as np

#: A value of a categorical `obs` column, such as a condition or a cluster.
Label: TypeAlias = str | float | bool

_SCALAR_TYPES: dict[type, tuple[type, ...]] = {
    bool: (bool, np.bool_),
    int: (int, np.integer),
    float: (int, float, np.integer, np.floating),
    str: (str,),
}


@dataclass(frozen=True)
class Bounds:
    """The range of a finite number, as in `Annotated[int, Bounds(1, 1000)]`.

    Both limits are inclusive, unless `exclude_lower` is True.
    """

    lower: float = -inf
    upper: float = inf
    exclude_lower: bool = False

    def __contains__(self, value: float) -> bool:
        is_above = value > self.lower if self.exclude_lower else value >= self.lower
        return is_above and value <= self.upper and abs(value) != inf

    def __str__(self) -> str:
        limits = []
        if self.lower > -inf:
            limits.append(f"{'>' if self.exclude_lower else '>='} {self.lower:,}")
        if self.upper < inf:
            limits.append(f"<= {self.upper:,}")
        return " and ".join(limits)


def validate_value(name: str, value: Any, annotation: Any) -> Any:
    """Check the argument `name` against `annotation`, and return it in the annotated form.

    NumPy integers, booleans and strings become Python scalars, arrays and pandas objects become
    lists where a `Sequence` is expected, and a Series becomes a dict where a `Mapping` is.
    A wrong type raises TypeError; a value outside a `Literal` or `Bounds` raises ValueError.
    """
    if isinstance(value, Iterator):  # each member of a union needs all of the items
        value = list(value)
    try:
        return _convert(value, annotation)
    except (TypeError, ValueError) as error:
        error_type = TypeError if isinstance(error, TypeError) else ValueError
        raise error_type(
            f"Expected `{name}` to be {_describe_annotation(annotation)}, "
            f"found {_describe_value(value)}."
        ) from None


def validate_fields(instance: Any) -> None:
    """Apply `validate_value` to each field of a dataclass; call it from `__post_init__`."""
    annotations = resolve_annotations(instance.__class__)
    for field in fields(instance):
        value = validate_value(field.name, getattr(instance, field.name), annotations[field.name])
        object.__setattr__(instance, field.name, value)  # the dataclass may be frozen


@cache
def resolve_annotations(owner: Any) -> dict[str, Any]:
    """Return the evaluated annotations of a function or class.

    Names that its module imports under `if TYPE_CHECKING:` are imported here, on first use.
    """
    module = sys.modules[owner.__module__]
    try:
        return get_type_hints(owner, include_extras=True)
    except NameError:
        used_names = set(re.findall(r"\w+", str(inspect.get_annotations(owner))))
        namespace = dict(vars(module))
        for node in _iter_type_checking_imports(inspect.getsource(module)):
            if used_names & {alias.asname or alias.name.partition(".")[0] for alias in node.names}:
                exec(ast.unparse(node), namespace)
        return get_type_hints(owner, localns=namespace, include_extras=True)


def _iter_type_checking_imports(source: str) -> Iterator[ast.Import | ast.ImportFrom]:
    for block in ast.parse(source).body:
        if isinstance(block, ast.If) and ast.unparse(block.test) == "TYPE_CHECKING":
            yield from (n for n in block.body if isinstance(n, ast.Import | ast.ImportFrom))


def _convert(value: Any, annotation: Any) -> Any:
    """Return `value` in the form of `annotation`, or raise a bare TypeError or ValueError."""
    if annotation is Any or type(value) is annotation:
        return value
    origin = get_origin(annotation) or annotation
    args = get_args(annotation)
    if origin in (Union, UnionType):
        return _convert_union(value, args)
    if origin is Annotated:
        value = _convert(value, args[0])
        if value is not None and any(isinstance(b, Bounds) and value not in b for b in args[1:]):
            raise ValueError
        return value
    if origin is Literal:
        value = _convert_union(value, [type(option) for option in args])
        if value not in args:
            raise ValueError
        return value
    if origin in _SCALAR_TYPES:
        return _convert_scalar(value, origin)
    if origin is Mapping:
        return _convert_mapping(value, *(args or (Any, Any)))
    if origin in (Sequence, Iterable, tuple):
        return _convert_collection(value, origin, args)
    if not isinstance(value, origin):
        raise TypeError
    return value


def _convert_union(value: Any, members: Sequence[Any]) -> Any:
    if type(value) in members:
        return value
    # Plain classes come first, so that an array which is listed as such does not become a list.
    error_type: type[Exception] = TypeError
    for member in sorted(members, key=lambda member: get_origin(member) is not None):
        try:
            return _convert(value, member)
        except TypeError:
            continue
        except ValueError:
            error_type = ValueError
    raise error_type


def _convert_scalar(value: Any, scalar_type: type) -> Any:
    is_bool_as_number = isinstance(value, bool) and scalar_type is not bool
    if is_bool_as_number or not isinstance(value, _SCALAR_TYPES[scalar_type]):
        raise TypeError
    # A float32 stays one: as a Python float, it would print as another decimal number.
    return value.item() if isinstance(value, np.integer | np.bool_ | np.str_) else value


def _convert_mapping(value: Any, key_annotation: Any, value_annotation: Any) -> dict:
    is_series = hasattr(value, "items") and getattr(value, "ndim", None) == 1
    if not (isinstance(value, Mapping) or is_series):
        raise TypeError
    if is_series and not value.index.is_unique:
        raise ValueError
    return {_convert(k, key_annotation): _convert(v, value_annotation) for k, v in value.items()}


def _convert_collection(value: Any, origin: type, args: tuple[Any, ...]) -> list | tuple:
    if origin is Iterable and isinstance(value, np.ndarray):
        value = value.ravel()  # such as the grid of axes from `plt.subplots`
    is_unordered = origin is not Iterable and isinstance(value, set | frozenset)
    if is_unordered or isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) != 1:
        raise TypeError
    if origin is tuple and args and args[-1] is not Ellipsis:
        return tuple(_convert(item, arg) for item, arg in zip(value, args, strict=True))
    items = [_convert(item, args[0] if args else Any) for item in value]
    return tuple(items) if origin is tuple else items


def _describe_annotation(annotation: Any) -> str:
    origin = get_origin(annotation) or annotation
    args = get_args(annotation)
    if origin in (Union, UnionType):
        return " or ".join(map(_describe_annotation, args))
    if origin is Literal:
        return " or ".join(map(repr, args))
    if origin is Annotated:
        bounds = [str(item) for item in args[1:] if isinstance(item, Bounds)]
        prefix = "finite " if bounds and args[0] is float else ""
        return " ".join([prefix + _describe_annotation(args[0]), *bounds]).strip()
    if origin in (Sequence, Iterable, Mapping, tuple) and args:
        return f"{origin.__name__}[{', '.join(map(_describe_annotation, args))}]"
    return {NoneType: "None", Ellipsis: "..."}.get(origin) or origin.__name__


def _describe_value(value: Any) -> str:
    type_name = type(value).__name__
    if getattr(value, "shape", ()):
        has_duplicates = getattr(getattr(value, "index", None), "has_duplicates", False)
        return f"{type_name} of shape {value.shape}{' with duplicate labels' * has_duplicates}"
    return "None" if value is None else f"{reprlib.repr(value)} ({type_name})"

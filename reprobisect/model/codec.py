"""The model's dataclasses to and from JSON values, checking types on the way in."""

import dataclasses
import enum
import types
import typing
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

Model = TypeVar("Model")


def encode(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    return str(value) if isinstance(value, Path | enum.Enum) else value


def decode(kind: type[Model], data: Any) -> Model:
    """Raises ValueError. Unknown keys are passed over, and missing ones take their defaults."""
    try:
        return cast(Model, _decode(kind, data))
    except (TypeError, RecursionError) as error:
        raise ValueError(str(error)) from error


@cache
def _fields(kind: Any) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _decode(kind: Any, data: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return data
    if origin in (types.UnionType, typing.Union):
        return None if data is None else _decode(arguments[0], data)
    if origin is Literal and data in arguments:
        return data
    if origin is tuple and isinstance(data, list):
        kinds = [arguments[0]] * len(data) if arguments[-1] is ... else arguments
        return tuple(_decode(inner, item) for inner, item in zip(kinds, data, strict=True))
    if origin is Mapping and isinstance(data, dict):
        return {key: _decode(arguments[1], item) for key, item in data.items()}
    if origin is None:
        if dataclasses.is_dataclass(kind) and isinstance(kind, type) and isinstance(data, dict):
            return kind(**{name: _decode(inner, data[name]) for name, inner in _fields(kind).items() if name in data})
        if issubclass(kind, enum.Enum | Path) and isinstance(data, str):
            return kind(data)
        if type(data) is kind or (kind is float and type(data) is int):
            return data
    raise ValueError(f"{type(data).__name__} where {getattr(kind, '__name__', kind)} belongs")

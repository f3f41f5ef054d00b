"""The model's dataclasses to and from JSON values, checking types on the way in."""

import dataclasses
import enum
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

Model = TypeVar("Model")


def encode(value: Any) -> Any:
    """msgspec would leave out the defaults of a value that it has decoded, and every key is promised."""
    if dataclasses.is_dataclass(value):
        return {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    return str(value) if isinstance(value, Path | enum.Enum) else value


def decode(kind: type[Model], data: Any) -> Model:
    """Raises ValueError. Unknown keys are passed over, and missing ones take their defaults."""
    return msgspec.convert(data, kind, dec_hook=lambda _, text: Path(text))

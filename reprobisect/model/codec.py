"""The model's dataclasses to and from JSON values, checking types on the way in."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec

Model = TypeVar("Model")


def encode(value: Any) -> Any:
    return msgspec.to_builtins(value, enc_hook=str)


def decode(kind: type[Model], data: Any) -> Model:
    """Raises ValueError. Unknown keys are passed over, and missing ones take their defaults."""
    return msgspec.convert(data, kind, dec_hook=lambda _, text: Path(text))

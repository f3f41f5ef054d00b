"""The model's values to and from JSON values, checking types on the way in."""

import json
import os
from pathlib import Path
from typing import Any, TypeVar

import msgspec

Model = TypeVar("Model")


def dumps(value: Any) -> str:
    """msgspec's own JSON has no NaN, and refuses the half characters that a program may print."""
    return json.dumps(msgspec.to_builtins(value, enc_hook=os.fspath))


def encode(value: Any) -> Any:
    return json.loads(dumps(value))


def decode(kind: type[Model], data: Any) -> Model:
    """Raises ValueError. Unknown keys are passed over, and missing ones take their defaults."""
    return msgspec.convert(data, kind, dec_hook=lambda _, text: Path(text))

import builtins as _builtins
import typing as _typing

_Any = _typing.Any
_tell = getattr(_builtins, "_note_", lambda **facts: None)


class NotExercised(Exception):
    """The mode under test never ran, so there is no verdict."""


def _api_has_gone(error: BaseException) -> bool:
    return isinstance(error, (AttributeError, ImportError, NameError)) or "keyword argument" in str(error)

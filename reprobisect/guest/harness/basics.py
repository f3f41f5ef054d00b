import builtins as _builtins
import typing as _typing

_Any = _typing.Any
_tell = getattr(_builtins, "_note_", lambda **facts: None)


class NotExercised(Exception):
    """The mode under test never ran, so there is no verdict."""


def _api_has_gone(error: BaseException) -> bool:
    return isinstance(error, (AttributeError, ImportError, NameError)) or "keyword argument" in str(error)


def _one_thread() -> None:
    """Threads that compete for cores make any measurement noisy. The program may still ask for more."""
    import os

    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

from reprobisect.model import Stopped, UserError


def explain(error: Exception) -> str:
    """Why one report of many has no answer."""
    is_expected = isinstance(error, UserError | Stopped)
    return str(error) if is_expected else f"internal error ({type(error).__name__}: {error})"

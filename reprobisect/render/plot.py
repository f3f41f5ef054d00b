"""A measured effect across builds, as rows of text."""

from reprobisect.model import Result, Verdict, cost

_WIDTH = 30
_MOST_ROWS = 40


def heading(result: Result) -> str:
    effect = result.failure and result.failure.effect
    return f"{effect.measure.capitalize()} by build ({effect.unit}, with 99% intervals)" if effect else ""


def rows(result: Result) -> list[tuple[str, Verdict]]:
    """Empty unless two builds were measured."""
    effect = result.failure and result.failure.effect
    builds = result.bisect.builds if result.bisect else ()
    sized = [(build, build.size) for build in builds if build.size][:_MOST_ROWS]
    if not effect or len(sized) < 2:
        return []
    most, margin = max(max(size.value for _, size in sized), 1e-9), max(len(build.version) for build, _ in sized)
    return [
        (
            f"{build.version:<{margin}}  {'█' * round(_WIDTH * max(size.value, 0) / most) or '▏':<{_WIDTH}}"
            f"  {cost.with_interval(effect.measure, size)}",
            build.verdict,
        )
        for build, size in sized
    ]

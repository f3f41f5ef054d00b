"""What is said about a patch."""

from collections.abc import Iterator, Sequence

from reprobisect.model import Environment, PatchCheck, Verdict
from reprobisect.model.text import count

_HEADLINES = {
    Verdict.PASS: "The patch mends it.",
    Verdict.FAIL: "The patch does not mend it.",
    Verdict.OTHER: "The patch changes what happens, but the check does not pass.",
    Verdict.SKIP: "The patch could not be judged.",
}
_DOES = {
    Verdict.PASS: "passes",
    Verdict.FAIL: "fails",
    Verdict.OTHER: "does something else",
    Verdict.SKIP: "cannot be tried",
}
_ONLY_CHANGES = "The patch changes the output, and nothing shows which is right."
_MOST_NAMED = 4


def sentences(check: PatchCheck, start: Environment | None) -> Iterator[str]:
    """The first is the headline."""
    yield _ONLY_CHANGES if check.is_changed and check.verdict is Verdict.OTHER else _HEADLINES[check.verdict]
    if check.applied_to is None or check.before is None:
        yield f"{check.detail}."
        return
    if start and start.version != check.applied_to:
        yield f"It does not fit {start.label}."
    yield _before_and_after(check, check.before, start.package if start else "")
    yield f"It changes {_listed(check.files)}."
    if check.native and not check.is_built:
        yield f"Its native changes were not tried, since they need `--build`: {_listed(check.native)}."
    if check.left_out:
        yield f"Left out, as no part of the wheel's code: {_listed(check.left_out)}."


def _before_and_after(check: PatchCheck, before: Verdict, package: str) -> str:
    build = f"{package} {check.applied_to}"
    if check.is_built:
        build += ", built from its sources,"
    detail = f" ({check.detail})" if check.detail and check.verdict is not Verdict.FAIL else ""
    if before is not Verdict.FAIL:
        return f"{build} {_DOES[before]} without {check.name}{detail}, so it has no bug to show mended."
    if check.verdict is Verdict.SKIP and check.native and not check.is_built:
        return f"{build} fails without {check.name}, and does not pass with its Python part alone{detail}."
    if check.is_changed:
        return f"With {check.name}, {build} {check.detail}."
    return f"{build} fails without {check.name}, and {_DOES[check.verdict]} with it{detail}."


def _listed(files: Sequence[str]) -> str:
    rest = len(files) - _MOST_NAMED
    named = ", ".join(f"`{file}`" for file in files[:_MOST_NAMED])
    return f"{named} and {count(rest, 'more file')}" if rest > 0 else named

"""A search takes any other output for a pass, where only the wrong one is known. Its answer must not."""

from dataclasses import replace

from reprobisect.model import Bisection, Boundary, Probe, Verdict


def as_reported(found: Bisection) -> Bisection:
    others = {probe.version: probe for probe in found.builds if probe.is_changed}
    return replace(
        found,
        builds=tuple(probe.as_reported for probe in found.builds),
        introduced=_changed(found.introduced, others.get(found.introduced.nearest_pass or "")),
        fixed=_changed(found.fixed, others.get(found.fixed.nearest_pass or "")),
    )


def _changed(boundary: Boundary, other: Probe | None) -> Boundary:
    if other is None:
        return boundary
    summary = (
        f"It changes between {boundary.before} and {boundary.after}: {other.version} {other.detail}. "
        "Nothing shows which output is right."
    )
    return replace(
        boundary,
        outcome="changes",
        nearest_pass=None,
        summary=summary if boundary.outcome == "flips" else boundary.summary,
        reverse_graft=Verdict.OTHER if boundary.reverse_graft is Verdict.PASS else boundary.reverse_graft,
    )

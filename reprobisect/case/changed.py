"""A search takes any other output for a pass, where only the wrong one is known. Its answer must not."""

from reprobisect.model import Bisection, Boundary, Verdict
from reprobisect.model.copying import replace


def as_reported(found: Bisection) -> Bisection:
    changed = {probe.version for probe in found.builds if probe.is_changed}
    return replace(
        found,
        builds=tuple(probe.as_reported for probe in found.builds),
        introduced=_without_a_pass_on(changed, found.introduced),
        fixed=_without_a_pass_on(changed, found.fixed),
    )


def _without_a_pass_on(changed: set[str], boundary: Boundary) -> Boundary:
    if boundary.nearest_pass not in changed:
        return boundary
    reverse = Verdict.OTHER if boundary.reverse_graft is Verdict.PASS else boundary.reverse_graft
    return replace(boundary, outcome="changes", nearest_pass=None, reverse_graft=reverse)

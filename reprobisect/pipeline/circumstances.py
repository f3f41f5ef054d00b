"""What bears on the next step, where a report's bug was not seen."""

import re

from reprobisect.model import Status, reasons
from reprobisect.model.handover import Circumstances
from reprobisect.oracle.obstacles import lacks_a_gpu
from reprobisect.pipeline.work import Work
from reprobisect.render.reasons import remedy
from reprobisect.reproduce import Finding
from reprobisect.symptoms import quotes


def circumstances_of(finding: Finding, work: Work) -> Circumstances:
    if finding.bug or finding.program is None:
        return Circumstances()
    home = work.home()
    reported = work.request.report.claim.versions.get(home.package, "")
    is_elsewhere = bool(reported and home.version) and _series(reported) != _series(home.version)
    return Circumstances(
        needs_hardware=finding.status is Status.CANNOT_RUN and _needs_hardware(finding),
        was_given_as_bad=work.bench.settings.bad is not None,
        reported_on=reported if is_elsewhere else None,
        remedy=remedy(finding.reason, home),
    )


def _needs_hardware(finding: Finding) -> bool:
    if finding.needs_device or (finding.failure is not None and lacks_a_gpu(finding.failure)):
        return True
    is_moved = finding.program is not None and finding.program.is_moved
    if isinstance(finding.reason, reasons.Incomplete):
        return is_moved and not quotes.is_trivial(finding.reason.failure)
    return is_moved and isinstance(finding.reason, reasons.RanWithout | reasons.SlowOnAnotherDevice)


def _series(version: str) -> list[str]:
    return re.findall(r"\d+", version)[:2]

"""What bears on the next step, where a report's bug was not seen."""

import platform
import re

from reprobisect.model import Program, Status, reasons
from reprobisect.model.claim import Platform
from reprobisect.model.handover import Circumstances
from reprobisect.model.hardware import SOME_GPU
from reprobisect.oracle.obstacles import lacks_a_gpu
from reprobisect.pipeline.work import Work
from reprobisect.render.reasons import remedy
from reprobisect.reproduce import Finding
from reprobisect.rewrite import Parsed, devices
from reprobisect.symptoms import quotes


def circumstances_of(finding: Finding, work: Work) -> Circumstances:
    if finding.bug or finding.program is None:
        test = work.request.project and work.request.project.suite
        return Circumstances(has_a_foreign_test=bool(test and not test.tree.is_the_builds))
    home = work.home()
    claim = work.request.report.claim
    here = Platform(platform.system().replace("Darwin", "macOS"), is_arm=platform.machine() in ("aarch64", "arm64"))
    reported = claim.versions.get(home.package, "")
    is_elsewhere = bool(reported and home.version) and _series(reported) != _series(home.version)
    return Circumstances(
        missing_device=_missing_device(finding, finding.program),
        was_given_as_bad=work.bench.settings.bad is not None,
        reported_on=reported if is_elsewhere else None,
        other_platform=None if claim.platform in (None, here) else str(claim.platform),
        remedy=remedy(finding.reason, home),
    )


def _missing_device(finding: Finding, program: Program) -> str | None:
    if finding.status is not Status.CANNOT_RUN:
        return None
    reported_on = program.gap.device if program.gap else None
    if finding.failure is not None and lacks_a_gpu(finding.failure):
        return reported_on or devices.accelerator(Parsed(program.source)) or SOME_GPU
    match finding.reason:
        case reasons.SlowOnAnotherDevice():
            return reported_on
        case reasons.Incomplete(failure=failure) if not quotes.is_trivial(failure):
            return reported_on
        case _:
            return finding.needs_device


def _series(version: str) -> list[str]:
    return re.findall(r"\d+", version)[:2]

"""Telling torch's fault from a companion's, where both changed between two builds."""

from pathlib import Path

from reprobisect.bisect.builds import Builds
from reprobisect.bisect.overlay import overlaid, package_folder
from reprobisect.environments.pairing import COMPANIONS
from reprobisect.model import Environment, Verdict


def blame(builds: Builds, failing: str, passing: str) -> tuple[str | None, str]:
    """The package at fault, or None if that is unknown, and a sentence. The sentence is empty if only one moved."""
    others = sorted(({"torch", *COMPANIONS} & builds.oracle.home.versions.keys()) - {builds.package})
    if not others:
        return builds.package, ""
    with builds.environment(failing) as bad, builds.environment(passing) as good:
        moved = [name for name in others if bad.versions.get(name) != good.versions.get(name)]
        verdicts = {name: _with_other_version(builds, name, bad, good) for name in moved}
    if culprit := next((name for name in moved if verdicts[name] is Verdict.PASS), None):
        return culprit, (
            f"The change is in {culprit}: {bad.label} passes with {culprit} {good.versions[culprit]} "
            f"in place of {bad.versions[culprit]}. Bisect it with --package {culprit}."
        )
    names = " and ".join(moved)
    if all(verdict is Verdict.FAIL for verdict in verdicts.values()):
        return (
            builds.package,
            (moved and f"The change is in {builds.package}: it also fails with the passing build's {names}.") or "",
        )
    return None, f"{names} changed along with {builds.package}, and which of them is at fault is unknown."


def _with_other_version(builds: Builds, package: str, bad: Environment, good: Environment) -> Verdict:
    """The failing build with the passing one's version of a package: whole, or else only its Python files."""
    ours, theirs = package_folder(bad, package), package_folder(good, package)
    if ours is None or theirs is None:
        return Verdict.SKIP
    runner = builds.oracle.runner
    builds.progress.doing(f"trying {bad.label} with {package} {good.versions[package]}")
    whole = builds.oracle.judge(
        builds.source, overlaid(bad, theirs.parent, [theirs.name], {}, runner.new_folder())
    ).verdict
    if whole in (Verdict.PASS, Verdict.FAIL):
        return whole
    files = dict.fromkeys(_python_files(ours)) | {
        name: (theirs.parent / name).read_bytes() for name in _python_files(theirs)
    }
    partly = builds.oracle.judge(
        builds.source, overlaid(bad, ours.parent, [ours.name], files, runner.new_folder())
    ).verdict
    return partly if partly is Verdict.PASS else Verdict.SKIP  # A failure may still lie in its native code.


def _python_files(folder: Path) -> list[str]:
    return [str(path.relative_to(folder.parent)) for path in folder.rglob("*.py")]

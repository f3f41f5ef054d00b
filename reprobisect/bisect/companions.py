"""Telling torch's fault from a companion's, where both changed between two builds."""

from reprobisect.bisect.installed import Installed
from reprobisect.bisect.prober import Prober
from reprobisect.bisect.targets.overlay import Overlay
from reprobisect.environments.pairing import COMPANIONS
from reprobisect.model import Environment, Verdict


def blame(prober: Prober, bad: Environment, good: Environment) -> tuple[str | None, str]:
    """The package at fault, or None if that is unknown, and a sentence. The sentence is empty if only one moved."""
    others = sorted(({"torch", *COMPANIONS} & bad.versions.keys()) - {bad.package})
    moved = [name for name in others if bad.versions.get(name) != good.versions.get(name)]
    if not moved:
        return bad.package, ""
    verdicts = {name: _with_other_version(prober, name, bad, good) for name in moved}
    if culprit := next((name for name in moved if verdicts[name] is Verdict.PASS), None):
        return culprit, (
            f"The change is in {culprit}: {bad.label} {prober.passes} with {culprit} {good.versions[culprit]} "
            f"in place of {bad.versions[culprit]}. For its commit, bisect with --package {culprit}."
        )
    names = " and ".join(moved)
    if all(verdict is Verdict.FAIL for verdict in verdicts.values()):
        return bad.package, f"The change is in {bad.package}: it also fails with the passing build's {names}."
    return None, f"{names} changed along with {bad.package}, and which of them is at fault is unknown."


def _with_other_version(prober: Prober, package: str, bad: Environment, good: Environment) -> Verdict:
    """The failing build with the passing one's version of a package: whole, or else only its Python files."""
    ours, theirs = Installed.find(bad, package), Installed.find(good, package)
    if ours is None or theirs is None:
        return Verdict.SKIP
    label, new_folder = f"{bad.label} with {package} {good.versions[package]}", prober.oracle.runner.new_folder
    whole = Overlay(label, bad, theirs, {}, new_folder)
    if prober.confirm(whole) or prober.probe(whole).verdict is Verdict.FAIL:
        return prober.probe(whole).verdict
    files = dict.fromkeys(ours.python_files) | {name: theirs.read(name) for name in theirs.python_files}
    # A failure may still lie in its native code.
    return (
        Verdict.PASS
        if prober.confirm(Overlay(f"{label}'s Python files", bad, ours, files, new_folder))
        else Verdict.SKIP
    )

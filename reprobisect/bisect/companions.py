"""Telling torch's fault from a companion's, where both changed between two builds."""

from reprobisect.bisect.installed import Installed
from reprobisect.bisect.prober import Prober
from reprobisect.bisect.targets.overlay import Overlay
from reprobisect.environments.pairing import COMPANIONS
from reprobisect.model import Environment, Verdict
from reprobisect.model.bisection import Companion, Fact, Saw


def blame(prober: Prober, bad: Environment, good: Environment) -> tuple[str | None, list[Fact]]:
    """The package at fault, or None if that is unknown, and how that was seen, unless only one package moved."""
    others = sorted(({"torch", *COMPANIONS} & bad.versions.keys()) - {bad.package})
    companions = (Companion(name, bad.versions[name], good.versions.get(name)) for name in others)
    moved = tuple(companion for companion in companions if companion.in_failing != companion.in_passing)
    if not moved:
        return bad.package, []
    verdicts = [_with_other_version(prober, companion.name, bad, good) for companion in moved]
    if Verdict.PASS in verdicts:
        culprit = moved[verdicts.index(Verdict.PASS)]
        return culprit.name, [Fact(Saw.COMPANION_AT_FAULT, bad.label, companions=(culprit,))]
    if set(verdicts) == {Verdict.FAIL}:
        return bad.package, [Fact(Saw.COMPANIONS_CLEARED, companions=moved)]
    return None, [Fact(Saw.COMPANIONS_UNCLEAR, companions=moved)]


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
    python_only = Overlay(f"{label}'s Python files", bad, ours, files, new_folder)
    # A failure may still lie in its native code.
    return Verdict.PASS if prober.confirm(python_only) else Verdict.SKIP

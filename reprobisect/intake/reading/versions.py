"""Which versions the reporter ran, past the decoys: examples in templates, stale lists, the version that was fine."""

import re
from collections.abc import Sequence

from reprobisect.model.claim import Platform

_VERSION = r"v?(\d{1,2}\.\d{1,3}(?:\.\d{1,3})?(?:\.dev\d{8}|(?:a|rc)\d{1,2})?)(?![\d])"
_EXAMPLE = re.compile(r"\((?:e\.g|eg|for example)[^)]{0,40}\)", re.IGNORECASE)
_NAME = r"(?<![\w/.-])(?:py)?torch(?![\w-])"
_TORCH = [  # The most trustworthy first.
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_NAME}[ _*]{{0,3}}version[ *`]{{0,4}}[:=|][ *`'\"]{{0,4}}{_VERSION}",
        rf"\[pip3?\] torch==v?{_VERSION}",
        rf"{_NAME}(?:\.__version__)?[`'\"*]{{0,2}}(?: {{0,40}}(?:[=>]=|[:=|@]) {{0,40}}"
        rf"| {{1,40}}(?:version |is |nightly ){{0,2}})[`'\"*(]{{0,2}}{_VERSION}",
        rf"(?<![\w/])torch-{_VERSION}",
    )
]
_BARE = re.compile(rf"(?<![\w.=]){_VERSION}(?:\+\w+)?")
_MOVED_TO = re.compile(
    rf"\b(?:(?:upgrad|updat|mov|switch)\w+ to|since|starting (?:with|from|in)"
    rf"|broken? (?:in|on)|fails? (?:in|on|with)) {_VERSION}",
    re.IGNORECASE,
)
# With no package named, only a whole version that opens a clause. `Version: X` may be `pip show` of anything.
_UNNAMED = re.compile(
    r"\W{0,8}(?:(?:version|on|using) (?=v?\d+\.\d+\.\d)|(?=[\d.]{5,8}\+c[pu]))" + _VERSION, re.IGNORECASE
)
_WAS_FINE = re.compile(
    r"(?<!not )(?<!n't )\b(?:work(?:s|ed|ing)?|fine|pass(?:es|ed)|ok|correct(?:ly)?|fixed"
    r"|used to|downgrad\w+|older|previous)\b",
    re.IGNORECASE,
)
_CLAUSE = re.compile(r"[;,]|\. |\bbut\b|\bwhile\b|\bwhereas\b")
_PYTHON = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"python version[ *]{0,3}:[ *`]{0,4}(3\.\d{1,2})",
        r"\bpython[ :=`*]{1,4}v?(3\.\d{1,2})\b",
        r"/python(3\.\d{1,2})/",
    )
]
_HEADING = re.compile(r"\W{0,8}(?:versions?|environment|system info)\W{0,4}", re.IGNORECASE)
_OTHERS = ("torchaudio", "torchvision")


def read_versions(lines: Sequence[str], under_test: str = "torch") -> dict[str, str]:
    lines = [_EXAMPLE.sub("", line) for line in lines if "." in line or len(line) < 24]
    versions = {}
    for package in _OTHERS:
        if version := _after_name(package, lines):
            versions[package] = version
    if under_test not in ("torch", *_OTHERS):
        version = _after_name(under_test, _not_about_success(lines))
        if version:
            versions[under_test] = version
    if version := _torch(lines) or _torch_behind(versions.get("torchaudio")):
        versions["torch"] = version
    return versions


def _after_name(package: str, lines: Sequence[str]) -> str | None:
    name = "[-_]".join(map(re.escape, re.split("[-_]", package)))
    pattern = re.compile(rf"\b{name}(?: version)?[ :=`]{{1,40}}{_VERSION}", re.IGNORECASE)
    return next((found[1] for line in lines if (found := pattern.search(line))), None)


def _not_about_success(lines: Sequence[str]) -> list[str]:
    return [clause for line in lines if "." in line for clause in _CLAUSE.split(line) if not _WAS_FINE.search(clause)]


def _torch(lines: Sequence[str]) -> str | None:
    clauses = _not_about_success(lines)
    for pattern in _TORCH:
        for clause in clauses:
            found = pattern.search(clause)
            if found and _is_torch(found[1]):
                return found[1]
    for number, line in enumerate(lines):
        if _HEADING.fullmatch(line):
            below = next((text for text in lines[number + 1 : number + 5] if text.strip("` ")), "")
            found = _BARE.match(below.strip("`*- "))
            if found and _is_torch(found[1]):
                return found[1]
    hints = (*map(_MOVED_TO.search, lines), *map(_UNNAMED.match, clauses))
    return next((found[1] for found in hints if found and _is_torch(found[1])), None)


def _is_torch(version: str) -> bool:
    return version.partition(".")[0] in ("0", "1", "2") or ".dev" in version


def _torch_behind(torchaudio: str | None) -> str | None:
    """From 2.11 on, one torchaudio serves every torch."""
    if not torchaudio:
        return None
    major, minor = map(int, re.findall(r"\d+", torchaudio)[:2])
    if major == 0:
        return f"1.{minor}"
    return f"2.{minor}" if (major, minor) < (2, 11) else None


def read_worked_in(lines: Sequence[str]) -> tuple[str, ...]:
    clauses = (clause for line in lines if "." in line for clause in _CLAUSE.split(line) if _WAS_FINE.search(clause))
    return tuple(dict.fromkeys(version for clause in clauses for version in _BARE.findall(clause)))[:4]


def read_python(lines: Sequence[str]) -> str | None:
    lines = [line for line in lines if "3." in line]
    return next((found[1] for pattern in _PYTHON for line in lines if (found := pattern.search(line))), None)


def read_platform(lines: Sequence[str]) -> Platform | None:
    """From the output of `collect_env`."""
    line = next((line for line in lines if line.lstrip().startswith("OS: ")), None)
    if line is None:
        return None
    system = next((name for name in ("Windows", "macOS") if name in line), "Linux")
    return Platform(system, is_arm=bool(re.search(r"(?i)aarch64|arm64", line)))

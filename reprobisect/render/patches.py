"""What is said about a patch."""

from collections.abc import Iterator, Sequence

from reprobisect.model import Environment, PatchCheck, Verdict
from reprobisect.model.grafting import Hindrance, Untried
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
_NEEDS_A_BUILD = "Not tried, since %s needs `--build`: {files}"
_HINDRANCES = {
    Hindrance.GENERATES_CODE: _NEEDS_A_BUILD % "code generation",
    Hindrance.SUBMODULE: _NEEDS_A_BUILD % "a submodule",
    Hindrance.FOR_A_DEVICE: _NEEDS_A_BUILD % "code for CUDA or another device",
    Hindrance.OTHER_FILE: _NEEDS_A_BUILD % "native code outside PyTorch's own C++",
    Hindrance.MACHINE: "{files} could not be grafted: that takes x86-64 Linux and a C compiler, or else `--build`",
    Hindrance.NO_SOURCES: "{files} could not be grafted, since {detail}; give `--repo` a clone of PyTorch",
    Hindrance.NO_COMPILER: (
        "{files} could not be grafted, since that takes g++ {detail} or newer; "
        "install it (`sudo apt-get install g++`), or point CXX at it"
    ),
    Hindrance.NO_SYMBOLS: "{files} could not be grafted, since this build lacks its symbols or headers; give `--build`",
    Hindrance.DOES_NOT_COMPILE: "{files} could not be compiled alone ({detail}); `--build` builds it all",
    Hindrance.DOES_NOT_LOAD: "The graft of {files} could not be loaded ({detail}); `--build` builds it all",
    Hindrance.TOO_MANY: "Not tried, since only the likeliest files are compiled: {files}",
    Hindrance.SAME_CODE: "The change to {files} makes no difference to the code that is compiled",
    Hindrance.COMPILED_OUT: "A change to {files} depends on {detail}, which a graft is compiled without",
    Hindrance.RUNS_ON_LOADING: "A change to {files} runs on loading, as a registration does, and a graft omits that",
    Hindrance.NOT_REPLACED: "The changed `{detail}` in {files} could not take the place of the wheel's",
    Hindrance.OTHER_USERS: "Other code that ran may use what changed in {files}, and was not compiled again",
    Hindrance.NOT_REACHED: "The program was not seen to run what changed in {files}",
    Hindrance.CONTROL_DIFFERS: "Even unchanged, {files} changes the verdict when it is grafted ({detail})",
}
_ONLY_CHANGES = "The patch changes the output, and nothing shows which is right."
_MOST_NAMED = 4


def sentences(check: PatchCheck, start: Environment | None) -> Iterator[str]:
    """The first is the headline."""
    yield _ONLY_CHANGES if check.is_changed and check.verdict is Verdict.OTHER else _HEADLINES[check.verdict]
    if check.applied_to is None or check.before is None:
        yield f"{refusal(check)}."
        return
    if start and start.version != check.applied_to:
        yield f"It does not fit {start.label}."
    yield _before_and_after(check, check.before, start.package if start else "")
    if check.files:
        yield f"It changes {_listed(check.files)}."
    yield from _about_the_graft(check)
    if check.native and not (check.is_built or check.grafted or check.untried) and check.before is Verdict.FAIL:
        yield f"Its native changes were not tried, since they need `--build`: {_listed(check.native)}."
    if check.left_out:
        yield f"Left out, as no part of the wheel's code: {_listed(check.left_out)}."


def refusal(check: PatchCheck) -> str:
    """Why no part of the patch could be laid over a build."""
    return check.detail or ". ".join(map(not_tried, check.untried))


def _before_and_after(check: PatchCheck, before: Verdict, package: str) -> str:
    build = f"{package} {check.applied_to}"
    if check.is_built:
        build += ", built from its sources,"
    detail = f" ({check.detail})" if check.detail and check.verdict is not Verdict.FAIL else ""
    if before is not Verdict.FAIL:
        return f"{build} {_DOES[before]} without {check.name}{detail}, so it has no bug to show mended."
    if check.verdict is Verdict.SKIP and check.native and not check.is_built:
        if check.ran:
            return f"{build} fails without {check.name}, and does not pass with the part that was tried{detail}."
        if not check.detail:
            return f"{build} fails without {check.name}."
        return f"{build} fails without {check.name}, and does not pass without its native changes{detail}."
    if check.is_changed:
        return f"With {check.name}, {build} {check.detail}."
    return f"{build} fails without {check.name}, and {_DOES[check.verdict]} with it{detail}."


def _about_the_graft(check: PatchCheck) -> Iterator[str]:
    if check.ran:
        functions = list(dict.fromkeys(function.name for function in check.ran))
        files = _listed([file.rpartition("/")[2] for file in check.grafted])
        yield f"With no build of torch, {files} took the place of the wheel's code."
        yield f"The same graft without the patch still fails, and the changed {_listed(functions, 'function')} ran."
    if check.sources:
        yield f"The repository lacks the wheel's commit, so the sources are those of {check.sources[:12]}."
    yield from (f"{not_tried(untried)}." for untried in check.untried)


def not_tried(untried: Untried) -> str:
    return _HINDRANCES[untried.why].format(
        files=_listed(untried.files) or "The C++ code", detail=untried.detail or "it passes"
    )


def _listed(files: Sequence[str], what: str = "file") -> str:
    rest = len(files) - _MOST_NAMED
    named = ", ".join(f"`{file}`" for file in files[:_MOST_NAMED])
    return f"{named} and {count(rest, f'more {what}')}" if rest > 0 else named
